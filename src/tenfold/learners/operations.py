"""Each fitted estimator as operations.

Only fitted attributes are read, and no training library is imported, so this also serves the estimators that
are taken out of a model file of format 1. An estimator is known by the name of its class.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import GRID, EncodedMatrix, rounded
from tenfold.runtime.operations import Node, Tree, bins, concat, sum_of_trees, total
from tenfold.runtime.scores import SMALLEST_PROBABILITY

SOFT_CLIP = 3.0  # standard deviations, which the network's inputs approach and never reach
LEAST_SQUARED_DISTANCE = 1e-5  # added under the root, whose slope at 0 would magnify rounding
FARTHEST = 1e100  # standard deviations in naive Bayes; a cap that keeps their squares finite

Statement = Callable[[Any, EncodedMatrix], Node]


def has_operations(estimator: Any) -> bool:
    name = type(estimator).__name__
    if name == "HierarchicalClassifier":
        return all(map(has_operations, estimator.estimators_))
    return name in LOG_PROBABILITIES or name in MARGINS


def margins(estimator: Any, matrix: EncodedMatrix) -> Node:
    """What `runtime.scores.margins_of` gives for the estimator itself."""
    name = type(estimator).__name__
    if name in LOG_PROBABILITIES:
        return LOG_PROBABILITIES[name](estimator, matrix).at_least(np.log(SMALLEST_PROBABILITY))
    scores = MARGINS[name](estimator, matrix)
    return scores * [0, 1] if scores.width == 1 else scores


def _logs(probabilities: Node) -> Node:
    return probabilities.at_least(1e-300).log()


def _logistic_link(scores: Node) -> Node:
    if scores.width > 1:
        return scores.log_softmax()
    return _logs(scores.sigmoid().affine([[-1, 1]], [1, 0]))  # 1 - p, rounded as scikit-learn rounds it


def _linear(estimator: Any, matrix: EncodedMatrix) -> Node:
    return matrix.affine(estimator.coef_.T, estimator.intercept_)


def _plain_logistic(estimator: Any, matrix: EncodedMatrix) -> Node:
    if not estimator.origins_.any():
        return _linear(estimator, matrix)
    return (matrix.whole() - estimator.origins_).affine(estimator.coef_.T, estimator.at_origins_)


def _logistic(estimator: Any, matrix: EncodedMatrix) -> Node:
    return _logistic_link(_linear(estimator, matrix))


def _mlp(network: Any, matrix: EncodedMatrix) -> Node:
    scores = matrix.affine(network.coefs_[0], network.intercepts_[0])
    for weights, bias in zip(network.coefs_[1:], network.intercepts_[1:], strict=True):
        scores = Node("relu", scores).affine(weights, bias)
    return _logistic_link(scores)


def _network(network: Any, matrix: EncodedMatrix) -> Node:
    values = matrix.whole()
    values = values / Node("sqrt", 1 + Node("square", values / SOFT_CLIP))
    scores = []
    for frequencies, phases, layers in network.networks_:
        inputs = [values]
        if len(frequencies):
            numbers = values[network.embedded_.repeat(len(frequencies) // len(network.embedded_))]
            inputs.append(Node("cos", numbers * frequencies + phases))
        sums = concat(inputs).affine(*layers[0])
        for weights, bias in layers[1:]:
            sums = Node("silu", sums).affine(weights, bias)
        scores.append(sums)
    return total(scores) / len(scores)


def _kernel_ridge(ridge: Any, matrix: EncodedMatrix) -> Node:
    squared = Node("squared_distances", matrix.whole() * ridge.scales_, **_points(ridge.centres_), scale=1)
    kernel = (Node("sqrt", squared + LEAST_SQUARED_DISTANCE) * -1).exp()
    return kernel.affine(ridge.coefficients_, ridge.intercepts_)


def _top_down(hierarchy: Any, matrix: EncodedMatrix) -> Node:
    logs = []
    for branch, local in zip(hierarchy.branches_, hierarchy.estimators_, strict=True):
        exact = LOG_PROBABILITIES.get(type(local).__name__)
        children = exact(local, matrix) if exact else margins(local, matrix).log_softmax()
        logs.append(children.affine(np.arange(children.width)[:, None] == branch))
    untrained = np.where(hierarchy.trained_, 0, -1e3)
    return total(logs) + untrained if logs else matrix.take([0]).for_each_row(untrained)


def single_precision(thresholds: Array) -> Array:
    """scikit-learn's trees round a value to float32 first. This is the largest double that then goes left."""
    below = thresholds.astype(np.float32)
    with np.errstate(over="ignore"):
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        halfway = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


def _grown(tree: Any, values: Array) -> Tree:
    return Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)


