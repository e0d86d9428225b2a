"""Texts as the token ids of a transformer, cut to its length limit."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple, Self

import msgspec
import tokenizers


class Subwords(NamedTuple):
    """One text, with its start and end tokens."""

    ids: tuple[int, ...]
    types: tuple[int, ...] = ()
    """Where it is joined from several parts, the part that each token is from."""
    truncated: bool = False


class SubwordTokeniser:
    def __init__(
        self, split: Callable[[Sequence[str], int], list[Subwords]], limit: int, boundary_ids: set[int]
    ) -> None:
        self.limit, self.boundary_ids = limit, boundary_ids
        self._split = split
        self._lock = Lock()  # Each call changes the settings of the tokeniser behind `split`.

    def __call__(self, texts: Sequence[str]) -> list[Subwords]:
        # One token past the limit shows which are too long.
        found = self._up_to(self.limit + 1, texts)
        long = [index for index, tokens in enumerate(found) if len(tokens.ids) > self.limit]
        cut = self._up_to(self.limit, [texts[index] for index in long])
        for index, tokens in zip(long, cut, strict=True):
            found[index] = tokens._replace(truncated=True)
        return found

    def _up_to(self, limit: int, texts: Sequence[str]) -> list[Subwords]:
        with self._lock:
            return self._split(texts, limit) if texts else []


class SavedTokeniser(msgspec.Struct):
    """A tokeniser as transformers has set it up, which then runs without transformers."""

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

        def split(texts: Sequence[str], limit: int) -> list[Subwords]:
            pipeline.enable_truncation(limit, direction=self.truncation_side)
            return [Subwords(tuple(encoded.ids)) for encoded in pipeline.encode_batch_fast(list(texts))]

        return SubwordTokeniser(split, self.limit, self.boundary_ids)


def boundaries(tokeniser: Any) -> set[int]:
    """The ids of the start and end tokens of one of transformers' tokenisers."""
    return {tokeniser.cls_token_id, tokeniser.sep_token_id} - {None}
