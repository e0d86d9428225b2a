"""How many of the words that a metric saw have a vector."""

import numpy as np
from numpy.typing import NDArray

from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.batch import Batch
from viqar_eval.text.tokens import Tokens

_COLUMNS = 4


def coverage_columns(batch: Batch, tokens: Tokens, is_known: NDArray[np.bool_]) -> Floats:
    """The last columns of a row: the words and the unknown words of the prediction, then of the references."""
    sentences = tokens.sentences
    unknown = np.bincount(sentences.owners[~is_known[sentences.values]], minlength=sentences.size)
    counts = np.column_stack([sentences.lengths, unknown]).astype(np.float64)
    referenced = np.add.reduceat(counts[batch.references.values], batch.references.offsets[:-1])
    return np.column_stack([counts[batch.predictions], referenced])


def coverage_notes(totals: Floats, treatment: str) -> list[str]:
    """
    >>> coverage_notes(np.array([200, 3, 1000, 0]), "they are dropped")
    ['3 of 200 predicted words (1.5%) and 0 of 1,000 reference words (0.0%) have no vector; they are dropped']
    """
    predicted, predicted_unknown, referenced, referenced_unknown = map(round, totals[-_COLUMNS:])
    if not predicted_unknown and not referenced_unknown:
        return []
    sides = (predicted_unknown, predicted, "predicted"), (referenced_unknown, referenced, "reference")
    shares = (f"{part:,} of {whole:,} {side} words ({part / max(whole, 1):.1%})" for part, whole, side in sides)
    return [f"{' and '.join(shares)} have no vector; {treatment}"]
