"""Values of single rows are planted in a table of every column kind, and sought in all that is sent on."""

import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from support import compare, mixed, run

import tenfold
from tenfold.comparison.lineup import LINEUPS, TOP_DOWN
from tenfold.data.privacy import fewest_rows, quantiles
from tenfold.data.target import Target
from tenfold.learners.candidate import read_models
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.kernel_ridge import KernelRidge
from tenfold.learners.svm import KernelSVM

pytestmark = pytest.mark.usefixtures("with_few_draws")


ROWS = 300
SECRET = "qzx"  # is in every planted string, and each of its n-grams is in fewer than five rows of a column
FAR = 987654321.125
# Larger than any constant of the calendar, and smaller than those that stand for no limit.
FAR_OUT = (1e6, 1e14)
NUMBER = r"(?<![\w.#])-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?(?!\w)"
STORED = Path(__file__).parents[1] / "stored"
SMALL = {
    "bagging": "bagging(trees=3)",
    "forest": "forest(trees=3)",
    "extra_trees": "extra_trees(trees=3)",
    "adaboost": "adaboost(rounds=3)",
    "boosting": "boosting(rounds=8,min_leaf=1)",
    "arithmetic_boosting": "arithmetic_boosting(rounds=8,min_leaf=1)",
    "mlp": "mlp(units=2,epochs=2)",
    "network": "network(units=2,epochs=2)",
    "tree": "tree(prune=false,min_leaf=1)",
}
ROW_FREE = [SMALL.get(name, name) for name, learner in LEARNERS.items() if not learner.embeds_rows]


def planted(seed=0):
    """The planted rows are of one class, so that a learner gains by singling them out."""
    rng, table = np.random.default_rng([seed, 1]), mixed(ROWS, seed)
    first, second, third, *_ = np.flatnonzero(table["two"] == "yes").tolist()

    def with_cells(cells, **changed):
        cells = list(cells)
        for at, cell in zip((first, second, third), changed.values(), strict=False):
            cells[at] = cell
        return cells

    mails = [f"user{at}@mail{at}.org" if at % 5 < 2 else "none given" for at in range(ROWS)]
    return table.with_columns(
        pl.Series("size", with_cells(table["size"], a=FAR)),
        pl.Series("skewed", with_cells(table["skewed"], a=-FAR, b=FAR / 2)),
        pl.Series("colour", with_cells(table["colour"], a="qzxa", b="qzxb", c="Qzxb")),
        pl.Series("words", with_cells(table["words"], a="qzxword w1", b="qzxword w2")),
        pl.Series("day", with_cells(table["day"].cast(pl.String), a="1901-02-03 04:05:06")),
        pl.Series("whole", with_cells(table["whole"].cast(pl.String), a='qzx "misfit" qzx')),
        pl.Series("mail", with_cells(mails, a="qzx@example.org")),
        pl.Series("once", with_cells(["no one"] * ROWS, a="qzxonce")),
        pl.Series("zeros", with_cells([0.0] * ROWS, a=FAR, b=3.0)),
        pl.Series("step", with_cells(rng.integers(1, 5, ROWS).tolist(), a=int(FAR))),
        pl.Series("own", (rng.normal(size=ROWS) + (table["two"] == "yes").to_numpy()).round(11)),
        pl.Series("account", [f"{at:03}qzx" for at in range(ROWS)]),
        pl.Series("amount", with_cells(rng.integers(1, 50, ROWS) * 1.0, a=FAR)),
        pl.Series("tiny", with_cells(table["two"], a="alone")),
    )


TABLE = planted()
OWN_CELLS = TABLE["own"].to_numpy()
LABELS = ("two", "four", "second", "tiny")


def contents(path):
    """A file's text, and every number that it stores as text or in an array."""
    content, arrays = Path(path).read_bytes(), []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        stored, offset = entries.pop("arrays.bin"), 0
        for operation in json.loads(entries["manifest.json"])["operations"]:
            for dtype, shape in operation["arrays"].values():
                arrays.append(np.frombuffer(stored, dtype, int(np.prod(shape)), offset))
                offset += arrays[-1].nbytes
        content = b" ".join(entries.values())
    elif str(path).endswith(".onnx"):
        graph = onnx.load(io.BytesIO(content))
        tensors = [each.t for node in graph.graph.node for each in node.attribute if each.HasField("t")]
        arrays = [onnx.numpy_helper.to_array(each) for each in (*tensors, *graph.graph.initializer)]
        assert SECRET.encode() not in content.lower()
        strings = (text for node in graph.graph.node for each in node.attribute for text in each.strings)
        content = " ".join(each.value for each in graph.metadata_props).encode() + b" ".join(strings)
    elif str(path).endswith(".html"):
        content = content.partition(b"\n<script>")[0]  # then come Plotly's script and ours
    text = content.decode()
    # Under separation, a standard error is vast.
    written = re.findall(NUMBER, re.sub(r'"errors":\[.*?\]', "", text))
    numbers = [each.ravel().astype(float) for each in arrays if each.dtype.kind == "f"]
    return text.lower(), np.concatenate([np.array(written, float), *numbers])


