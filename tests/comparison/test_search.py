"""Ranges in `--models`, and the rule that leans to the blend."""

import numpy as np
import pytest
from support import blobs, compare, row_of, score_of

import tenfold
from tenfold.comparison import leaderboard
from tenfold.learners.candidate import parse_models


def test_a_range_is_tried_once_in_each_of_its_parts():
    tried = parse_models("boosting(rate=0.0001..1,l1=0..4,leaves=4..7,randomized=[true,false],tries=4)")
    settings = [each.settings for each in tried if each.settings["randomized"]]
    assert len(tried) == 8
    assert sorted(np.log10([each["rate"] for each in settings])) == pytest.approx(np.arange(-3.5, 0), abs=0.5)
    assert sorted(each["l1"] for each in settings) == pytest.approx(np.arange(0.5, 4), abs=0.5)
    assert {each["leaves"] for each in settings} <= {4, 5, 6, 7}
    assert [parse_models(each.name)[0].settings for each in tried] == [each.settings for each in tried]


def test_the_seed_decides_the_search():
    def tried(seed):
        return set(compare(blobs(), models="logistic(C=0.01..100)", folds=2, seed=seed).leaderboard["model"])

    assert len(tried(0)) == 11
    assert tried(0) == tried(0) != tried(1)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("knn(tries=3)", "needs a range"),
        ("knn(k=1..9,tries=2..4)", "is one number"),
        ("knn(k=0..9)", 'must be a whole number from 1.*not "0"'),
        ("knn(k=1..)", "must be a whole number"),
        ("svm(kernel=rbf..linear)", "must be rbf or linear"),
        ("svm(C=1..9,degree=[2,3],tries=300)", "more than 500 candidates"),
    ],
)
def test_a_bad_range_is_refused(models, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        parse_models(models)


def test_a_learner_outside_the_default_list_can_be_delivered():
    assert compare(blobs(), models=None, effort="quick", deliver="forest").verdict.delivered == "forest"


@pytest.mark.slow
def test_a_narrow_lead_over_the_blend_is_ignored_and_the_estimate_follows(monkeypatch):
    def results():
        tables = (blobs(100, separation=1.5, seed=seed) for seed in range(8))
        return [compare(table, models="logistic,naive_bayes,lda,blend", folds=5) for table in tables]

    leaning = results()
    monkeypatch.setattr(leaderboard, "_margin", lambda models, gaps: 0.0)
    overturned = [
        (result, plain.verdict.best)
        for result, plain in zip(leaning, results(), strict=True)
        if result.verdict.best != plain.verdict.best
    ]
    assert overturned
    for result, rival in overturned:
        assert result.verdict.delivered == result.leaderboard["model"][0] == "blend"
        assert score_of(result, rival, "log_loss") < score_of(result, "blend", "log_loss")
        assert row_of(result, rival)["tied"]
        assert f"{rival} did a little better here" in " ".join(str(result).split())

    monkeypatch.setattr(leaderboard, "_margin", lambda models, gaps: 1000)
    table = blobs(300, separation=2)  # enough for the blend to beat guessing in every draw
    options = {"models": "logistic,naive_bayes,tree,blend", "folds": 5}
    always = compare(table, **options).verdict.estimates["log_loss"].value
    monkeypatch.setattr(leaderboard, "_margin", lambda models, gaps: -1000)
    named = compare(table, **options, deliver="blend").verdict.estimates["log_loss"].value
    assert always == pytest.approx(named, abs=1e-9)
