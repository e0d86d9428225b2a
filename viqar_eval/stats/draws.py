"""Random weights: a row for each resample, and a column for each cluster. As bytes, a row stays in the cache."""

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import kernel

Weights = NDArray[np.uint8]


def times_drawn(bits: np.random.BitGenerator, rows: int, columns: int) -> Weights:
    """How often each column comes up in as many draws as there are columns. That is about once, and never 256 times."""
    numbers = bits.random_raw(-(-rows * columns // 2)).view(np.uint32)
    counts = np.zeros((rows, columns), np.uint8)
    _count_draws(numbers[: counts.size].reshape(counts.shape), counts)
    return counts


def coin_flips(bits: np.random.BitGenerator, rows: int, columns: int) -> Weights:
    octets = bits.random_raw(-(-rows * columns // 64)).view(np.uint8)
    return np.unpackbits(octets, count=rows * columns, bitorder="little").reshape(rows, columns)


@kernel
def _count_draws(numbers: NDArray[np.uint32], counts: Weights) -> None:
    columns = np.uint64(counts.shape[1])
    for row in range(len(counts)):
        for number in numbers[row]:
            counts[row, np.uint64(number) * columns >> np.uint64(32)] += 1  # The number as a fraction of 2³².
