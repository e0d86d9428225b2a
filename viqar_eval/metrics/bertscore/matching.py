"""BERTScore's arithmetic: token weights, and greedy matching."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.metrics.base import Floats


class Text(NamedTuple):
    ids: Sequence[int]
    directions: NDArray[np.float32]
    """A vector of length 1 for each token."""

    @property
    def nbytes(self) -> int:
        return self.directions.nbytes


class Weights(NamedTuple):
    by_id: dict[int, float]
    otherwise: float

    def mean(self, values: NDArray[np.float32], ids: Sequence[int]) -> float:
        """The weighted mean of a value for each token; 0 if no token has any weight."""
        weights = [self.by_id.get(token, self.otherwise) for token in ids]
        return float(values @ weights) / total if (total := sum(weights)) else 0.0


def count_idf(texts: Iterable[Sequence[int]], copies: Sequence[int]) -> Weights:
    """The IDF of token ids, from distinct texts and the number of times that each is a reference."""
    frequency: Counter[int] = Counter()
    for ids, count in zip(texts, copies, strict=True):
        frequency.update(dict.fromkeys(ids, count))
    documents = sum(copies)
    idf = {token: math.log((documents + 1) / (count + 1)) for token, count in frequency.items()}
    return Weights(idf, otherwise=math.log(documents + 1))


def match_pairs(pairs: Iterable[tuple[Text, Text]], weights: Weights) -> Floats:
    """A row of precision, recall and F1 for each pair of a prediction and a reference."""
    return np.reshape([_match(prediction, reference, weights) for prediction, reference in pairs], (-1, 3))


def _match(prediction: Text, reference: Text, weights: Weights) -> tuple[float, float, float]:
    cosines = (prediction.directions @ reference.directions.T).clip(-1, 1)
    precision = weights.mean(cosines.max(axis=1), prediction.ids)
    recall = weights.mean(cosines.max(axis=0), reference.ids)
    # Of two numbers with opposite signs, the harmonic mean can be anything.
    return precision, recall, 2 * precision * recall / (precision + recall) if precision * recall > 0 else 0
