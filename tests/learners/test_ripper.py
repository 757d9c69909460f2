import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification

from tenfold.learners import Ripper
from tenfold.learners.mixed_input import MixedRows
from tenfold.learners.ripper import (
    ConditionTable,
    cells_by_kind,
    exception_bits,
    rule_bits,
    subset_bits,
)


def test_the_table_counts_what_each_condition_covers():
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=400), random.integers(4, size=400)])
    values[random.random(values.shape) < 0.1] = np.nan
    terms = sparse.csr_array(random.poisson(0.5, (400, 2)))
    data = MixedRows(values, random.integers(-1, 3, size=(400, 1)), terms)
    weights, rows = random.random(400), np.arange(0, 400, 3)
    table, cells = ConditionTable(data, [3], weights), cells_by_kind(data)
    covers = np.array([table.condition(number).holds(cells)[rows] for number in range(len(table))])
    assert_array_equal([table.holds(number, rows) for number in range(len(table))], covers)
    assert_allclose(table.weight_under_each(rows), covers @ weights[rows], atol=1e-9)


def test_description_lengths_worked_by_hand():
    assert subset_bits(8, 4, 0.5) == pytest.approx(8)
    # 2 bits for the length 4, 2 more to delimit it, and 8 to choose 4 conditions of 8; all halved.
    assert rule_bits(4, 8) == pytest.approx(6)
    # 4 bits for the number of mistakes; 4 of the 8 covered rows are wrong, where 2 were expected.
    assert exception_bits(8, 7, 4, 0, 0.5) == pytest.approx(4 + 4 * 2 + 4 * np.log2(4 / 3))


def test_recovers_planted_rules_in_the_users_words():
    random = np.random.default_rng(0)
    age, job = random.integers(20, 70, 600), random.choice(["cook", "vet", "clerk"], 600)
    note = random.choice(["paid late", "paid early", "early bird", "paid"], 600, p=[0.1, 0.3, 0.3, 0.3])
    late, old_vet = note == "paid late", (age > 50) & (job == "vet")
    frame = pl.DataFrame({"age": age, "noise": random.normal(size=600), "job": job, "note": note})
    model = Ripper(["continuous", "continuous", "categorical", "text"], random_state=0)
    model.fit(frame, np.where(late, "bad", np.where(old_vet, "great", "fair")))
    assert model.describe() == [
        f'if note has "late" then bad ({late.sum()} rows, 0 wrong)',
        f"if job = vet and age > 50.5 then great ({(old_vet & ~late).sum()} rows, 0 wrong)",
        f"otherwise fair ({(~old_vet & ~late).sum()} rows, 0 wrong)",
    ]


def test_noisy_labels_do_not_add_rules():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(2000, 12))
    truth = (X[:, 0] & X[:, 1]) | (X[:, 2] & X[:, 3] & X[:, 4])
    model = Ripper(random_state=0).fit(X, truth ^ (random.random(2000) < 0.1))
    assert sorted(sorted(each.column for each in rule) for rule in model.rules_) == [[0, 1], [2, 3, 4]]


def test_pure_noise_seldom_gives_a_rule():
    tables, y = np.random.default_rng(0).normal(size=(10, 500, 8)), np.arange(500) % 4 == 0
    assert np.mean([len(Ripper(random_state=0).fit(X, y).rules_) for X in tables]) < 1


def test_with_no_rule_the_commonest_class_is_predicted():
    assert Ripper().fit([[0]] * 3, list("aab")).describe() == ["always a (3 rows, 1 wrong)"]


def test_a_missing_cell_meets_no_condition():
    X = np.arange(60.0)[:, None]
    for rare in (X[:, 0] < 15, X[:, 0] > 45):
        model = Ripper(random_state=0).fit(X, rare)
        assert len(model.rules_) == 1
        assert model.predict([[np.nan]]).tolist() == [False]


def test_min_rows_forbids_smaller_rules():
    X = np.arange(100.0)[:, None] // 10
    assert Ripper(min_rows=5, random_state=0).fit(X, X[:, 0] == 0).rules_
    assert not Ripper(min_rows=11, random_state=0).fit(X, X[:, 0] == 0).rules_


def test_optimizing_helps_on_new_rows():
    X, y = make_classification(4000, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)

    def accuracy(passes):
        models = [Ripper(optimizations=passes, random_state=seed) for seed in range(4)]
        return np.mean([model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in models])

    assert accuracy(2) > accuracy(0)


def test_the_rules_account_for_every_training_row_and_error():
    X, y = make_classification(600, 6, n_informative=4, n_classes=4, flip_y=0.1, random_state=0)
    model = Ripper(random_state=0).fit(X, y)
    records = np.array(re.findall(r"(\d+) rows?, (\d+) wrong", "\n".join(model.describe())), dtype=int)
    assert records.sum(axis=0).tolist() == [len(y), (model.predict(X) != y).sum()]
    assert model.predict_proba(X).min() > 0