def _votes(trees: Sequence[Tree], matrix: EncodedMatrix) -> Node:
    """The sum over scikit-learn's trees, whose leaves each hold a row of values."""
    trees = [replace(tree, thresholds=single_precision(tree.thresholds)) for tree in trees]
    if trees[0].values.shape[1] == 1:
        return sum_of_trees([replace(tree, values=tree.values[:, 0]) for tree in trees], matrix.take)
    # Each tree gives the number of a row in one table. Most leaves are pure, so few rows differ.
    rows: dict[bytes, int] = {}
    numbered = []
    for target, tree in enumerate(trees):
        numbers, leaves = np.zeros(len(tree.left)), tree.left < 0
        numbers[leaves] = [rows.setdefault(row.tobytes(), len(rows)) for row in tree.values[leaves]]
        numbered.append(replace(tree, values=numbers, target=target))
    table = np.frombuffer(b"".join(rows)).reshape(len(rows), -1)
    return Node("embed", sum_of_trees(numbered, matrix.take), table=table)


def _pruned_tree(tree: Any, matrix: EncodedMatrix) -> Node:
    left, right = tree.children_.T
    return _logs(_votes([Tree(left, right, tree.columns_, tree.cuts_, tree.probabilities_)], matrix))


def _forest(forest: Any, matrix: EncodedMatrix) -> Node:
    trees = [_grown(tree, tree.value.reshape(len(tree.value), -1)) for tree in forest.trees_]
    shares = _votes(trees, matrix) / len(trees)
    return _logs(shares.affine([[-1, 1]], [1, 0]) if shares.width == 1 else shares)


def _adaboost(ensemble: Any, matrix: EncodedMatrix) -> Node:
    votes = np.eye(len(ensemble.classes_))
    trees = [
        _grown(each.tree_, weight * votes[each.tree_.value[:, 0].argmax(axis=1)])
        for each, weight in zip(ensemble.estimators_, ensemble.estimator_weights_, strict=False)
    ]
    return _votes(trees, matrix).log_softmax()


def _lightgbm(boosting: Any, matrix: EncodedMatrix) -> Node:
    """From LightGBM's text format. A split on a set of categories tests a column that says who is in it."""
    text = boosting.booster_ if isinstance(boosting.booster_, str) else boosting.booster_.model_to_string()
    outputs = len(boosting.classes_) if len(boosting.classes_) > 2 else 1
    sets: dict[tuple[int, bytes], int] = {}  # by column and bit set, the number of the new column
    trees = []
    for at, listing in enumerate(text.partition("end of trees")[0].split("\nTree=")[1:]):
        fields = {key: np.array(items.split(), float) for key, items in re.findall(r"(\w+)=(.*)", listing)}
        columns, kinds, left, right = (
            fields[key].astype(int) for key in ("split_feature", "decision_type", "left_child", "right_child")
        )
        thresholds, leaves = fields["threshold"], fields["leaf_value"]
        # Bit 0 marks a set of categories, bit 1 sends gaps left, and without bit 3 a gap is read as zero.
        missing_left = np.where(kinds & 8, kinds & 2 > 0, thresholds >= 0)
        for node in np.flatnonzero(kinds & 1):
            start, stop = fields["cat_boundaries"][int(thresholds[node]) :][:2].astype(int)
            members = fields["cat_threshold"][start:stop].astype("<u4").tobytes()
            columns[node] = matrix.width + sets.setdefault((columns[node], members), len(sets))
            thresholds[node] = 0.5
        left, right = (np.where(side < 0, len(side) + ~side, side) for side in (left, right))
        left, right, columns, thresholds, missing_left = (
            np.append(array, np.full(len(leaves), -1))
            for array in (left, right, columns, thresholds, missing_left)
        )
        values = np.append(np.zeros(len(kinds)), leaves)
        trees.append(Tree(left, right, columns, thresholds, values, missing_left, at % outputs))

    def take(used: Array) -> Node:
        plain, by_column = used[used < matrix.width], sorted(sets, key=lambda key: key[0])
        pieces = [matrix.take(plain)] if len(plain) else []
        for column in dict.fromkeys(column for column, _ in by_column):
            pieces.append(_outside(matrix.take([column]), [bits for of, bits in by_column if of == column]))
        order = np.argsort([sets[key] for key in by_column])
        return concat(pieces)[np.append(np.arange(len(plain)), len(plain) + order).astype(int)]

    return sum_of_trees(trees, take)


