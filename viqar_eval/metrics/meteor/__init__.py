"""METEOR 1.5 (Denkowski and Lavie, 2014) for English, with all four matchers.

    METEOR = P R / (α P + (1 − α) R) × (1 − γ (chunks / matched words)^β)

P and R are the matched share of the prediction and of the reference, a word weighing by its kind and a match
by its matcher. The corpus score applies the formula to the summed statistics of each item's best reference.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets import meteor_files
from viqar_eval.metrics.base import Floats, Metric, share
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.meteor.alignment import UNMATCHED, Alignments, Side, align

ALPHA, BETA, GAMMA = 0.85, 0.2, 0.6
CONTENT_WEIGHT, FUNCTION_WEIGHT = 0.75, 0.25
MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # exact, stem, synonym, paraphrase

# The columns of a row.
PREDICTED, PREDICTED_MATCHES, REFERENCED, REFERENCED_MATCHES, MATCHED_WORDS, CHUNKS = range(6)


class Meteor(Metric):
    name = "meteor"
    summary = "Alignment by word, stem, synonym and paraphrase"
    uses_protocol = True

    def fingerprint(self) -> Mapping[str, str]:
        return {"data": meteor_files.VERSION}

    def measure(self, batch: Batch, context: None) -> Floats:
        rows = statistics(align(batch, self.settings.protocol))
        return rows[best_pairs(batch, rows)]

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        precision = share(totals[..., PREDICTED_MATCHES], totals[..., PREDICTED])
        recall = share(totals[..., REFERENCED_MATCHES], totals[..., REFERENCED])
        mean = share(precision * recall, ALPHA * precision + (1 - ALPHA) * recall)
        return mean * (1 - GAMMA * share(totals[..., CHUNKS], totals[..., MATCHED_WORDS]) ** BETA)


def statistics(alignments: Alignments) -> Floats:
    """A row for each pair."""
    sides = alignments.prediction, alignments.reference
    matched_words = sum(side.counts[:, :UNMATCHED].sum(axis=(1, 2)) for side in sides) / 2
    unmatched_words = sum(side.counts[:, UNMATCHED].sum(axis=1) for side in sides)
    is_perfect = (unmatched_words == 0) & (alignments.chunks == 1)
    chunks = np.where(is_perfect, 0, alignments.chunks)
    return np.column_stack([*_weigh(sides[0]), *_weigh(sides[1]), matched_words, chunks])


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
