"""The scores that the report's scripts draw: by item and by slice, and where metrics disagree."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.evaluation.run import ACCURACY, IS_RIGHT, TASK, Key, Run
from viqar_eval.evaluation.slices import slice_items, slice_keys
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.resampling import Indices

MAX_SLICES = 30

_DECIMALS = 4
_OFFERED_KEYS, _OFFERED_VALUES = 3, 12
_NEVER_OFFERED = (
    "image_id",
    "question",
    "answer_label",
    "rationale_label",
    "correct_choice_idx",
    "image",
    "img_fn",
    "image_name",
)


class Disagreement(NamedTuple):
    """For each item, the columns that rank it highest and lowest among all items, and its percentiles there."""

    high_column: Indices
    low_column: Indices
    high: Indices
    low: Indices

    @property
    def order(self) -> Indices:
        return np.argsort(self.low - self.high, kind="stable")


def item_columns(runs: Sequence[Run]) -> dict[Key, Floats]:
    """`values[system, item]` of each score that every run has."""
    keys = [key for key in runs[0].tallies if all(key in run.tallies and run.tallies[key].parts for run in runs)]
    return {key: np.array([run.tallies[key].item_values for run in runs]).round(_DECIMALS) for key in keys}


def rightly_answered(runs: Sequence[Run]) -> list[list[bool] | None]:
    """For each run that has a correctness rule, its verdict on each item."""
    tasks = (run.tallies.get((TASK, ACCURACY)) for run in runs)
    return [(task.parts[0][:, IS_RIGHT] > 0).tolist() if task and task.parts else None for task in tasks]


def disagreements(columns: dict[Key, Floats]) -> dict[Field, list[Disagreement]]:
    """For each field with several metrics, and each system. Metrics differ in scale, so their ranks are compared."""
    found = {}
    for field in FIELDS:
        own = {number: values for number, (key, values) in enumerate(columns.items()) if key[0] == field}
        if len(own) > 1:
            numbers = np.array(list(own))
            by_system = (np.array(list(map(_percentiles, rows))) for rows in zip(*own.values(), strict=True))
            found[field] = [
                Disagreement(numbers[each.argmax(axis=0)], numbers[each.argmin(axis=0)], each.max(0), each.min(0))
                for each in by_system
            ]
    return found


def choose_slices(items: Sequence[Item], by: Sequence[str]) -> dict[str, dict[str, Indices]]:
    """The slices of each key. With no key given, those of the first few keys that split the items coarsely."""
    if by:
        return {key: slice_items(items, key) for key in by}
    most = min(_OFFERED_VALUES, len(items) // 2)
    candidates = ((key, slice_items(items, key)) for key in slice_keys(items) if key not in _NEVER_OFFERED)
    return dict(islice(((key, groups) for key, groups in candidates if 1 < len(groups) <= most), _OFFERED_KEYS))


def describe_slices(runs: Sequence[Run], key: str, groups: dict[str, Indices], keys: Sequence[Key]) -> dict[str, Any]:
    """The largest slices, each with `scores[column][system]` as (value, low, high)."""
    slices = []
    for value, chosen in list(groups.items())[:MAX_SLICES]:
        by_system = [run.scores_of(chosen) for run in runs]
        scores = [[each[field][metric] for each in by_system] for field, metric in keys]
        spans = [[(score.value, score.low, score.high) for score in column] for column in scores]
        slices.append({"value": value, "items": chosen.tolist(), "scores": spans})
    return {"key": key, "slices": slices, "omitted": len(groups) - len(slices)}


def _percentiles(values: Floats) -> Indices:
    """Tied values share the middle of their ranks."""
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.rint(100 * (counts.cumsum() - counts / 2) / len(values)).astype(np.intp)[levels])
