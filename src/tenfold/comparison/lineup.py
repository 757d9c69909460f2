"""Which candidates take part, and which are too costly for this table or cannot be exported."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.data.task import Task
from tenfold.errors import TenfoldError, listing, suggestion
from tenfold.features.encoder import PRINCIPAL_AXES, Preprocessing
from tenfold.features.selection import read_selection
from tenfold.features.styles import SCALED, EncodingStyle
from tenfold.findings.finding import Finding
from tenfold.learners.candidate import OWN, Candidate, read_models
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.learners.learner import FitSize
from tenfold.options import Options
from tenfold.runtime.schema import FeatureBlock

# No learner of these lists keeps training rows.
_NORMAL = (
    "naive_bayes, logistic(C=0.03), logistic, tree, svm(C=10,mixed=true), kernel_ridge, extra_trees,"
    "boosting, arithmetic_boosting, network, blend"
)
# A sharper kernel and a weak penalty earn their time in a short table's blend, and a forest in a long one's.
LONG_ROWS = 1000
FOR_SHORT = "logistic(C=30), svm(C=10,sharpness=3,mixed=true)"
FOR_LONG = "forest(max_depth=30)"  # deeper only peels off rare levels
_WIDER = (
    "lda, kernel_ridge(ridge=0.03,bandwidth=0.5,passes=2),"
    "boosting(rounds=400,rate=0.04,leaves=6,min_leaf=4,column_share=0.5),"
    "arithmetic_boosting(rounds=600,rate=0.08,patience=30,leaves=6,l2=0.4),"
    "arithmetic_boosting(rounds=600,rate=0.08,patience=30,leaves=32),"
    "network(networks=3,epochs=15,rate=0.18,units=80,dropout=0.06)"
)
LINEUPS = {
    "quick": "naive_bayes, logistic, tree, svm(C=3,mixed=true), boosting(rounds=50,rate=0.2), blend",
    "normal": _NORMAL,
    "thorough": f"{_NORMAL}, {_WIDER}",
}
TOP_DOWN = {"quick": ", logistic(top_down=true)"} | dict.fromkeys(
    ("normal", "thorough"),
    ", logistic(top_down=true), svm(mixed=true,top_down=true), boosting(top_down=true)",
)
# The most that one fit may be expected to take, on a typical core.
SECONDS_ALLOWED = {"quick": 20, "normal": 60, "thorough": 600}
SECONDS_ALLOWED_IF_NAMED = 1800
MANY_LABELS = 20  # each is a fit of its own, so with more, only the faster learners run by default
# On a large table, a learner that is usually cheap is raced too; and if it is costly, also on samples.
RACED_SECONDS, COSTLY_SECONDS = 0.04, 0.75

# A query of size 40,000 took about 8 seconds to write, and as long again for DuckDB to plan.
SQL_SIZE_ALLOWED = 75_000
SQL_SIZE_ALLOWED_IF_NAMED = 1_000_000
SHORTER_IN_SQL = {"boosting": "boosting(rounds=50,rate=0.2)"}  # tried where the usual one is too long
SQL_COLUMNS = 500  # PostgreSQL's rows hold about 1,000 doubles, and a query needs room for its own columns


@dataclass(frozen=True, eq=False)
class Lineup:
    candidates: tuple[Candidate, ...]  # to be fitted
    skipped: dict[str, str]
    blend: bool
    seconds: dict[str, float]  # expected of one fit
    findings: tuple[Finding, ...] = ()
    large: bool = False  # so a worker keeps one encoding at a time

    @property
    def names(self) -> list[str]:
        return [
            BASELINE,
            *(candidate.name for candidate in self.candidates),
            *([BLEND] if self.blend else []),
        ]

    def is_costly(self, candidate: Candidate) -> bool:
        if candidate.pretrained:
            return False
        return candidate.learner.costly or self.seconds[candidate.name] > COSTLY_SECONDS

    def is_raced(self, candidate: Candidate) -> bool:
        slow = self.seconds[candidate.name] > RACED_SECONDS
        return not candidate.pretrained and (candidate.learner.costly or slow)

    def in_working_order(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Longest first, so that no worker is left with a long fit at the end; and like styles together."""
        longest_first = sorted(candidates, key=lambda candidate: -self.seconds[candidate.name])
        styles = [candidate.learner.style for candidate in longest_first]
        if max(self.seconds.values(), default=0) < COSTLY_SECONDS * 10 and not self.large:
            return longest_first
        return sorted(longest_first, key=lambda candidate: styles.index(candidate.learner.style))

    def find(self, name: str, option: str) -> str:
        if name in self.skipped:
            raise TenfoldError(f"{option} names {name}, which is skipped: {self.skipped[name]}.")
        return find_model(name, self.names, option)


