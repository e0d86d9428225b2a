"""Whether the difference between two systems on the same items is real."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viqar_eval.data.records import Item
from viqar_eval.errors import counted
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.intervals import Bootstrap
from viqar_eval.stats.resampling import ROUNDING, Clusters, Indices, Resampling, Totals, cluster_names, without_rounding
from viqar_eval.stats.tally import Tally

ALPHA = 0.05
RESAMPLES = 10_000
"""Enough for a p-value to survive Holm's correction over a large table."""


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
        self.bootstrap = Bootstrap(clusters, resampling)
        self._halves = clusters.random_halves(resampling)

    def test(self, baseline: Tally, system: Tally) -> PairedTest | None:
        """`system` minus `baseline`; None where either score is undefined."""
        found = self.bootstrap.difference(baseline, system)
        if found.value is None:
            return None
        traded = _traded_differences(self.bootstrap.total, self._halves, baseline, system)
        p = _share_as_large(np.abs(traded), abs(found.value))
        return PairedTest(found.value, found.low, found.high, p)

    def p_over_seeds(self, baselines: Sequence[Tally], systems: Sequence[Tally]) -> float | None:
        """Two-sided, for the difference between two systems' means over their runs. One must have several runs.

        It is Student's test of the runs' scores, with the variance between images added to that between seeds.
        The two systems are taken to vary alike from seed to seed.
        """
        from scipy.special import stdtr

        sides, images = (baselines, systems), self.bootstrap.clusters.count
        scores = [np.array([self.bootstrap.total.score(run) for run in side]) for side in sides]
        resampled = [np.array([self.bootstrap.resampled.score(run) for run in side]) for side in sides]
        defined = ~np.isnan(np.concatenate(resampled)).any(axis=0)
        if defined.sum() < 2:
            return None
        shifts = [drawn[:, defined] - own[:, None] for drawn, own in zip(resampled, scores, strict=True)]
        degrees = len(baselines) + len(systems) - 2

        def variance_by_seed(values: list[Floats]) -> float:
            squares = sum(np.mean(len(side) * side.var(axis=0)) for side in values)
            return float(squares / degrees * (1 / len(baselines) + 1 / len(systems)))

        # One run's luck on one image is in both variances, and is counted with the seeds alone.
        by_image = np.var(shifts[1].mean(axis=0) - shifts[0].mean(axis=0)) - variance_by_seed(shifts)
        by_seed = variance_by_seed(scores)
        variance = max(0, by_image) * images / (images - 1) + by_seed
        difference = abs(float(without_rounding(scores[1].mean() - scores[0].mean())))
        if variance < ROUNDING**2:  # The same difference on every image, in every run: a sign test.
            return 2.0 ** (1 - images) if difference else 1.0
        # Satterthwaite would square the seeds' share, which with two seeds each stars up to 8% of equal systems.
        # So with few runs the power is lower, as simulations call for.
        share = max(by_seed / variance, ROUNDING) ** min(2, 0.6 * degrees)
        return float(2 * stdtr(min(degrees / share, images - 1), -difference / math.sqrt(variance)))


def p_of_drops(items: Sequence[Item], pairs: Sequence[tuple[Tally, Tally]], resampling: Resampling) -> list[float]:
    """For each baseline and system, the one-sided p that the system is worse, corrected for all the pairs.

    The correction is Westfall and Young's step-down max-T: a drop is measured against the largest drop that chance
    gives any of the scores. So scores that move together count as one, where Holm's would count each of them.
    """
    clusters = Clusters(items, [tally for pair in pairs for tally in pair])
    total, halves = clusters.total(), clusters.random_halves(resampling)
    drops = np.array([-total.difference(*pair) for pair in pairs])
    by_chance = np.nan_to_num([-_traded_differences(total, halves, *pair) for pair in pairs])
    errors = np.maximum(np.sqrt(np.mean(by_chance**2, axis=1)), ROUNDING)
    drops, by_chance = drops / errors, by_chance / errors[:, None]

    rising = np.argsort(drops)
    largest = np.maximum.accumulate(by_chance[rising])
    p_values = np.array([_share_as_large(*each) for each in zip(largest, drops[rising], strict=True)])
    p_values[rising] = np.maximum.accumulate(p_values[::-1])[::-1]
    return [float(p) for p in p_values]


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


def _traded_differences(total: Totals, halves: Totals, baseline: Tally, system: Tally) -> Floats:
    """`system` minus `baseline`, when they trade their outputs on each random half of the images."""
    traded = [theirs - ours for ours, theirs in zip(halves.parts(baseline), halves.parts(system), strict=True)]
    first = baseline.finalize(*map(np.add, total.parts(baseline), traded))
    second = system.finalize(*map(np.subtract, total.parts(system), traded))
    return without_rounding(second - first)


def _share_as_large(by_chance: Floats, observed: float) -> float:
    """The observed value counts as one of them, and so does an undefined one."""
    as_large = ~(by_chance < observed - ROUNDING - 1e-9 * abs(observed))
    return float((1 + as_large.sum()) / (1 + len(as_large)))
