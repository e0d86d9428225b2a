"""What a metric is given to measure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.records import Field, Item, is_blank
from viqar_eval.text.ragged import Ids, Ragged
from viqar_eval.text.tokens import Texts, numbering


@dataclass(frozen=True, eq=False)
class Batch:
    """Entries of one prediction and its references, held as indices into their distinct texts.

    A blank prediction is the empty text, which every metric scores 0. Every entry has a reference.

    Examples:
        >>> batch = Batch.of(["a dog", "?"], [["a dog", "a puppy"], ["a cat"]])
        >>> batch.texts.strings, batch.prediction_texts()
        (['a dog', '', 'a puppy', 'a cat'], ['a dog', ''])
    """

    texts: Texts
    predictions: Ids
    references: Ragged
    items: Sequence[Item]
    """For each entry, the item behind it: its id, its question, and the texts of the other field."""
    field: Field

    @classmethod
    def of(
        cls,
        predictions: Sequence[str],
        references: Sequence[Sequence[str]],
        items: Sequence[Item] | None = None,
        field: Field = "rationale",
        keep_blanks: bool = False,
        known: Texts | None = None,
    ) -> "Batch":
        numbers: defaultdict[str, int] = numbering()
        spoken = predictions if keep_blanks else ["" if is_blank(text) else text for text in predictions]
        predicted = np.fromiter(map(numbers.__getitem__, spoken), np.int32, len(spoken))
        referenced = Ragged.of(map(numbers.__getitem__, chain.from_iterable(references)), map(len, references))
        if items is None:
            items = [Item(str(index)) for index in range(len(predictions))]
        return cls(Texts(list(numbers), known), predicted, referenced, items, field)

    def __len__(self) -> int:
        return len(self.predictions)

    def prediction_texts(self) -> list[str]:
        """The prediction of each entry."""
        return [self.texts.strings[text] for text in self.predictions.tolist()]

    def reference_texts(self) -> list[list[str]]:
        """The references of each entry."""
        strings = self.texts.strings
        return [[strings[text] for text in self.references.at(entry).tolist()] for entry in range(len(self))]

    def pairs(self) -> tuple[Ids, Ids]:
        """The prediction and the reference of every pair; `best` brings values of pairs back to entries."""
        return self.predictions[self.references.owners], self.references.values

    def best(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each entry, the largest of its pairs' values, column by column."""
        return np.maximum.reduceat(values, self.references.offsets[:-1], axis=0)

    def select(self, entries: NDArray[np.integer[Any]]) -> "Batch":
        """Some entries, sharing this batch's texts and so its tokens."""
        items = [self.items[entry] for entry in entries.tolist()]
        return Batch(self.texts, self.predictions[entries], self.references.take(entries), items, self.field)

    def subset(self, entries: NDArray[np.integer[Any]]) -> "Batch":
        """Some entries, in ascending order, as a batch that carries only its own texts."""
        if len(entries) == len(self):
            return self
        block = self.select(entries)
        return Batch.of(block.prediction_texts(), block.reference_texts(), block.items, self.field)

    def shard(self, start: int, stop: int) -> "Batch":
        return self.subset(np.arange(start, min(stop, len(self))))
