"""The report of a comparison, for the terminal and the page alike."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from tenfold._declaring import options_of
from tenfold.comparison.details import RunDetails
from tenfold.comparison.run import Run
from tenfold.comparison.summary import Summary, TaskSummary
from tenfold.data.relations import read_join
from tenfold.errors import counted
from tenfold.learners.candidate import OWN
from tenfold.options import COMMA_SEPARATED, WITHOUT_EFFECT, CompareOptions
from tenfold.report import columns, performance, validation
from tenfold.report.blocks import (
    Block,
    Code,
    Command,
    Folded,
    Grid,
    InTerminal,
    OnPage,
    OnScreen,
    Report,
    Row,
    Section,
    Text,
    Tile,
    Tiles,
    capital,
    in_full,
)
from tenfold.report.leaderboard import (
    error_metric,
    leaderboard_blocks,
    leaderboard_grid,
    overfitting_blocks,
    validation_phrase,
)
from tenfold.report.methods import method_blocks
from tenfold.report.reasons import reason_blocks
from tenfold.report.sample import final_fit
from tenfold.report.scorecard import card_blocks, scale_blocks
from tenfold.report.verdict import has_signal, verdict_blocks, verdict_sentences
from tenfold.report.wording import better, joined, label, shown
from tenfold.runtime.model import FittedModel
from tenfold.scoring.arithmetic import ratio
from tenfold.scoring.metrics import Scorer

# For the command that repeats a run.
COMMA_LISTS = {each.name for each in options_of(CompareOptions) if each.parse in COMMA_SEPARATED}
TABLES = ("data", "target", "test", "splits")
_NO_QUERY = r"(?is)(?!.*\b(select|from)\s)|.*\.sql$"
# What marks a path in each option that may hold one. `--cost a/b=2` and `--embed owner/model` hold none.
PATHS = {
    "reason_text": ".",
    "data": ".",
    "join": ".",
    "test": _NO_QUERY,
    "query": _NO_QUERY,
    "cost": r"[^=]*$|.*\.[A-Za-z]+$",
    "embed": r"[/\\~.]|[A-Za-z]:",
}
UNRECORDED = re.compile(r"<\w+>")


def comparison_report(run: Run, load: Callable[[], FittedModel | None], show_rows: bool = False) -> Report:
    details = RunDetails(run, load, show_rows)
    summary, task = details.summary, run.summary.task
    any_of = task.kind == "any_of"
    noun, classes = "label" if any_of else "class", len(task.classes)
    subject = " > ".join(task.target)
    if any_of:
        subject = joined(list(task.classes)) if classes <= 3 else f"{classes:,} labels"
    facts = [
        task.data,
        counted(task.rows, "row"),
        counted(len(task.features), "column"),
        f"{classes:,} {'labels' if any_of else 'classes'}",
        f"{counted(sum(row.splits > 0 for row in summary.leaderboard), 'model')} compared",
    ]
    decisions = [
        OnPage(lambda: _decisions(summary, details)),
        *in_full(performance.subgroup_blocks(summary.by, levels=task.target)),
    ]
    sections = [
        Section("verdict", "The verdict", [*verdict_blocks(summary), OnPage(lambda: _next_on_page(summary))]),
        Section("leaderboard", "How the models compare", leaderboard_blocks(summary, details)),
        Section("scorecard", "The scorecard", _scorecard(details), titled=True),
        Section("decisions", "What it gets right and wrong", decisions),
        Section("curves", "The trade-offs", [OnPage(lambda: _curves(summary, details, noun))]),
        Section("test", "On the test file", validation.test_blocks(summary, lambda: details.test_view)),
        Section("why", "Why it decides as it does", reason_blocks(summary, details)),
        Section("overfitting", "Learned, or only memorised?", [OnPage(lambda: overfitting_blocks(summary))]),
        Section("data", "The data", _data(task, details, noun)),
        Section("method", "How this was done", [OnPage(lambda: _method(summary, not run.holds_rare_values))]),
        Section("files", "Files", [InTerminal(_files(summary))]),
    ]
    return Report(
        "Model comparison",
        f"Predicting {subject}",
        " · ".join(facts),
        sections,
        summary.findings,
        bool(summary.arguments.get("verbose")),
        None if show_rows else _quotable(run),
    )


def _scorecard(details: RunDetails) -> list[Block]:
    points = details.points
    return [*scale_blocks(points), *in_full(card_blocks(points))] if points else []


def _quotable(run: Run) -> set[str]:
    task = run.summary.task
    names = {*task.target, *task.classes, *task.features, *task.excluded, *run.outcomes}
    names |= {column.unit for column in run.held.task.columns}
    # These two quote only the model's terms and levels, of which none is rare.
    of_model = [each.message for each in run.summary.findings if each.code in ("separation", "drift")]
    return names if run.holds_rare_values else names | set(re.findall(r'"([^"]*)"', " ".join(of_model)))


def notebook_blocks(summary: Summary) -> list[Block]:
    return [Text(" ".join(verdict_sentences(summary))), leaderboard_grid(summary)]


def _next_on_page(summary: Summary) -> list[Block]:
    if not summary.verdict.beats_baseline or summary.files is None or summary.files.model is None:
        return []
    step = (
        "Give the model new rows with `tenfold predict model.tenfold new_rows.csv --reasons 3`. Once it is "
        "in use, `tenfold check model.tenfold new_rows.csv` says whether these figures still hold."
    )
    first = "First settle the warnings above. " if summary.findings else ""
    return [OnScreen([Text("What to do next", "heading"), Text(first + step)])]


def _decisions(summary: Summary, details: RunDetails) -> Iterator[Block]:
    model, decision, held = details.run.spec.name, summary.decision, details.run.held
    opening = f"This is how {model} did on {len(held.rows):,} rows that it had not seen."
    if details.repeats_rows:
        opening += " A row counts each time that it was held out."
    opening += " These are plain counts, so they can differ a little from the verdict's estimates."
    yield Text(opening + (" Rows count by their weights." if held.weights is not None else ""))
    scores = summary.scores_of(model)
    if tiles := [
        Tile(level, shown(metric, scores[metric]), ["Rows that are right down to there."])
        for depth, level in enumerate(summary.task.target, 1)
        if (metric := f"accuracy_level_{depth}") in scores
    ]:
        yield from (Tiles(tiles), *_hierarchy(details))
    views, slider = details.views, details.slider() if has_signal(summary) else None
    in_slider = slider and not decision.learned and decision.cutoff is not None
    yield from performance.confusion_blocks(views, drawn=not in_slider)
    if slider:
        command = _command(_repeated(summary), without=("cost", "threshold"))
        folder = PureWindowsPath(summary.files.run).name or "." if summary.files else ""
        blocks = performance.slider_blocks(slider, views[-1]["names"], command, folder)
        other = (
            "Above, each row had a threshold that was chosen without it. Here all have the same one, so the "
            "counts differ."
        )
        yield from (
            blocks
            if in_slider
            else [OnScreen([Folded("Try other thresholds", [Text(other, "note"), *blocks])])]
        )
    for view in views:
        yield from performance.class_blocks(view)
    yield performance.measures_key()


def _hierarchy(details: RunDetails) -> list[Block]:
    """The tree of classes, with each branch's share of rows that were put in it."""
    target, outcomes, task = details.run.objective.target, details.delivered, details.run.held.task
    paths = [tuple(filter(None, path)) for path in target.paths]
    branches = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
    matrix, lines = Scorer(outcomes, details.run.held.weights).confusion(), []
    last = {branch[:-1]: branch for branch in branches}
    for branch in branches[:300]:
        inside = np.array([path[: len(branch)] == branch for path in paths])
        found = float(ratio(matrix[inside][:, inside].sum(), matrix[inside].sum()))
        stems = [
            "   " if last[branch[: depth - 1]] == branch[:depth] else "│  " for depth in range(2, len(branch))
        ]
        fork = ("└─ " if last[branch[:-1]] == branch else "├─ ") * (len(branch) > 1)
        rows = counted(int(task.class_counts[inside].sum()), "row")
        lines.append(
            f"{''.join(stems)}{fork}{branch[-1]}: {rows}, "
            f"{shown('recall', None if np.isnan(found) else found)} found"
        )
    if len(branches) > len(lines):
        lines.append(f"and {len(branches) - len(lines):,} more")
    return [Text(f"The hierarchy: {' > '.join(target.columns)}", "heading"), Code(lines)]


