"""How a kernel's arguments cross into C: as three flat arrays, and a layout that is compiled into the code."""

import ctypes
from typing import Any, NamedTuple, TypeAlias

import numpy as np

C_TYPES: dict[str, Any] = {"addresses": ctypes.c_void_p, "integers": ctypes.c_int64, "floats": ctypes.c_double}
"""The three arrays, in the order that the C function takes them."""
FAILED = -(2**63)
"""What it returns if the kernel raises an exception."""


class ArrayLayout(NamedTuple):
    dtype: np.dtype[Any]
    dimensions: int


class TupleLayout(NamedTuple):
    kind: type
    members: tuple["Layout", ...]


Layout: TypeAlias = ArrayLayout | TupleLayout | str
"""That of a number is the name of the array that holds it."""


def flatten(value: Any, flat: dict[str, list[Any]]) -> Layout:
    """Add a value to the three arrays, and return all else about it that the code depends on."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous, "a kernel takes only contiguous arrays"
        flat["addresses"].append(value.ctypes.data)
        flat["integers"].extend(value.shape)
        return ArrayLayout(value.dtype, value.ndim)
    if isinstance(value, tuple):
        return TupleLayout(type(value), tuple([flatten(each, flat) for each in value]))
    array = "integers" if isinstance(value, int | np.integer) else "floats"
    flat[array].append(value)
    return array
