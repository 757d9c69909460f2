"""`--time-limit` stops fits, and still delivers a model."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from own_estimators import Hangs
from support import blobs, compare, held_out, messages, numbers_of, row_of

import tenfold
from tenfold.comparison.budget import Budget, Reserve
from tenfold.comparison.trial import Trial
from tenfold.training.fit import Fit, Split


@pytest.mark.slow
def test_the_time_limit_stops_a_fit_that_hangs_and_still_delivers():
    before = {child.pid for child in psutil.Process().children()}
    result = compare(blobs(), models=[{"hangs": Hangs()}, "logistic"], time_limit=30)
    assert (row_of(result, "hangs")["status"], result.model.name) == ("skipped", "logistic")
    assert "hangs" in messages(result, "time_limit")[0]
    left = [child for child in psutil.Process().children() if child.pid not in before]
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in left)


@pytest.mark.slow
def test_a_time_limit_that_is_not_reached_changes_nothing():
    limited, free = (
        compare(blobs(), models="logistic,svm,svm(C=0.001),blend", time_limit=t) for t in (3000, None)
    )
    assert numbers_of(limited.summary) == numbers_of(free.summary)


@pytest.mark.slow
def test_where_not_all_can_finish_the_best_of_each_learner_goes_on(monkeypatch):
    # As if each fit took 300 s, so that two candidates can finish their other four splits.
    monkeypatch.setattr("tenfold.comparison.budget.median", lambda seconds: 300)
    models = ["svm(gamma=1000)", "svm", "svm(C=3)", "boosting"]
    result = compare(blobs(separation=2), models=models, folds=5, repeats=1, race=False, time_limit=3500)
    finished = {name for name in models if row_of(result, name)["status"] == "ok"}
    assert finished in ({"svm", "boosting"}, {"svm(C=3)", "boosting"})
    assert "svm(gamma=1000)" in messages(result, "time_limit")[0]


def test_a_time_limit_too_short_for_any_fit_says_so():
    result = compare(blobs(), time_limit=0.001)
    assert result.model.name == "baseline"
    assert messages(result, "time_limit")
    assert not messages(result, "no_signal")


@pytest.mark.slow
def test_a_splits_model_is_delivered_where_the_refit_would_overrun(monkeypatch):
    monkeypatch.setattr("tenfold.comparison.budget.REFIT_GROWTH", 50)  # as if the refit took years
    table = blobs(separation=2)
    result = compare(table, folds=2, time_limit=3000, out="run")
    assert result.verdict.final == "split"
    assert "no time to refit" in messages(result, "time_limit")[0]
    first = held_out(result).filter(fold=0)
    saved = tenfold.load_model("run").predict_proba(table[first["row"]])[:, 1]
    trained = compare(table, folds=2, calibrate=False)
    assert (saved.argsort() == held_out(trained).filter(fold=0)["p_b"].to_numpy().argsort()).all()


def test_the_fits_stop_sooner_where_more_has_to_follow_them():
    splits = Split(np.arange(2)), Split(np.arange(2, 4))
    options = SimpleNamespace(time_limit=None, started=0)
    setup = SimpleNamespace(
        options=options, task=SimpleNamespace(truth=range(4)), plan=SimpleNamespace(splits=splits)
    )
    budget = Budget(setup, workers=2)
    assert budget.deadline([]) == np.inf
    vars(budget).update(limited=True, seconds=100, last_fit=97, growth=2, reserve=Reserve(1, 2))

    def deadline(*seconds, kept):
        fits = [Fit(seconds=each, fitted=kept or None) for each in seconds]
        return budget.deadline([Trial(None, dict.fromkeys(splits, fit)) for fit in fits], 3 - len(fits))

    assert deadline(1, 1, kept=True) == 97 - 2 - 4 - 2
    assert deadline(50, kept=True) == 81  # a split's model can stand in
    assert deadline(20, kept=False) == 51