def _curves(summary: Summary, details: RunDetails, noun: str) -> Iterator[Block]:
    if summary.verdict.test:
        yield Text(
            "These come from the held-out rows of the training table. The test file has its own section.",
            "note",
        )
    yield from performance.curve_blocks(details.views, noun)
    note = (
        "These are not corrected for picking a winner, except KS. A model that was recalibrated on this "
        "table will look well calibrated on it, so the real trial is a test file from another place or "
        "time."
    )
    yield from validation.calibration_blocks(summary.verdict.estimates, summary.task.positive, note)
    yield from validation.use_blocks(details.views[-1])


def _data(task: TaskSummary, details: RunDetails, noun: str) -> list[Block]:
    def page() -> Iterator[Block]:
        profiles = details.columns()
        yield from columns.share_blocks(task.classes, task.rows, noun)
        yield from columns.distribution_blocks(profiles, task.classes, details.show_rows, noun)
        yield from columns.column_table(profiles, task.rows, task.excluded)

    unused = [f"{name} ({why})" for name, why in task.excluded.items() if why in ("constant", "identifier")]
    brief = [_data_sentence(task), *task.notes]
    if unused:
        brief.append(f"Not used: {joined(unused)}.")
    return [
        InTerminal([Text(" ".join(brief))], verbose=False),
        InTerminal(
            [Text("Data (to change how a column is used: --kind, --order, --drop)", "heading")], verbose=True
        ),
        InTerminal([Text(" ".join([_data_sentence(task), *task.notes]))], verbose=True),
        OnPage(lambda: [Text(_data_sentence(task)), *(Text(note, quotes_cells=True) for note in task.notes)]),
        InTerminal([_columns_by_kind(task)], verbose=True),
        OnPage(page),
    ]


