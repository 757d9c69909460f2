"""Simulations from Python and from the command line."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from support import run

from tenfold.errors import TenfoldError
from tenfold.theory.distributions import Gaussians, Xor
from tenfold.theory.simulation import above_floor, curse_of_dimensionality, simulate


def values(summary, model):
    return [point["value"] for point in summary["curves"][model]]


def test_the_estimate_agrees_with_counting_mistakes():
    source, errors = Xor(3, 4), []
    for seed in range(60):
        X, y = source.sample(2050, seed)
        errors.append(1 - KNeighborsClassifier(3).fit(X[:50], y[:50]).score(X[50:], y[50:]))
    summary = simulate(source, {"mine": make_pipeline(KNeighborsClassifier(3))}, rows=50, repeats=60)
    assert summary["models"]["mine"]["value"] == pytest.approx(np.mean(errors), abs=0.015)


def test_a_constant_answer_costs_what_it_must():
    always_a = DummyClassifier(strategy="constant", constant=0)
    summary = simulate(Gaussians(shares=(0.7, 0.3)), [always_a, "baseline"], cost={"b": 5})
    assert summary["models"]["DummyClassifier"]["value"] == pytest.approx(1.5, abs=0.04)
    assert summary["models"]["baseline"] == pytest.approx({"value": 0.7, "low": 0.7, "high": 0.7})


def test_adding_to_every_cost_moves_the_floor_and_the_interval_alike():
    plain = simulate(Xor(), "tree", repeats=3)
    dearer = simulate(Xor(), "tree", repeats=3, cost="a:a=4,a:b=5,b:a=5,b:b=4")
    assert dearer["bayes_error"] == pytest.approx(plain["bayes_error"] + 4)
    assert dearer["models"]["tree"] == pytest.approx({k: v + 4 for k, v in plain["models"]["tree"].items()})


def test_the_right_model_nears_the_floor_and_one_neighbour_does_not():
    summary = simulate(Gaussians(), "logistic,knn(k=1)", rows=[2000, 20], repeats=10)
    few, many = values(summary, "logistic")
    assert summary["bayes_error"] < many < summary["bayes_error"] + 0.002 < few
    # Cover and Hart's limit, the mean of 2 p (1 - p), is 0.2248 here.
    assert summary["models"]["knn(k=1)"]["value"] == pytest.approx(0.2248, abs=0.008)


def test_a_line_cannot_learn_xor():
    models = simulate(Xor(4), "logistic,knn", repeats=5)["models"]
    assert models["logistic"]["value"] > 0.35
    assert models["knn"]["value"] < 0.08


def test_the_interval_covers_the_mean_of_skewed_excesses():
    draws = 0.003 * np.random.default_rng(0).chisquare(2, (2000, 30))
    intervals = [above_floor(0.1, excesses, 1 - np.eye(2)) for excesses in draws]
    assert 0.925 < np.mean([each.low < 0.106 < each.high for each in intervals]) < 0.975


def test_seeing_no_mistake_leaves_room_for_rare_ones():
    estimate = simulate(Gaussians(40), "lda", repeats=2)["models"]["lda"]
    assert estimate["value"] == pytest.approx(0)
    assert estimate["high"] > 1e-3


def test_a_number_depends_on_the_seed_and_not_on_its_company():
    alone = simulate(Gaussians(), "tree", rows=40, repeats=3)
    together = simulate(Gaussians(), "lda,tree", rows=[10, 40], repeats=3)
    assert alone["models"]["tree"] == together["models"]["tree"]
    assert alone["models"] != simulate(Gaussians(), "tree", rows=40, repeats=3, seed=1)["models"]


def test_a_failure_is_undefined_and_the_rest_go_on():
    summary = simulate(Gaussians(), [KNeighborsClassifier(30), "lda,blend"], rows=[10, 60], repeats=2)
    assert [value is None for value in values(summary, "KNeighborsClassifier")] == [True, False]
    assert None not in values(summary, "lda")
    assert [finding["code"] for finding in summary["findings"]] == ["left_out", "failed_model"]


def test_two_models_cannot_share_a_name():
    with pytest.raises(TenfoldError, match="Two models"):
        simulate(Gaussians(), [LogisticRegression(), LogisticRegression(C=2)])


def test_noise_columns_blur_distances_and_mislead_neighbours():
    summary = curse_of_dimensionality([1, 10, 200], "knn(k=1)", repeats=5)
    ratios = [point["nearest_to_farthest"] for point in summary["geometry"]]
    errors = values(summary, "knn(k=1)")
    assert ratios[0] < 0.02 < ratios[1] < 0.7 < ratios[2] < 1
    assert errors[0] + 0.02 < errors[1] < errors[2] - 0.08


def test_the_picture_shows_the_bayes_classifier():
    picture = simulate(Xor(6), "baseline", repeats=2)["picture"]
    assert [line[at] for line in picture["regions"][::79] for at in (0, -1)] == list("abba")
    agreeing = np.multiply(picture["x"], picture["y"]) > 0
    assert np.mean(agreeing == (np.array(list(picture["classes"])) == "a")) > 0.97


def test_the_command_prints_json():
    words = "simulate gaussians --separation 2 --dimensions 2 --rows 200 --models lda,knn(k=1) --repeats 3"
    summary = run(*words.split(), "--json").json
    assert summary["bayes_error"] == pytest.approx(norm.cdf(-1))
    assert list(summary["models"]) == ["lda", "knn(k=1)"]
    assert all(
        summary["bayes_error"] <= e["low"] < e["value"] < e["high"] for e in summary["models"].values()
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("gaussians --rows 2,50", "Bayes error: 15.9%"),
        ("gaussians --shares 1,1,1 --cost c:a=4", "4 to predict a when the truth is c"),
        ("xor --cost b=5 --dimensions 3", "Bayes cost"),
        ("dimensions --dimensions 7 --shell 0.5", "7 99.2%"),
    ],
)
def test_the_text_fits_a_terminal(words, expected):
    ran = run("simulate", *words.split(), "--models", "logistic", "--repeats", 2)
    assert ran.text.startswith("Synthetic data")
    assert expected in ran.text
    assert max(map(len, ran.out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("gaussian", "Did you mean `gaussians`"),
        ("gaussians --rows many", "--rows must be a whole number"),
        ("gaussians --rows ,", "--rows is empty"),
        ("gaussians --separation nan", "--separation must be"),
        ("gaussians --repeats 1", "--repeats must be"),
        ("gaussians --seed -1", "--seed must be"),
        ("gaussians --shares 0.9", "one for each class"),
        ("gaussians --shares 1,0", "--shares must be"),
        ("gaussians --cost bad=5", "bad"),
        ("gaussians --models blend", "no learner"),
        ("gaussians --models tree(top_down=true)", "Leave out top_down"),
        ("gaussians --shell 0.2", "does not apply"),
        ("gaussians --rows 1000000 --dimensions 100", "cells"),
        ("gaussians --rows 1000000 --repeats 1000", "hours"),
        ("xor --dimensions 1", "from 2"),
        ("xor --shares 1,1,1", "xor takes 2"),
        ("dimensions --shell 2", "--shell must be"),
    ],
)
def test_bad_input_is_refused(words, expected):
    ran = run("simulate", *words.split())
    assert (ran.code, ran.out) == (2, "")
    assert expected in ran.said
