import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tenfold.features.outputs import EncodedColumn
from tenfold.learners import OneR
from tenfold.learners.oner import holte_cuts


def cuts_by_walking(values, labels, min_bucket):
    distinct = sorted(set(values))
    scorers = [np.bincount(labels[values == value], minlength=3) for value in distinct]
    cuts, previous, at = [], None, 0
    while at < len(distinct):
        start, bucket = at, np.zeros(3)
        while at < len(distinct) and (bucket.max() < min_bucket or scorers[at].argmax() == bucket.argmax()):
            bucket += scorers[at]
            at += 1
        if previous not in (None, bucket.argmax()):
            cuts.append((distinct[start - 1] + distinct[start]) / 2)
        previous = bucket.argmax()
    return cuts


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 2)), min_size=1, max_size=80), st.integers(1, 4))
def test_cuts_match_a_walk_along_the_values(rows, min_bucket):
    values, labels = np.array(rows).T
    cuts = holte_cuts(values.astype(float), labels, np.ones(len(rows)), min_bucket)
    assert cuts.tolist() == cuts_by_walking(values, labels, min_bucket)


def test_picks_the_column_with_the_fewest_errors():
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(90, 12)), random.integers(3, size=90)
    right = [sum(np.bincount(y[column == value]).max() for value in range(4)) for column in X.T]
    model = OneR(["categorical"] * 12).fit(X, y)
    assert model.column_ == np.argmax(right)
    assert (model.predict(X) == y).sum() == max(right)


def test_missing_is_a_value_of_its_own():
    frame = pl.DataFrame({"age": [1, 2, 3, 7, 8, 9, None, None]})
    model = OneR(min_bucket=3).fit(frame, list("aaabbacc"))
    assert model.describe() == [
        "if age <= 5 then a (3 rows, 0 wrong)",
        "if age > 5 then b (3 rows, 1 wrong)",
        "if age is missing then c (2 rows, 0 wrong)",
    ]


def test_codes_print_as_their_levels_and_an_unseen_one_gets_the_class_shares():
    model = OneR(["categorical"]).fit([[0], [0], [0], [2]], [0, 0, 0, 1])
    assert model.describe([EncodedColumn("job", "categorical", ("cook", "pilot", "vet"))], ["no", "yes"]) == [
        "if job = cook then no (3 rows, 0 wrong)",
        "if job = vet then yes (1 row, 0 wrong)",
    ]
    assert_allclose(model.predict_proba([[1], [2]]), [[0.7, 0.3], [0.35, 0.65]])


def test_a_term_is_present_or_absent():
    frame = pl.DataFrame({"note": ["win win cash", "win now", "cash back", "lunch now"]})
    assert OneR(["text"]).fit(frame, ["spam", "spam", "ham", "ham"]).describe() == [
        'if note lacks "win" then ham (2 rows, 0 wrong)',
        'if note has "win" then spam (2 rows, 0 wrong)',
    ]


def test_neighbouring_floats_can_be_told_apart():
    low = np.nextafter(1.0, 2)
    X, y = np.repeat([low, np.nextafter(low, 2)], 6)[:, None], np.repeat([0, 1], 6)
    assert OneR().fit(X, y).score(X, y) == 1
