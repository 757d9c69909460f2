"""From the options to a plan of splits."""

from tenfold.comparison.options import Options
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.validation import schemes
from tenfold.validation.plan import Plan


def make_plan(task: Task, options: Options) -> Plan:
    if options.splits is None and task.folds is None:
        repeats = options.repeats or (3 if options.effort == "thorough" else 1)
        return schemes.kfold(task, options.folds or default_folds(options), repeats, options.seed)
    own = "splits=" if task.folds is None else "--fold-column"
    others = {"--folds": options.folds, "--repeats": options.repeats}
    for option, value in (others | ({} if task.folds is None else {"splits=": options.splits})).items():
        if value is not None:
            raise TenfoldError(f"{own} already settles the splits. Leave out either it or {option}.")
    if task.folds is not None:
        return schemes.by_fold_column(task, task.folds)
    return schemes.given(task, options.splits, len(task.rows) + task.reading.unlabelled, options.seed)


def default_folds(options: Options) -> int:
    return 5 if options.effort == "quick" else 10
