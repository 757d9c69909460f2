"""The contract of every learner: its operations give the scores of the fitted estimator itself."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import blobs, compare, mixed

import tenfold
from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.features import encoder
from tenfold.features.encoder import Preprocessing
from tenfold.learners import boosting, svm
from tenfold.learners.candidate import parse_models
from tenfold.learners.catalog import LEARNERS
from tenfold.learners.neighbours import Neighbours
from tenfold.runtime.schema import InputReader, InputSchema
from tenfold.runtime.scores import LogPool
from tenfold.training.fit import Fitter, Job, Split, make_problem, single_threaded
from tenfold.training.model_spec import ModelSpec
from tenfold.training.operations import Member, state_model

TASKS = {
    "binary": Roles(target="two", drop=("four", "second")),
    "multiclass": Roles(target="four", drop=("two", "second")),
    "any_of": Roles(labels=("two", "second"), drop=("four",)),
    "hierarchy": Roles(hierarchy=("two", "four"), drop=("second",)),
}
FOR_ANY_CLASSES = [name for name, learner in LEARNERS.items() if not learner.card]
SMALL = {
    "forest": "trees=5",
    "extra_trees": "trees=5",
    "bagging": "trees=3",
    "adaboost": "rounds=8",
    "boosting": "rounds=15",
    "arithmetic_boosting": "rounds=15",
    "network": "epochs=10,units=16",
}
NUMBERS = ("size", "skewed", "whole")


class Case:
    def __init__(self, task, table=None, **roles):
        self.table = mixed() if table is None else table
        self.task = make_task(read_table(self.table), replace(TASKS[task], **roles))
        self.schema = InputSchema.of(self.task.frame, self.task.columns)
        self.problem = make_problem(self.task, self.schema.encode(self.task.frame), 0)
        self.fitter, self.fits, self.rows = Fitter(self.problem), {}, {}

    def member(self, name, splits=(None,), calibrator=None, **changes):
        (candidate,) = parse_models(name)
        candidate = replace(candidate, **changes)
        fits = [self.fit(candidate, split) for split in splits]
        assert [fit.failure for fit in fits] == [None] * len(fits)
        shares = np.arange(1, len(fits) + 1) / sum(range(len(fits) + 1))
        return Member.of(candidate, [fit.fitted for fit in fits], shares, calibrator)

    def fit(self, candidate, split):
        key = str(candidate.identity()), split and split.fingerprint
        if key not in self.fits:
            self.fits[key] = self.fitter(Job(candidate, split, keep=True))
        return self.fits[key]

    def awkward_rows(self, cuts):
        """Training rows, new rows, gaps, new levels, and numbers on and beside each threshold."""
        new = mixed(rows=60, seed=1).select(self.table.columns)
        rows = [
            self.table[:60],
            new,
            new[:10].with_columns(pl.lit("new").alias(n) for n in new.select(pl.col(pl.String)).columns),
        ]
        rows += [new[:8].with_columns(pl.lit(None).alias(name)) for name in new.columns]
        rows.append(new.clear(1))
        cuts = np.random.default_rng(0).permutation(cuts[(np.abs(cuts) < 1e9) & (np.abs(cuts) > 1e-30)])[:150]
        cuts = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), [1e30, -1e30]])
        for name in set(NUMBERS) & set(new.columns):
            rows.append(new[np.arange(len(cuts)) % 60].with_columns(pl.Series(name, cuts)))
        table = read_table(pl.concat(rows, how="vertical_relaxed"))
        parsed = tenfold.data.parser.parse_columns(table, self.schema.columns).frame
        return InputReader(self.schema).read(table), self.schema.encode(parsed)

    def check(self, *members, blend=None, tolerance=1e-9):
        link = self.problem.link
        program = state_model(members, blend, link, self.task.class_shares, self.schema)
        assert not program.estimators
        cuts = np.unique([t for each in program.operations for t in each.arrays.get("thresholds", ())])
        if cuts.tobytes() not in self.rows:
            self.rows[cuts.tobytes()] = self.awkward_rows(cuts)
        as_predicted, as_trained = self.rows[cuts.tobytes()]
        spec = ModelSpec("", None, calibrators=[member.calibrator for member in members], blend=blend)

        def own_scores(pipeline):
            return pipeline.scores(pipeline.encoder.in_double().transform(as_trained), link)

        raw = [member.mean_scores(list(map(own_scores, member.pipelines)), link) for member in members]
        expected = spec.probabilities(raw, link)
        np.testing.assert_allclose(program.run(as_predicted), expected, rtol=0, atol=tolerance)
        return program


@pytest.fixture(scope="module", autouse=True)
def as_in_a_worker():
    """On tables this small, threads only wait for each other."""
    with single_threaded():
        yield


@pytest.fixture(scope="module", params=TASKS)
def case(request):
    return Case(request.param)


def named(learner, *settings):
    return f"{learner}({','.join(filter(None, [SMALL.get(learner), *settings]))})"


def pool(link, *weights):
    return LogPool(np.array(weights), np.linspace(-0.3, 0.4, link.width))


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_gives_its_own_scores(case, learner):
    if LEARNERS[learner].card and case.task.target.positive is None:
        pytest.skip("a scorecard takes two classes")
    case.check(case.member(named(learner, "top_down=true" if case.task.target.paths else "")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "knn(k=4,weights=distance)",
        "knn(k=1000)",
        "svm(kernel=linear)",
        "svm(kernel=poly,degree=2)",
        "mlp(layers=2,units=5)",
        "network(networks=2,layers=1,epochs=5)",
        "kernel_ridge(centres=50,passes=0)",
        "boosting(patience=3,rounds=20)",
        "winnow(balanced=false)",
        "tree(prune=false,min_leaf=1)",
        "tree(min_leaf=500)",
        "ripper(min_rows=500)",
        "boosting(min_leaf=500)",
        "boosting(randomized=true,rounds=15)",
    ],
)
def test_other_settings_give_their_scores(case, name):
    case.check(case.member(name))


@pytest.fixture(scope="module", params=["size", "flag", "city", "words"])
def one_column(request):
    return Case("multiclass", mixed().select(request.param, "four"), drop=())


@pytest.mark.slow
@pytest.mark.parametrize("learner", FOR_ANY_CLASSES)
def test_a_table_of_one_column_of_any_kind(one_column, learner):
    one_column.check(one_column.member(named(learner)))


@pytest.mark.slow
@pytest.mark.parametrize("learner", FOR_ANY_CLASSES)
def test_weights_and_a_sparse_matrix(learner, monkeypatch):
    monkeypatch.setattr(encoder, "SPARSE_COLUMNS", 5)
    monkeypatch.setattr(encoder, "SPARSE_DENSITY", 1)
    monkeypatch.setattr("tenfold.runtime.graph.SPARSE_SHARE", 1)
    monkeypatch.setattr("tenfold.runtime.graph.BATCH_CELLS", 100_000)
    case = Case("multiclass", weight="whole")
    case.check(case.member(named(learner), balance="weights"))


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["logistic", "naive_bayes", "tree", "boosting"])
@pytest.mark.parametrize(
    "steps", [("chi2:5", None), (None, "mdl"), ("mutual_info:6", "width:7"), (None, "chimerge")]
)
def test_selection_and_discretization(learner, steps):
    case = Case("binary")
    case.check(case.member(named(learner), steps=Preprocessing(*steps)))


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_the_stand_ins_for_large_tables_and_for_lightgbm(task, monkeypatch):
    case = Case(task)  # whose fits no other test may get
    monkeypatch.setattr(boosting, "lightgbm_loads", lambda: False)
    monkeypatch.setattr(svm, "_is_exact", lambda settings, shape: False)
    members = [case.member(name) for name in ("boosting(rounds=10)", "svm", "svm(mixed=true)")]
    assert type(members[0].pipelines[0].heads[0].estimator).__name__ == "HistogramBoosting"
    assert members[1].pipelines[0].heads[0].estimator.components
    for member in members:
        case.check(member, tolerance=1e-7)


def test_a_table_that_was_encoded_in_single_precision(monkeypatch):
    monkeypatch.setattr(encoder, "FLOAT32_CELLS", 10)
    case = Case("multiclass")
    for learner in ("logistic", "forest", "knn", "svm", "mlp"):
        case.check(member := case.member(named(learner)), tolerance=1e-6)
        assert member.pipelines[0].encoder.transform(case.problem.rows.block).dtype == np.float32


def test_boosting_splits_on_sets_of_categories(monkeypatch):
    monkeypatch.setattr("tenfold.features.target_encoding.FEW_LEVELS", 1000)
    case = Case("binary", mixed(rows=1500).drop("words"))
    program = case.check(case.member("boosting(rounds=20,min_leaf=3)"))
    sets = [each.arrays["table"] for each in program.operations if each.name == "embed"]
    assert max((table == 0).sum(axis=0).max() for table in sets) > 1


@pytest.mark.slow
@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize("lacking", [0, 1, 2])
def test_calibrators_averaging_and_the_blend_where_splits_lack_a_class(case, lacking, calibrated):
    link, truth = case.problem.link, case.task.truth
    rows, first = np.arange(len(truth)), (truth[:, 0] if truth.ndim == 2 else truth == 0)
    splits = [Split(rows[:1], rows[(rows % 3 != at) & ~(first & (at < lacking))]) for at in range(2)]
    calibrator = pool(link, 0.7, 0.4) if calibrated else None
    members = [case.member(name, splits, calibrator) for name in ("logistic", "tree", "linear_svm")]
    members.append(case.member("naive_bayes", calibrator=calibrator))
    case.check(members[0])
    case.check(members[1])
    case.check(*members[:2], blend=pool(link, 0.5, 0.6))
    case.check(*members, blend=pool(link, 0.3, 0.4, 0.2, 0.1), tolerance=1e-6)


@pytest.mark.parametrize("columns", [3, 12])
def test_of_tied_neighbours_the_earliest_stored_vote(columns):
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(2, size=(400, columns)).astype(float), rng.integers(3, size=400)
    model = Neighbours(k=7).fit(rows, labels)
    nearest = ((rows[:, None] - model.rows_) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :7]
    assert model.predict_proba(rows) == pytest.approx(np.eye(3)[model.codes_[nearest]].mean(axis=1))


def test_a_run_refuses_to_deliver_operations_that_differ_from_the_estimator(monkeypatch):
    right = LEARNERS["logistic"]
    monkeypatch.setitem(
        LEARNERS, "logistic", replace(right, operations=lambda *given: right.operations(*given) * 1.001)
    )
    with pytest.raises(tenfold.TenfoldError, match="saved form of logistic differs"):
        compare(blobs())
