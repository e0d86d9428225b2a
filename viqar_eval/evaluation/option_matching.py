"""A generated text chooses the option that it is most similar to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.join import System
from viqar_eval.data.records import Field, Item
from viqar_eval.errors import InputError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.metrics.base import Floats, Metric, mean_rows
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
    """`similarities[item, option]`; minus infinity past an item's last option, and NaN where unscored."""
    failures: dict[str, str]
    """By id, why an item is unscored."""

    @cached_property
    def best(self) -> NDArray[np.bool_]:
        """Which options are the most similar: one, several in a tie, or none if any is unscored."""
        assert self.similarities is not None
        highest = self.similarities.max(axis=1, keepdims=True)
        return np.asarray(np.isclose(self.similarities, highest, rtol=_TIE, atol=_NOTHING))

    def accuracy(self, right: Sequence[int]) -> Measurement:
        """An item earns 1/k where its right option is among k tied for best. It is unscored if any option is."""
        similarity, rows = self.measurement, None
        if self.similarities is not None:
            with np.errstate(invalid="ignore"):
                rows = mean_rows(self.best[np.arange(len(self.best)), right] / self.best.sum(axis=1))
        accuracy = Measurement(similarity.field, similarity.metric, f"options({similarity.signature})", rows)
        return replace(accuracy, reason=similarity.reason, is_missing=similarity.is_missing, item_reasons=self.failures)

    def choices(self) -> list[int | None]:
        """For each item, the first of its best options."""
        return [row.index(True) if any(row) else None for row in self.best.tolist()]

    def ties(self) -> list[list[int]]:
        """For each item, the options that tie for best; none where one wins."""
        return [
            [option for option, is_best in enumerate(row) if is_best] if sum(row) > 1 else []
            for row in self.best.tolist()
        ]


def match_options(
    metrics: Mapping[str, Metric], field: Field, system: System, executor: Executor
) -> tuple[dict[str, Matching], list[str]]:
    """Each metric's item score against each option, and the metrics' notes. IDF comes from all the options.

    A reply that names an option has chosen it, whatever the similarities are.
    """
    items, predictions = system.items, system.predictions[field]
    if lacking := [item.id for item in items if field not in item.choices]:
        raise InputError(f"id {lacking[0]} has no {field} options; option matching needs a VCR or A-OKVQA file")
    named = {index: option for index, option in enumerate(system.named_options(field)) if option is not None}
    options = [item.choices[field].options for item in items]
    counts = np.array([len(each) for each in options])
    owners = np.repeat(np.arange(len(items)), counts).tolist()
    (measured,) = measure_systems(
        metrics,
        field,
        [items[owner] for owner in owners],
        [["" if owner in named else predictions[owner] for owner in owners]],  # A blank costs a judge no request.
        executor,
        references=[(option,) for each in options for option in each],
    )
    matchings = {}
    for measurement in measured.measurements:
        similarities = None
        if measurement.rows is not None:
            similarities = np.full((len(items), counts.max()), -np.inf)
            similarities[np.arange(counts.max()) < counts[:, None]] = Tally.of(measurement).item_values
            similarities[list(named)] = -np.inf
            similarities[list(named), list(named.values())] = 1
        failed = [] if measurement.unscored is None else compress(owners, measurement.unscored)
        failures = {items[owner].id: measurement.item_reasons[items[owner].id] for owner in failed}
        matchings[measurement.metric] = Matching(measurement, similarities, failures)
    return matchings, measured.notes


def right_options(items: Sequence[Item], field: Field) -> list[int] | None:
    """None for a test file, which has no labels."""
    labels = [item.choices[field].right for item in items]
    known = [label for label in labels if label is not None]
    if known and len(known) < len(labels):
        raise InputError(f"id {items[labels.index(None)].id} has no {field} label, though other items do")
    return known or None
