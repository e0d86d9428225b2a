"""Whether the difference between two systems on the same items is real."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viqar_eval.data.records import Item
from viqar_eval.errors import counted
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.intervals import interval
from viqar_eval.stats.resampling import Clusters, Indices, Resampling, Totals, cluster_names
from viqar_eval.stats.tally import Tally

ALPHA = 0.05
RESAMPLES = 10_000
"""Enough for a p-value to survive Holm's correction over a large table."""

_ROUNDING = 1e-12


@dataclass(frozen=True)
class PairedTest:
    difference: float
    low: float | None
    high: float | None
    """The 95% paired-bootstrap interval of the difference."""
    p: float
    """Two-sided, by approximate randomisation."""


class PairedTests:
    """Tests among some tallies, which all see the same resamples."""

    def __init__(
        self, items: Sequence[Item], tallies: Sequence[Tally], resampling: Resampling, chosen: Indices | None = None
    ) -> None:
        clusters = Clusters(items, tallies, chosen)
        self.total = clusters.total()
        self.resampled = clusters.bootstrap(resampling)
        self._halves = clusters.random_halves(resampling)

    def test(self, baseline: Tally, system: Tally) -> PairedTest | None:
        """`system` minus `baseline`; None where either score is undefined."""
        if not (baseline.parts and system.parts):
            return None
        difference = float(_difference(self.total, baseline, system))
        if np.isnan(difference):
            return None
        low, high = interval(_difference(self.resampled, baseline, system))
        return PairedTest(difference, low, high, self._p_value(baseline, system, difference))

    def _p_value(self, baseline: Tally, system: Tally, observed: float) -> float:
        """How often the difference is as large when the systems trade their outputs on a random half of images."""
        halves = zip(self._halves.parts(baseline), self._halves.parts(system), strict=True)
        traded = [theirs - ours for ours, theirs in halves]
        first = baseline.finalize(*map(np.add, self.total.parts(baseline), traded))
        second = system.finalize(*map(np.subtract, self.total.parts(system), traded))
        as_large = ~(np.abs(second - first) < abs(observed) - _ROUNDING)
        return float((1 + as_large.sum()) / (1 + len(as_large)))


def note_if_powerless(items: Sequence[Item], resampling: Resampling, tests: int) -> list[str]:
    """A note if no difference, however large, could be significant after Holm's correction."""
    clusters = len(set(cluster_names(items)))
    if tests * 2.0 ** (1 - clusters) >= ALPHA:
        return [f"{counted(clusters, 'image or item is', 'images or items are')} too few for any significant result"]
    if tests / (resampling.resamples + 1) >= ALPHA:
        problem = f"{resampling.resamples:,} resamples are too few for any of {tests:,} tests to be significant"
        return [f"{problem}; raise --resamples to {round(2 * tests / ALPHA):,}"]
    return []


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction: the chance of any false positive among all the tests stays under alpha.

    >>> [round(p, 3) for p in holm([0.04, 0.01, 0.03])]
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def _difference(totals: Totals, baseline: Tally, system: Tally) -> Floats:
    difference = totals.score(system) - totals.score(baseline)
    return np.where(np.abs(difference) < _ROUNDING, 0.0, difference)
