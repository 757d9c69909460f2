import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tenfold.validation.splits import deal


@given(st.lists(st.integers(0, 4), min_size=10, max_size=80), st.integers(2, 10))
def test_each_class_is_spread_evenly(labels, folds):
    truth = np.array(labels)
    fold_of = deal(truth, None, folds, np.random.default_rng(0))
    for rows in (fold_of, *(fold_of[truth == label] for label in set(labels))):
        assert np.ptp(np.bincount(rows, minlength=folds)) <= 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 14)), min_size=2, max_size=80))
def test_groups_stay_whole_and_no_fold_is_empty(rows):
    truth, groups = np.array(rows).T
    groups = np.unique(groups, return_inverse=True)[1]
    folds = min(10, groups.max() + 1)
    fold_of = deal(truth, groups, folds, np.random.default_rng(0))
    assert set(fold_of) == set(range(folds))
    assert len(set(zip(groups, fold_of, strict=True))) == groups.max() + 1


def test_groups_of_one_class_are_stratified():
    groups = np.repeat(np.arange(50), 4)
    truth = (groups < 10).astype(int)
    assert np.bincount(deal(truth, groups, 10, np.random.default_rng(0))[truth == 1]).tolist() == [4] * 10