def _data_sentence(task: TaskSummary) -> str:
    classes = [
        f"{name} ({count:,}{', the positive class' if name == task.positive else ''})"
        for name, count in task.classes.items()
    ]
    noun = "labels" if task.kind == "any_of" else "classes"
    of = "" if task.kind == "any_of" else f" of {' > '.join(task.target)}"
    return f"{task.data}: {counted(task.rows, 'row')}, and {len(classes)} {noun}{of}: {joined(classes)}."


def _columns_by_kind(task: TaskSummary) -> Grid:
    by_kind = defaultdict(list)
    for name, kind in task.features.items():
        by_kind[kind].append(name)
    lines = [(kind, joined(names, 14)) for kind, names in by_kind.items()]
    if task.excluded:
        lines.append(("not used", joined([f"{name} ({why})" for name, why in task.excluded.items()], 10)))
    tokens = [
        f'"{token}" in {name} ({count:,})'
        for name, found in task.missing_tokens.items()
        for token, count in found.items()
    ]
    if tokens:
        lines.append(("as missing", joined(tokens)))
    return Grid([], [Row([f"{kind}:", names]) for kind, names in lines], (0, 1), cut=None)


def _method(summary: Summary, private: bool) -> list[Block]:
    verdict, metric = summary.verdict, summary.metric
    mix = joined(
        [
            f"{name} ({weight / sum(verdict.blend.values()):.0%})"
            for name, weight in verdict.blend.items()
            if weight
        ],
        20,
    )
    facts = {
        "Validation": f"{capital(validation_phrase(summary))}. Scores come from held-out rows only.",
        "Ranked by": f"{capital(label(metric))}; {better(metric)} is better.",
        "Ties": "A model is tied when the 95% interval of its gap to the best holds 0.",
        "Delivered": f"{verdict.delivered}, {final_fit(summary)}." + (f" It mixes {mix}." if mix else ""),
    }
    if (bound := verdict.bayes_error_at_most) is not None:
        guess = verdict.guesses.get("accuracy")
        whose = ", which is guessing's" if guess and bound == 1 - (guess.value or 0) else ""
        facts["Best possible"] = (
            f"The least error that any model could reach with these columns is at most "
            f"{shown(error_metric(summary), bound)}{whose}. This is only an upper bound: it may be far lower."
        )
    if private:
        facts["Rare values"] = (
            "Levels of under five rows were pooled, and such words left out. For trees, rules and naive "
            "Bayes, numbers were winsorized at about their seventh cell from each end."
        )
    facts["Seed"] = str(summary.seed)
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in summary.versions.items())
    return [
        Grid([], [Row(fact) for fact in facts.items()], (0, 1)),
        Text("To run it again", "heading"),
        *_again(summary),
        *method_blocks(summary),
    ]


def _repeated(summary: Summary) -> dict[str, Any]:
    """The arguments that repeat the run. The page may be sent on, so it holds no rows and no local folder."""
    arguments = {name: value for name, value in summary.arguments.items() if name not in WITHOUT_EFFECT}
    arguments |= {name: f"<{name}>" for name in TABLES if isinstance(arguments.get(name), list | dict)}
    if isinstance(arguments.get("scheduler"), str):
        arguments["scheduler"] = "ADDRESS"
    arguments |= {name: "URL" for name in ("data", "test") if "://" in str(arguments.get(name))}
    return arguments | {name: _file_name(arguments[name], PATHS[name]) for name in PATHS if name in arguments}


