"""A generated text chooses the option that it is most similar to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.records import Field, Item
from viqar_eval.errors import InputError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.stats.tally import Measurement, Tally

DEFAULT_SIMILARITY = "use-distilled"

_TIE = 1e-9
"""Relative. Equal options are encoded once and tie exactly; this only absorbs the order of a sum."""
_NOTHING = 1e-14
"""BLEU with no match is about 1e-15, by an amount that depends on the lengths."""


@dataclass(frozen=True, eq=False)
class Matching:
    """One metric's view of one field's options."""

    measurement: Measurement
    """With a row for each option of each item, or the reason why there are none."""
    similarities: Floats | None
    """`similarities[item, option]`; minus infinity past an item's last option."""

    @cached_property
    def best(self) -> NDArray[np.bool_]:
        """Which options are the most similar: one, or several in a tie."""
        assert self.similarities is not None
        highest = self.similarities.max(axis=1, keepdims=True)
        return np.asarray(np.isclose(self.similarities, highest, rtol=_TIE, atol=_NOTHING))

    def credit(self, right: Sequence[int]) -> Floats:
        """1/k where the right option is among k tied for best, else 0."""
        return np.asarray(self.best[np.arange(len(self.best)), right] / self.best.sum(axis=1))

    def ties(self) -> list[list[int]]:
        """For each item, the options that tie for best; none where one wins."""
        return [
            [option for option, is_best in enumerate(row) if is_best] if sum(row) > 1 else []
            for row in self.best.tolist()
        ]


def match_options(
    metrics: Mapping[str, Metric], field: Field, items: Sequence[Item], predictions: Sequence[str], executor: Executor
) -> tuple[dict[str, Matching], list[str]]:
    """Each metric's item score against each option, and the metrics' notes. IDF comes from all the options."""
    if lacking := [item.id for item in items if field not in item.choices]:
        raise InputError(f"id {lacking[0]} has no {field} options; option matching needs a VCR or A-OKVQA file")
    options = [item.choices[field].options for item in items]
    counts = np.array([len(each) for each in options])
    owners = np.repeat(np.arange(len(items)), counts).tolist()
    (measured,) = measure_systems(
        metrics,
        field,
        [items[owner] for owner in owners],
        [[predictions[owner] for owner in owners]],
        executor,
        references=[(option,) for each in options for option in each],
    )
    matchings = {}
    for measurement in measured.measurements:
        similarities = None
        if measurement.rows is not None:
            similarities = np.full((len(items), counts.max()), -np.inf)
            similarities[np.arange(counts.max()) < counts[:, None]] = Tally.of(measurement).item_values
        matchings[measurement.metric] = Matching(measurement, similarities)
    return matchings, measured.notes


def right_options(items: Sequence[Item], field: Field) -> list[int] | None:
    """None for a test file, which has no labels."""
    labels = [item.choices[field].right for item in items]
    known = [label for label in labels if label is not None]
    if known and len(known) < len(labels):
        raise InputError(f"id {items[labels.index(None)].id} has no {field} label, though other items do")
    return known or None
