"""Random weights: a row for each resample, and a column for each cluster."""

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import kernel
from viqar_eval.metrics.base import Floats


def times_drawn(bits: np.random.BitGenerator, weights: Floats) -> None:
    """Fill each row with how often each column comes up in as many draws as there are columns."""
    numbers = bits.random_raw(-(-weights.size // 2)).view(np.uint32)
    _count_draws(numbers[: weights.size].reshape(weights.shape), weights)


def coin_flips(bits: np.random.BitGenerator, weights: Floats) -> None:
    """Fill with zeros and ones."""
    octets = bits.random_raw(-(-weights.size // 64)).view(np.uint8)
    weights[:] = np.unpackbits(octets, count=weights.size, bitorder="little").reshape(weights.shape)


@kernel
def _count_draws(numbers: NDArray[np.uint32], weights: Floats) -> None:
    columns = np.uint64(weights.shape[1])
    for row in range(len(weights)):
        for column in range(weights.shape[1]):
            weights[row, column] = 0
        for number in numbers[row]:
            weights[row, np.uint64(number) * columns >> np.uint64(32)] += 1  # The number as a fraction of 2³².
