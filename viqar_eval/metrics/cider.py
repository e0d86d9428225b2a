"""CIDEr-D (Vedantam et al., 2015), as COCO's caption evaluation computes it.

A text is a vector for each order n from 1 to 4, with weight = count × ln(N / df) for each n-gram, where df is
the number of the N items whose references hold it. Against one reference, at one order,

    similarity = Σ min(prediction, reference) × reference / (‖prediction‖ ‖reference‖) × exp(−d² / 2σ²)

with σ = 6 and d the difference in bigram counts. CIDEr is ten times the mean over orders and references.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from viqar_eval.data.references import References, read_references
from viqar_eval.data.tables import read_table
from viqar_eval.errors import UndefinedScoreError
from viqar_eval.jit import in_parallel, kernel, subroutine
from viqar_eval.metrics.base import Floats, Settings, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.words import ORDERS, LexicalMetric, Ngrams, ngram_words, ngrams_in, ngrams_of
from viqar_eval.text.ragged import Ids, Ragged
from viqar_eval.text.trie import Trie, translate

SIGMA = 6.0


class Idf(NamedTuple):
    """The IDF of every n-gram of a corpus, by node. The absent node has that of an unseen n-gram."""

    vocabulary: dict[str, int]
    trie: Trie
    idf: Floats


class _Counts(NamedTuple):
    """Scratch space by n-gram, all zero between uses."""

    in_prediction: Ids
    in_reference: Ids


@dataclass(frozen=True)
class Cider(LexicalMetric):
    name = "cider"
    summary = "TF-IDF similarity of n-grams, from 0 to 10"
    bounds = (0.0, 10.0)

    idf: str | None = None
    """A reference file to take the IDF from, in place of the references being scored."""

    def fingerprint(self) -> Mapping[str, str]:
        corpus = {} if self.idf is None else {"idf": self._read(self.idf).digest()}
        return {**super().fingerprint(), **corpus}

    @property
    def reads_corpus(self) -> bool:
        return self.idf is None

    def prepare(self, corpus: Batch) -> Idf:
        if self.idf is not None:
            other = self._read(self.idf)
            if corpus.field not in other.fields:
                raise UndefinedScoreError(f"{self.idf} has no {corpus.field}s to take the IDF from")
            documents = list(filter(None, (item.references(corpus.field) for item in other.items)))
            corpus = Batch.of([""] * len(documents), documents)
        if len(corpus) < 2:
            raise UndefinedScoreError(
                "with a single item every n-gram weighs 0; take the IDF from a larger corpus with cider:idf=FILE"
            )
        tokens = ngram_words(corpus.texts, self.tokenisation)
        trie, ngrams = ngrams_of(tokens)
        frequency, last_seen = np.zeros((2, len(trie.edges)), np.int32)
        _count_documents(ngrams, corpus.references, frequency, last_seen)
        logarithms = np.log(np.arange(len(corpus) + 1).clip(1))
        vocabulary = {word: number for number, word in enumerate(tokens.words)}
        return Idf(vocabulary, trie, (logarithms[-1] - logarithms)[frequency])

    def measure(self, batch: Batch, context: Idf) -> Floats:
        tokens = ngram_words(batch.texts, self.tokenisation)
        trie, ngrams = ngrams_of(tokens)
        idf = context.idf
        if trie is not context.trie:
            idf = idf[translate(trie, context.trie, tokens.numbers_in(context.vocabulary))]
        scores = np.zeros(len(batch))

        def compare(start: int, stop: int) -> None:
            counts = _Counts(*np.zeros((2, len(idf)), np.int32))
            _compare(ngrams, idf, batch.predictions, batch.references, counts, scores, start, stop)

        in_parallel(len(batch), compare)
        return mean_rows(10 * scores / (ORDERS * batch.references.lengths))

    def _read(self, path: str) -> References:
        return _read_corpus(path, self.settings, Path(path).stat().st_mtime_ns if Path(path).exists() else 0)


@lru_cache(maxsize=1)
def _read_corpus(path: str, settings: Settings, _modified: int) -> References:
    """Read as the references were, so that its words are spelt alike."""
    table = read_table(path, "references", dict(settings.ref_keys).values())
    return read_references(
        table, {name: key for name, key in settings.ref_keys if key in table.keys}, settings.rendering
    )


@kernel
def _count_documents(ngrams: Ngrams, references: Ragged, frequency: Ids, last_seen: Ids) -> None:
    for entry in range(len(references.offsets) - 1):
        for reference in references.values[references.offsets[entry] : references.offsets[entry + 1]]:
            for order in range(ORDERS):
                for ngram in ngrams_in(ngrams, reference, order):
                    if last_seen[ngram] <= entry:
                        last_seen[ngram] = entry + 1
                        frequency[ngram] += 1


@kernel
def _compare(
    ngrams: Ngrams,
    idf: Floats,
    predictions: Ids,
    references: Ragged,
    counts: _Counts,
    scores: Floats,
    start: int,
    stop: int,
) -> None:
    for entry in range(start, stop):
        prediction = predictions[entry]
        for order in range(ORDERS):
            predicted = ngrams_in(ngrams, prediction, order)
            predicted_norm = _tally(predicted, idf, counts.in_prediction)
            for reference in references.values[references.offsets[entry] : references.offsets[entry + 1]]:
                referenced = ngrams_in(ngrams, reference, order)
                norms = predicted_norm * _tally(referenced, idf, counts.in_reference)
                overlap = _clipped_product(referenced, idf, counts)
                if overlap > 0:
                    scores[entry] += overlap / norms * _length_penalty(ngrams, prediction, reference)
            for ngram in predicted:
                counts.in_prediction[ngram] = 0


@subroutine
def _tally(text: Ids, idf: Floats, counts: Ids) -> float:
    """Count the text's n-grams, and return the norm of its vector."""
    squares = 0.0
    for ngram in text:
        squares += (2 * counts[ngram] + 1) * idf[ngram] * idf[ngram]  # (c + 1)² − c²
        counts[ngram] += 1
    return math.sqrt(squares)


@subroutine
def _clipped_product(referenced: Ids, idf: Floats, counts: _Counts) -> float:
    """Σ min(prediction, reference) × reference. It clears the reference's counts as it goes."""
    product = 0.0
    for ngram in referenced:
        ours, theirs = counts.in_prediction[ngram], counts.in_reference[ngram]
        product += (ours if ours < theirs else theirs) * theirs * idf[ngram] * idf[ngram]
        counts.in_reference[ngram] = 0
    return product


@subroutine
def _length_penalty(ngrams: Ngrams, prediction: int, reference: int) -> float:
    gap = len(ngrams_in(ngrams, prediction, 1)) - len(ngrams_in(ngrams, reference, 1))
    return math.exp(-gap * gap / (2 * SIGMA * SIGMA))
