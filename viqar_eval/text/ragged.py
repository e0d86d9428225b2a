"""Lists of integer lists, stored flat so that numpy and kernels can work on them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import kernel

Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]


class Ragged(NamedTuple):
    """List `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Ids
    offsets: Offsets

    @classmethod
    def of(cls, values: Iterable[int], lengths: Iterable[int]) -> "Ragged":
        # Values first: a caller may work out the lengths while it yields them.
        flat = np.fromiter(values, np.int32)
        return cls(flat, offsets_of(np.fromiter(lengths, np.int64)))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @property
    def owners(self) -> Ids:
        """For each value, the number of its list."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    def at(self, index: int) -> Ids:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def take(self, indices: NDArray[np.integer[Any]]) -> "Ragged":
        starts = self.offsets[indices]
        offsets = offsets_of(self.offsets[1:][indices] - starts)
        taken = Ragged(np.empty(offsets[-1], self.values.dtype), offsets)
        _copy_lists(self.values, starts, taken)
        return taken

    def followed_by(self, other: "Ragged") -> "Ragged":
        offsets = np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]])
        return Ragged(np.concatenate([self.values, other.values]), offsets)

    def renumbered(self, new_values: Ids) -> "Ragged":
        return Ragged(new_values[self.values], self.offsets)


def offsets_of(lengths: NDArray[np.integer[Any]]) -> Offsets:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@kernel
def _copy_lists(values: Ids, starts: Offsets, taken: Ragged) -> None:
    for index, start in enumerate(starts):
        for step in range(taken.offsets[index + 1] - taken.offsets[index]):
            taken.values[taken.offsets[index] + step] = values[start + step]