def find_model(name: str, names: list[str], option: str = "") -> str:
    alike = [
        known for known in names if "".join(known.split()).casefold() == "".join(name.split()).casefold()
    ]
    if name in names or len(alike) == 1:
        return name if name in names else alike[0]
    raise TenfoldError(f'This run has no model "{name}". {suggestion(name, names, option, most=30)}')


def deployable(task: Task, options: Options) -> tuple[Task, list[Finding]]:
    """The task without the columns that the export could not read."""
    texts = [column.name for column in task.columns if column.kind == "text" and options.deploy == "sql"]
    if not texts:
        return task, []
    fault = f"SQL cannot read the text in {listing(texts)}"
    columns = tuple(column for column in task.columns if column.kind != "text")
    if not columns:
        raise TenfoldError(f"{fault}, and there is no other feature. Use `--deploy onnx`.")
    message = f"{fault}, so --deploy sql leaves it out. `--deploy onnx` keeps text."
    excluded = task.excluded | dict.fromkeys(texts, "text")
    return replace(task, columns=columns, excluded=excluded), [Finding("not_deployed", None, message)]


def make_lineup(
    options: Options, target: Target, block: FeatureBlock, training_rows: int, splits: int = 1
) -> Lineup:
    models = options.models
    default = LINEUPS[options.effort] + (TOP_DOWN[options.effort] if target.paths else "")
    if options.effort != "quick":
        default += f", {FOR_LONG if training_rows >= LONG_ROWS else FOR_SHORT}"
    copies = splits if options.final == "average" else 1  # of each member in the delivered model
    steps, findings = _deployable_steps(options, len(block.columns), copies)
    steps = replace(steps, monotone=_directions(options.monotone, target, block))
    allowed: float = SECONDS_ALLOWED[options.effort] if models is None else SECONDS_ALLOWED_IF_NAMED
    shape = cache(partial(_shape, block, training_rows, target, steps))
    heads = len(target.classes) if target.any_of else 1
    named = read_models(default if models is None else models, target, options.seed)
    if models is None:
        named += _wanted_too(options.deliver, named, target)
    _check_interactions(named, block)
    unexported = _unexported(named, options, shape, heads * copies)
    if models is None and (shorter := [new for old, new in SHORTER_IN_SQL.items() if old in unexported]):
        named = read_models([*(each.name for each in named), *shorter], target)
        unexported = _unexported(named, options, shape, heads * copies)
    fitted = [
        replace(candidate, steps=steps, balance=options.balance)
        for candidate in named
        if candidate.kind not in (BASELINE, BLEND)
    ]
    asked = {"positive": target.positive, "cuts": _cuts(options, fitted, block)}
    fitted = [
        replace(each, settings={**each.settings, **asked}) if each.learner.card else each for each in fitted
    ]
    seconds = {
        each.name: heads * each.learner.seconds(each.settings, shape(each.learner.style)) for each in fitted
    }
    if models is None and options.effort == "normal" and heads > MANY_LABELS:
        fastest = min(seconds[each.name] for each in fitted if each.learner.costly)
        allowed = min(allowed, 2 * max(fastest, 1))
    remedy = "name it in --models to run it" if models is None else "give it smaller settings or fewer rows"
    skipped = {
        name: f"too slow at this size, about {_duration(expected)} a fit; {remedy}"
        for name, expected in seconds.items()
        if expected > (SECONDS_ALLOWED_IF_NAMED if name == options.deliver else allowed)
    } | unexported
    skipped |= {
        each.name: "unable to keep --monotone"
        for each in fitted
        if steps.monotone and not each.learner.monotone
    }
    for each in (each for each in fitted if each.learner.card):
        if target.positive is None or target.paths:
            skipped[each.name] = "only for a --target of two classes"
        elif options.balance:
            skipped[each.name] = "unable to keep its odds under --balance"
    blend = any(candidate.kind == BLEND for candidate in named)
    if blend and len(fitted) < 2:
        raise TenfoldError("blend mixes the other models. Name at least two more in --models.")
    if fitted and len(skipped) == len(fitted):
        name, reason = next(iter(skipped.items()))
        raise TenfoldError(f"No model can run on this table. {name} is {reason}.")
    running = tuple(each for each in fitted if each.name not in skipped)
    return Lineup(running, skipped, blend, seconds, (*findings, *_pooled_levels(running, block)))


