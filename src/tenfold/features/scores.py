"""How much each column says about the class: chi-squared, mutual information and correlation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, gammaln

from tenfold.arrays import Array
from tenfold.features.contingency import Classes, batches, bits, ratio
from tenfold.features.views import MOST_BINS, Views

SHUFFLES = 8
FEWEST_WITH_LABEL = 5


@dataclass(frozen=True, eq=False)
class Score:
    """One entry for each column."""

    value: Array
    merit: Array  # for ranking: the score after allowing for what many levels or terms gain by luck
    view: Array  # the view that earned it


def feature_scores(views: Views, classes: Classes) -> dict[str, Score]:
    """The three scores by name. Chi-squared's merit is minus the logarithm of its p-value.

    Over the labels of an any-of task, chi-squared is summed and the other two are averaged.
    """
    classes, rows = _without_rare_labels(classes), classes.weights.sum()
    chi2, information, levels, present = associations(views.levels, classes)
    freedom = (levels - 1) * (present - 1)
    luck = np.log(views.tries)
    surprise = -log_p_value(chi2.sum(axis=1), freedom.sum(axis=1)) - luck
    information = information.mean(axis=1)
    chance_bits = freedom.mean(axis=1) / (2 * rows * np.log(2))
    thin = levels[:, 0] > MOST_BINS + 1  # that formula is too low where cells hold few rows
    chance_bits[thin] = _shuffled_information(views.levels[:, thin], classes)
    chance_bits += luck / (classes.heads * rows * np.log(2))
    # Cramér's V for categories, the correlation ratio for numbers: both are Pearson's r in a 2 x 2 case.
    smaller_side = np.minimum(levels, present) - 1
    ordered = views.ordered[:, None]
    squared = np.where(ordered, _explained(views.numbers, classes), ratio(chi2, rows * smaller_side))
    squared = squared.mean(axis=1).clip(0, 1)
    chance = np.where(ordered, present - 1, ratio(freedom, smaller_side)).mean(axis=1)
    chance_squared = (chance + 2 * luck / classes.heads) / rows
    varies = levels[:, 0] > 1
    scored = {
        "chi2": (chi2.sum(axis=1), surprise),
        "mutual_info": (information, information - chance_bits),
        "correlation": (np.sqrt(squared), squared - chance_squared),
    }
    return {
        name: _best_views(value, np.where(varies, merit, -np.inf), views.sources)
        for name, (value, merit) in scored.items()
    }


def associations(levels: Array, classes: Classes) -> Array:
    """By column and head: chi-squared, mutual information in bits, and the levels and classes that occur."""
    found = np.zeros((4, levels.shape[1], classes.heads))
    sizes = levels.max(axis=0) + 1
    magnitudes = np.ceil(np.log2(sizes))  # columns of like size share one array of tables
    for magnitude in np.unique(magnitudes):
        alike = np.flatnonzero(magnitudes == magnitude)
        size = int(sizes[alike].max())
        for batch in batches(alike, max(len(levels), size * classes.heads * classes.count)):
            tables = classes.tables(levels[:, batch], size)
            by_level, by_class = tables.sum(axis=3, keepdims=True), tables.sum(axis=1, keepdims=True)
            rows = classes.weights.sum()
            expected = ratio(by_level * by_class, rows)
            found[0, batch] = ratio((tables - expected) ** 2, expected).sum(axis=(1, 3))
            found[1, batch] = ratio(bits(by_class[:, 0]) - bits(tables).sum(axis=1), rows).clip(min=0)
            found[2, batch] = (by_level > 0).sum(axis=(1, 3))
            found[3, batch] = (by_class > 0).sum(axis=(1, 3))
    return found


def log_p_value(chi2: Array, freedom: Array) -> Array:
    """The logarithm of the chi-squared tail, which stays apart where the tail itself would be zero."""
    p_values = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), chi2), 1)
    far = p_values < 1e-300
    logs = np.log(np.where(far, 1, p_values))
    a, x = freedom[far] / 2, chi2[far] / 2
    # The continued fraction of the incomplete gamma function needs few terms this far out.
    fraction = x + 1 - a + (a - 1) / (x + 3 - a + 2 * (a - 2) / (x + 5 - a))
    logs[far] = a * np.log(x) - x - gammaln(a) - np.log(fraction)
    return logs


def _without_rare_labels(classes: Classes) -> Classes:
    """A label and a word that share their only row would score as high as any column can."""
    if classes.heads == 1:
        return classes
    having = classes.codes.sum(axis=0)
    common = np.minimum(having, len(classes.codes) - having) >= FEWEST_WITH_LABEL
    return replace(classes, codes=classes.codes[:, common]) if common.any() else classes


def _shuffled_information(levels: Array, classes: Classes) -> Array:
    random = np.random.default_rng(0)
    shuffles = [replace(classes, codes=random.permutation(classes.codes)) for _ in range(SHUFFLES)]
    return np.mean([associations(levels, shuffled)[1] for shuffled in shuffles], axis=(0, 2))


def _explained(numbers: Array, classes: Classes) -> Array:
    """The share of each standardized column's variance that lies between the classes."""
    shares = np.zeros((numbers.shape[1], classes.heads))
    sizes = classes.tables(np.zeros((len(numbers), 1), dtype=np.int64), 1)[0, 0]
    for batch in batches(np.arange(numbers.shape[1]), len(numbers)):
        one_level = np.zeros((len(numbers), len(batch)), dtype=np.int64)
        sums = classes.tables(one_level, 1, numbers[:, batch])
        shares[batch] = ratio(sums[:, 0] ** 2, sizes * classes.weights.sum()).sum(axis=-1)
    return shares


def _best_views(value: Array, merit: Array, sources: Array) -> Score:
    order = np.lexsort((-merit, sources))
    best = order[np.unique(sources[order], return_index=True)[1]]
    return Score(value[best], merit[best], best)
