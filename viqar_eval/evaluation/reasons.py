"""`why`: the reasons behind some items' scores, as their metric gives them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from viqar_eval.data.join import System
from viqar_eval.data.records import Field, Item
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, UndefinedScoreError, first_few
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.metrics.base import Metric
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.choice import ChoiceAccuracy
from viqar_eval.metrics.registry import parse_metric


@dataclass(frozen=True)
class Account:
    """One prediction's score, and the reason for it."""

    item: Item
    field: Field
    prediction: str
    score: float | None
    reason: str | None


@dataclass(frozen=True, repr=False)
class Accounts(Tabular):
    """`to_frame()` has a row for each item and field, with its score, its reason and the texts."""

    metric: str
    accounts: list[Account]
    signature: str
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"id": each.item.written_id, "field": each.field, self.metric: each.score}
            | {"reason": each.reason, "question": each.item.question or None, "prediction": each.prediction}
            for each in self.accounts
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {
            "format": JSON_FORMAT,
            "signature": self.signature,
            "items": self.to_records(),
            "notes": self.notes,
        }


def why(
    predictions: Source,
    references: Source,
    ids: str | int | Iterable[str | int] | None = None,
    metric: str = "support",
    **options: Unpack[Options],
) -> Accounts:
    """Show why items got their scores: the sentences of `support`, the reason of `judge`, the tuples of `spice`.

    Args:
        predictions: As for `score`.
        references: As for `score`.
        ids: The items to show; by default all. Only these are scored.
        metric: One metric, with any options.
        options: Those of `score` that concern reading the files, and `images`, `device` and `precision`. See `Options`.
    """
    plan = Plan.of(options)
    known = plan.reader.references_for(predictions, references)
    chosen, system = parse_metric(metric, plan.on(known).settings), plan.reader.system(predictions, known)
    if isinstance(chosen, ChoiceAccuracy):
        raise InputError(f"{metric} gives no reasons; `score --items` shows the option that each reply names")
    wanted, signature = _places(system, ids), chosen.signature()

    accounts: list[Account] = []
    for field, predicted in system.predictions.items():
        kept = [(item, text) for item, text in zip(system.items, predicted, strict=True) if item.references(field)]
        if entries := [entry for entry, (item, _) in enumerate(kept) if item.id in wanted]:
            items, texts = zip(*kept, strict=True)
            corpus = Batch.of(texts, [item.references(field) for item in items], items, field)
            batch, shown = corpus.select(np.array(entries)), [texts[entry] for entry in entries]
            accounts += _measure(chosen, batch, shown, corpus)
    accounts.sort(key=lambda account: wanted[account.item.id])
    return Accounts(chosen.label, accounts, signature, system.notes)


def _places(system: System, ids: str | int | Iterable[str | int] | None) -> dict[str, int]:
    """The ids to show, each with its place in the result."""
    known = dict.fromkeys(item.id for item in system.items)
    wanted = known if ids is None else dict.fromkeys(map(str, [ids] if isinstance(ids, str | int) else ids))
    if unknown := [each for each in wanted if each not in known]:
        raise InputError(f"no item has the id {first_few(unknown)}; the ids begin {first_few(list(known), 3)}")
    return {each: place for place, each in enumerate(wanted)}


def _measure(metric: Metric, batch: Batch, texts: list[str], corpus: Batch) -> Iterator[Account]:
    try:
        rows = Executor().rows(metric, batch, corpus, f"{metric.label} of the {batch.field}s")
    except UndefinedScoreError as error:
        raise InputError(f"{metric.label}: {error}") from error
    with np.errstate(invalid="ignore"):  # An item that the metric leaves out has a count of 0.
        scores = np.where(rows.unscored, np.nan, metric.finalize(rows.values)).tolist()
    for item, text, score, reason in zip(batch.items, texts, scores, rows.reasons, strict=True):
        yield Account(item, batch.field, text, None if math.isnan(score) else score, reason)