def leaks(path):
    text, numbers = contents(path)
    matches = re.finditer(rf"{SECRET}|user\d+@|1901-|987,654|493,827|private_folder", text)
    found = [text[max(each.start() - 40, 0) : each.end() + 40] for each in matches]
    sizes = np.abs(numbers)
    found += numbers[(sizes > FAR_OUT[0]) & (sizes < FAR_OUT[1])].tolist()
    found += numbers[(numbers < -20_000) & (numbers > -26_000)].tolist()  # 1901, in days
    cells = np.sort(OWN_CELLS)
    nearest = cells[np.searchsorted(cells[:-1] / 2 + cells[1:] / 2, numbers)]
    return found + numbers[np.abs(numbers - nearest) < 1e-11].tolist()


def sent_on(models, target="two", **options):
    """The files of a model that was fitted to the planted table, as far as it can be exported."""
    wanted = target or options.get("labels") or options["hierarchy"]
    drop = [name for name in LABELS if name not in wanted]
    options = {"folds": 2, "drop": drop, "kind": {"step": "ordinal"}, "deliver": models} | options
    compare(TABLE, target, models=models, out="run", **options).model.export("model.onnx")
    return ["run/model.tenfold", "run/report.html", "model.onnx"]


@pytest.mark.slow
@pytest.mark.parametrize("learner", [*ROW_FREE, "logistic(C=inf)", "svm(mixed=true)", "baseline"])
def test_no_learner_sends_on_a_planted_value(learner):
    for path in sent_on(learner):
        assert leaks(path) == [], path


@pytest.mark.parametrize("learner", ["logistic", "tree", "naive_bayes", "boosting(rounds=8,min_leaf=1)"])
def test_no_query_holds_a_planted_value(learner):
    sent_on(learner, deploy="sql", cost="yes=amount")
    assert run("export", "run", "--to", "sql", "--table", "t", "--out", "model.sql").code == 0
    assert '"amount"' in contents("model.sql")[0]
    assert leaks("model.sql") == []


TASKS = {
    "several classes": {"target": "four"},
    "a class of one row": {"target": "tiny"},
    "several labels": {"target": None, "labels": "two,second"},
    "a hierarchy": {"target": None, "hierarchy": "two,four"},
    "costs by row": {"cost": "yes=amount"},
    "equal widths": {"discretize": "width:4"},
    "equal shares": {"discretize": "frequency", "select": "chi2:12"},
    "averaged": {"final": "average", "balance": "oversample"},
    "subgroups and a test set": {"by": "mail,size,day,colour", "test": planted(1)},
    "groups and time": {"group": "account", "time": "own"},
}


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_no_task_sends_on_a_planted_value(task):
    models = "logistic,naive_bayes,tree,kernel_ridge(centres=20),boosting(rounds=5),blend"
    for path in sent_on(models, deliver="blend", **TASKS[task]):
        if task == "costs by row" and path.endswith(".html"):
            continue  # what guessing costs is a sum over all rows, the far one too
        assert leaks(path) == [], path


def test_the_search_finds_what_an_earlier_release_sent_on():
    text, numbers = contents(STORED / "format_2_more/models/run.tenfold")
    assert "person5@example.org" in text and 987654.321 in numbers


@pytest.fixture
def files():
    Path("private_folder").mkdir()
    TABLE.drop("four", "second", "tiny").write_csv("private_folder/t.csv")
    new = planted(1).with_columns(pl.Series("two", ["qzx typo", *planted(1)["two"][1:]]), own=TABLE["own"])
    new.write_csv("private_folder/new.csv")


PAGES = {
    "compare": "compare private_folder/t.csv --target two --test private_folder/new.csv"
    " --models logistic,tree --folds 2 --jobs 1 --by mail --out page",
    "inspect": "inspect private_folder/t.csv --target two --discretize width --html page.html",
    "check": "check run private_folder/new.csv --by mail,size --time day --html page.html",
    "evaluate": "evaluate private_folder/t.csv --truth two --score own --score zeros --positive yes"
    " --by colour,size --html page.html",
}


