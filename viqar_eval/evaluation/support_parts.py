"""`why`: the parts behind some items' `support` scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

from viqar_eval import progress
from viqar_eval.data.join import System
from viqar_eval.data.records import Field, Item
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, first_few
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.support import Support
from viqar_eval.metrics.support.verdicts import WEIGHTS, ClaimVerdict, Parts


class Account(NamedTuple):
    """One prediction's score, and where it came from."""

    item: Item
    field: Field
    prediction: str
    verdict: ClaimVerdict | None
    """That of the best reference. A blank prediction has none."""

    @property
    def score(self) -> float:
        return self.verdict.score() if self.verdict else 0.0

    @property
    def remarks(self) -> list[str]:
        if self.verdict is None:
            return ["is empty, so scores 0"]
        return list(filter(None, [self.verdict.remark, "has a text that was cut short" * self.verdict.truncated]))

    def to_record(self) -> dict[str, Any]:
        return {
            "id": self.item.written_id,
            "field": self.field,
            "support": self.score,
            **(self.verdict.parts._asdict() if self.verdict else dict.fromkeys(Parts._fields)),
            "remark": "; ".join(self.remarks) or None,
            "question": self.item.question or None,
            "right_answer": (self.verdict and self.verdict.claim.answer) or None,
            "reference": self.verdict and self.verdict.claim.reference,
            "prediction": self.prediction,
        }


@dataclass(frozen=True, repr=False)
class Accounts(Tabular):
    """`to_frame()` has a row for each item and field, with its score, its parts and the texts behind them."""

    accounts: list[Account]
    signature: str
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return [account.to_record() for account in self.accounts]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {
            "format": JSON_FORMAT,
            "signature": self.signature,
            "weights": WEIGHTS._asdict(),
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
    """Show why items got their `support` scores.

    Args:
        predictions: As for `score`.
        references: As for `score`.
        ids: The items to show; by default all. Only these are scored.
        metric: `support`, with any options.
        options: Those of `score` that concern reading the files, and `device` and `precision`. See `Options`.
    """
    plan = Plan.of(options)
    support = parse_metric(metric, plan.settings)
    if not isinstance(support, Support):
        raise InputError(
            f"only support has parts to show, not {metric}; `score --items` gives any metric's item scores"
        )
    system = plan.reader.system(predictions, plan.reader.references(references))
    chosen = _positions(system, ids)
    signature = support.signature()

    accounts: list[Account] = []
    with progress.task("Weighing the predictions", len(chosen)) as advance:
        for start in range(0, len(chosen), support.shard_size):
            block = chosen[start : start + support.shard_size]
            by_field = [_accounts(support, system, field, block) for field in system.predictions]
            accounts += [account for of_item in zip(*by_field, strict=True) for account in of_item]
            advance(len(block))
    return Accounts(accounts, signature, system.notes)


def _positions(system: System, ids: str | int | Iterable[str | int] | None) -> list[int]:
    positions = {item.id: position for position, item in enumerate(system.items)}
    if ids is None:
        return list(positions.values())
    wanted = dict.fromkeys(map(str, [ids] if isinstance(ids, str | int) else ids))
    if unknown := [each for each in wanted if each not in positions]:
        raise InputError(f"no item has the id {first_few(unknown)}; the ids begin {first_few(list(positions), 3)}")
    return [positions[each] for each in wanted]


def _accounts(support: Support, system: System, field: Field, positions: list[int]) -> list[Account]:
    items = [system.items[position] for position in positions]
    texts = [system.predictions[field][position] for position in positions]
    verdicts = support.verdicts(Batch.of(texts, [item.references(field) for item in items], items, field))
    return [
        Account(item, field, text, max(entry, key=ClaimVerdict.score, default=None))
        for item, text, entry in zip(items, texts, verdicts, strict=True)
    ]
