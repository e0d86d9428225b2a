"""The scores that the report's scripts draw: by item and by slice, and where metrics disagree."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.evaluation.comparison import Contrast
from viqar_eval.evaluation.run import ACCURACY, IS_RIGHT, TASK, Key, Run
from viqar_eval.evaluation.slices import slice_items, slice_keys
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.resampling import Indices

MAX_SLICES = 30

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
    return {key: np.array([run.tallies[key].item_values for run in runs]) for key in keys}


def headline(columns: Mapping[Key, Floats], field: Field) -> Key:
    """The score that the page opens on: the field's METEOR, whose matches it highlights, or else its first."""
    return min(columns, key=lambda key: (key[0] != field, key[1] != "meteor"))


def describe_column(runs: Sequence[Run], key: Key, values: Floats) -> dict[str, Any]:
    """For each system: its items' scores in millionths, the items that are unscored, and the metric's reasons.

    The scores are cut off rather than rounded, so that rounding them for display is their first rounding.
    """
    is_lacking = ~np.isfinite(values)
    millionths = np.trunc(np.where(is_lacking, 0, values * 1e6).round(4)).astype(np.int64)
    masks = (run.tallies[key].unscored for run in runs)
    given = ({(each.field, each.metric): each.item_reasons for each in run.measurements}.get(key) for run in runs)
    return {
        "field": key[0],
        "metric": key[1],
        "values": np.ma.masked_array(millionths, is_lacking).tolist(),
        "unscored": [[] if mask is None else np.flatnonzero(mask).tolist() for mask in masks],
        "reasons": [[reasons.get(item.id) for item in runs[0].items] if reasons else [] for reasons in given],
    }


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


def score_slices(runs: Sequence[Run], groups: Mapping[str, Indices]) -> dict[str, Contrast]:
    """The largest slices, with scores but no tests."""
    return {
        value: Contrast(len(chosen), {run.name: run.scores_of(chosen) for run in runs}, [])
        for value, chosen in islice(groups.items(), MAX_SLICES)
    }


def describe_slices(
    by: str, groups: Mapping[str, Indices], scored: Mapping[str, Contrast], keys: Sequence[Key]
) -> dict[str, Any]:
    """Each scored slice, with `scores[column][system]` as (value, low, high)."""
    slices = []
    for value, part in scored.items():
        scores = [[each[field][metric] for each in part.scores.values()] for field, metric in keys]
        spans = [[(score.value, score.low, score.high) for score in column] for column in scores]
        slices.append({"value": value, "items": groups[value].tolist(), "scores": spans})
    return {"key": by, "slices": slices, "omitted": len(groups) - len(slices)}


def _percentiles(values: Floats) -> Indices:
    """Tied values share the middle of their ranks. BLEU's near-zeros, such as 1e-12 and 1e-8, are a tie."""
    _, levels, counts = np.unique(values.round(4), return_inverse=True, return_counts=True)
    return np.asarray(np.rint(100 * (counts.cumsum() - counts / 2) / len(values)).astype(np.intp)[levels])
