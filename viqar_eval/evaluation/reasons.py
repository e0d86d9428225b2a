"""`why`: the reasons behind some items' scores, as their metric gives them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from viqar_eval import progress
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
from viqar_eval.metrics.support import Support
from viqar_eval.metrics.support.verdicts import WEIGHTS, ClaimVerdict, SupportParts


@dataclass(frozen=True)
class Account:
    """One prediction's score, and the reason for it."""

    item: Item
    field: Field
    prediction: str
    score: float | None
    reason: str | None

    def details(self) -> dict[str, Any]:
        return {"reason": self.reason, "question": self.item.question or None}


@dataclass(frozen=True)
class SupportAccount(Account):
    verdict: ClaimVerdict | None
    """That of the best reference. A blank prediction has none."""

    def details(self) -> dict[str, Any]:
        return {
            **(self.verdict.parts._asdict() if self.verdict else dict.fromkeys(SupportParts._fields)),
            "remark": self.reason,
            "question": self.item.question or None,
            "right_answer": (self.verdict and self.verdict.claim.answer) or None,
            "reference": self.verdict and self.verdict.claim.reference,
        }


@dataclass(frozen=True, repr=False)
class Accounts(Tabular):
    """`to_frame()` has a row for each item and field, with its score, its reason or its parts, and the texts."""

    metric: str
    accounts: list[Account]
    signature: str
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"id": each.item.written_id, "field": each.field, self.metric: each.score}
            | each.details()
            | {"prediction": each.prediction}
            for each in self.accounts
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {
            "format": JSON_FORMAT,
            "signature": self.signature,
            **({"weights": WEIGHTS._asdict()} if self.metric == Support.name else {}),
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
    """Show why items got their scores: the parts of `support`, the reason of `judge`, the tuples of `spice`.

    Args:
        predictions: As for `score`.
        references: As for `score`.
        ids: The items to show; by default all. Only these are scored.
        metric: One metric, with any options.
        options: Those of `score` that concern reading the files, and `device` and `precision`. See `Options`.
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
            accounts += (
                _weigh(chosen, batch, shown) if isinstance(chosen, Support) else _measure(chosen, batch, shown, corpus)
            )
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


def _weigh(support: Support, batch: Batch, texts: list[str]) -> Iterator[Account]:
    with progress.task(f"Weighing the {batch.field}s", len(batch)) as advance:
        for start in range(0, len(batch), support.shard_size):
            block = np.arange(start, min(start + support.shard_size, len(batch)))
            for entry, verdicts in zip(block.tolist(), support.verdicts(batch.select(block)), strict=True):
                best = max(verdicts, key=ClaimVerdict.score, default=None)
                cut = "has a text that was cut short"
                remarks = [best.remark, cut * best.truncated] if best else ["is empty, so scores 0"]
                reason, score = "; ".join(filter(None, remarks)) or None, best.score() if best else 0.0
                yield SupportAccount(batch.items[entry], batch.field, texts[entry], score, reason, best)
            advance(len(block))
