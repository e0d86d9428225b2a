"""How well raters agree with each other, under any weighting of the things that they rated."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from viqar_eval.metrics.base import Floats
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.student import coefficient_estimate

FEWEST_CLUSTERS = 30
"""Fewer often hold none of the rare bad texts that raters agree on, and then no interval for their agreement covers."""


def agreement_estimate(samples: Floats, clusters: int, least: float) -> Estimate:
    """For a ceiling or an alpha. `clusters` counts those that have a thing with several ratings."""
    return coefficient_estimate(samples if clusters >= FEWEST_CLUSTERS else samples[:1], clusters, least)


class Ratings(NamedTuple):
    """For each rated thing, the number of its ratings, their mean, and their squared distance from it."""

    counts: Floats
    means: Floats
    squares: Floats

    @classmethod
    def of(cls, ratings: Sequence[Sequence[float]]) -> "Ratings":
        counts = np.fromiter(map(len, ratings), np.intp)
        owners, values = np.repeat(np.arange(len(ratings)), counts), np.fromiter(chain(*ratings), np.float64)
        means = np.bincount(owners, values) / counts
        return cls(counts.astype(np.float64), means, np.asarray(np.bincount(owners, (values - means[owners]) ** 2)))

    def ceiling(self, weights: Floats) -> Floats:
        """The correlation that a perfect metric would have with the mean ratings, given the raters' noise.

        It is the square root of their reliability: the share of their variance that is not noise.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            total = weights.sum(axis=1)
            noise = (weights @ self.squares) / (weights @ (self.counts - 1)) * (weights @ (1 / self.counts)) / total
            return np.asarray(np.sqrt((1 - noise * (total - 1) / self._spread(weights)).clip(min=0)))

    def alpha(self, weights: Floats) -> Floats:
        """Krippendorff's alpha on an interval scale: 1 is full agreement, 0 is chance.

        >>> Ratings.of([[1, 2], [4, 4, 5], [3]]).alpha(np.ones((1, 3))).round(3).tolist()
        [0.852]
        """
        weights = weights * (self.counts > 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            total = weights @ self.counts
            within = weights @ (self.squares * self.counts / np.maximum(self.counts - 1, 1)) / total
            overall = (weights @ self.squares + self._spread(weights * self.counts)) / (total - 1)
            return np.asarray(1 - within / overall)

    def _spread(self, weights: Floats) -> Floats:
        centre = weights @ self.means / weights.sum(axis=1)
        return np.asarray((weights * (self.means - centre[:, None]) ** 2).sum(axis=1))
