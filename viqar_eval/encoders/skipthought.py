"""SkipThought's two encoders (Kiros et al., 2015), read from the official files."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.digests import digest_of
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.pickled_rows import read_rows
from viqar_eval.encoders.recurrent import Gru
from viqar_eval.encoders.word_table import Block, Vectors, WordTable, in_blocks
from viqar_eval.text.tokens import Tokens

_UNKNOWN_WORD = "UNK"
_FORWARDS, _BACKWARDS = "encoder_", "encoder_r_"
_MODELS = (("uni_skip.npz", "utable.npy", (_FORWARDS,)), ("bi_skip.npz", "btable.npy", (_FORWARDS, _BACKWARDS)))
# Each of our weights is the gates' and the candidate's, end to end.
_PARTS = {"from_word": ("W", "Wx"), "from_state": ("U", "Ux"), "bias": ("b", "bx")}
_REMEDY = "model= takes a folder of the official SkipThought files"


class _Model(nn.Module):
    """The uni or the bi model: the last state of each direction, joined and brought to unit length."""

    def __init__(self, table: WordTable, directions: Iterable[Gru]) -> None:
        super().__init__()
        self.table, self.directions = table, nn.ModuleList(directions)

    def forward(self, tokens: Tokens) -> Vectors:
        rows = self.table.rows_of([*tokens.words, _UNKNOWN_WORD])
        words = self.table.vectors[np.where(rows < 0, rows[-1], rows)]
        vectors = np.hstack([direction(words, tokens.sentences) for direction in self.directions])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
        return vectors


class SkipThoughtEncoder(nn.Module):
    """The two models' vectors, joined: what the paper calls combine-skip."""

    def __init__(self, uni: _Model, bi: _Model) -> None:
        super().__init__()
        self.uni, self.bi = uni, bi

    def forward(self, tokens: Tokens) -> Vectors:
        return np.hstack([self.uni(tokens), self.bi(tokens)])


def load_skipthought(folder: Path, digest: str, device: str) -> SkipThoughtEncoder:
    """`digest` stands for the content of the folder's files."""
    return _load(folder, digest, pick_device(device))


@lru_cache(2)
def _load(folder: Path, _digest: str, device: torch.device) -> SkipThoughtEncoder:
    models = []
    for weights_name, table_name, prefixes in _MODELS:
        table = _load_table(folder / table_name, folder / "dictionary.txt")
        models.append(_Model(table, _load_directions(folder / weights_name, prefixes, table.width, device)))
    return SkipThoughtEncoder(*models)


def _load_table(path: Path, dictionary: Path) -> WordTable:
    def read() -> Iterable[Block]:
        words = [line.decode().strip().encode() for line in dictionary.read_bytes().removesuffix(b"\n").split(b"\n")]
        if _UNKNOWN_WORD.encode() not in words:
            raise ValueError(f"{dictionary.name} does not list {_UNKNOWN_WORD}")
        if len(rows := read_rows(path)) != len(words):
            raise ValueError(f"it has {len(rows):,} rows, and {dictionary.name} has {len(words):,} words")
        return in_blocks(words[::-1], rows[::-1])  # In the original, a word listed twice has its last row.

    with reading(path, _REMEDY):
        return WordTable.converted(digest_of(path, dictionary), read, path.name)


def _load_directions(path: Path, prefixes: tuple[str, ...], word_width: int, device: torch.device) -> list[Gru]:
    def read() -> Arrays:
        with np.load(path) as stored:
            return {
                prefix + part: np.concatenate([stored[prefix + name].T for name in names], dtype=np.float32)
                for prefix in prefixes
                for part, names in _PARTS.items()
            }

    directions = []
    with reading(path, _REMEDY):
        key = f"skipthought-1/{digest_of(path)}-{len(prefixes)}"
        weights = cached_arrays(key, read, f"Converting {path.name} (first use only)")
        for prefix in prefixes:
            from_word, from_state, bias = (torch.tensor(weights[prefix + part]).to(device) for part in _PARTS)
            gates, width = len(bias), len(bias) // 3
            if (from_word.shape, from_state.shape) != ((gates, word_width), (gates, width)):
                raise ValueError(f"its weights are not those of a GRU over words of {word_width} dimensions")
            directions.append(Gru(from_word, from_state, bias, backwards=prefix == _BACKWARDS))
    return directions
