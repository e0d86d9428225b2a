"""How many of the words that a metric saw are known to its model."""

import unicodedata
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from viqar_eval.errors import UndefinedScoreError
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.metrics.batch import Batch
from viqar_eval.store import Store
from viqar_eval.text.language import language_of
from viqar_eval.text.tokens import Tokens

_COLUMNS = 4
_UNKNOWN_SHARES = Store("vocabulary-checks", float)


@dataclass(frozen=True)
class VocabularyMetric(Metric):
    """To its model all unknown words look alike, so it gives no score to a language that the model cannot read."""

    multilingual: ClassVar[str] = "sbert:model=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The metric to suggest instead, where `{name}` is this one's."""

    @abstractmethod
    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        """Which of these runs of letters the model cannot read."""

    @property
    def reads_corpus(self) -> bool:
        """The corpus decides whether there is a score, and never its value."""
        return False

    def prepare(self, corpus: Batch) -> Any:
        references = sorted(corpus.texts.strings[text] for text in np.unique(corpus.references.values).tolist())
        if language_of(references) == "english":  # Which spares most runs the time to load a vocabulary.
            return
        key = self.signature(), references
        if (share := _UNKNOWN_SHARES.get(key)) is None:
            _UNKNOWN_SHARES.put(key, share := self._unknown_share(references))
        if share > 1 / 2:
            raise UndefinedScoreError(
                f"its model cannot read the references, as {share:.0%} of their letters are in words that it does "
                f"not know; try -m {self.multilingual.format(name=self.name)}"
            )

    def _unknown_share(self, texts: list[str]) -> float:
        """By letters, since a whole sentence without spaces can be one unknown word."""
        text = " ".join(texts)
        spaces = {ord(each): " " for each in set(text) if unicodedata.category(each)[0] not in "LM"}
        counts = Counter(text.translate(spaces).split())
        letters = np.array([len(word) * count for word, count in counts.items()])
        return float(letters[self.unknown(list(counts))].sum() / letters.sum()) if counts else 0.0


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
