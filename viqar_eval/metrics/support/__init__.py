"""How well a prediction is supported by the question, the right answer and the references.

    support = Σ share × score, over the prediction's sentences

A frozen encoder reads each sentence beside those known texts. A small head, fitted to a judge's ratings and to
people's, gives the sentence a score from 0 to 1 and a weight; the shares are the softmax of the weights.
A prediction that equals a reference scores 1.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets.digests import digest_of
from viqar_eval.errors import counted
from viqar_eval.metrics.base import Floats, Reads, Rows, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.pretrained import lacks_precision, model_files, precision_notes
from viqar_eval.metrics.support.claims import Case, Claim, cases_of

ENCODER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
HEAD = Path(__file__).with_name("head.safetensors")
"""Fitted to that encoder alone, by benchmarks/support_training.py."""


class ClaimVerdict(NamedTuple):
    score: float
    weight: float
    truncated: bool


class Verdict(NamedTuple):
    score: float
    reason: str
    truncated: bool = False


@dataclass(frozen=True)
class Support(VocabularyMetric):
    name = "support"
    summary = "Whether the question, the right answer and the references support the text"
    revision = 2
    extra = "neural"
    shard_size = 1024

    @property
    def reads(self) -> Reads:
        return "item"

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        """The encoder's vocabulary can spell other scripts letter by letter, but it was trained on English."""
        scripts = ({unicodedata.name(letter, "").partition(" ")[0] for letter in word} for word in words)
        return np.array([not each <= {"LATIN", "COMBINING"} for each in scripts], np.bool_)

    def fingerprint(self) -> Mapping[str, str]:
        return {"model": model_files(ENCODER).identity, "head": digest_of(HEAD), "precision": self.settings.precision}

    def measure(self, batch: Batch, context: None) -> Rows:
        source, cases = model_files(ENCODER), list(cases_of(batch))

        from viqar_eval.metrics.support.network import load_reader

        claims = list(dict.fromkeys(claim for case in cases for reading in case.readings for claim in reading))
        outputs, cut = load_reader(source, HEAD, self.settings.device, self.settings.precision).read(claims)
        found = zip(claims, outputs, cut, strict=True)
        rated = {claim: ClaimVerdict(float(score), float(weight), was_cut) for claim, (score, weight), was_cut in found}
        verdicts = [_verdict(case, rated) for case in cases]
        rows = mean_rows(
            [verdict.score for verdict in verdicts],
            [verdict.truncated for verdict in verdicts],
            [not item.question for item in batch.items],
            np.full(len(batch), lacks_precision(self.settings)),
        )
        return Rows(rows, [verdict.reason for verdict in verdicts])

    def notes(self, totals: Floats) -> list[str]:
        _items, _score, truncated, without_question, without_precision = map(round, totals)
        notes = [
            (truncated, "a question, right answer or references too long to be read whole"),
            (without_question, "no question to be judged against"),
        ]
        found = [f"{counted(items, 'item has', 'items have')} {what}" for items, what in notes if items]
        return found + precision_notes(without_precision)


def _verdict(case: Case, rated: Mapping[Claim, ClaimVerdict]) -> Verdict:
    if case.is_reference:
        return Verdict(1.0, "the prediction equals a reference")
    return max((_weigh(reading, rated) for reading in case.readings), default=Verdict(0.0, "the prediction is empty"))


def _weigh(claims: list[Claim], rated: Mapping[Claim, ClaimVerdict]) -> Verdict:
    scores, weights, truncated = np.array([rated[claim] for claim in claims]).T
    shares = np.exp(weights - np.logaddexp.reduce(weights))
    lines = [
        f"{score:.2f} × {share:4.0%}  {claim.sentence}"
        for claim, score, share in zip(claims, scores, shares, strict=True)
    ]
    first = claims[0]
    against = f"as a reason for the answer: {first.answer}" if first.answer else f"against: {first.reference}"
    reason = "\n".join([f"score × share of each sentence, {against}", *lines])
    return Verdict(float(scores @ shares), reason, bool(truncated.any()))
