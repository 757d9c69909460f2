import csv

import numpy as np
import pytest

from tenfold.errors import TenfoldError
from tenfold.scoring import score
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUTH, SCORES = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]


def read(folder, name):
    with (folder / "predictions" / name).open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows).T, strict=True))


def test_yardstick_two_classes(shared_data):
    table = read(shared_data, "two_class_example.csv")
    probabilities = np.column_stack([table["Class1"], table["Class2"]]).astype(float)
    scores = score(table["truth"] == "Class2", probabilities, positive=0)
    expected = {
        "accuracy": 0.838,
        "auc": 0.939313857389967,
        "brier": 0.10561859,
        "mcc": 0.6768476,
        "f1": 0.8485981,
        "log_loss": 0.3283096,
        "average_precision": 0.946557,
        "precision": 227 / 277,
        "specificity": 192 / 242,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=5e-7)
    assert scores["kappa"] == pytest.approx(0.675, abs=5e-4)


def test_yardstick_four_classes(shared_data):
    table, classes = read(shared_data, "hpc_cv.csv"), ["VF", "F", "M", "L"]
    probabilities = np.column_stack([table[name] for name in classes]).astype(float)
    scores = score([classes.index(name) for name in table["obs"]], probabilities)
    assert scores["precision_macro"] == pytest.approx(0.631, abs=5e-4)
    assert scores["precision_micro"] == pytest.approx(0.709, abs=5e-4)
    assert scores["kappa"] == pytest.approx(0.5082484, abs=5e-8)


@pytest.mark.parametrize(
    ("marker", "auc"), [("wfns", 0.8236788618), ("s100b", 0.7313685637), ("ndka", 0.6119579946)]
)
def test_proc(shared_data, marker, auc):
    table = read(shared_data, "aSAH.csv")
    truth = (table["outcome"] == "Poor").astype(int)
    outcomes = Outcomes(truth, None, None, 2, 1, ranking=table[marker].astype(float))
    assert Scorer(outcomes).value("auc") == pytest.approx(auc, abs=1e-10)


def test_keys_are_the_names_as_asked():
    assert score(TRUTH, SCORES, ["AUC", "sensitivity"]) == {"AUC": 0.75, "sensitivity": 0.5}
    assert score(TRUTH, SCORES, "accuracy") == {"accuracy": 0.75}


@pytest.mark.parametrize("positive", [0, 1])
def test_flat_probabilities_are_those_of_class_1(positive):
    columns = np.column_stack([1 - np.array(SCORES), SCORES])
    assert score(TRUTH, SCORES, positive=positive) == pytest.approx(score(TRUTH, columns, positive=positive))
    assert score([1, 0, 0], [1e-30, 0, 0], "auc", positive=positive) == {"auc": 1}


def test_costs_change_the_decisions():
    assert score(TRUTH, SCORES, ["cost", "recall"], costs=[[0, 1], [5, 0]]) == {"cost": 0.25, "recall": 1}


def test_beta_weighs_recall():
    assert score(TRUTH, SCORES, "f_beta", beta=0.5) == pytest.approx({"f_beta": 5 / 6})


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_weights_repeat_rows_at_any_scale(scale):
    weighted = score(TRUTH, SCORES, weights=np.array([1, 2, 0, 1]) * scale)
    assert weighted == pytest.approx(score([0, 0, 0, 1], [0.1, 0.4, 0.4, 0.8]), nan_ok=True)


def test_a_row_with_no_labels_and_none_predicted_is_right():
    scores = score([[0, 0]], [[0.1, 0.2]])
    assert scores["jaccard"] == scores["subset_accuracy"] == 1
    assert np.isnan(scores["f1_macro"])


def test_input_is_left_as_it_was():
    probabilities = np.array(SCORES)
    probabilities.flags.writeable = False
    assert score(TRUTH, probabilities)["auc"] == 0.75


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"truth": list("aabb")}, "truth is not an array of numbers"),
        ({"truth": [0, 1, 2, 1]}, "truth holds 2"),
        ({"truth": [0, 1, -1, 1]}, "truth holds -1"),
        ({"truth": [0, 1, 0.5, 1]}, "truth holds 0.5"),
        ({"truth": [0, 1, None, 1]}, "truth holds nan"),
        ({"truth": [0, 1]}, r"truth has shape \(2,\)"),
        ({"truth": [], "probabilities": []}, "nothing to score"),
        ({"probabilities": [0, 1, 1.5, 1]}, "probabilities holds 1.5"),
        ({"probabilities": [0, 1, np.nan, 1]}, "probabilities holds nan"),
        ({"probabilities": [[0.5], [0.5, 0.5]]}, "not an array of numbers"),
        ({"probabilities": [[0.5]] * 4}, "one column"),
        ({"probabilities": [[0.5, 0.2]] * 4}, "sums to 0.7"),
        ({"weights": [1, 1]}, "weights has shape"),
        ({"weights": [1, 1, -1, 1]}, "not negative"),
        ({"weights": [0, 0, 0, 0]}, "at least one"),
        ({"positive": "yes"}, "positive is 'yes'"),
        ({"beta": 0}, "beta is 0"),
        ({"costs": [1, 5]}, "2 x 2 matrix"),
        ({"costs": [[0, np.inf], [1, 0]]}, "finite"),
        ({"truth": [[0, 1]], "probabilities": [[0.2, 0.3]], "costs": np.eye(2)}, "exactly one class"),
        ({"metrics": ["acuracy"]}, "Did you mean `accuracy`"),
        ({"metrics": 3}, 'no metric "3"'),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(TenfoldError, match=message):
        score(**{"truth": TRUTH, "probabilities": SCORES} | changes)


@pytest.mark.parametrize("decimals", [1, 3, 12])
@pytest.mark.parametrize("positive", [0, 1])
def test_blocks_of_rows_give_what_the_whole_does(decimals, positive, monkeypatch):
    rng = np.random.default_rng(0)
    scores = rng.random(1000).round(decimals)
    truth, asked = rng.random(1000) < scores, {"positive": positive, "costs": [[0, 1], [3, 0]]}
    names = [*score(truth, scores, **asked), "auc_macro", "f1_weighted"]
    whole = score(truth, scores, names, **asked)
    monkeypatch.setattr("tenfold.scoring.BLOCK_ROWS", 64)
    monkeypatch.setattr("tenfold.scoring.blocks.BLOCK_ROWS", 64)
    assert score(truth, scores, names, **asked) == pytest.approx(whole, abs=1e-12)
    assert np.isnan(score(truth * 0, scores, "auc")["auc"])
    with pytest.raises(TenfoldError, match=r"probabilities holds 1\.5"):
        score(truth, np.append(scores[1:], 1.5))
