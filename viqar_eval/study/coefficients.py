"""Correlation coefficients under many weightings of the same items at once.

A weight says how many times an item was drawn. So a bootstrap sorts once, rather than once for each resample.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from viqar_eval.evaluation.resampling import Indices, Resampling
from viqar_eval.jit import kernel
from viqar_eval.metrics.base import Floats

Statistic = Literal["spearman", "pearson", "kendall-b", "kendall-c"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)

_WEIGHTS_AT_ONCE = 1 << 18


def weightings(clusters: Sequence[str], resampling: Resampling) -> Iterator[Floats]:
    """Blocks of `weights[weighting, item]`: the sample itself, then bootstrap draws of whole clusters."""
    yield np.ones((1, len(clusters)))
    names, cluster_of = np.unique(np.array(clusters, object), return_inverse=True)
    generator = np.random.default_rng(resampling.seed)
    size = max(1, _WEIGHTS_AT_ONCE // len(clusters))
    chances = np.full(len(names), 1 / len(names))
    for done in range(0, resampling.resamples if len(names) > 1 else 0, size):  # One cluster shows no spread.
        drawn = generator.multinomial(len(names), chances, min(size, resampling.resamples - done))
        yield drawn.astype(np.float64).take(cluster_of, axis=1)


class Variable(NamedTuple):
    """A number for each item, with the distinct values numbered from the least."""

    values: Floats
    levels: Indices
    order: Indices

    @classmethod
    def of(cls, values: Floats) -> "Variable":
        levels = np.unique(values, return_inverse=True)[1]
        return cls(values, levels, np.argsort(levels, kind="stable"))

    def level_weights(self, weights: Floats) -> Floats:
        starts = np.flatnonzero(np.diff(self.levels[self.order], prepend=-1))
        return np.add.reduceat(weights.take(self.order, axis=1), starts, axis=1)


def coefficients(x: Variable, y: Variable, weights: Floats) -> Floats:
    """`[weighting, statistic]`, in the order of STATISTICS. NaN where either variable is constant.

    >>> x, y = Variable.of(np.array([1.0, 2, 3, 9])), Variable.of(np.array([1.0, 2, 2, 3]))
    >>> coefficients(x, y, np.ones((1, 4))).round(3).tolist()
    [[0.949, 0.909, 0.913, 0.938]]
    """
    x_levels, y_levels = x.level_weights(weights), y.level_weights(weights)
    total = weights.sum(axis=1)
    surplus = np.zeros(len(weights))
    _concordant_less_discordant(
        x.levels[x.order], y.levels[x.order], weights.take(x.order, axis=1), np.empty(y_levels.shape[1] + 1), surplus
    )
    untied_x, untied_y = ((total**2 - (each**2).sum(axis=1)) / 2 for each in (x_levels, y_levels))
    classes = np.minimum(np.count_nonzero(x_levels, axis=1), np.count_nonzero(y_levels, axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        found = [
            _pearson(_mid_ranks(x_levels).take(x.levels, axis=1), _mid_ranks(y_levels).take(y.levels, axis=1), weights),
            _pearson(x.values, y.values, weights),
            surplus / np.sqrt(untied_x * untied_y),
            2 * surplus * classes / (total**2 * (classes - 1)),
        ]
    return np.where(classes[:, None] > 1, np.column_stack(found).clip(-1, 1), np.nan)


def _mid_ranks(level_weights: Floats) -> Floats:
    return np.asarray(level_weights.cumsum(axis=1) - level_weights / 2)


def _pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    total = weights.sum(axis=1, keepdims=True)
    x, y = (each - (each * weights).sum(axis=1, keepdims=True) / total for each in (x, y))
    xy, xx, yy = (np.einsum("wi,wi,wi->w", first, second, weights) for first, second in ((x, y), (x, x), (y, y)))
    return np.asarray(xy / np.sqrt(xx * yy))


@kernel
def _concordant_less_discordant(x: Indices, y: Indices, weights: Floats, tree: Floats, surplus: Floats) -> None:
    """Items come by rising `x`. A Fenwick tree holds the weight of those with a smaller `x`, by level of `y`."""
    for row in range(len(weights)):
        for node in range(len(tree)):
            tree[node] = 0
        entered, entered_weight = 0, 0.0
        for item in range(len(x)):
            while x[entered] < x[item]:
                node = y[entered] + 1
                while node < len(tree):
                    tree[node] += weights[row, entered]
                    node += node & -node
                entered_weight += weights[row, entered]
                entered += 1
            below_less_above = -entered_weight
            for node in (y[item], y[item] + 1):  # The weight below, and the weight not above.
                while node > 0:
                    below_less_above += tree[node]
                    node -= node & -node
            surplus[row] += weights[row, item] * below_less_above
