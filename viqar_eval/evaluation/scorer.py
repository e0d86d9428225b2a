"""A scorer for training loops: prepared once on the references, then called on batches."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

from viqar_eval.data.records import Field
from viqar_eval.data.tables import Source
from viqar_eval.data.values import BadValueError, as_id, as_text
from viqar_eval.errors import InputError, UndefinedScoreError, first_few
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.evaluation.scoring import choose_metrics, measure_runs
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import MetricsLike
from viqar_eval.text.tokens import Texts


class Scorer:
    """IDF comes from all the references, whatever a batch holds.

    >>> scorer = Scorer({"a": ["a dog runs on grass"], "b": ["two cats sleep inside"]}, "cider")
    >>> scorer(["a dog runs on grass", "a dog sleeps", "two cats"], ids=["a", "a", "b"])["cider"].round(1)
    array([10. ,  2.1,  3. ])
    """

    def __init__(self, references: Source, metrics: MetricsLike | None = None, **options: Unpack[Options]) -> None:
        plan = Plan.of(options)
        self._plan = replace(plan, reader=replace(plan.reader, allow_subset=True))
        self._references = plan.reader.references(references)
        self._items = {item.id: item for item in self._references.items}
        fields = [plan.reader.only_field] if plan.reader.only_field else list(self._references.fields)
        for field in fields:
            self._references.require(field, range(len(self._items)))
        if self._references.is_unnamed and len(fields) > 1:
            fields = [self._references.guess_field()]
        self._metrics, _ = choose_metrics(metrics, self._references.items, fields, plan)
        self._executor = _PreparedExecutor()
        self._known: dict[Field, Texts] = {}
        for field, chosen in self._metrics.items():
            corpus = self._batch([""] * len(self._items), list(self._items), field)
            self._known[field] = corpus.texts
            for name, metric in chosen.items():
                try:
                    self._executor.prepare(metric, corpus)
                except UndefinedScoreError as error:
                    raise InputError(f"{name}: {error}") from error

    def __call__(
        self, predictions: Iterable[str], ids: Iterable[str | int], field: Field | None = None
    ) -> dict[str, Floats]:
        """Each metric's score for each text, such as self-critical rewards. An id may come many times.

        `field` is needed only where the references have both answers and rationales.
        """
        if field is None and len(self._metrics) == 1:
            (field,) = self._metrics
        if field not in self._metrics:
            raise InputError(f"say which texts these are with field={' or field='.join(map(repr, self._metrics))}")
        batch = self._batch(_read_list(predictions, "texts", _as_sample), _read_list(ids, "ids", as_id), field)
        rows: dict[Hashable, Floats] = {}
        for metric in self._metrics[field].values():
            if metric.rows_key not in rows:
                rows[metric.rows_key] = metric.measure(batch, self._executor.prepare(metric, batch))
        return {name: metric.finalize(rows[metric.rows_key]) for name, metric in self._metrics[field].items()}

    def score(self, predictions: Source) -> Run:
        """Corpus scores with intervals, as for validation, of predictions for some or all of the ids."""
        system = self._plan.reader.system(predictions, self._references)
        if unprepared := system.predictions.keys() - self._metrics.keys():
            raise InputError(f"this scorer was prepared on {' and '.join(self._metrics)}s, not {unprepared.pop()}s")
        (run,) = measure_runs([system], self._metrics, self._plan, self._executor)
        if len(run.items) == len(self._items):
            return run
        # `score` would take IDF from these items alone, so its numbers must not pass for the same.
        by_corpus = {name for each in self._metrics.values() for name, metric in each.items() if metric.reads_corpus}
        signed = [
            replace(each, signature=f"{each.signature}|corpus={self._digest}") if each.metric in by_corpus else each
            for each in run.measurements
        ]
        return replace(run, measurements=signed)

    @cached_property
    def _digest(self) -> str:
        return self._references.digest()

    def _batch(self, texts: list[str], ids: list[str], field: Field) -> Batch:
        if not 0 < len(texts) == len(ids):
            raise InputError(f"give a list of texts and one id for each text; there are {len(ids)} ids")
        if unknown := [each for each in ids if each not in self._items]:
            raise InputError(f"the references lack these ids: {first_few(unknown)}")
        items = [self._items[each] for each in ids]
        return Batch.of(texts, [item.references(field) for item in items], items, field, known=self._known.get(field))


def _read_list(values: object, what: str, read: Callable[[Any], str]) -> list[str]:
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"give a list of {what}, not a {type(values).__name__}")
    try:
        return list(map(read, values))
    except BadValueError as error:
        raise InputError(f"one of the {what} {error}") from error


def _as_sample(value: object) -> str:
    """Token ids, or a list of samples for each item, would give rewards that look real."""
    if not isinstance(value, str):
        raise BadValueError(f"is of type {type(value).__name__}; give a flat list of decoded strings")
    return as_text(value)


class _PreparedExecutor(Executor):
    """Keeps the context of the first corpus that it sees."""

    def __init__(self) -> None:
        super().__init__(resumable=False)
        self._contexts: dict[tuple[Hashable, Field], Any] = {}

    def prepare(self, metric: Metric, corpus: Batch) -> Any:
        key = metric.rows_key, corpus.field
        if key not in self._contexts:
            self._contexts[key] = metric.prepare(corpus)
        return self._contexts[key]