def _outside(codes: Node, sets: list[bytes]) -> Node:
    """For each bit set, 1 unless the category is in it. A gap is in none."""
    size = max(map(len, sets))
    bits = np.frombuffer(b"".join(each.ljust(size + 1, b"\0") for each in sets), np.uint8).reshape(
        len(sets), -1
    )
    table = 1 - np.unpackbits(bits, axis=1, count=8 * size + 1, bitorder="little").T
    return Node("embed", codes.filled(8 * size).clip(0, 8 * size), table=table)


def _histogram_boosting(boosting: Any, matrix: EncodedMatrix) -> Node:
    trees = []
    for predictors in boosting.booster_._predictors:
        for target, nodes in enumerate(predictor.nodes for predictor in predictors):
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
            test = boosting.kept_[nodes["feature_idx"]], nodes["num_threshold"]
            trees.append(
                Tree(left, nodes["right"], *test, nodes["value"], nodes["missing_go_to_left"], target)
            )
    return sum_of_trees(trees, matrix.take) + boosting.booster_._baseline_prediction.ravel()


def _points(rows: Matrix, start: int = 0, stop: int | None = None) -> dict[str, Array]:
    """Stored rows, dense or CSR, as the arrays of an operation."""
    if isinstance(rows, np.ndarray):
        kept = (rows := rows[start:stop]) != 0
        return {
            "starts": np.append(0, kept.sum(1).cumsum()),
            "columns": kept.nonzero()[1],
            "values": rows[kept],
        }
    starts = rows.indptr[start : None if stop is None else stop + 1]
    span = slice(starts[0], starts[-1])
    return {"starts": starts - starts[0], "columns": rows.indices[span], "values": rows.data[span]}


def _neighbours(knn: Any, matrix: EncodedMatrix) -> Node:
    on_grid = matrix.map(rounded).whole()
    squared = Node("squared_distances", on_grid, **_points(knn.rows_), scale=1)
    nearest = Node("nearest", squared, count=min(knn.k, len(knn.codes_)))
    votes = Node("lookup", nearest, table=knn.votes_)
    if knn.weights == "distance":
        votes = votes / (Node("sqrt", Node("pick", squared, nearest)) + 1 / GRID)
    totals = Node("embed", Node("lookup", nearest, table=knn.codes_), votes, table=np.eye(len(knn.classes_)))
    return _logs(totals / totals.sum())


def _svm(svm: Any, matrix: EncodedMatrix) -> Node:
    rows, classes = matrix.whole(), len(svm.classes_)

    def kernel(start: int = 0, stop: int | None = None) -> Node:
        points = _points(svm.vectors_, start, stop)
        if svm.kernel == "rbf":
            return Node("squared_distances", rows, **points, scale=-svm.gamma_).exp()
        if svm.kernel == "linear":
            return Node("dot_products", rows, **points, scale=1)
        return Node("power", Node("dot_products", rows, **points, scale=svm.gamma_) + 1, svm.degree)

    if classes == 2 or svm.components:
        return kernel().affine(2 * svm.coefficients_.T, 2 * svm.intercepts_)
    first, second = np.triu_indices(classes, 1)
    if getattr(svm, "mixed", False):
        pairwise = kernel().affine(svm.coefficients_.T)
    else:
        spans = zip([0, *svm.ends_[:-1]], svm.ends_, strict=True)
        parts = concat([kernel(*span).affine(svm.coefficients_[:, slice(*span)].T) for span in spans])
        pairwise = parts[first * (classes - 1) + second - 1] + parts[second * (classes - 1) + first]
    pairs, signs = np.zeros((2, classes, classes), dtype=int)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    signs[first, second], signs[second, first] = -3, 3
    # A class has a margin of 0 over itself, so its own log-softmax is minus the log of the sum.
    return ((pairwise + svm.intercepts_)[pairs.ravel()] * signs.ravel()).log_softmax(classes)[:: classes + 1]


def of_kind(estimator: Any, kind: str) -> Array:
    return np.flatnonzero(estimator.schema_.kinds == kind)


def _by_level(values: Node, seen: Sequence[Array], tables: Sequence[Array]) -> Node:
    """The sum over columns. A table has a row for each value that was seen, and a last one for any other."""
    expanded = []
    for levels, table in zip(seen, tables, strict=True):
        rows = np.full(int(levels.max(initial=0)) + 2, -1)
        rows[levels.astype(int)] = np.arange(len(levels))
        expanded.append(table[rows])
    sizes = np.array([len(table) for table in expanded])
    slots = Node("minimum", values.filled(sizes - 1), sizes - 1) + (sizes.cumsum() - sizes)
    return Node("embed", slots, table=np.vstack(expanded))


