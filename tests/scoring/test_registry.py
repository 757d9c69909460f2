import numpy as np
import pytest

from tenfold.errors import TenfoldError
from tenfold.scoring.metrics import METRICS, applicable, find_metric
from tenfold.scoring.outcomes import Outcomes


def no_rows(classes, any_of=False, **more):
    truth = np.empty((0, classes), dtype=bool) if any_of else np.empty(0, dtype=int)
    positive = 1 if classes == 2 and not any_of else None
    return Outcomes(truth, np.empty((0, classes)), truth, classes, positive, **more)


@pytest.mark.parametrize(
    ("outcomes", "listed", "unlisted"),
    [
        (no_rows(2), {"auc", "f1", "mcc"}, {"f1_macro", "cost", "jaccard", "hierarchical_f1"}),
        (no_rows(3, costs=np.eye(3)), {"auc_macro", "mcc", "cost"}, {"auc", "f1"}),
        (no_rows(2, any_of=True), {"f1_micro", "jaccard", "log_loss"}, {"f1", "accuracy", "kappa"}),
        (no_rows(3, paths=np.zeros((3, 2))), {"hierarchical_f1", "accuracy_level_2"}, {"accuracy_level_3"}),
    ],
)
def test_what_applies(outcomes, listed, unlisted):
    assert listed <= set(applicable(outcomes))
    assert unlisted.isdisjoint(applicable(outcomes))


@pytest.mark.parametrize(
    ("typed", "name"), [("AUC", "auc"), ("Sensitivity", "recall"), ("sensitivity_macro", "recall_macro")]
)
def test_spellings(typed, name):
    assert find_metric(typed, no_rows(2)) is METRICS[name]


@pytest.mark.parametrize(
    ("name", "outcomes", "message"),
    [
        ("logloss", no_rows(2), 'no metric "logloss". Did you mean `log_loss`'),
        ("f1", no_rows(3), "there are 3 classes. Use `f1_macro` or `f1_micro` or `f1_weighted`"),
        ("cost", no_rows(2), "`--cost`"),
        ("accuracy", no_rows(2, any_of=True), "exactly one class a row.*subset_accuracy"),
        ("accuracy_level_3", no_rows(3, paths=np.zeros((3, 2))), "the hierarchy has 2"),
    ],
)
def test_errors_give_a_remedy(name, outcomes, message):
    with pytest.raises(TenfoldError, match=message):
        find_metric(name, outcomes)


def test_averages_inherit_their_facts():
    macro = METRICS["f1_macro"]
    assert (macro.label, macro.base, macro.average, macro.support) == ("macro F1", "f1", "macro", "balanced")
    assert macro.tuned
    assert METRICS["false_positive_rate_micro"].better == "lower"
    assert {name for name, metric in METRICS.items() if metric.average and metric.constant_baseline} == {
        "auc_macro",
        "auc_weighted",
    }


def test_every_metric_has_a_definition():
    undefined = {name for name, metric in METRICS.items() if not metric.definition}
    assert undefined == {f"accuracy_level_{level}" for level in range(2, 33)}
