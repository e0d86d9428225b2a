"""Rows, and the formula that turns their sum into a score."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viqar_eval.metrics.base import Floats, Metric, mean_rows

Mask = NDArray[np.bool_]

MEAN = "mean"
"""The formula of rows that are (1, value)."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """One metric on one field of one system: what a run stores."""

    field: str
    metric: str
    signature: str
    rows: Floats | None = None
    """An item that the metric failed to score has a row of NaN. One that it leaves out by definition has zeros."""
    formula: str = MEAN
    """MEAN, or the name of the metric whose `finalize` applies."""
    finalize: Callable[[Floats], Floats] = Metric.finalize
    reason: str | None = None
    """Why there are no rows."""
    is_missing: bool = False
    """The reason is a missing model file or extra, rather than the input."""
    item_reasons: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """By id, why an item has its score, or has none."""

    @cached_property
    def unscored(self) -> Mask | None:
        """The items that the metric failed to score; None if there are none."""
        if self.rows is None or not np.isnan(self.rows).any():
            return None
        return np.asarray(np.isnan(self.rows).any(axis=1))

    @cached_property
    def scored_rows(self) -> Floats:
        """Rows that can be summed: the unscored items add nothing."""
        assert self.rows is not None
        return self.rows if self.unscored is None else np.where(self.unscored[:, None], 0, self.rows)

    def score(self, totals: Floats) -> Floats:
        """`finalize`, but undefined on a sum of unscored items alone, which a pooled formula might call 0."""
        values = self.finalize(totals)
        return values if self.unscored is None else np.where(totals.any(axis=-1), values, np.nan)


@dataclass(frozen=True, eq=False)
class Tally:
    """A score that is a function of the sums of one or more sets of rows, such as the mean of two fields."""

    signature: str
    parts: tuple[Floats, ...] = ()
    formula: Callable[..., Floats] = Metric.finalize
    reason: str | None = None
    unscored: Mask | None = None
    """The items that lack a row, by failure, in any of the parts; None if there are none."""

    @classmethod
    def of(cls, *measurements: Measurement, formula: Callable[..., Floats] | None = None) -> "Tally":
        """`formula` takes the sum of each one's rows. The signature is the first's."""
        first = measurements[0]
        masks = [each.unscored for each in measurements if each.unscored is not None]
        unscored = reduce(np.logical_or, masks) if masks else None
        for measurement in measurements:
            if measurement.rows is None:
                return cls(first.signature, reason=measurement.reason, unscored=unscored)
        parts = tuple(each.scored_rows for each in measurements)
        return cls(first.signature, parts, formula or first.score, unscored=unscored)

    def finalize(self, *totals: Floats) -> Floats:
        """NaN where the score is undefined, as on a sum of no rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*totals)

    def restricted_to(self, members: Floats) -> "Tally":
        """The same score over the items that have a 1 in the column `members`."""

        def formula(member_count: Floats, *totals: Floats) -> Floats:
            return np.where(member_count[..., 0] > 0, self.formula(*totals), np.nan)

        if not self.parts:
            return self
        parts = (members, *(part * members for part in self.parts))
        unscored = None if self.unscored is None else self.unscored & (members[:, 0] > 0)
        return Tally(self.signature, parts, formula, unscored=unscored if np.any(unscored) else None)

    def count_unscored(self, chosen: NDArray[np.intp] | None = None) -> int:
        return 0 if self.unscored is None else count_among(self.unscored, chosen)

    def derived_rows(self, *columns: ArrayLike) -> Floats:
        """`mean_rows` of what was worked out from `item_values`. Unscored and left-out items stay so."""
        rows = mean_rows(*columns)
        rows[np.isnan(self.item_values)] = 0
        if self.unscored is not None:
            rows[self.unscored] = np.nan
        return rows

    @property
    def value(self) -> float:
        return float(self.finalize(*(part.sum(axis=0) for part in self.parts))) if self.parts else np.nan

    @property
    def item_values(self) -> Floats:
        """NaN for an item that is unscored or left out."""
        values = self.finalize(*self.parts)
        return values if self.unscored is None else np.where(self.unscored, np.nan, values)


def count_among(marked: Mask, chosen: NDArray[np.intp] | None) -> int:
    """How many are marked of the chosen items, or of all."""
    return int(np.count_nonzero(marked if chosen is None else marked[chosen]))
