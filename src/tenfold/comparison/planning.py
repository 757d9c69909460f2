"""From the options to a plan of splits."""

from tenfold.comparison.options import Options
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.validation import schemes, time_order
from tenfold.validation.plan import Plan

RESAMPLES = 50
TEST_SHARE = 0.3
# Beyond so many rows, fewer folds give as narrow an interval.
FOLDS_BY_ROWS = ((50_000, 10), (200_000, 5), (float("inf"), 3))
QUICK_FOLDS_BY_ROWS = ((2000, 5), (float("inf"), 3))
# Repeats average out the luck of the folds, of which a large table has little.
THOROUGH_REPEATS_BY_ROWS = ((5000, 3), (20_000, 2), (float("inf"), 1))


def make_plan(task: Task, options: Options) -> Plan:
    given = {
        "splits=": options.splits,
        "--fold-column": task.folds,
        "--time": task.times,
        f"--validation {options.validation}": None if options.validation == "kfold" else True,
        "--folds": options.folds,
        "--repeats": options.repeats,
        "--test-share": options.test_share,
    }

    def allow_only(*allowed: str) -> None:
        for option, value in given.items():
            if value is not None and option not in allowed:
                raise TenfoldError(f"{option} does not go with {allowed[0]}. Leave out one of the two.")

    seed, share = options.seed, options.test_share or TEST_SHARE
    if options.splits is not None:
        allow_only("splits=")
        return schemes.given(task, options.splits, len(task.rows) + task.reading.unlabelled, seed)
    if task.folds is not None:
        allow_only("--fold-column")
        return schemes.by_fold_column(task, task.folds)
    if task.times is not None and options.validation == "holdout":
        allow_only("--time with a holdout", "--time", "--validation holdout", "--test-share")
        return time_order.last_period(task.times, task.groups, share)
    if task.times is not None:
        allow_only("--time", "--folds")
        return time_order.expanding_window(task.times, task.groups, folds_wanted(task, options))
    if options.validation == "loo":
        allow_only("--validation loo")
        return schemes.leave_one_out(task, seed)
    if options.validation == "bootstrap":
        allow_only("--validation bootstrap", "--repeats")
        return schemes.bootstrap(task, options.repeats or RESAMPLES, seed)
    if options.validation == "holdout":
        allow_only("--validation holdout", "--repeats", "--test-share")
        return schemes.holdout(task, share, options.repeats or 1, seed)
    allow_only("--validation kfold", "--folds", "--repeats")
    repeats = options.repeats or (
        _for_size(task, THOROUGH_REPEATS_BY_ROWS) if options.effort == "thorough" else 1
    )
    return schemes.kfold(task, folds_wanted(task, options), repeats, seed)


def folds_wanted(task: Task, options: Options) -> int:
    by_rows = QUICK_FOLDS_BY_ROWS if options.effort == "quick" else FOLDS_BY_ROWS
    return options.folds or _for_size(task, by_rows)


def _for_size(task: Task, by_rows: tuple[tuple[float, int], ...]) -> int:
    return next(count for rows, count in by_rows if len(task.truth) <= rows)


def fewer_folds_for_size(task: Task, options: Options, plan: Plan) -> bool:
    by_default = options.folds is None and task.folds is None and plan.scheme in ("kfold", "time")
    return by_default and len(task.truth) > FOLDS_BY_ROWS[0][0]
