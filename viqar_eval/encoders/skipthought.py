"""SkipThought's two encoders (Kiros et al., 2015), read from the official files."""

import codecs
import pickle
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib import format as npy
from torch import nn

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.digests import digest_of
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.recurrent import Gru
from viqar_eval.encoders.word_table import Block, Vectors, WordTable, in_blocks
from viqar_eval.text.tokens import Tokens

_UNKNOWN_WORD = "UNK"
_FLOATS = ("f2", "f4", "f8")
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


class _Pickled:
    """An array or a dtype, as the pickle describes it."""

    __slots__ = ("first_argument", "state")

    def __init__(self, first_argument: Any, *_rest: Any) -> None:
        self.first_argument = first_argument

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    """Runs no code: it admits only the names that numpy writes for an array, and gives inert stand-ins for them.

    Not even numpy's constructors are called, since forged arguments can make those read arbitrary memory.
    """

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes for Python 2 to read.
            return lambda text, _encoding: codecs.latin_1_encode(text)[0]
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype")) or (
            name == "_reconstruct" and module in ("numpy.core.multiarray", "numpy._core.multiarray")
        ):
            return _Pickled
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are admitted")


def read_rows(path: Path) -> Sequence[Vectors] | Vectors:
    """The rows of a `.npy` file: a plain matrix, or like the official tables a pickle of rows, (n,) or (1, n)."""
    with path.open("rb") as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, kind = read_header(stream)
        if not kind.hasobject:
            return np.asarray(np.load(path, mmap_mode="r")).reshape(shape[0], -1)
        table = _ArraysOnly(stream, encoding="bytes").load()
    return [_row(pickled) for pickled in table.state[-1]]


def _row(pickled: _Pickled) -> Vectors:
    _version, _shape, kind, _is_fortran, content = pickled.state
    code, byte_order = _text(kind.first_argument), _text(kind.state[1])
    if code not in _FLOATS:
        raise ValueError(f"a row holds {code}, not floating-point numbers")
    return np.frombuffer(content, (">" if byte_order == ">" else "<") + code).astype(np.float32, copy=False)


def _text(value: str | bytes) -> str:
    """Python 2's strings arrive as bytes."""
    return value.decode() if isinstance(value, bytes) else value
