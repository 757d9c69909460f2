"""How much each column says about the class: chi-squared, mutual information and correlation."""

from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.outputs import date_parts
from tenfold.runtime.schema import FeatureBlock
from tenfold.scoring.arithmetic import ratio

MOST_CELLS = 4_000_000  # columns are taken in batches whose arrays stay about this size
MOST_BINS = 10  # into which a number is cut for a contingency table
MARGIN = 2  # standard deviations of the score that chance gives a column of many levels
SHUFFLES = 8  # of the classes, to estimate the mutual information that chance gives
FEWEST_WITH_LABEL = 5  # an any-of label with fewer rows on either side is not scored


@dataclass(frozen=True, eq=False)
class ClassCodes:
    """Each row's class under each head. Any-of has a two-class head for each label; other tasks have one."""

    codes: Array  # (rows, heads)
    count: int
    weights: Array

    @classmethod
    def of(cls, truth: Array, weights: Array | None) -> "ClassCodes":
        present, codes = np.unique(truth, return_inverse=True)
        weights = np.ones(len(truth)) if weights is None else weights
        return cls(codes.reshape(len(truth), -1), len(present), weights)

    @property
    def heads(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> "ClassCodes":
        return ClassCodes(self.codes[rows], self.count, self.weights[rows])

    def tables(self, levels: Array, size: int, amounts: Array | float = 1.0) -> Array:
        """From (rows, columns) codes below `size`, weighted sums by (column, level, head, class)."""
        columns = levels.shape[1]
        cells = (levels + np.arange(columns) * size) * self.count
        weights = np.broadcast_to(self.weights[:, None] * amounts, cells.shape).ravel()
        length = columns * size * self.count
        by_head = [np.bincount((cells + head[:, None]).ravel(), weights, length) for head in self.codes.T]
        return np.stack([table.reshape(columns, size, self.count) for table in by_head], axis=2)

    def by_value(self, values: Array) -> tuple[Array, Array]:
        """One column's sorted distinct values and their table. Gaps and rows of no weight are left out."""
        known = ~np.isnan(values) & (self.weights > 0)
        distinct, levels = np.unique(values[known], return_inverse=True)
        return distinct, self.take(known).tables(levels[:, None], len(distinct))[0]


@dataclass(frozen=True, eq=False)
class DerivedColumns:
    """The columns in the forms that are scored, called views.

    View i is column i itself. After those come each date's month, weekday and hour, and each text's most
    informative term.
    """

    sources: Array  # the column that each view belongs to
    levels: Array  # (rows, views): codes, with 0 for a gap
    numbers: Array  # (rows, views): standardized, with 0 for a gap and for a view that has no order
    ordered: Array
    alternatives: Array  # how many views of its column there were to choose from


@dataclass(frozen=True, eq=False)
class ColumnScores:
    """One measure of association, with an entry for each column."""

    value: Array
    adjusted: Array  # for ranking: the score less what a column with so many levels or terms gains by chance
    view: Array  # the column's best view


def feature_scores(views: DerivedColumns, classes: ClassCodes) -> dict[str, ColumnScores]:
    """The three scores by name. Adjusted, chi-squared is minus the logarithm of its p-value.

    Over the labels of an any-of task, chi-squared is summed and the other two are averaged.
    """
    classes, rows = _without_rare_labels(classes), classes.weights.sum()
    chi2, information, levels, present = associations(views.levels, classes)
    freedom = (levels - 1) * (present - 1)
    selection_penalty = np.log(views.alternatives)
    significance = -log_p_value(chi2.sum(axis=1), freedom.sum(axis=1)) - selection_penalty
    information = information.mean(axis=1)
    chance_bits = freedom.mean(axis=1) / (2 * rows * np.log(2))
    thin = levels[:, 0] > MOST_BINS + 1  # the formula above is too low where cells hold few rows
    chance_bits[thin] = _shuffled_information(views.levels[:, thin], classes)
    # With hundreds of levels, what chance gives also varies by more than most real columns say.
    chance_bits += MARGIN * thin * np.sqrt(2 * freedom.mean(axis=1) / classes.heads) / (2 * rows * np.log(2))
    chance_bits += selection_penalty / (classes.heads * rows * np.log(2))
    # Cramér's V for categories, the correlation ratio for numbers: both are Pearson's r in a 2 x 2 case.
    smaller_side = np.minimum(levels, present) - 1
    ordered = views.ordered[:, None]
    squared = np.where(ordered, _explained(views.numbers, classes), ratio(chi2, rows * smaller_side, 0.0))
    squared = squared.mean(axis=1).clip(0, 1)
    chance = np.where(ordered, present - 1, ratio(freedom, smaller_side, 0.0)).mean(axis=1)
    chance += MARGIN * thin * np.sqrt(2 * chance / classes.heads)
    chance_squared = (chance + 2 * selection_penalty / classes.heads) / rows
    varies = levels[:, 0] > 1
    scored = {
        "chi2": (chi2.sum(axis=1), significance),
        "mutual_info": (information, information - chance_bits),
        "correlation": (np.sqrt(squared), squared - chance_squared),
    }
    return {
        name: _best_views(value, np.where(varies, adjusted, -np.inf), views.sources)
        for name, (value, adjusted) in scored.items()
    }


def associations(levels: Array, classes: ClassCodes) -> Array:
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
            expected = ratio(by_level * by_class, rows, 0.0)
            found[0, batch] = ratio((tables - expected) ** 2, expected, 0.0).sum(axis=(1, 3))
            found[1, batch] = ratio(bits(by_class[:, 0]) - bits(tables).sum(axis=1), rows, 0.0).clip(min=0)
            found[2, batch] = (by_level > 0).sum(axis=(1, 3))
            found[3, batch] = (by_class > 0).sum(axis=(1, 3))
    return found


def log_p_value(chi2: Array, freedom: Array) -> Array:
    """The logarithm of the chi-squared tail, accurate where the tail itself underflows to zero."""
    from scipy.special import chdtrc, gammaln

    p_values = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), chi2), 1)
    far = p_values < 1e-300
    logs = np.log(np.where(far, 1, p_values))
    a, x = freedom[far] / 2, chi2[far] / 2
    # The continued fraction of the incomplete gamma function needs few terms this far out.
    fraction = x + 1 - a + (a - 1) / (x + 3 - a + 2 * (a - 2) / (x + 5 - a))
    logs[far] = a * np.log(x) - x - gammaln(a) - np.log(fraction)
    return logs