@pytest.mark.slow
@pytest.mark.parametrize("command", PAGES)
def test_no_page_shows_a_planted_value_unless_it_is_asked_to(files, command):
    page = "page/report.html" if command == "compare" else "page.html"
    if command == "check":
        compare("private_folder/t.csv", "two", folds=2, out="run")
    ran = run(*PAGES[command].split())
    assert ran.code == 0, ran.err
    assert leaks(page) == []
    if command != "evaluate":  # whose warnings quote no cell
        assert SECRET in ran.err
        assert run(*PAGES[command].split(), "--show-rows").code == 0
        assert SECRET in contents(page)[0]


def test_the_page_of_an_earlier_release_s_run_names_no_rare_value():
    shutil.copytree(STORED / "format_2_more/run", "run")
    assert run("report", "run").code == 0
    assert not re.search(r"person\d|zebrafinch|987,?654", contents("run/report.html")[0])
    old = STORED / "format_2_more/models/extra_trees.tenfold"
    assert "may hold rare values" in run("export", old, "--out", "m.onnx").said
    assert run("report", "run", "--show-rows").code == 0
    assert "987654" in contents("run/report.html")[0]


def test_the_levels_of_an_ordinary_category_are_named():
    days = pl.DataFrame({"outlook": ["sunny"] * 5 + ["overcast"] * 4 + ["rainy"] * 5})
    days = days.with_columns(y=pl.col("outlook") == "overcast")
    assert "outlook = overcast" in compare(days, models="oner", deliver="oner").model.describe()


@pytest.mark.parametrize("effort", LINEUPS)
def test_no_default_learner_keeps_rows(effort):
    tree = Target("hierarchy", ("a", "b"), ("x", "y"), paths=(("p", "x"), ("p", "y")))
    candidates = read_models(LINEUPS[effort] + TOP_DOWN[effort], tree)
    assert not [each.name for each in candidates if each.kind in LEARNERS and each.learner.embeds_rows]


@pytest.mark.parametrize("copies", [1, 6])
def test_no_centre_of_the_kernel_is_a_row(copies):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(80, 4)), rng.integers(2, size=(80, 6))]).repeat(copies, axis=0)
    fitted = KernelRidge().fit(rows, rows[:, 0] > 0)
    assert cdist(fitted.centres_ / fitted.scales_, rows).min() > 0.1
    for components in (None, 30):
        machine = KernelSVM(components=components, mixed=True).fit(rows, rows[:, 0] > 0)
        assert cdist(machine.vectors_, rows).min() > 0.1
    other = KernelRidge(passes=0).fit(rows, rows[:, 1] > 0)
    same = KernelRidge(passes=0).fit(rows, rows[:, 0] > 0)
    assert not np.allclose(other.centres_, same.centres_)  # the seed alone does not give the weights


def test_a_class_of_one_row_does_not_keep_that_row_as_its_mean():
    table = TABLE.select("own", "tiny")
    compare(table, "tiny", models="naive_bayes", deliver="naive_bayes", folds=2).model.save("m.tenfold")
    assert leaks("m.tenfold") == []


@pytest.mark.parametrize("learner", ["knn", "svm"])
def test_a_named_learner_that_keeps_rows_says_so_on_export(learner):
    model = compare(TABLE.select("own", "two"), "two", models=learner, deliver=learner, out="run").model
    assert "contains training rows" in run("export", "run", "--out", "m.onnx").said
    with pytest.warns(tenfold.TenfoldWarning, match="contains training rows"):
        model.export("m.onnx")


@pytest.mark.parametrize("rows", [5, 14, 45, 200])
def test_a_quantile_is_the_mean_of_neighbouring_cells_and_leaves_out_the_outermost(rows):
    cells, size = np.sort(np.random.default_rng(rows).normal(size=rows)), fewest_rows(rows)
    means = np.convolve(cells, np.ones(size) / size, "valid")[size - 1 : rows - 2 * size + 2]
    found = quantiles(np.random.default_rng(0).permutation(cells)[:, None], [0, 0.5, 1])[:, 0]
    assert found[[0, 2]] == pytest.approx(means[[0, -1]])
    assert np.isclose(found[1], means[(len(means) - 1) // 2 : len(means) // 2 + 1]).any()
