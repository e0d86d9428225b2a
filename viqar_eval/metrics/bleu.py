"""BLEU (Papineni et al., 2002), as COCO's caption evaluation computes it.

    BLEU-n = (p_1 ⋯ p_n)^(1/n) × min(1, exp(1 − reference length / prediction length))

p_k is the share of predicted k-grams found in a reference, each counted at most as often as any one reference
has it. Counts and lengths are pooled over the corpus.
"""

from collections.abc import Hashable
from typing import ClassVar, NamedTuple

import numpy as np

from viqar_eval.jit import in_parallel, kernel, subroutine
from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.words import ORDERS, LexicalMetric, Ngrams, ngram_words, ngrams_in, ngrams_of
from viqar_eval.text.ragged import Ids, Ragged

# The columns of a row. MATCHED and PREDICTED each begin a run of one column per order.
LENGTH, REFERENCE_LENGTH, MATCHED, PREDICTED = 0, 1, 2, 2 + ORDERS

# COCO's guards against dividing by zero are large enough to show in an item's score.
_ABOVE, _BELOW = 1e-15, 1e-9


class _Clipping(NamedTuple):
    """Scratch space by n-gram, all zero between uses."""

    in_reference: Ids
    allowed: Ids


class Bleu(LexicalMetric):
    order: ClassVar[int]

    @property
    def rows_key(self) -> Hashable:
        return Bleu, self.settings

    def measure(self, batch: Batch, context: None) -> Floats:
        trie, ngrams = ngrams_of(ngram_words(batch.texts, self.tokenisation))
        rows = np.zeros((len(batch), PREDICTED + ORDERS))

        def count(start: int, stop: int) -> None:
            counts = _Clipping(*np.zeros((2, len(trie.edges)), np.int32))
            _count(ngrams, batch.predictions, batch.references, counts, rows, start, stop)

        in_parallel(len(batch), count)
        return rows

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        matched = totals[..., MATCHED : MATCHED + cls.order]
        predicted = totals[..., PREDICTED : PREDICTED + cls.order]
        precision = np.prod((matched + _ABOVE) / (predicted + _BELOW), axis=-1) ** (1 / cls.order)
        ratio = (totals[..., LENGTH] + _ABOVE) / (totals[..., REFERENCE_LENGTH] + _BELOW)
        return np.asarray(precision * np.exp(np.minimum(0, 1 - 1 / ratio)))


class Bleu1(Bleu):
    name, order, summary = "bleu-1", 1, "Precision of words, with a penalty for brevity"


class Bleu2(Bleu):
    name, order, summary = "bleu-2", 2, "The same for runs of up to two words"


class Bleu3(Bleu):
    name, order, summary = "bleu-3", 3, "The same for runs of up to three words"


class Bleu4(Bleu):
    name, order, summary = "bleu-4", 4, "The same for runs of up to four words"


@kernel
def _count(
    ngrams: Ngrams, predictions: Ids, references: Ragged, counts: _Clipping, rows: Floats, start: int, stop: int
) -> None:
    for entry in range(start, stop):
        row, prediction = rows[entry], predictions[entry]
        others = references.values[references.offsets[entry] : references.offsets[entry + 1]]
        length = ngrams.offsets[prediction + 1] - ngrams.offsets[prediction]
        row[LENGTH] = length
        row[REFERENCE_LENGTH] = _closest_length(ngrams, others, length)
        for order in range(ORDERS):
            predicted = ngrams_in(ngrams, prediction, order)
            row[PREDICTED + order] = len(predicted)
            for reference in others:
                _allow(predicted, ngrams_in(ngrams, reference, order), counts)
            for ngram in predicted:
                if counts.allowed[ngram] > 0:
                    row[MATCHED + order] += 1
                    counts.allowed[ngram] -= 1
            for ngram in predicted:
                counts.allowed[ngram] = 0


@subroutine
def _allow(predicted: Ids, referenced: Ids, counts: _Clipping) -> None:
    """Let each predicted n-gram match as often as this reference has it."""
    for ngram in referenced:
        counts.in_reference[ngram] += 1
    for ngram in predicted:
        if counts.in_reference[ngram] > counts.allowed[ngram]:
            counts.allowed[ngram] = counts.in_reference[ngram]
    for ngram in referenced:
        counts.in_reference[ngram] = 0


@subroutine
def _closest_length(ngrams: Ngrams, references: Ids, length: int) -> int:
    """The shorter one on a tie."""
    best = -1
    for reference in references:
        other = ngrams.offsets[reference + 1] - ngrams.offsets[reference]
        gap, best_gap = abs(other - length), abs(best - length)
        if best < 0 or gap < best_gap or (gap == best_gap and other < best):
            best = other
    return best