def _without_rare_labels(classes: ClassCodes) -> ClassCodes:
    """Leave out rare any-of labels: one that shares its only row with a term would get the top score."""
    if classes.heads == 1:
        return classes
    having = classes.codes.sum(axis=0)
    common = np.minimum(having, len(classes.codes) - having) >= FEWEST_WITH_LABEL
    return replace(classes, codes=classes.codes[:, common]) if common.any() else classes


def _shuffled_information(levels: Array, classes: ClassCodes) -> Array:
    random = np.random.default_rng(0)
    shuffles = [replace(classes, codes=random.permutation(classes.codes)) for _ in range(SHUFFLES)]
    return np.mean([associations(levels, shuffled)[1] for shuffled in shuffles], axis=(0, 2))


def _explained(numbers: Array, classes: ClassCodes) -> Array:
    """The share of each standardized column's variance that lies between the classes."""
    shares = np.zeros((numbers.shape[1], classes.heads))
    sizes = classes.tables(np.zeros((len(numbers), 1), dtype=np.int64), 1)[0, 0]
    for batch in batches(np.arange(numbers.shape[1]), len(numbers)):
        one_level = np.zeros((len(numbers), len(batch)), dtype=np.int64)
        sums = classes.tables(one_level, 1, numbers[:, batch])
        shares[batch] = ratio(sums[:, 0] ** 2, sizes * classes.weights.sum(), 0.0).sum(axis=-1)
    return shares


def _best_views(value: Array, adjusted: Array, sources: Array) -> ColumnScores:
    order = np.lexsort((-adjusted, sources))
    best = order[np.unique(sources[order], return_index=True)[1]]
    return ColumnScores(value[best], adjusted[best], best)


