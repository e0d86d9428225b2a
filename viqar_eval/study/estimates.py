"""A figure with its 95% interval."""

import math
from dataclasses import dataclass

from viqar_eval.evaluation.resampling import interval
from viqar_eval.metrics.base import Floats
from viqar_eval.report.grid import Cell
from viqar_eval.report.scores import UNAVAILABLE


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
        return Cell(f"{self.value:{spec}}", "" if self.low is None else f"[{self.low:{spec}}, {self.high:{spec}}]")
