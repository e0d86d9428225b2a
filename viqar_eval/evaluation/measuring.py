"""Running metrics over the predictions of one or more systems."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from viqar_eval.data.records import Field, Item
from viqar_eval.errors import MissingError, UndefinedScoreError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.metrics.base import COUNT, Floats, Metric
from viqar_eval.metrics.batch import Batch
from viqar_eval.stats.tally import Measurement


@dataclass
class Measured:
    """What was found for one system."""

    measurements: list[Measurement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
    shared: dict[Hashable, list[Floats]] = {}
    for name, metric in metrics.items():
        signature = metric.name
        try:
            signature = metric.signature()
            if metric.rows_key not in shared:
                rows = executor.rows(metric, batch, executor.prepare(metric, corpus), f"{name} of the {field}s")
                shared[metric.rows_key] = [np.ascontiguousarray(rows[index::count]) for index in range(count)]
                for result, own in zip(results, shared[metric.rows_key], strict=True):
                    result.notes += [f"{field}, {name}: {note}" for note in metric.notes(own.sum(axis=0))]
        except (MissingError, UndefinedScoreError) as error:
            absent = Measurement(field, name, signature, reason=str(error), is_missing=isinstance(error, MissingError))
            for result in results:
                result.measurements.append(absent)
            continue
        for result, own in zip(results, shared[metric.rows_key], strict=True):
            result.measurements.append(with_rows(Measurement(field, name, signature), metric, own))
    return results


def with_rows(measurement: Measurement, metric: Metric, rows: Floats) -> Measurement:
    """A mean keeps only (1, value), so that a saved run opens without the metric's code."""
    if metric.is_mean():
        return replace(measurement, rows=rows[:, [COUNT, metric.value_column]])
    return replace(measurement, rows=rows, formula=metric.name, finalize=metric.finalize)