def views_of(block: FeatureBlock, classes: ClassCodes) -> DerivedColumns:
    width = len(block.columns)
    sources, pieces, alternatives = list(range(width)), [block.values], np.ones(width)
    for position in block.positions("date"):
        cycles = np.floor(date_parts(block.values[:, position], circular=False)[:, 1:])
        sources += [position] * cycles.shape[1]
        pieces.append(cycles)
        alternatives[position] += cycles.shape[1]
    for position in block.positions("text"):
        present = (block.counts[position] > 0).astype(float).tocsc()
        present = present[:, present.getnnz(axis=0) >= 2]
        if present.shape[1]:
            sources.append(position)
            pieces.append(present[:, [_most_informative_term(present, classes)]].toarray())
            alternatives[position] += present.shape[1]
    values = np.hstack(pieces)
    levels = np.zeros(values.shape, dtype=np.int32)
    binned = np.array(block.positions("continuous", "date", "text"), dtype=np.int64)
    coded = np.setdiff1d(np.arange(len(sources)), binned)
    levels[:, coded] = np.nan_to_num(values[:, coded], nan=-1) + 1
    bins = int(np.clip(np.sqrt(len(block) / 5), 2, MOST_BINS))  # so that a small table's cells stay filled
    for batch in batches(binned, len(block)):
        levels[:, batch] = _frequency_levels(values[:, batch], bins)
    ordered = np.zeros(len(sources), dtype=bool)
    ordered[[*binned, *block.positions("ordinal")]] = True
    for batch in batches(np.flatnonzero(ordered), len(block)):
        values[:, batch] = _standardized(values[:, batch], classes.weights)
    values[:, ~ordered] = 0
    return DerivedColumns(np.array(sources, dtype=np.int64), levels, values, ordered, alternatives[sources])


def _frequency_levels(values: Array, bins: int) -> Array:
    """Bins of about equal frequency, from 1. Tied values go together, by their middle rank."""
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(columns, axis=1)
    rising = np.take_along_axis(columns, order, axis=1)
    starts = np.ones(rising.shape, dtype=bool)
    starts[:, 1:] = rising[:, 1:] != rising[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    middle = np.repeat(first % len(values) + lengths / 2, lengths).reshape(rising.shape)
    known = ~np.isnan(rising)
    by_rank = ratio(middle * bins, known.sum(axis=1, keepdims=True), 0.0).astype(np.int32) + 1
    few_values = (starts & known).sum(axis=1, keepdims=True) <= bins
    levels = np.empty(rising.shape, dtype=np.int32)
    np.put_along_axis(levels, order, np.where(few_values, starts.cumsum(axis=1), by_rank) * known, axis=1)
    return levels.T


def _standardized(values: Array, weights: Array) -> Array:
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    largest = np.abs(values).max(axis=0)
    values = values / np.where(largest > 0, largest, 1)  # no overflow, and a constant is exactly 1 or -1
    centred = (values - ratio(weights @ values, weights @ known, 0.0)) * known
    spread = np.sqrt(weights @ centred**2 / weights.sum())
    return ratio(centred, np.where(spread > 1e-13, spread, 0), 0.0)


def _most_informative_term(present: Matrix, classes: ClassCodes) -> int:
    """The term whose presence leaves the least entropy in the class."""
    from scipy import sparse

    rows = np.arange(len(classes.codes))
    entropy = np.zeros(present.shape[1])
    for head in classes.codes.T:
        members = sparse.csr_matrix((classes.weights, (rows, head)), shape=(len(rows), classes.count))
        having = (present.T @ members).toarray()
        lacking = np.bincount(head, classes.weights, classes.count) - having
        entropy += bits(having) + bits(lacking.clip(min=0))
    return int(entropy.argmin())


def bits(counts: Array) -> Array:
    """The entropy of the last axis times its total: the bits needed to name every row's class."""
    from scipy.special import xlogy

    totals = counts.sum(axis=-1)
    return (xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1)) / np.log(2)


def batches(positions: Array, cells_each: int) -> list[Array]:
    step = max(1, MOST_CELLS // max(cells_each, 1))
    return [positions[start : start + step] for start in range(0, len(positions), step)]
