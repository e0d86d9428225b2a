"""A scorer for training loops: prepared once on the references, then called on batches."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from viqar_eval.data.records import Field, Item
from viqar_eval.data.replies.reader import option_text
from viqar_eval.data.tables import Source
from viqar_eval.data.values import BadValueError, as_id, as_lines, is_chat
from viqar_eval.errors import InputError, UndefinedScoreError, first_few
from viqar_eval.evaluation.correctness import Rule
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.evaluation.scoring import choose_metrics, measure_runs, with_filtered
from viqar_eval.metrics.base import Floats, Metric, Rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.choice import ChoiceAccuracy
from viqar_eval.metrics.registry import MetricsLike, resolve_metrics
from viqar_eval.text.tokens import Texts


class Scorer:
    """Scores many batches against references that it reads once. IDF comes from all of them, whatever a batch holds.

    Args:
        references: As for `score`, and so are the other arguments. `correct` applies to the method `score`.

    Examples:
        >>> scorer = Scorer({"a": ["a dog runs on grass"], "b": ["two cats sleep inside"]}, "cider")
        >>> scorer(["a dog runs on grass", "a dog sleeps", "two cats"], ids=["a", "a", "b"])["cider"].round(1)
        array([10. ,  2.1,  3. ])
    """

    def __init__(
        self,
        references: Source,
        metrics: MetricsLike | None = None,
        *,
        correct: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        plan = Plan.of(options)
        self._references = plan.reader.references(references)
        reader = replace(plan.reader, missing=plan.reader.missing or "skip", is_in_training=True)
        self._plan = replace(plan, reader=reader).on(self._references)
        self._items = {item.id: item for item in self._references.items}
        fields = [reader.only_field] if reader.only_field else list(self._references.fields)
        if self._references.is_unnamed and len(fields) > 1:
            fields = [self._references.guess_field()]
        named = {} if metrics is None else resolve_metrics(metrics, self._plan.settings)
        self._named = set(named)
        self._metrics, _ = choose_metrics(named or None, self._references, fields, self._plan)
        self._rule = Rule.parse(correct, self._plan.settings, self._references.dataset) if correct else None
        self._executor = _PreparedExecutor()
        self._known: dict[Field, Texts] = {}
        for field, chosen in self._metrics.items():
            self._references.require(field, range(len(self._items)))
            items = [item for item in self._references.items if item.references(field)]
            corpus = self._batch([""] * len(items), items, field)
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

        Each text is read as `score` reads it. `field` is needed only where the references have both fields.
        """
        try:
            known_ids = list(map(as_id, _as_list(ids, "ids")))
        except BadValueError as error:
            raise InputError(f"one of the ids {error}") from error
        if unknown := [each for each in known_ids if each not in self._items]:
            raise InputError(f"the references lack these ids: {first_few(unknown)}")
        items = [self._items[each] for each in known_ids]
        scores = {}
        for name, (metric, rows) in self.measure(_as_list(predictions, "texts"), items, field).items():
            if rows.unscored.any():  # A reward of NaN would spoil the weights without a word.
                entry = int(rows.unscored.argmax())
                raise InputError(f"{name} could not score id {items[entry].id}: {rows.reasons[entry]}")
            with np.errstate(invalid="ignore"):  # An item that the metric leaves out earns nothing.
                scores[name] = np.nan_to_num(metric.finalize(rows.values))
        return scores

    def measure(
        self, samples: Sequence[Any], items: Sequence[Item], field: Field | None
    ) -> dict[str, tuple[Metric, Rows]]:
        """The rows behind a call, for items that need not be among the references."""
        if field is None and len(self._metrics) == 1:
            (field,) = self._metrics
        if field not in self._metrics:
            raise InputError(f"say which texts these are with field={' or field='.join(map(repr, self._metrics))}")
        if not 0 < len(samples) == len(items):
            raise InputError(f"give a list of texts and one id for each text; there are {len(items)} ids")
        read, preferred = self._plan.reader.replies.reply, self._references.preferred_part(self._plan.reader.only_field)
        replies = [read(_as_text(each), item, field, preferred) for each, item in zip(samples, items, strict=True)]
        batch = self._batch([getattr(reply, field) for reply in replies], items, field)

        metrics = {name: each for name, each in self._metrics[field].items() if not self._named or name in self._named}
        rows: dict[Hashable, Rows] = {}
        for name, metric in metrics.items():
            if isinstance(metric, ChoiceAccuracy) and field == "answer":
                letters = self._batch(list(map(option_text, [reply.option for reply in replies], items)), items, field)
                rows[metric.rows_key] = self._executor.rows(metric, letters, letters, name)
            elif metric.rows_key not in rows:
                rows[metric.rows_key] = self._executor.rows(metric, batch, batch, name)
        return {name: (metric, rows[metric.rows_key]) for name, metric in metrics.items()}

    def score(self, predictions: Source) -> Run:
        """Corpus scores with intervals, as for validation, of predictions for some or all of the ids.

        An id may be repeated, as distributed evaluation pads its last batch; its first prediction counts.
        """
        system = self._plan.reader.system(predictions, self._references)
        if unprepared := system.predictions.keys() - self._metrics.keys():
            raise InputError(f"this scorer was prepared on {' and '.join(self._metrics)}s, not {unprepared.pop()}s")
        (run,) = measure_runs([system], self._metrics, self._plan, self._executor)
        # Filtered scores take their IDF from the right answers alone, so nothing is prepared for them.
        run = with_filtered(run, system, self._rule, self._metrics, Executor(resumable=False))
        if len(run.items) == len(self._items):
            return run
        # `score` would take IDF from these items alone, so its numbers must not pass for the same.
        by_corpus = {name for each in self._metrics.values() for name, metric in each.items() if metric.reads_corpus}
        signed = [
            replace(each, signature=f"{each.signature}|corpus={self._digest}")
            if each.metric in by_corpus and each.field in self._metrics
            else each
            for each in run.measurements
        ]
        return replace(run, measurements=signed)

    @cached_property
    def _digest(self) -> str:
        return self._references.digest()

    def _batch(self, texts: list[str], items: Sequence[Item], field: Field) -> Batch:
        if lacking := [item.id for item in items if not item.references(field)]:
            raise InputError(f"id {lacking[0]} has no {field} to score against")
        return Batch.of(texts, [item.references(field) for item in items], items, field, known=self._known.get(field))


def _as_list(values: object, what: str) -> list[Any]:
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"give a list of {what}, not a {type(values).__name__}")
    return list(values)


def _as_text(sample: Any) -> str:
    """Token ids, or a list of samples for each item, would give rewards that look real."""
    try:
        if isinstance(sample, str) or is_chat(sample):
            return as_lines(sample if isinstance(sample, str) else sample[-1])
        raise BadValueError(f"is of type {type(sample).__name__}; give a flat list of decoded strings")
    except BadValueError as error:
        raise InputError(f"one of the texts {error}") from error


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
