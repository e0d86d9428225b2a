"""Giving a network its texts: each once, in batches sorted by length, and where it can be, packed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from viqar_eval.encoders.device import batch_tokens, in_batches, inference
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.word_table import Vectors


@dataclass(frozen=True, eq=False)
class Network:
    run: Callable[[Sequence[Subwords]], Iterable[Tensor]]
    """For a batch, tensors that between them have a row for each text."""
    device: torch.device
    mixes_lengths: bool
    """Whether a batch may hold texts of several lengths. Padding costs time, and some models let it leak."""

    def encode(self, texts: Sequence[Subwords]) -> list[Vectors]:
        """The output for each text. Texts with the same tokens are run once, and so tie exactly."""
        distinct = sorted(dict.fromkeys(texts), key=_length, reverse=True)
        groups = [distinct] if self.mixes_lengths else _by_length(distinct)
        size = batch_tokens(self.device)
        outputs = (each for group in groups for done in in_batches(self._rows, group, size, _length) for each in done)
        found = dict(zip(distinct, outputs, strict=True))
        return [found[tokens] for tokens in texts]

    def _rows(self, batch: Sequence[Subwords]) -> list[Vectors]:
        with inference(self.device):
            return [row.copy() for outputs in self.run(batch) for row in outputs.cpu().numpy()]


class Packing(NamedTuple):
    """A batch as one matrix with a row for each token.

    Nearly all of a transformer's work is in linear layers, which treat each token alone. Only attention looks at
    texts: it takes all those of one length at a time, and so needs no mask.
    """

    ids: list[np.ndarray]
    """For each length, a row of token ids for each text."""

    @classmethod
    def of(cls, batch: Sequence[Subwords]) -> "Packing":
        return cls([np.array([tokens.ids for tokens in group], np.int64) for group in _by_length(batch)])

    @property
    def longest(self) -> int:
        return max(int(ids.shape[1]) for ids in self.ids)

    def pack(self, device: torch.device, value: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Tensor:
        """For each token, its id or some `value` of the ids."""
        return torch.from_numpy(np.concatenate([value(ids).ravel() for ids in self.ids])).to(device)

    def unpack(self, tokens: Tensor) -> list[Tensor]:
        """For each length, a view by text and position."""
        blocks = tokens.split([ids.size for ids in self.ids])
        return [block.unflatten(0, ids.shape) for block, ids in zip(blocks, self.ids, strict=True)]

    def attend(
        self, projected: Iterable[Tensor], heads: int, bias: Tensor | None, scale: float | None = None
    ) -> Tensor:
        """Self-attention of queries, keys and values. `bias` is by head and by two positions in the longest text."""
        attended = []
        for blocks in zip(*(self.unpack(each.unflatten(1, (heads, -1))) for each in projected), strict=True):
            query, key, value = (block.transpose(1, 2) for block in blocks)
            own_bias = None if bias is None else bias[..., : query.shape[2], : query.shape[2]].contiguous()
            by_head = functional.scaled_dot_product_attention(query, key, value, own_bias, scale=scale)
            attended.append(by_head.transpose(1, 2).flatten(0, 1).flatten(1))
        return torch.cat(attended)


def _by_length(texts: Sequence[Subwords]) -> list[list[Subwords]]:
    return [list(group) for _, group in groupby(texts, _length)]


def _length(tokens: Subwords) -> int:
    return len(tokens.ids)