def _directions(asked: dict[str, str], target: Target, block: FeatureBlock) -> tuple[tuple[str, int], ...]:
    """Of `--monotone`, towards the second class."""
    if asked and (target.positive is None or target.paths):
        raise TenfoldError(
            "--monotone speaks of the positive class, so it needs a --target of two classes. Leave it out."
        )
    signs = {}
    for typed, direction in asked.items():
        name, kind = _feature(typed, "--monotone", block)
        if kind not in ("continuous", "ordinal", "binary"):
            raise TenfoldError(
                f'--monotone needs a number or an ordered column, and "{name}" is {kind}. '
                f"If its levels have an order, give that with `--order {name}=low,middle,high`."
            )
        signs[name] = 1 if (direction == "up") == (target.positive == 1) else -1
    return tuple(sorted(signs.items()))


def _check_interactions(named: list[Candidate], block: FeatureBlock) -> None:
    kinds = {column.name: column.kind for column in block.columns}
    for each in named:
        style = None if each.kind in (BASELINE, BLEND) else each.learner.style
        for pair in style.formula.interactions if style and style.formula else ():
            for name in pair:
                if name not in kinds:
                    raise TenfoldError(
                        f'{each.name} names "{name}", which is not a feature. {suggestion(name, kinds)}'
                    )
                if kinds[name] in ("text", "date"):
                    raise TenfoldError(
                        f'{each.name} cannot take the {kinds[name]} "{name}". Name numbers or categories.'
                    )
            if pair[0] == pair[1]:
                raise TenfoldError(f'{each.name} pairs "{pair[0]}" with itself. Name two columns.')


def _cuts(options: Options, candidates: list[Candidate], block: FeatureBlock) -> dict[str, list[float]]:
    if options.cuts and not any(each.learner.card for each in candidates):
        raise TenfoldError("--cuts gives the bins of a scorecard, and none runs. Add `--deliver scorecard`.")
    if options.cuts and options.discretize:
        raise TenfoldError("--cuts and --discretize each cut numbers into bins. Give only one.")
    cuts = {}
    for typed, edges in options.cuts.items():
        name, kind = _feature(typed, "--cuts", block)
        if kind != "continuous":
            raise TenfoldError(
                f'--cuts needs a column of numbers, and "{name}" is {kind}. '
                f"If it holds numbers, add `--kind {name}=continuous`."
            )
        cuts[name] = list(edges)
    return cuts


def _feature(typed: str, option: str, block: FeatureBlock) -> tuple[str, str]:
    """Its name and its kind."""
    kinds = {column.name: column.kind for column in block.columns}
    if (name := Table("The model", pl.DataFrame({each: [] for each in kinds})).match(typed)) is None:
        raise TenfoldError(f'{option} names "{typed}", which is not a feature. {suggestion(typed, kinds)}')
    return name, kinds[name]


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else f"{seconds / 60:,.0f} min"


def _wanted_too(deliver: str, named: list[Candidate], target: Target) -> list[Candidate]:
    """The model that `--deliver` names, if the default list lacks it."""
    with suppress(TenfoldError):
        find_model(deliver, [each.name for each in named])
        return []
    with suppress(TenfoldError):  # "best", or a typo, which is reported with the run's names
        return read_models(deliver, target)[:1]
    return []


