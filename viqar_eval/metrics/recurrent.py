"""What InferSent and SkipThought share: they read NLTK's word tokens, and may lack a vector for some."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from viqar_eval.encoders.word_table import Vectors, WordTable
from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric, coverage_columns, coverage_notes
from viqar_eval.metrics.sentence import Encoded, SentenceMetric
from viqar_eval.text import nltk_words
from viqar_eval.text.tokens import Tokens

LONGEST_TEXT = 512
"""In words. The originals have no limit, but each further word is a pass over all the weights."""


@dataclass(frozen=True)
class RecurrentMetric(VocabularyMetric, SentenceMetric):
    unknown_words: ClassVar[str]
    """What becomes of them, for the note."""

    @abstractmethod
    def word_table(self) -> WordTable: ...

    @abstractmethod
    def encode_words(self, sentences: list[list[str]]) -> Vectors: ...

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        return self.word_table().rows_of(words) < 0

    def tokenise(self, text: str) -> list[str]:
        return nltk_words.tokenise(text)

    def encode(self, texts: list[str]) -> Encoded:
        sentences = [self.tokenise(text) for text in texts]
        truncated = np.array([len(words) > LONGEST_TEXT for words in sentences])
        return Encoded(self.encode_words([words[:LONGEST_TEXT] for words in sentences]), truncated)

    def measure(self, batch: Batch, context: None) -> Floats:
        tokens = Tokens.of(map(self.tokenise, batch.texts.strings))
        coverage = coverage_columns(batch, tokens, self.word_table().rows_of(tokens.words) >= 0)
        return np.column_stack([super().measure(batch, context), coverage])

    def notes(self, totals: Floats) -> list[str]:
        return [*super().notes(totals), *coverage_notes(totals, self.unknown_words)]
