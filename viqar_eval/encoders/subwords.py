"""Texts as the token ids of a transformer, cut to its length limit."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple, Self

import msgspec
import tokenizers


class Subwords(NamedTuple):
    """One text or pair of texts, with its start and end tokens."""

    ids: tuple[int, ...]
    types: tuple[int, ...] = ()
    """In a pair, the text that each token is from. Empty where the model is not told."""
    truncated: bool = False


Columns = Sequence[Sequence[str]]
"""Some texts, and for pairs as many second texts."""


class SubwordTokeniser:
    def __init__(self, split: Callable[[Columns, int], list[Subwords]], limit: int, boundary_ids: set[int]) -> None:
        self.limit, self.boundary_ids = limit, boundary_ids
        self._split = split
        self._lock = Lock()  # Each call changes the settings of the tokeniser behind `split`.

    def __call__(self, *columns: Sequence[str]) -> list[Subwords]:
        """The tokens of each text, or of each pair of a text and a second one."""
        # One token past the limit shows which are too long.
        found = self._up_to(self.limit + 1, columns)
        long = [index for index, tokens in enumerate(found) if len(tokens.ids) > self.limit]
        cut = self._up_to(self.limit, [[column[index] for index in long] for column in columns])
        for index, tokens in zip(long, cut, strict=True):
            found[index] = tokens._replace(truncated=True)
        return found

    def _up_to(self, limit: int, columns: Columns) -> list[Subwords]:
        with self._lock:
            return self._split(columns, limit) if columns[0] else []


class SavedTokeniser(msgspec.Struct):
    """A tokeniser of single texts as transformers has set it up, which then runs without transformers."""

    pipeline: str
    """In the JSON of the tokenizers library. It can differ from the model's own tokenizer.json."""
    limit: int
    truncation_side: str
    splits_special_tokens: bool
    boundary_ids: set[int]

    @classmethod
    def of(cls, tokeniser: Any, limit: int) -> Self:
        pipeline = tokeniser.backend_tokenizer.to_str()
        return cls(pipeline, limit, tokeniser.truncation_side, tokeniser.split_special_tokens, boundaries(tokeniser))

    def open(self) -> SubwordTokeniser:
        pipeline = tokenizers.Tokenizer.from_str(self.pipeline)
        pipeline.no_padding()
        pipeline.encode_special_tokens = self.splits_special_tokens

        def split(columns: Columns, limit: int) -> list[Subwords]:
            (texts,) = columns
            pipeline.enable_truncation(limit, direction=self.truncation_side)
            return [Subwords(tuple(encoded.ids)) for encoded in pipeline.encode_batch_fast(list(texts))]

        return SubwordTokeniser(split, self.limit, self.boundary_ids)


def boundaries(tokeniser: Any) -> set[int]:
    """The ids of the start and end tokens of one of transformers' tokenisers."""
    return {tokeniser.cls_token_id, tokeniser.sep_token_id} - {None}