def _deployable_steps(
    options: Options, columns: int, copies: int
) -> tuple[Preprocessing, tuple[Finding, ...]]:
    """Selects few enough columns for a database. Each copy of a model may choose other ones."""
    asked, most = read_selection(options.select or f"mutual_info:{columns}"), SQL_COLUMNS // copies
    if options.deploy != "sql" or columns <= SQL_COLUMNS or asked.count <= most:
        return options.steps, ()
    select = f"{asked.method}:{most}{':diverse' if asked.diverse else ''}"
    message = (
        f"A query on {columns:,} columns is too wide for some databases, so --deploy sql keeps {most} in "
        f"each split, as `--select {select}` does. The query's first step names the columns that it reads."
    )
    return replace(options.steps, select=select), (Finding("not_deployed", None, message),)


def _unexported(
    named: list[Candidate], options: Options, shape: Callable[[EncodingStyle | None], FitSize], copies: int
) -> dict[str, str]:
    """The candidates that `--deploy` rules out, with the reasons."""
    reasons, sizes = {}, {}
    for each in named:
        if options.deploy is None or each.kind in (BASELINE, BLEND):
            continue
        size = each.learner.sql_size
        if each.kind == OWN or (options.deploy == "sql" and size is None):
            reasons[each.name] = f"not exportable as {options.deploy.upper()}; leave out --deploy to run it"
        elif options.deploy == "sql" and size is not None:
            sizes[each.name] = copies * size(each.settings, shape(each.learner.style))
    room: float = SQL_SIZE_ALLOWED if options.models is None else SQL_SIZE_ALLOWED_IF_NAMED
    remedy = "name it in --models to run it" if options.models is None else "give it smaller settings"
    # A blend may hold them all, so they share the room. The shortest always runs.
    blended = any(each.kind == BLEND for each in named)
    for place, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        if place and sizes[name] > room:
            reasons[name] = f"too long as SQL at this size; {remedy}"
        elif blended:
            room -= sizes[name]
    return reasons


def _pooled_levels(candidates: Iterable[Candidate], block: FeatureBlock) -> list[Finding]:
    """Target encoding tells the levels apart, so its learners lose nothing by pooling."""
    styles = {
        each.name: style
        for each in candidates
        if (style := each.learner.style) and not (style.targets or style.cells)
    }
    columns, models = [], dict[str, None]()
    for at in block.positions("categorical"):
        levels = len(block.columns[at].levels)
        pooling = [
            name
            for name, style in styles.items()
            if not style.keeps_all(levels) and levels > style.most_levels
        ]
        if pooling:
            columns.append(block.columns[at].name)
        models |= dict.fromkeys(pooling)
    message = (
        f"The rarer levels of {listing(columns)} are pooled into one for {listing(models, 3)}. "
        "Learners that use target encoding, such as boosting, tell apart every level of five rows or more."
    )
    return [Finding("pooled_levels", columns[0] if len(columns) == 1 else None, message)] if columns else []


def _shape(
    block: FeatureBlock, rows: int, target: Target, steps: Preprocessing, style: EncodingStyle | None
) -> FitSize:
    """About that of the matrix which the encoder makes in this style."""
    style, sample = style or SCALED, block.values[:1000]
    width, columns, terms = np.count_nonzero(sample) / len(sample), len(block.columns), 0
    for at, counts in block.counts.items():
        if style.whole or block.columns[at].kind == "text":
            width += counts.nnz / len(block)
            terms += min(counts.shape[1], style.most_terms)
    dense = sum(each.shape[1] if style.whole else PRINCIPAL_AXES for each in block.vectors.values())
    levels = [len(block.columns[at].levels) for at in block.positions("categorical")]
    columns += sum(filter(style.keeps_all, levels))
    if style.filled and not style.sparse:
        dense += sum(min(count, style.most_levels) - 1 for count in levels)
    share = 1 if steps.select is None else min(read_selection(steps.select).count / len(block.columns), 1)
    classes = 2 if target.any_of else len(target.classes)
    columns = math.ceil((columns + terms + dense) * share)
    return FitSize(rows, (width + dense) * share, columns, classes, math.ceil(terms * share))
