"""Intervals and tests for coefficients: Student's t, with a standard error from bootstrap resamples.

With ten or twenty images, a percentile interval covers Pearson's coefficient about 90% of the time, and Krippendorff's
alpha about 80%. Each function takes the value on the sample itself, and then those on the resamples of some clusters.
"""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

from viqar_eval.metrics.base import Floats
from viqar_eval.stats.intervals import CONFIDENCE, Estimate
from viqar_eval.stats.resampling import ROUNDING

_NEARLY_ONE = 0.999
"""A resample of a few items may agree perfectly, which is infinite on Fisher's scale."""


def coefficient_estimate(samples: Floats, clusters: int, least: float = -1) -> Estimate:
    """For a coefficient from `least` to 1. The interval is symmetric on Fisher's scale (atanh) for that range."""
    middle, radius = (1 + least) / 2, (1 - least) / 2
    on_scale = np.arctanh(((samples - middle) / radius).clip(-_NEARLY_ONE, _NEARLY_ONE))
    value, found = float(samples[0]), estimate(on_scale, clusters)
    if found.low is None or found.high is None:
        return Estimate(None if math.isnan(value) else value)
    low, high = (middle + radius * math.tanh(each) for each in (found.low, found.high))
    return Estimate(value, min(low, value), max(high, value))


def estimate(samples: Floats, clusters: int) -> Estimate:
    """It has no interval if no resample moves it: four texts in the right order do not show a perfect metric."""
    value, error = float(samples[0]), _standard_error(samples, clusters)
    if math.isnan(value) or not error > ROUNDING:
        return Estimate(None if math.isnan(value) else value)
    margin = float(stdtrit(clusters - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(value, value - margin, value + margin)


def p_value(samples: Floats, clusters: int) -> float | None:
    """Two-sided, for a true value of 0. Unlike a share of the resamples, it can be less than 1 / resamples."""
    size, error = abs(float(samples[0])), _standard_error(samples, clusters)
    if math.isnan(error):
        return None
    return float(2 * stdtr(clusters - 1, -size / error)) if error > ROUNDING else float(size < ROUNDING)


def _standard_error(samples: Floats, clusters: int) -> float:
    """A bootstrap's variance is too small by the factor (clusters - 1) / clusters."""
    resampled = samples[1:][~np.isnan(samples[1:])]
    if min(len(resampled), clusters) < 2:
        return math.nan
    return math.sqrt(resampled.var(ddof=1) * clusters / (clusters - 1))
