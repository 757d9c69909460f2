"""The network, the kernel ridge and arithmetic boosting, against independent computations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.kernel_ridge import KernelRidge as Reference
from support import blobs, compare, held_out, score_of

from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.learners import network
from tenfold.learners.boosting import Boosting
from tenfold.learners.candidate import parse_models
from tenfold.learners.kernel_ridge import MARGIN, KernelRidge
from tenfold.learners.network import Network
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.scores import margins_of
from tenfold.training.fit import Fitter, Job, make_problem
from tenfold.validation.splits import kfold


def rings(rows=400, noise_columns=0):
    values = np.random.default_rng(0).normal(size=(rows, 2 + noise_columns))
    return values, (np.hypot(values[:, 0], values[:, 1]) > 1.18).astype(int)


def accuracy(model, values, labels):
    return (margins_of(model, values, model.classes_).argmax(axis=1) == labels).mean()


def test_the_networks_gradient_is_that_of_its_scores():
    rng = np.random.default_rng(0)
    values, targets = rng.normal(size=(7, 3)), np.eye(3)[rng.integers(3, size=7)]
    model = Network()
    model.classes_, model.embedded_ = np.arange(3), np.array([0, 2])
    net = network._Parameters([3 + 2 * network.EMBEDDING, 5, 5, 3], model.embedded_, np.zeros(3), rng)
    net.flat += rng.normal(0, 0.5, net.flat.shape).astype(np.float32)

    def loss(at, step):
        before = net.flat[at]
        net.flat[at] += step
        model.networks_ = [net.folded()]
        net.flat[at] = before
        return -(log_softmax(model._scores(values), axis=1) * targets).sum()

    by_differences = [(loss(at, 0.004) - loss(at, -0.004)) / 0.008 for at in range(len(net.flat))]
    gradient = net.gradient(values.T, targets.T, np.ones(7), [np.ones((5, 7))] * 2)
    np.testing.assert_allclose(gradient, by_differences, atol=2e-3)


@pytest.mark.parametrize("model", [Network(), KernelRidge(), KernelRidge(centres=100)])
def test_a_curved_boundary_is_learned(model):
    values, labels = rings(1000)
    assert accuracy(model.fit(values[:600], labels[:600]), values[600:], labels[600:]) > 0.94


def test_the_kernel_ridge_is_scikit_learns_on_the_same_kernel():
    values, labels = rings()
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 300)
    ours = KernelRidge().fit(values[:300], labels[:300], weights)
    # That of the rows' projections on the centres.
    to_centres = np.exp(-cdist(values * ours.scales_, ours.centres_))
    among = np.exp(-cdist(ours.centres_, ours.centres_))
    kernel = to_centres @ np.linalg.solve(among, to_centres[:300].T)
    share = np.average(labels[:300], weights=weights)
    theirs = Reference(ours.ridge, kernel="precomputed").fit(
        kernel[:300], labels[:300] - share, weights / weights.mean()
    )
    expected = theirs.predict(kernel[300:]) + share - 0.5
    np.testing.assert_allclose(ours.decision_function(values[300:]) / MARGIN, expected, atol=0.01)


def test_the_kernel_learns_which_columns_matter():
    values, labels = rings(1000, noise_columns=10)
    plain, weighted = (KernelRidge(passes=n).fit(values[:600], labels[:600]) for n in (0, 2))
    assert weighted.scales_[:2].min() > 2 * weighted.scales_[2:].max()
    assert accuracy(weighted, values[600:], labels[600:]) > accuracy(plain, values[600:], labels[600:]) + 0.03


def test_copies_of_a_few_rows_do_not_break_the_kernel():
    values, labels = (np.repeat(each, 100, axis=0) for each in rings(12))
    for centres in (200, 1200):
        assert accuracy(KernelRidge(ridge=0.001, centres=centres).fit(values, labels), values, labels) == 1


def test_boosting_stops_by_the_rows_held_back_inside_its_own():
    values, labels = rings(600)
    held_back = np.arange(600) % 6 == 0
    noise, signal = (
        Boosting(rounds=500, patience=10).fit(values, each, held_back=held_back).booster_.num_trees()
        for each in (np.random.default_rng(1).permutation(labels), labels)
    )
    assert noise < 30 < signal < 500


def test_a_ratio_of_columns_is_found():
    values = np.random.default_rng(0).lognormal(size=(300, 3))
    table = pl.DataFrame(values).with_columns(y=values[:, 0] > values[:, 1])
    result = compare(table, models="boosting,arithmetic_boosting", folds=3)
    assert score_of(result, "arithmetic_boosting", "log_loss") < 0.8 * score_of(
        result, "boosting", "log_loss"
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["arithmetic_boosting", "kernel_ridge", "network"])
def test_a_columns_unit_changes_nothing(model):
    table = blobs(200, separation=1.5).with_columns(pl.col("x0", "x1", "x2") + 10)
    converted = table.with_columns(pl.col("x0") * 1.8 + 32, pl.col("x1") * 1000)
    first, second = (
        held_out(compare(each, models=model, folds=3), model)["p_b"] for each in (table, converted)
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_the_final_boosting_has_the_settings_that_were_scored():
    """Its leaves double from 1,000 rows, which the table has and no split does."""
    task = make_task(read_table(blobs(1050)), Roles(target="y"))
    block = InputSchema.of(task.frame, task.columns).encode(task.frame)
    plan, (candidate,) = kfold(task, 5, 1, 0), parse_models("boosting")
    fitter = Fitter(make_problem(task, block, 0, plan.training_share))
    fits = [fitter(Job(candidate, split, keep=True)) for split in (plan.splits[0], None)]
    assert [fit.fitted.heads[0].estimator.leaves for fit in fits] == [8, 8]


def test_a_class_with_no_weight_is_absent_from_a_fit():
    task = make_task(read_table(blobs(90, classes=("a", "b", "c"))), Roles(target="y"))
    task = replace(task, weights=(task.truth > 0) * 1.5)
    block = InputSchema.of(task.frame, task.columns).encode(task.frame)
    fit = Fitter(make_problem(task, block, 0))(Job(*parse_models("svm"), None, keep=True))
    assert sorted(fit.fitted.heads[0].present) == [1, 2]


@pytest.mark.parametrize("name", ["svm", "knn"])
@pytest.mark.parametrize("balance", [None, "weights"])
def test_labels_that_share_work_score_as_each_does_alone(name, balance):
    table = blobs(90, columns=50).select("^x.*$", a=pl.col("x0") > 1, b=pl.col("x1") > 0.5)
    task = make_task(read_table(table), Roles(labels=("a", "b")))
    block = InputSchema.of(task.frame, task.columns).encode(task.frame)
    job = Job(replace(*parse_models(name), balance=balance), kfold(task, 3, 1, 0).splits[0])
    together = Fitter(make_problem(task, block, 0))(job).scores
    for at in range(2):
        alone = Fitter(make_problem(replace(task, truth=task.truth[:, [at]]), block, 0))(job).scores
        assert together[:, at].tolist() == alone[:, 0].tolist()
