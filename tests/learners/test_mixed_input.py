import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from tenfold.learners import MixedNaiveBayes, OneR, Ripper, Winnow

RAW = {
    "age": [20, None, 35, 50, 41, 33],
    "job": ["cook", "vet", None, "vet", "cook", "cook"],
    "owner": [True, False, None, True, True, False],
}
GAP = np.nan
CODED = np.array([[20, 0, 1], [GAP, 1, 0], [35, GAP, GAP], [50, 1, 1], [41, 0, 1], [33, 0, 0]])
Y = [0, 1, 0, 1, 1, 0]
FRAMES = {
    "polars": pl.DataFrame(RAW),
    "polars categorical": pl.DataFrame(RAW).cast({"job": pl.Categorical}),
    "polars enum": pl.DataFrame(RAW).cast({"job": pl.Enum(["vet", "unused", "cook"])}),
    "pandas": pd.DataFrame(RAW),
    "pandas objects": pd.DataFrame(RAW, dtype=object),
    "pandas nullable": pd.DataFrame(RAW).convert_dtypes(),
    "pandas categorical": pd.DataFrame(RAW).astype({"job": "category"}),
    "pandas unnamed": pd.DataFrame(RAW).set_axis([0, 1, 2], axis=1),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_raw_frame_reads_as_its_coded_matrix(frame):
    coded = MixedNaiveBayes(["continuous", "categorical", "categorical"]).fit(CODED, Y)
    assert_allclose(MixedNaiveBayes().fit(frame, Y).predict_proba(frame), coded.predict_proba(CODED))


@pytest.mark.parametrize("library", [pl, pd])
def test_unseen_levels_and_empty_columns_are_missing(library):
    model = MixedNaiveBayes().fit(library.DataFrame(RAW), Y)
    unknown = library.DataFrame({"age": [None], "job": ["pilot"], "owner": [None]})
    assert_allclose(model.predict_proba(unknown), [[0.5, 0.5]])


def test_whole_number_categories_survive_a_gap_that_makes_them_floats():
    model = OneR().fit(pd.DataFrame({"zone": pd.Categorical([1, 1, 1, 2])}), list("aaab"))
    assert model.predict(pd.DataFrame({"zone": [2, None]})).tolist() == ["b", "a"]


def test_strings_are_tokenized_as_scikit_learn_does():
    notes = ["Win cash, win NOW!", "lunch at noon?", "cash prize", None, "see you at lunch"]
    y = [1, 0, 1, 0, 0]
    counts = CountVectorizer().fit_transform([note or "" for note in notes])
    expected = MixedNaiveBayes(["text"] * counts.shape[1]).fit(counts, y).predict_proba(counts)
    frame = pl.DataFrame({"note": notes})
    assert_allclose(MixedNaiveBayes(["text"]).fit(frame, y).predict_proba(frame), expected)


@pytest.mark.parametrize("learner", [MixedNaiveBayes, Winnow, OneR, Ripper])
def test_empty_and_constant_columns_do_no_harm(learner):
    y = np.repeat([0, 1], 15)
    X = np.column_stack([np.full((30, 3), GAP), np.full((30, 2), 4.0), y * 5.0])
    kinds = ["continuous", "categorical", "text", "continuous", "categorical", "continuous"]
    assert learner(kinds).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("model", [MixedNaiveBayes(), Winnow(epochs=1)], ids=["naive Bayes", "Winnow"])
def test_text_stays_sparse(model):
    rows, terms = 1000, 20_000
    X = sparse.random_array((rows, terms), density=0.0005, format="csr", rng=0)
    model.set_params(kinds=["continuous"] + ["text"] * (terms - 1))
    tracemalloc.start()
    model.fit(X, np.arange(rows) % 2).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows * terms / 2  # half a byte a cell


def test_input_that_cannot_be_read_is_explained():
    with pytest.raises(ValueError, match='Column "job" must hold numbers'):
        MixedNaiveBayes(["continuous"] * 3).fit(FRAMES["polars"], Y)
    with pytest.raises(ValueError, match='Column "day" has the type Date'):
        MixedNaiveBayes().fit(pl.DataFrame({"day": [date(2020, 1, 1)] * 6}), Y)
    with pytest.raises(ValueError, match="counts of 0 or more, not -2"):
        MixedNaiveBayes(["text"]).fit([[1], [-2]], [0, 1])
    with pytest.raises(ValueError, match="at least one row"):
        MixedNaiveBayes().fit(FRAMES["polars"][:0], [])
    with pytest.raises(ValueError, match="X must be a frame too"):
        MixedNaiveBayes().fit(FRAMES["pandas unnamed"], Y).predict(CODED)
    with pytest.raises(ValueError, match="same order"):
        MixedNaiveBayes().fit(FRAMES["polars"], Y).predict(FRAMES["polars"].select("job", "age", "owner"))


def test_levels_are_spelt_as_python_prints_them():
    cells = [True, 2.0, 2.5, "a", date(2020, 1, 1), None]
    model = MixedNaiveBayes().fit(pd.DataFrame({"mixed": cells}), Y)
    assert model.schema_.levels[0].tolist() == ["2", "2.5", "2020-01-01", "True", "a"]
