"""`help()` on a public name lists its parameters and gives an example, and the example runs."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

MODULES = ["tenfold", "tenfold.scoring", "tenfold.learners", "tenfold.features", "tenfold.theory"]
# Users are handed these, and do not build them.
RETURNED = {"Check", "Result", "Model", "Evaluation", "Inspection", "Ranking", "Recalibrated"}


def public():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            if callable(thing) and not (isinstance(thing, type) and issubclass(thing, Exception)):
                yield name, thing
            for method, function in inspect.getmembers(
                thing if isinstance(thing, type) else None, inspect.isfunction
            ):
                if not method.startswith("_") and function.__module__.startswith("tenfold"):
                    yield f"{name}.{method}", function


PUBLIC = dict(public())


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented(name):
    text = inspect.getdoc(PUBLIC[name])
    listed = {
        each.strip("* ")
        for line in re.findall(r"(?m)^([\w*, ]+)(?: :.*)?$", text)
        for each in line.split(",")
    }
    wanted = (
        set() if name in RETURNED else set(inspect.signature(PUBLIC[name]).parameters) - {"self", "reading"}
    )
    assert wanted <= listed
    assert "." in name or "Examples\n--------" in text


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@pytest.mark.parametrize(
    "name",
    {inspect.getdoc(each): name for name, each in PUBLIC.items() if ">>>" in inspect.getdoc(each)}.values(),
)
def test_the_example_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    assert (
        doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(example).failed
        == 0
    )
