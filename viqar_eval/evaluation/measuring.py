"""Running metrics over the predictions of one or more systems."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from textwrap import shorten

import numpy as np

from viqar_eval.data.join import System
from viqar_eval.data.records import Field, Item
from viqar_eval.data.replies.reader import option_text
from viqar_eval.errors import InputError, MissingError, UndefinedScoreError, counted
from viqar_eval.evaluation.executors import Executor
from viqar_eval.metrics.base import COUNT, Floats, Metric, Rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.choice import ChoiceAccuracy
from viqar_eval.metrics.plugins import FunctionMetric
from viqar_eval.stats.tally import Mask, Measurement

NO_DIRECT_ANSWERS = "most replies choose an option by its letter, so they are no direct answers"

_NO_REASON = "the metric gave no score"
_LONGEST_QUOTE = 300


@dataclass
class Measured:
    """What was found for one system."""

    measurements: list[Measurement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def measure_field(
    metrics: Mapping[str, Metric], field: Field, systems: Sequence[System], executor: Executor
) -> list[Measured]:
    """One field of systems that have the same items. Those without a reference for it are left out."""
    items = systems[0].items
    has_reference = np.array([bool(item.references(field)) for item in items])
    results = [Measured() for _ in systems]
    for by_option, group in groupby(metrics.items(), lambda named: isinstance(named[1], ChoiceAccuracy)):
        texts = [_option_texts(system, field) if by_option else system.predictions[field] for system in systems]
        for result, part in zip(
            results, measure_some(dict(group), field, items, texts, executor, has_reference), strict=True
        ):
            result.measurements += part.measurements
            result.notes += part.notes
    for result, system in zip(results, systems, strict=True):
        if system.answers_by_letter:
            result.measurements = list(map(_unless_direct, result.measurements))
    return results


def _unless_direct(measurement: Measurement) -> Measurement:
    """The text of a chosen option would pass for an answer that the model found by itself."""
    is_direct = measurement.signature.startswith("aokvqa-accuracy|")
    return replace(measurement, rows=None, reason=NO_DIRECT_ANSWERS) if is_direct else measurement


def _option_texts(system: System, field: Field) -> list[str]:
    """The whole reply may have told which option it names, where the answer alone would not."""
    return [
        option_text(each, item, field) for each, item in zip(system.named_options(field), system.items, strict=True)
    ]


def measure_some(
    metrics: Mapping[str, Metric],
    field: Field,
    items: Sequence[Item],
    systems: Sequence[Sequence[str]],
    executor: Executor,
    is_kept: Mask,
) -> list[Measured]:
    """As if there were no other items than the kept ones. The others get rows of zeros."""
    if is_kept.all():
        return measure_systems(metrics, field, items, systems, executor)
    if not is_kept.any():
        raise InputError(f"none of these items has a reference {field}")

    def with_zeros(measurement: Measurement) -> Measurement:
        if measurement.rows is None:
            return measurement
        rows = np.zeros((len(items), measurement.rows.shape[1]))
        rows[is_kept] = measurement.rows
        return replace(measurement, rows=rows)

    kept = [list(compress(each, is_kept)) for each in systems]
    results = measure_systems(metrics, field, list(compress(items, is_kept)), kept, executor)
    return [Measured(list(map(with_zeros, each.measurements)), each.notes) for each in results]


def measure_systems(
    metrics: Mapping[str, Metric],
    field: Field,
    items: Sequence[Item],
    systems: Sequence[Sequence[str]],
    executor: Executor,
    references: Sequence[Sequence[str]] | None = None,
) -> list[Measured]:
    """Measure each system's predictions against the items' references, or against `references` if given.

    A metric that cannot load, or is undefined here, gives a measurement with the reason and no rows.
    """
    if references is None:
        references = [item.references(field) for item in items]
    # The systems' entries for one item lie side by side, so that any shard encodes its references once.
    count = len(systems)
    batch = Batch.of(
        [text for texts in zip(*systems, strict=True) for text in texts],
        [texts for texts in references for _ in range(count)],
        [item for item in items for _ in range(count)],
        field,
    )
    corpus = batch if count == 1 else batch.select(np.arange(0, len(batch), count))

    results = [Measured() for _ in systems]
    shared: dict[Hashable, list[Rows]] = {}
    totals: dict[Hashable, list[Floats]] = {}
    for name, metric in metrics.items():
        signature = metric.name
        try:
            signature = metric.signature()
            if metric.rows_key not in shared:
                rows = executor.rows(metric, batch, corpus, f"{name} of the {field}s")
                _refuse_broken_function(metric, batch, rows)
                shared[metric.rows_key] = [_every(count, index, rows) for index in range(count)]
                totals[metric.rows_key] = list(map(_scored_totals, shared[metric.rows_key]))
                for result, own_totals in zip(results, totals[metric.rows_key], strict=True):
                    result.notes += [f"{field}, {name}: {note}" for note in metric.notes(own_totals)]
        except (MissingError, UndefinedScoreError) as error:
            absent = Measurement(field, name, signature, reason=str(error), is_missing=isinstance(error, MissingError))
            for result in results:
                result.measurements.append(absent)
            continue
        if way := metric.observed(np.sum(totals[metric.rows_key], axis=0)):
            signature += f"|observed={way}"
        for result, own in zip(results, shared[metric.rows_key], strict=True):
            measurement = _with_rows(Measurement(field, name, signature), metric, own, items)
            result.measurements.append(measurement)
            result.notes += [f"{field}, {name}: {note}" for note in _unscored_notes(measurement, own, items)]
    return results


def _refuse_broken_function(metric: Metric, batch: Batch, rows: Rows) -> None:
    """A function that never gives a score has a fault of its own. It is not called on blank predictions."""
    if isinstance(metric, FunctionMetric) and 0 < rows.unscored.sum() == sum(map(bool, batch.prediction_texts())):
        first = int(rows.unscored.argmax())
        raise InputError(
            f"the metric {metric.label} failed on every {batch.field}; on id {batch.items[first].id}, "
            f"{rows.reasons[first]}"
        )


def _every(step: int, start: int, rows: Rows) -> Rows:
    return Rows(np.ascontiguousarray(rows.values[start::step]), rows.reasons[start::step])


def _scored_totals(rows: Rows) -> Floats:
    return np.asarray((rows.values[~rows.unscored] if rows.unscored.any() else rows.values).sum(axis=0))


def _with_rows(measurement: Measurement, metric: Metric, rows: Rows, items: Sequence[Item]) -> Measurement:
    """A mean keeps only (1, value), so that a saved run opens without the metric's code."""
    values = rows.values[:, [COUNT, metric.value_column]] if metric.is_mean() else rows.values
    given = zip(items, rows.reasons, strict=True) if any(rows.reasons) else ()
    reasons = {item.id: reason for item, reason in given if reason}
    if rows.unscored.any():
        values = np.where(rows.unscored[:, None], np.nan, values)
        # In option matching an item has several rows. The reason that it keeps is that of its failure.
        failures = compress(zip(items, rows.reasons, strict=True), rows.unscored)
        reasons |= {item.id: reason or _NO_REASON for item, reason in failures}
    measurement = replace(measurement, rows=values, item_reasons=reasons)
    return measurement if metric.is_mean() else replace(measurement, formula=metric.name, finalize=metric.finalize)


def _unscored_notes(measurement: Measurement, rows: Rows, items: Sequence[Item]) -> list[str]:
    ids = list(dict.fromkeys(items[index].id for index in np.flatnonzero(rows.unscored).tolist()))
    if not ids:
        return []
    example = f"id {ids[0]}: {shorten(measurement.item_reasons[ids[0]], _LONGEST_QUOTE, placeholder=' ...')}"
    return [f"{counted(len(ids), 'item is', 'items are')} unscored and left out of the score ({example})"]
