"""What the sentence-encoder metrics share: the cosine of two sentence vectors, for the best reference."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.encoders.memo import RECENT
from viqar_eval.errors import counted
from viqar_eval.metrics.base import Floats, Metric, Reads, mean_rows, share
from viqar_eval.metrics.batch import Batch
from viqar_eval.store import Store

_TRUNCATED = 2
"""The column that is 1 where one of an entry's texts was cut short."""


class Encoded(NamedTuple):
    """What an encoder makes of some texts."""

    vectors: NDArray[np.float32]
    """A row for each text, of any length. A row of zeros has a cosine of 0 with everything."""
    truncated: NDArray[np.bool_] | None = None
    """Which texts were too long to be read whole, if any can be."""


class _Sentence(NamedTuple):
    direction: NDArray[np.float32]
    truncated: bool

    @property
    def nbytes(self) -> int:
        return self.direction.nbytes


_SENTENCES = Store("sentence-vectors", _Sentence)


@dataclass(frozen=True)
class SentenceMetric(Metric):
    """A subclass gives `encode`, and a `fingerprint` of the files behind it."""

    bounds = (-1.0, 1.0)
    extra: ClassVar[str | None] = "neural"
    shard_size: ClassVar[int | None] = 1024

    @property
    def reads(self) -> Reads:
        return "texts"

    @abstractmethod
    def encode(self, texts: list[str]) -> Encoded:
        """The vectors of some texts, which are distinct and not empty. A vector may not depend on the other texts."""

    def measure(self, batch: Batch, context: None) -> Floats:
        predictions, references = batch.pairs()
        spoken, texts = spoken_pairs(batch)
        strings = [batch.texts.strings[text] for text in texts]
        sentences = dict(zip(texts, RECENT.encode(self.store_key(), strings, self._sentences), strict=True))

        values = np.zeros((len(predictions), 2))
        for pair in spoken:
            ours, theirs = sentences[predictions[pair]], sentences[references[pair]]
            cosine = ours.direction.astype(np.float64) @ theirs.direction
            values[pair] = np.clip(cosine, -1, 1), ours.truncated or theirs.truncated
        return mean_rows(*batch.best(values).T)

    def notes(self, totals: Floats) -> list[str]:
        return truncation_notes(totals[_TRUNCATED])

    def _sentences(self, texts: list[str]) -> Iterable[_Sentence]:
        if not self.is_stored:
            return self._directions(texts)
        encoder = self.store_key()
        keys = [(encoder, text) for text in texts]
        return _SENTENCES.find_or_make(keys, lambda new: self._directions([texts[index] for index in new]))

    def _directions(self, texts: list[str]) -> Iterator[_Sentence]:
        vectors, truncated = self.encode(texts)
        for index, vector in enumerate(vectors):
            direction = share(vector, np.linalg.norm(vector.astype(np.float64))).astype(np.float32)
            yield _Sentence(direction, truncated is not None and bool(truncated[index]))


def spoken_pairs(batch: Batch) -> tuple[list[int], list[int]]:
    """The numbers of the pairs in which neither text is empty, and of the distinct texts in those pairs."""
    predictions, references = batch.pairs()
    is_spoken = np.array([bool(text.strip()) for text in batch.texts.strings], np.bool_)
    pairs = np.flatnonzero(is_spoken[predictions] & is_spoken[references])
    return pairs.tolist(), np.union1d(predictions[pairs], references[pairs]).tolist()


def truncation_notes(items: float) -> list[str]:
    if not items:
        return []
    return [f"{counted(round(items), 'item has', 'items have')} a text that was cut to the model's length limit"]
