"""Three similarities of word vectors (Liu et al., 2016), as nlg-eval computes them. Each takes its best reference.

- Embedding average: the cosine of the two sums of vectors.
- Vector extrema: the cosine of the two vectors that keep, in each dimension, the value furthest from zero.
- Greedy matching: each word's best cosine on the other side, averaged; the mean of the two directions.

Under `nlg-eval` a word without a vector takes the mean of all vectors. Under `coco` it has a dimension to itself,
and the mean length of a vector along it, so it matches only itself.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.encoders.word_table import Vectors
from viqar_eval.encoders.word_vectors import load_word_vectors
from viqar_eval.jit import in_parallel, kernel, subroutine, vectorised
from viqar_eval.metrics.base import Floats, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric, coverage_columns, coverage_notes
from viqar_eval.text import nltk_words, ptb
from viqar_eval.text.ragged import Ids, Ragged

AVERAGE, EXTREMA, GREEDY = range(3)
"""The order of the three values, which follow the column of ones in a row."""

_TREATMENTS = {"coco": "each matches only itself", "nlg-eval": "all take the mean vector, so any two of them match"}


class _Words(NamedTuple):
    """By distinct word. One that matches only itself has a vector of zeros."""

    vectors: Vectors
    inverse_lengths: Vectors
    """0 for a vector of zeros."""
    unknown_square: float
    """The squared length that such a word has in its own dimension."""


class _Pooled(NamedTuple):
    """Scratch space for one text's vectors."""

    total: Vectors
    extrema: Vectors
    lowest: Vectors


class _Scratch(NamedTuple):
    prediction: _Pooled
    reference: _Pooled
    best: Vectors
    """By position in the reference."""
    counts: Ids
    """By word, all zero between uses."""


@dataclass(frozen=True)
class WordVectorMetric(VocabularyMetric):
    bounds = (-1.0, 1.0)
    uses_protocol = True
    multilingual = "{name}:vectors=hf:FacebookAI/xlm-roberta-base"

    vectors: str = "glove.6B.300d"
    """Published vectors by name, a GloVe, word2vec or fastText file, or `hf:MODEL`."""

    @property
    def rows_key(self) -> Hashable:
        return WordVectorMetric, self.vectors, self.settings.protocol

    def fingerprint(self) -> Mapping[str, str]:
        return {"vectors": load_word_vectors(self.vectors).summary.digest}

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        spelt = [word.lower() for word in words] if self.settings.protocol == "coco" else words
        return np.asarray(~load_word_vectors(self.vectors).vectors_of(spelt).any(axis=1))

    def measure(self, batch: Batch, context: None) -> Floats:
        table = load_word_vectors(self.vectors)
        tokens = batch.texts.tokens(ptb if self.settings.protocol == "coco" else nltk_words)
        vectors = table.vectors_of(tokens.words)
        is_known = np.asarray(vectors.any(axis=1))
        if self.settings.protocol == "nlg-eval":
            vectors[~is_known] = table.summary.mean
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        words = _Words(vectors, np.reciprocal(lengths, out=lengths, where=lengths > 0), table.summary.mean_length**2)
        values = _similarities(words, tokens.sentences, *batch.pairs())
        return mean_rows(batch.best(values), coverage_columns(batch, tokens, is_known))

    def notes(self, totals: Floats) -> list[str]:
        return coverage_notes(totals, _TREATMENTS[self.settings.protocol])


class EmbeddingAverage(WordVectorMetric):
    name = "embedding-average"
    summary = "Cosine of the summed word vectors"
    value_column = 1 + AVERAGE


class VectorExtrema(WordVectorMetric):
    name = "vector-extrema"
    summary = "Cosine of the word vectors' most extreme values"
    value_column = 1 + EXTREMA


class GreedyMatching(WordVectorMetric):
    name = "greedy-matching"
    summary = "Mean cosine of each word with its closest on the other side"
    value_column = 1 + GREEDY


def _similarities(words: _Words, sentences: Ragged, predictions: Ids, references: Ids) -> Floats:
    values, longest = np.zeros((len(predictions), 3)), sentences.longest

    def compare(start: int, stop: int) -> None:
        ours, theirs = (_Pooled(*side) for side in np.zeros((2, 3, words.vectors.shape[1]), np.float32))
        scratch = _Scratch(ours, theirs, np.zeros(longest, np.float32), np.zeros(len(words.vectors), np.int32))
        _compare(words, sentences, predictions[start:stop], references[start:stop], scratch, values[start:stop])

    in_parallel(len(predictions), compare)
    return values.clip(-1, 1)


