"""Means of ratings, with intervals that hold for other raters and other images, however few the raters."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from viqar_eval.metrics.base import Floats
from viqar_eval.stats.intervals import CONFIDENCE, Estimate


class Jackknife:
    """Leaves out each cluster of each grouping in turn: each rater, say, and then each image.

    A grouping's standard error is stretched by Student's t for its own number of clusters, and the margins are added
    in squares (Banerjee's interval). A percentile bootstrap of four raters would be far too narrow.
    """

    def __init__(self, *groupings: Sequence[str]) -> None:
        numbered = (np.unique(np.array(each, object), return_inverse=True)[1] for each in groupings)
        self._groupings = [each for each in numbered if each.any()]  # One cluster shows no spread.
        self._sizes = [int(each.max()) + 1 for each in self._groupings]

    def means(self, values: Floats) -> Floats:
        """The mean of `values` along its first axis, less its NaNs: of all of them, then without each cluster."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._sums(np.nan_to_num(values)) / self._sums(np.where(np.isnan(values), 0.0, 1.0))

    def estimate(self, means: Floats, within: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
        """From a column of `means`, or a difference of two.

        It has no interval if one cluster holds all its values, or if no cluster moves it: no ties in a small study
        do not show that there never are any.
        """
        value = float(means[0])
        if not np.isfinite(means).all() or np.allclose(means, value, rtol=0, atol=1e-12):
            return Estimate(None if np.isnan(value) else value)
        squared_margins = [
            stdtrit(len(each) - 1, (1 + CONFIDENCE) / 2) ** 2 * (len(each) - 1) * each.var()
            for each in np.split(means[1:], np.cumsum(self._sizes)[:-1])
        ]
        margin = float(np.sqrt(sum(squared_margins)))
        return Estimate(value, float(max(value - margin, within[0])), float(min(value + margin, within[1])))

    def _sums(self, values: Floats) -> Floats:
        left_out = [np.zeros((size, *values.shape[1:])) for size in (1, *self._sizes)]
        for sums, clusters in zip(left_out[1:], self._groupings, strict=True):
            np.add.at(sums, clusters, values)
        return np.asarray(values.sum(axis=0) - np.concatenate(left_out))
