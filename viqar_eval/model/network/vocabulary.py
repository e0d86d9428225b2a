"""Words as numbers. Text is split as VCR splits it: at spaces, apostrophes and punctuation."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from viqar_eval.errors import InputError

END, START, UNKNOWN = range(3)
MAX_WORDS = 60
"""A longer sentence is cut in training, and none is generated."""

_MARKERS = ["<end>", "<start>", "<unknown>"]
_TOKEN, _WORD = re.compile(r"\w+|\S"), re.compile(r"\w+")


class Sentences(NamedTuple):
    words: Tensor
    """[batch, longest]; each sentence is followed, and padded, by END."""
    lengths: Tensor
    """Counting one END. On the CPU, where packing wants them."""


def split(text: str, bare: bool = False) -> list[str]:
    """
    >>> split("He can't."), split("He can't.", bare=True)
    (['He', 'can', "'", 't', '.'], ['he', 'can', 't'])
    """
    return _WORD.findall(text.lower()) if bare else _TOKEN.findall(text)


def common_words(texts: Iterable[str], bare: bool, min_count: int) -> list[str]:
    counts = Counter(word for text in texts for word in split(text, bare))
    if not (words := [word for word, count in counts.most_common() if count >= min_count]):
        raise InputError(f"the vocabulary is empty: no word occurs min_count={min_count} times; set a lower one")
    return _MARKERS + words


class Vocabulary:
    def __init__(self, words: Sequence[str], bare: bool) -> None:
        self.words, self._bare = words, bare
        self._numbers = {word: number for number, word in enumerate(words)}

    def encode(self, texts: Sequence[str], device: torch.device, limit: int = MAX_WORDS) -> Sentences:
        rows = [[self._numbers.get(word, UNKNOWN) for word in split(text, self._bare)[:limit]] for text in texts]
        lengths = [len(row) + 1 for row in rows]
        words = np.full((len(rows), max(lengths)), END)
        for padded, row in zip(words, rows, strict=True):
            padded[: len(row)] = row
        return Sentences(torch.from_numpy(words).to(device), torch.tensor(lengths))
