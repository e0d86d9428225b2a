"""METEOR 1.5 (Denkowski and Lavie, 2014): for English with all four matchers, and in its language-independent mode.

    METEOR = P R / (α P + (1 − α) R) × (1 − γ (chunks / matched words)^β)

P and R are the matched share of the prediction and of the reference, a word weighing by its kind and a match
by its matcher. The corpus score applies the formula to the summed statistics of each item's best reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets import meteor_files
from viqar_eval.metrics.base import Floats, share
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.meteor.alignment import UNMATCHED, Alignments, Side, align
from viqar_eval.metrics.words import LexicalMetric

ENGLISH, INDEPENDENT = (0.85, 0.2, 0.6), (0.75, 1.4, 0.7)  # α, β, γ
CONTENT_WEIGHT, FUNCTION_WEIGHT = 0.75, 0.25
MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # exact, stem, synonym, paraphrase

# The columns of a row.
PREDICTED, PREDICTED_MATCHES, REFERENCED, REFERENCED_MATCHES, MATCHED_WORDS, CHUNKS = range(6)
IS_INDEPENDENT = 6
"""A column that only the language-independent mode adds, so that the rows of a saved run tell their own formula."""


@dataclass(frozen=True)
class Meteor(LexicalMetric):
    name = "meteor"
    summary = "Alignment by word, stem, synonym and paraphrase"

    language: Literal["en", "other"] | None = None
    """`other` is the language-independent mode. By default, the references' language decides."""

    @property
    def is_english(self) -> bool:
        return self.language == "en" if self.language else self.settings.language == "english"

    @property
    def options(self) -> dict[str, Any]:
        return {"language": None if self.is_english else "other"}

    def fingerprint(self) -> Mapping[str, str]:
        return {**super().fingerprint(), **({"data": meteor_files.VERSION} if self.is_english else {})}

    def measure(self, batch: Batch, context: None) -> Floats:
        rows = statistics(align(batch, self.tokenisation, self.is_english))
        return rows[best_pairs(batch, rows)]

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        alpha, beta, gamma = INDEPENDENT if totals.shape[-1] > IS_INDEPENDENT else ENGLISH
        precision = share(totals[..., PREDICTED_MATCHES], totals[..., PREDICTED])
        recall = share(totals[..., REFERENCED_MATCHES], totals[..., REFERENCED])
        mean = share(precision * recall, alpha * precision + (1 - alpha) * recall)
        return mean * (1 - gamma * share(totals[..., CHUNKS], totals[..., MATCHED_WORDS]) ** beta)

    def notes(self, totals: Floats) -> list[str]:
        if not self.is_english:
            return ["the language-independent mode was used, which matches only equal words"]
        is_foreign = self.settings.language != "english"
        return ["English stems and paraphrases were used, but the references are not English"] if is_foreign else []


def statistics(alignments: Alignments) -> Floats:
    """A row for each pair."""
    sides = alignments.prediction, alignments.reference
    matched_words = sum(side.counts[:, :UNMATCHED].sum(axis=(1, 2)) for side in sides) / 2
    unmatched_words = sum(side.counts[:, UNMATCHED].sum(axis=1) for side in sides)
    is_perfect = (unmatched_words == 0) & (alignments.chunks == 1)
    chunks = np.where(is_perfect, 0, alignments.chunks)
    mark = [] if alignments.is_english else [np.ones(len(chunks))]
    return np.column_stack([*_weigh(sides[0]), *_weigh(sides[1]), matched_words, chunks, *mark])


def best_pairs(batch: Batch, rows: Floats) -> NDArray[np.intp]:
    """For each entry, the pair with its best reference; the first on a tie."""
    scores, owners = Meteor.finalize(rows), batch.references.owners
    winners = np.flatnonzero(scores == batch.best(scores)[owners])
    return winners[np.searchsorted(owners[winners], np.arange(len(batch)))]


def _weigh(side: Side) -> tuple[Floats, Floats]:
    """The weight of all its words, and of its matches."""
    by_matcher = CONTENT_WEIGHT * side.counts[..., 0] + FUNCTION_WEIGHT * side.counts[..., 1]
    matches = sum(weight * by_matcher[:, matcher] for matcher, weight in enumerate(MATCHER_WEIGHTS))
    return by_matcher.sum(axis=1), np.asarray(matches)
