import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.model_selection import cross_val_score

from tenfold.learners import Winnow, winnow

both_forms = pytest.mark.parametrize("balanced", [True, False])


def disjunction(density=0.2):
    X = (np.random.default_rng(0).random((1000, 300)) < density).astype(float)
    return X, X[:, [3, 100, 250]].any(axis=1)


@both_forms
@pytest.mark.parametrize("density", [0.05, 0.2, 0.5])
def test_learns_a_disjunction_of_3_among_300(balanced, density):
    assert (
        cross_val_score(Winnow(balanced=balanced, random_state=0), *disjunction(density), cv=3).mean() > 0.97
    )


@both_forms
@pytest.mark.parametrize("other", ["absent", "without"])
def test_the_strongest_weights_are_the_disjunction_however_the_classes_sort(balanced, other):
    X, y = disjunction()
    lines = Winnow(balanced=balanced, random_state=0).fit(X, np.where(y, "found", other)).describe()
    side = "against without" if balanced and other == "without" else "for found"
    assert {line.split(" (")[0] for line in lines[:3]} == {f"{side}: x{i} > 0.5" for i in (3, 100, 250)}


@both_forms
def test_matches_a_plain_loop_over_the_rows(balanced, monkeypatch):
    monkeypatch.setattr(winnow, "_weighted_order", lambda weights, _: np.arange(len(weights)))
    X, y = (part[:60] for part in disjunction())
    inputs = np.column_stack([X, np.ones(60)]) > 0
    promoted, history = np.ones(301), []
    for on, sign in [*zip(inputs, np.where(y, 1, -1), strict=True)] * 2:
        against = (1 / promoted[on]).sum() if balanced else inputs.sum(axis=1).mean()
        if sign * np.log(promoted[on].sum() / against) < winnow.MARGIN:
            promoted[on] *= 1.5**sign
        history.append(np.log(promoted))
    model = Winnow(balanced=balanced, alpha=1.5, epochs=2).fit(X, y)
    assert_allclose(model.weights_for_[:, 1], np.exp(np.mean(history[60:], axis=0)))


@both_forms
def test_a_long_table_gives_scores_that_a_softmax_turns_into_fair_probabilities(balanced):
    X, y = make_blobs(5000, 4, centers=4, cluster_std=4, random_state=0)
    model = Winnow(balanced=balanced, epochs=3, random_state=0).fit(X[:3500], y[:3500])
    accuracy = model.score(X[3500:], y[3500:])
    assert accuracy > 0.65
    confidence = softmax(model.decision_function(X[3500:]), axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(accuracy, abs=0.05)


@both_forms
def test_a_huge_factor_on_noise_stays_finite(balanced):
    X, y = disjunction()
    model = Winnow(balanced=balanced, alpha=1e30, epochs=2, random_state=0).fit(X, y[::-1])
    assert np.isfinite(model.decision_function(X)).all()


def test_describe_names_bins_levels_and_terms():
    y = np.arange(40) % 2
    words = pl.Series(["no", "yes"]).gather(y)
    frame = pl.DataFrame({"age": 20 + 10 * y, "flag": y, "job": words, "note": words})
    model = Winnow(["continuous", "continuous", "categorical", "text"], random_state=0).fit(frame, y)
    assert {line.split(" (")[0] for line in model.describe(class_names=["bad", "good"])} == {
        *(f"for good: {each}" for each in ("age > 25", "flag > 0.5", "job = yes", 'note has "yes"')),
        *(f"against good: {each}" for each in ("age <= 25", "job = no", 'note has "no"')),
    }


def test_penguins(shared_data):
    frame = pl.read_csv(shared_data / "suite" / "penguins.csv", null_values="NA")
    X, y = frame.drop("species"), frame["species"].to_numpy()
    assert cross_val_score(Winnow(random_state=0), X, y).mean() > 0.88
