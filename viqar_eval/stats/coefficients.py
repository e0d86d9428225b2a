"""Correlation coefficients under many weightings of the same items at once.

A weight says how many times an item was drawn. So a bootstrap sorts once, where SciPy, whose values these equal, would
sort for each resample. The weightings lie along the last axis of every array here, where the processor takes several
at a time.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from viqar_eval.jit import kernel, subroutine
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.resampling import Indices

Statistic = Literal["spearman", "pearson", "kendall-b", "kendall-c"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


class Variable(NamedTuple):
    """A number for each item. Its distinct values are its levels."""

    values: Floats
    """Of each level, from the least."""
    levels: Indices
    """Of each item."""
    order: Indices
    """The items by rising level."""

    @classmethod
    def of(cls, values: Floats) -> "Variable":
        distinct, levels = np.unique(values, return_inverse=True)
        return cls(distinct, levels, np.argsort(levels, kind="stable"))


class _Spread(NamedTuple):
    """A variable under each weighting."""

    ranks: Floats
    """Of each level, less the mean rank. Tied items share the middle of their ranks."""
    mean: Floats
    squares: Floats
    rank_squares: Floats
    untied_pairs: Floats
    levels_drawn: Floats

    @classmethod
    def of(cls, variable: Variable, weights: Floats, total: Floats) -> "_Spread":
        mean = variable.values[variable.levels] @ weights / total
        spread = cls(np.zeros((len(variable.values), len(total))), mean, *np.zeros((4, len(total))))
        _sum_by_level(variable, weights, total, np.zeros(len(total)), spread)
        return spread


def coefficients(xs: Sequence[Variable], y: Variable, weights: Floats) -> Floats:
    """`[weighting, x, statistic]` from `weights[weighting, item]`. NaN where either variable is constant.

    >>> x, y = Variable.of(np.array([1.0, 2, 3, 9])), Variable.of(np.array([1.0, 2, 2, 3]))
    >>> dict(zip(STATISTICS, coefficients([x], y, np.ones((1, 4)))[0, 0].round(3).tolist()))
    {'spearman': 0.949, 'pearson': 0.909, 'kendall-b': 0.913, 'kendall-c': 0.938}
    """
    total, weights = weights.sum(axis=1), np.ascontiguousarray(weights.T)
    with np.errstate(divide="ignore", invalid="ignore"):
        of_y = _Spread.of(y, weights, total)
        return np.stack([_against(x, _Spread.of(x, weights, total), y, of_y, weights, total) for x in xs], axis=1)


def _against(x: Variable, of_x: _Spread, y: Variable, of_y: _Spread, weights: Floats, total: Floats) -> Floats:
    products, rank_products, surplus, entered, around = np.zeros((5, len(total)))
    _sum_products(x, of_x, y, of_y, weights, products, rank_products)
    _concordant_less_discordant(x, y, weights, np.zeros((len(y.values) + 1, len(total))), entered, around, surplus)
    classes = np.minimum(of_x.levels_drawn, of_y.levels_drawn)
    found = [
        rank_products / np.sqrt(of_x.rank_squares * of_y.rank_squares),
        products / np.sqrt(of_x.squares * of_y.squares),
        surplus / np.sqrt(of_x.untied_pairs * of_y.untied_pairs),
        2 * surplus * classes / (total**2 * (classes - 1)),
    ]
    return np.where(classes[:, None] > 1, np.column_stack(found).clip(-1, 1), np.nan)


@kernel
def _sum_by_level(variable: Variable, weights: Floats, total: Floats, below: Floats, spread: _Spread) -> None:
    """`spread.ranks` holds each level's weight until its rank is known."""
    for item in range(len(weights)):
        _add(spread.ranks[variable.levels[item]], weights[item])
    for level, value in enumerate(variable.values):
        ranks = spread.ranks[level]
        for each in range(len(total)):
            weight = ranks[each]
            ranks[each] = rank = below[each] + (weight - total[each]) / 2
            spread.squares[each] += weight * (value - spread.mean[each]) ** 2
            spread.rank_squares[each] += weight * rank**2
            spread.untied_pairs[each] += weight * below[each]
            spread.levels_drawn[each] += weight > 0
            below[each] += weight


@kernel
def _sum_products(
    x: Variable, of_x: _Spread, y: Variable, of_y: _Spread, weights: Floats, products: Floats, rank_products: Floats
) -> None:
    for item in range(len(weights)):
        x_value, x_ranks = x.values[x.levels[item]], of_x.ranks[x.levels[item]]
        y_value, y_ranks = y.values[y.levels[item]], of_y.ranks[y.levels[item]]
        for each in range(len(products)):
            weight = weights[item, each]
            products[each] += weight * (x_value - of_x.mean[each]) * (y_value - of_y.mean[each])
            rank_products[each] += weight * x_ranks[each] * y_ranks[each]


@kernel
def _concordant_less_discordant(
    x: Variable, y: Variable, weights: Floats, tree: Floats, entered: Floats, around: Floats, surplus: Floats
) -> None:
    """Items come by rising `x`. A Fenwick tree holds the weight of those with a smaller `x`, by level of `y`."""
    waiting = 0
    for item in x.order:
        while x.levels[x.order[waiting]] < x.levels[item]:
            earlier = x.order[waiting]
            _add(entered, weights[earlier])
            node = y.levels[earlier] + 1
            while node < len(tree):
                _add(tree[node], weights[earlier])
                node += node & -node
            waiting += 1
        for node in (y.levels[item], y.levels[item] + 1):  # The weight below, and the weight not above.
            while node > 0:
                _add(around, tree[node])
                node -= node & -node
        for each in range(len(surplus)):
            surplus[each] += weights[item, each] * (around[each] - entered[each])
            around[each] = 0


@subroutine
def _add(sums: Floats, values: Floats) -> None:
    for each in range(len(sums)):
        sums[each] += values[each]
