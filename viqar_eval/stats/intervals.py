"""95% intervals, from bootstrap resamples.

A plain bootstrap can only draw what was seen. With twenty images it covers about 85% for an accuracy of 0.9 or for
CIDEr, and it gives ten right of ten the interval [1, 1]. So for a score, each resample is mixed with a small random
share of one unseen image: a bad one for the lower end, and a good one for the upper end. For an accuracy that comes
close to the interval of Clopper and Pearson. The more images there are, the less it changes.
"""

import math
from dataclasses import dataclass

import numpy as np

from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.registry import find_metric, metric_names
from viqar_eval.stats.resampling import ROUNDING, Clusters, Resampling
from viqar_eval.stats.tally import Tally

CONFIDENCE = 0.95

Bounds = tuple[float, float]

_LONGEST_TAIL = 2
"""Less would not cover CIDEr with one reference, whose skewness is near 7; more only widens the interval.
A paired difference needs none."""
_SAME = 1e-6
"""Images whose scores are this close do not differ: a perfect BLEU falls short of 1 by more than rounding."""


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None


class Bootstrap:
    """The same resamples of some clusters, for every score and difference."""

    def __init__(self, clusters: Clusters, resampling: Resampling) -> None:
        self.clusters = clusters
        self.total, self.resampled = clusters.total(), clusters.bootstrap(resampling)
        self._left_out = clusters.leave_one_out() if len(self.resampled.values) else self.resampled

    def score(self, tally: Tally) -> Estimate:
        if not tally.parts:
            return Estimate(None)
        value, samples, left_out = (each.score(tally) for each in (self.total, self.resampled, self._left_out))
        return self._estimate(float(value), samples, left_out, tally, self._bounds(tally), _LONGEST_TAIL)

    def difference(self, baseline: Tally, system: Tally) -> Estimate:
        """`system` minus `baseline`."""
        if not (baseline.parts and system.parts):
            return Estimate(None)
        totals = self.total, self.resampled, self._left_out
        value, samples, left_out = (each.difference(baseline, system) for each in totals)
        least, most = self._bounds(baseline)
        span = most - least if value or np.nan_to_num(samples).any() else 0  # Two systems that never differ.
        return self._estimate(float(value), samples, left_out, baseline, (-span, span), longest_tail=1)

    def _estimate(
        self, value: float, samples: Floats, left_out: Floats, tally: Tally, bounds: Bounds, longest_tail: float
    ) -> Estimate:
        samples = samples[~np.isnan(samples)]
        if math.isnan(value) or not len(samples):
            return Estimate(None if math.isnan(value) else value)
        pulls = np.nan_to_num(value - left_out)
        images = int(np.count_nonzero(np.abs(pulls) > ROUNDING))
        below, above = (images - 1) * -pulls.min(), (images - 1) * pulls.max()  # For a mean: the extreme images.
        if max(below, above) > _SAME:
            worst = max(bounds[0], value - _stretched(below, above, longest_tail))
            best = min(bounds[1], value + _stretched(above, below, longest_tail))
        else:  # All images that have rows score alike, so only the metric can say what else may come.
            images = int(self.clusters.each().parts(tally)[0].any(axis=1).sum()) or self.clusters.count
            worst, best = (bound if math.isfinite(bound) else value for bound in bounds)
        # Evenly spaced quantiles of Beta(1, images). The resamples come in random order, so no draw is needed.
        share = 1 - ((np.arange(len(samples)) + 0.5) / len(samples)) ** (1 / images)
        low, _ = percentile_interval(samples + share * np.minimum(0, worst - samples))
        _, high = percentile_interval(samples + share * np.maximum(0, best - samples))
        return Estimate(value, min(low, value), max(high, value))

    def _bounds(self, tally: Tally) -> Bounds:
        """A built-in metric's own. Any other is taken to stop at 0, and at 1, unless an image passes them."""
        if (name := tally.signature.partition("|")[0]) in metric_names():
            least, most = find_metric(name).bounds
            return least, most
        values = self.clusters.each().score(tally)
        return -math.inf if (values < 0).any() else 0, math.inf if (values > 1).any() else 1


def percentile_interval(samples: Floats) -> Bounds:
    tail = (1 - CONFIDENCE) / 2
    low, high = np.interp([tail, 1 - tail], np.linspace(0, 1, len(samples)), np.sort(samples))
    return float(low), float(high)


def _stretched(distance: float, opposite: float, longest_tail: float) -> float:
    """How far off the unseen image is: as far as the farthest one seen, and farther on the side of a long tail."""
    return distance * float(np.clip(distance / max(opposite, _SAME), 1, longest_tail))
