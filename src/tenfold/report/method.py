"""How a run was made, and how to make it again."""

import csv
import io
import re
from typing import Any

from tenfold.report.blocks import Block, Code, Row, Text, capital
from tenfold.report.blocks import Grid as Table
from tenfold.report.sentences import Summary, error_metric, method_sentence
from tenfold.report.text import command
from tenfold.report.wording import better, joined, label, shown

WITHOUT_EFFECT = ("out", "overwrite", "jobs")
COMMA_LISTS = ("labels", "hierarchy", "missing", "drop", "kind", "by")
TABLES = ("data", "target", "test", "splits")
UNRECORDED = re.compile(r"<\w+>")


def method_blocks(summary: Summary) -> list[Block]:
    verdict, metric = summary["verdict"], summary["metric"]
    fitted = "averaged over the splits" if verdict["final"] == "average" else "fitted again to all rows"
    mix = joined([f"{name} (weight {weight:.2g})" for name, weight in verdict["blend"].items() if weight], 20)
    facts = {
        "Validation": f"{capital(method_sentence(summary))}. Scores come from held-out rows only.",
        "Ranked by": f"{capital(label(metric))}; {better(metric)} is better.",
        "Ties": "A model is tied when its gap to the best is not significant at the 5% level.",
        "Delivered": f"{verdict['delivered']}, {fitted}." + f" It mixes {mix}." * bool(mix),
    }
    if (bound := verdict["bayes_error_at_most"]) is not None:
        facts["Best possible"] = (
            f"The least error that any model could reach with these columns is at most "
            f"{shown(error_metric(summary), bound)}. This is only an upper bound: it may be far lower."
        )
    facts["Seed"] = str(summary["seed"])
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in summary["versions"].items())
    return [
        Table([], [Row(fact) for fact in facts.items()], (0, 1)),
        Text("To run it again", "heading"),
        *_again(summary),
    ]


def _again(summary: Summary) -> list[Block]:
    arguments = {name: value for name, value in summary["arguments"].items() if name not in WITHOUT_EFFECT}
    # Rows given as Python lists are data, and stay out of the page.
    arguments |= {name: f"<{name}>" for name in TABLES if isinstance(arguments.get(name), list | dict)}
    if all(map(_can_be_typed, arguments.values())):
        words = ["tenfold", "compare", arguments.pop("data")]
        words += [word for name, value in arguments.items() for word in _option(name, value)]
        return [Code([line[2:] for line in command(words)])]
    if "cost" in arguments:
        arguments["cost"] = summary["decision"]["costs"]
    lines = [f"    {name}={value!r}," for name, value in arguments.items()]
    blocks: list[Block] = [Code(["tenfold.compare(", *lines, ")"])]
    if any(UNRECORDED.search(line) for line in lines):
        blocks.append(Text("Put your own objects in place of the names in angle brackets.", "note"))
    return blocks


def _can_be_typed(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_can_be_typed, value))
    return not isinstance(value, dict) and not UNRECORDED.fullmatch(str(value))


def _option(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool) and name != "positive":
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, list) and value and name in COMMA_LISTS:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        value = line.getvalue()
    return [
        word for item in (value if isinstance(value, list) else [value]) for word in (f"--{flag}", str(item))
    ]
