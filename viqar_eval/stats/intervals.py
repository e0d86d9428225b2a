"""95% intervals, from bootstrap resamples."""

import math
from dataclasses import dataclass

import numpy as np

from viqar_eval.metrics.base import Floats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, samples: Floats) -> "Estimate":
        """From its value on the sample itself, followed by those on bootstrap resamples."""
        return cls(None) if math.isnan(samples[0]) else cls(float(samples[0]), *interval(samples[1:]))


def interval(samples: Floats) -> tuple[float, float] | tuple[None, None]:
    """The percentile interval of the resamples in which the score is defined."""
    defined = np.sort(samples[~np.isnan(samples)])
    if not len(defined):
        return None, None
    tail = (1 - CONFIDENCE) / 2
    low, high = np.interp([tail, 1 - tail], np.linspace(0, 1, len(defined)), defined)
    return float(low), float(high)