def _file_name(value: Any, path: str) -> Any:
    if isinstance(value, list):
        return [_file_name(each, path) for each in value]
    return PureWindowsPath(value).name if isinstance(value, str) and re.match(path, value) else value


def _command(arguments: dict[str, Any], without: tuple[str, ...] = ()) -> list[str]:
    """Empty if it cannot be typed."""
    options = {name: value for name, value in arguments.items() if name not in without}
    if not all(map(_can_be_typed, options.values())):
        return []
    words = ["tenfold", "compare", options.pop("data")]
    return words + [word for name, value in options.items() for word in option_words(name, value)]


def _again(summary: Summary) -> list[Block]:
    arguments = _repeated(summary)
    if words := _command(arguments):
        return [Command(words, follows_slider=True)]
    if "cost" in arguments and not summary.decision.cost_factors:
        arguments["cost"] = summary.decision.costs
    lines = [f"    {name}={value!r}," for name, value in arguments.items()]
    blocks: list[Block] = [Code(["tenfold.compare(", *lines, ")"])]
    if any(UNRECORDED.search(line) for line in lines):
        blocks.append(Text("Put your own objects in place of the names in angle brackets.", "note"))
    return blocks


def _can_be_typed(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_can_be_typed, value))
    return not isinstance(value, dict) and not UNRECORDED.fullmatch(str(value))


def option_words(name: str, value: Any) -> list[str]:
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


def _new_rows(summary: Summary) -> list[str]:
    """DATA for `predict`, with what it needs to derive the same columns."""
    given = summary.arguments
    data, in_database = str(given.get("data")), "table" in given or "query" in given
    words = (
        [data, "--table", "new_rows"] if in_database and not UNRECORDED.fullmatch(data) else ["new_rows.csv"]
    )
    return [*([data] if data.startswith("example:") else words), *_joins(summary)]


def _joins(summary: Summary) -> list[str]:
    given, excluded, words = summary.arguments, summary.task.excluded, []
    in_database = "table" in given or "query" in given or str(given.get("data")).startswith("example:")
    joins = given.get("join", [])
    for join in [joins] if isinstance(joins, str) else joins:
        source = "TABLE" if UNRECORDED.fullmatch(join) else read_join(join).source
        if "." in source or not in_database:
            words += ["--join", source]
    if "as_of" in given and "moment" not in excluded.values() and given["as_of"] not in excluded:
        words += ["--as-of", "DATE"]
    return words


def _files(summary: Summary) -> list[Block]:
    files, verdict = summary.files, summary.verdict
    if files is None:
        return []
    sharing = "shows rows of the data" if summary.arguments.get("show_rows") else "can be sent on"
    more = "" if "verbose" in summary.arguments else " `--verbose` prints more here."
    blocks: list[Block] = [
        Text("Files, and what to do next", "heading"),
        Text(f"Read {files.report}, which {sharing}.{more}"),
    ]
    if files.earlier:
        blocks.append(Text(f"The folder's earlier model, summary and report are kept in {files.earlier}."))
    if files.model is None or not verdict.beats_baseline:
        return blocks
    private = ""
    if verdict.embeds_training_rows:
        members = {verdict.delivered, *verdict.blend}
        own = any(row.learner == OWN and row.model in members for row in summary.leaderboard)
        private = (
            f" It {'may contain' if own else 'contains'} training rows, so share it as you would the data."
        )
    if verdict.delivered in summary.descriptions:
        private += " `tenfold describe` prints how it decides."
    trust = ["--trust", ",".join(files.trust)] if files.trust else []
    return [
        *blocks,
        Text(f"model.tenfold holds {verdict.delivered}, {final_fit(summary)}.{private} To predict:"),
        Command(["tenfold", "predict", files.run, *_new_rows(summary), *trust, "--out", "predictions.csv"]),
        *_filling(summary, files.run, trust),
    ]


def _filling(summary: Summary, run: str, trust: list[str]) -> list[Block]:
    data = summary.arguments.get("data")
    unlabelled = any(each.code == "missing_labels" for each in summary.findings)
    if not (unlabelled and isinstance(data, str)) or UNRECORDED.fullmatch(data):
        return []
    name = PureWindowsPath(data.removeprefix("example:")).name.partition(".")[0]
    stem, again = re.fullmatch(r"(.*?)(?:-filled(\d*))?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    out = f"{stem}-filled{'' if again is None else int(again or 1) + 1}.xlsx"
    return [
        Text("To get the table back with the missing labels filled in:"),
        Command(["tenfold", "fill", run, data, *_joins(summary), *trust, "--out", out]),
    ]
