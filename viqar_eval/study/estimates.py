"""A figure with its 95% interval, and the bootstrap that can give it one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from viqar_eval import progress
from viqar_eval.metrics.base import Floats
from viqar_eval.report.grid import Cell
from viqar_eval.report.scores import UNAVAILABLE
from viqar_eval.stats.resampling import Resampling, interval

_WEIGHTS_AT_ONCE = 1 << 19
_FEWEST_AT_ONCE = 32
"""With fewer weightings than this in a block, each costs several times as much."""


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, samples: Floats) -> "Estimate":
        """From its value on the sample itself, followed by those on bootstrap resamples."""
        return cls(None) if math.isnan(samples[0]) else cls(float(samples[0]), *interval(samples[1:]))

    def cell(self, spec: str = ".3f") -> Cell:
        if self.value is None:
            return Cell(UNAVAILABLE)
        spec = spec.replace(".", "z.")  # Never -0.00.
        return Cell(f"{self.value:{spec}}", "" if self.low is None else f"[{self.low:{spec}}, {self.high:{spec}}]")


def weightings(clusters: Sequence[str], resampling: Resampling) -> Iterator[Floats]:
    """Blocks of `weights[weighting, item]`: the sample itself, then bootstrap draws of whole clusters."""
    yield np.ones((1, len(clusters)))
    names, cluster_of = np.unique(np.array(clusters, object), return_inverse=True)
    if len(names) < 2:  # One cluster shows no spread.
        return
    generator, chances = np.random.default_rng(resampling.seed), np.full(len(names), 1 / len(names))
    size = _FEWEST_AT_ONCE * max(1, _WEIGHTS_AT_ONCE // _FEWEST_AT_ONCE // len(clusters))
    with progress.task("Resampling", resampling.resamples) as advance:
        for done in range(0, resampling.resamples, size):
            drawn = generator.multinomial(len(names), chances, min(size, resampling.resamples - done))
            yield drawn.astype(np.float64).take(cluster_of, axis=1)
            advance(len(drawn))
