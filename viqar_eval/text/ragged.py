"""Lists of integer lists, stored flat so that numpy and kernels can work on them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
        lengths = self.offsets[indices + 1] - starts
        offsets = offsets_of(lengths)
        positions = np.repeat(starts - offsets[:-1], lengths)
        positions += np.arange(offsets[-1])
        return Ragged(self.values[positions], offsets)

    def followed_by(self, other: "Ragged") -> "Ragged":
        offsets = np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]])
        return Ragged(np.concatenate([self.values, other.values]), offsets)

    def renumbered(self, new_values: Ids) -> "Ragged":
        return Ragged(new_values[self.values], self.offsets)


def offsets_of(lengths: NDArray[np.integer[Any]]) -> Offsets:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
