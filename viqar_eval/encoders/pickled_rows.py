"""Reading a `.npy` file that is a pickled array of rows, as SkipThought's tables are, without running the pickle.

The unpickler admits only the names that numpy writes for an array, and gives inert stand-ins for them. Not even
numpy's constructors are called, since forged arguments can make those read arbitrary memory.
"""

import codecs
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from viqar_eval.encoders.word_table import Vectors

_FLOATS = ("f2", "f4", "f8")


class _Pickled:
    """An array or a dtype, as the pickle describes it."""

    __slots__ = ("first_argument", "state")

    def __init__(self, first_argument: Any, *_rest: Any) -> None:
        self.first_argument = first_argument

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes for Python 2 to read.
            return lambda text, _encoding: codecs.latin_1_encode(text)[0]
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype")) or (
            name == "_reconstruct" and module in ("numpy.core.multiarray", "numpy._core.multiarray")
        ):
            return _Pickled
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are admitted")


def read_rows(path: Path) -> Sequence[Vectors] | Vectors:
    """Rows that were stored with the shape (n,) or (1, n), or those of a plain matrix."""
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