def _naive_bayes(bayes: Any, matrix: EncodedMatrix) -> Node:
    classes = len(bayes.classes_)
    parts = matrix.text_products(bayes.term_log_shares_)
    if len(columns := of_kind(bayes, "categorical")):
        parts.append(_by_level(matrix.take(columns), bayes.schema_.seen, bayes.level_log_shares_))
    if len(columns := of_kind(bayes, "continuous")[bayes.gaussian_columns_]):
        values, deviations = matrix.take(np.tile(columns, classes)), bayes.deviations_.ravel()
        distances = ((values - bayes.means_.ravel()) / deviations).clip(-FARTHEST, FARTHEST)
        densities = Node("square", distances) * -0.5 - np.log(deviations)
        parts.append(Node("where", values.missing(), 0, densities).sum(classes))
    prior = bayes.log_prior_.clip(min=-1e250)  # a class of no weight
    return (total(parts) + prior if parts else matrix.take([0]).for_each_row(prior)).log_softmax()


def _oner(oner: Any, matrix: EncodedMatrix) -> Node:
    values = matrix.take(of_kind(oner, oner.kind_)[[oner.column_]])
    if oner.kind_ == "categorical":
        seen = oner.schema_.seen[oner.column_]
    else:
        values = bins(values, [oner.cuts_]) if oner.kind_ == "continuous" else values > 0
        seen = np.arange(len(oner.probabilities_) - 1)
    return _by_level(values, [seen], [np.log(oner.probabilities_)])


def _ripper(ripper: Any, matrix: EncodedMatrix) -> Node:
    logs, rules = np.log(ripper.probabilities_), ripper.rules_
    if not rules:
        return matrix.take([0]).for_each_row(logs[0])
    conditions = [condition for rule in rules for condition in rule]
    values = matrix.take([of_kind(ripper, each.kind)[each.column] for each in conditions])
    tests = np.array([each.test for each in conditions])
    limits = np.array(
        [ripper.schema_.seen[c.column][int(c.value)] if c.test == "=" else c.value for c in conditions]
    )
    known = Node("where", values.missing(), 0, tests == "<=")
    held = Node(
        "where",
        values > limits,
        tests == ">",
        Node("where", tests == "=", Node("equal", values, limits), known),
    )
    lengths = [len(rule) for rule in rules]
    covered = Node("equal", held.affine(np.eye(len(rules)).repeat(lengths, axis=0)), lengths)
    # Numbered from the end, the first rule that covers a row is the highest, and 0 is the default.
    return Node("embed", Node("max", covered * np.arange(len(rules), 0, -1), groups=1), table=logs[::-1])


def _winnow(winnow: Any, matrix: EncodedMatrix) -> Node:
    continuous, seen = of_kind(winnow, "continuous"), winnow.schema_.seen
    flags, measured = continuous[winnow.is_flag_], continuous[~winnow.is_flag_]
    levels = [*(np.arange(len(cuts) + 1) for cuts in winnow.cuts_), *seen]
    weights = np.hstack([winnow.weights_for_, winnow.weights_against_])
    of_flags, *of_levels, of_terms = np.split(weights[:-1], np.cumsum([len(flags), *map(len, levels)]))
    parts = matrix.map(lambda values: values > 0).text_products(of_terms)
    if len(flags):
        parts.append((matrix.take(flags) > 0.5).affine(of_flags))
    if levels:
        codes = [bins(matrix.take(measured), winnow.cuts_)] if len(measured) else []
        codes += [matrix.take(of_kind(winnow, "categorical"))] if seen else []
        parts.append(_by_level(concat(codes), levels, [np.pad(each, ((0, 1), (0, 0))) for each in of_levels]))
    classes = len(winnow.classes_)
    logs = (total(parts) + (weights[-1] + np.repeat([0, winnow.threshold_], classes))).log()
    return (logs[:classes] - logs[classes:]) * (winnow.speaks_ * winnow.scale_)


# The estimators that have `predict_proba`, and those that have only `decision_function`.
LOG_PROBABILITIES: dict[str, Statement] = {
    "LogisticRegression": _logistic,
    "LinearDiscriminantAnalysis": _logistic,
    "MLPClassifier": _mlp,
    "HierarchicalClassifier": _top_down,
    "PrunedTree": _pruned_tree,
    "Forest": _forest,
    "AdaBoost": _adaboost,
    "Neighbours": _neighbours,
    "MixedNaiveBayes": _naive_bayes,
    "OneR": _oner,
    "Ripper": _ripper,
}
MARGINS: dict[str, Statement] = {
    "PlainLogistic": _plain_logistic,
    "LinearSVC": _linear,
    "SGDClassifier": _linear,
    "Boosting": _lightgbm,
    "HistogramBoosting": _histogram_boosting,
    "KernelSVM": _svm,
    "Winnow": _winnow,
    "Network": _network,
    "KernelRidge": _kernel_ridge,
}