@kernel
def _compare(
    words: _Words, sentences: Ragged, predictions: Ids, references: Ids, scratch: _Scratch, values: Floats
) -> None:
    ours, theirs, offsets = scratch.prediction, scratch.reference, sentences.offsets
    for pair in range(len(predictions)):
        predicted = sentences.values[offsets[predictions[pair]] : offsets[predictions[pair] + 1]]
        referenced = sentences.values[offsets[references[pair]] : offsets[references[pair] + 1]]
        if pair == 0 or predictions[pair] != predictions[pair - 1]:
            _pool(words, predicted, ours)
        if len(predicted) and len(referenced):
            _pool(words, referenced, theirs)
            shared = _unknown_products(words, predicted, referenced, scratch.counts)
            our_own = _unknown_products(words, predicted, predicted, scratch.counts)
            their_own = _unknown_products(words, referenced, referenced, scratch.counts)
            values[pair, AVERAGE] = _cosine(ours.total, theirs.total, shared[0], our_own[0], their_own[0])
            values[pair, EXTREMA] = _cosine(ours.extrema, theirs.extrema, shared[1], our_own[1], their_own[1])
            values[pair, GREEDY] = _greedy(words, predicted, referenced, scratch.best)


@subroutine
def _pool(words: _Words, text: Ids, pooled: _Pooled) -> None:
    """Starting from zero changes no extremum, since the value furthest from zero wins."""
    total, highest, lowest = pooled
    for dimension in range(len(total)):
        total[dimension] = highest[dimension] = lowest[dimension] = 0
    for word in text:
        vector = words.vectors[word]
        for dimension in range(len(total)):
            value = vector[dimension]
            total[dimension] += value
            highest[dimension] = max(highest[dimension], value)
            lowest[dimension] = min(lowest[dimension], value)
    for dimension in range(len(total)):
        high, low = highest[dimension], lowest[dimension]
        pooled.extrema[dimension] = high if high > -low else low


@subroutine
def _unknown_products(words: _Words, first: Ids, second: Ids, counts: Ids) -> tuple[float, float]:
    """What the dimensions of unknown words add to the dot product of two texts' sums, and to that of their extrema."""
    for word in first:
        counts[word] += words.inverse_lengths[word] == 0
    pairs = distinct = 0
    for word in second:
        pairs += counts[word]
    for word in second:
        distinct += counts[word] > 0
        counts[word] = 0
    for word in first:
        counts[word] = 0
    return pairs * words.unknown_square, distinct * words.unknown_square


@subroutine
def _cosine(ours: Vectors, theirs: Vectors, shared: float, our_own: float, their_own: float) -> float:
    """The three numbers are what unknown words add to the three dot products."""
    lengths = math.sqrt((_dot(ours, ours) + our_own) * (_dot(theirs, theirs) + their_own))
    return (_dot(ours, theirs) + shared) / lengths if lengths > 0 else 0.0


@subroutine
def _greedy(words: _Words, predicted: Ids, referenced: Ids, best_of_theirs: Vectors) -> float:
    for position in range(len(referenced)):
        best_of_theirs[position] = -1
    forwards = backwards = 0.0
    for ours in predicted:
        best = -1.0
        for position in range(len(referenced)):
            cosine = _word_cosine(words, ours, referenced[position])
            best = max(best, cosine)
            best_of_theirs[position] = max(best_of_theirs[position], cosine)
        forwards += best
    for position in range(len(referenced)):
        backwards += best_of_theirs[position]
    return (forwards / len(predicted) + backwards / len(referenced)) / 2


@subroutine
def _word_cosine(words: _Words, first: int, second: int) -> float:
    if first == second:
        return 1.0
    product = _dot(words.vectors[first], words.vectors[second])
    return float(product * words.inverse_lengths[first] * words.inverse_lengths[second])


@vectorised
def _dot(first: Vectors, second: Vectors) -> float:
    product = np.float32(0)
    for dimension in range(len(first)):
        product += first[dimension] * second[dimension]
    return float(product)
