"""Rows, and the formula that turns their sum into a score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viqar_eval.metrics.base import Floats, Metric

MEAN = "mean"
"""The formula of rows that are (1, value)."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """One metric on one field of one system: what a run stores."""

    field: str
    metric: str
    signature: str
    rows: Floats | None = None
    formula: str = MEAN
    """MEAN, or the name of the metric whose `finalize` applies."""
    finalize: Callable[[Floats], Floats] = Metric.finalize
    reason: str | None = None
    """Why there are no rows."""
    is_missing: bool = False
    """The reason is a missing model file or extra, rather than the input."""


@dataclass(frozen=True, eq=False)
class Tally:
    """A score that is a function of the sums of one or more sets of rows, such as the mean of two fields."""

    signature: str
    parts: tuple[Floats, ...] = ()
    formula: Callable[..., Floats] = Metric.finalize
    reason: str | None = None

    @classmethod
    def of(cls, *measurements: Measurement, formula: Callable[..., Floats] | None = None) -> "Tally":
        """`formula` takes the sum of each one's rows. The signature is the first's."""
        first = measurements[0]
        for measurement in measurements:
            if measurement.rows is None:
                return cls(first.signature, reason=measurement.reason)
        parts = tuple(each.rows for each in measurements if each.rows is not None)
        return cls(first.signature, parts, formula or first.finalize)

    def finalize(self, *totals: Floats) -> Floats:
        """NaN where the score is undefined, as on a sum of no rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*totals)

    def restricted_to(self, members: Floats) -> "Tally":
        """The same score over the items that have a 1 in the column `members`."""

        def formula(member_count: Floats, *totals: Floats) -> Floats:
            return np.where(member_count[..., 0] > 0, self.formula(*totals), np.nan)

        return (
            Tally(self.signature, (members, *(part * members for part in self.parts)), formula) if self.parts else self
        )

    @property
    def value(self) -> float:
        return float(self.finalize(*(part.sum(axis=0) for part in self.parts))) if self.parts else np.nan

    @property
    def item_values(self) -> Floats:
        return self.finalize(*self.parts)
