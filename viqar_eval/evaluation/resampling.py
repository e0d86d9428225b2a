"""Bootstrap and randomisation, each a matrix of weights times the rows.

Questions about one image are not independent, so the unit that is drawn is the image.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.records import Item
from viqar_eval.errors import InputError
from viqar_eval.evaluation.tally import Tally
from viqar_eval.metrics.base import Floats

CONFIDENCE = 0.95
MAX_RESAMPLES = 1_000_000

Indices = NDArray[np.intp]

_WEIGHTS_AT_ONCE = 1 << 20
_DRAWS_IN_CACHE = 1 << 14


@dataclass(frozen=True)
class Resampling:
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.resamples <= MAX_RESAMPLES or self.seed < 0:
            raise InputError(f"resamples must be from 0 to {MAX_RESAMPLES:,}, and the seed not negative")


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums of the rows of several tallies, side by side along the last axis."""

    values: Floats
    columns: dict[int, slice]
    """Where each part is, by the identity of its rows: tallies share parts."""

    def parts(self, tally: Tally) -> list[Floats]:
        return [self.values[..., self.columns[id(part)]] for part in tally.parts]

    def score(self, tally: Tally) -> Floats:
        return tally.finalize(*self.parts(tally))


class Clusters:
    """The rows of some tallies, summed by image, over all items or a slice of them."""

    def __init__(self, items: Sequence[Item], tallies: Sequence[Tally], chosen: Indices | None = None) -> None:
        parts = {id(part): part for tally in tallies for part in tally.parts}
        if chosen is not None:
            items = [items[index] for index in chosen.tolist()]
            parts = {key: part[chosen] for key, part in parts.items()}
        # Numbered by name, so that the order of the files does not move an interval.
        names = cluster_names(items)
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        cluster_of = np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))

        self.count = len(numbers)
        self._columns: dict[int, slice] = {}
        sums: list[Floats] = []
        for key, part in parts.items():
            self._columns[key] = slice(len(sums), len(sums) + part.shape[1])
            sums += [np.bincount(cluster_of, column).astype(np.float64) for column in part.T]
        self._sums = np.array(sums).reshape(len(sums), self.count).T

    def total(self) -> Totals:
        return Totals(self._sums.sum(axis=0), self._columns)

    def bootstrap(self, resampling: Resampling) -> Totals:
        """The totals of each draw, with replacement, of as many clusters as there are."""

        def times_drawn(generator: np.random.Generator, size: int) -> Floats:
            weights, step = np.empty((size, self.count)), max(1, _DRAWS_IN_CACHE // self.count)
            for block in (weights[start : start + step] for start in range(0, size, step)):
                draws = generator.integers(self.count, size=block.shape)
                draws += np.arange(len(block))[:, None] * self.count
                block[:] = np.bincount(draws.ravel(), minlength=draws.size).reshape(block.shape)
            return weights

        return self._weighted(times_drawn, resampling)

    def random_halves(self, resampling: Resampling) -> Totals:
        """The totals of random sets, each holding each cluster with chance one half."""

        def coin_flips(generator: np.random.Generator, size: int) -> Floats:
            return generator.integers(2, size=(size, self.count), dtype=bool).astype(np.float64)

        return self._weighted(coin_flips, resampling)

    def _weighted(self, draw: Callable[[np.random.Generator, int], Floats], resampling: Resampling) -> Totals:
        generator = np.random.default_rng(resampling.seed)
        blocks = [draw(generator, size) @ self._sums for size in self._block_sizes(resampling.resamples)]
        return Totals(np.concatenate([self._sums[:0], *blocks]), self._columns)

    def _block_sizes(self, resamples: int) -> Iterator[int]:
        size = max(8, _WEIGHTS_AT_ONCE // self.count)
        for done in range(0, resamples if self.count > 1 else 0, size):  # One cluster shows no spread.
            yield min(size, resamples - done)


def cluster_names(items: Sequence[Item]) -> list[str]:
    """An item without an image is a cluster of its own. No image id holds a line break."""
    return [item.image_id or f"\n{item.id}" for item in items]


def interval(samples: Floats) -> tuple[float, float] | tuple[None, None]:
    """The percentile interval of the resamples in which the score is defined."""
    defined = np.sort(samples[~np.isnan(samples)])
    if not len(defined):
        return None, None
    tail = (1 - CONFIDENCE) / 2
    low, high = np.interp([tail, 1 - tail], np.linspace(0, 1, len(defined)), defined)
    return float(low), float(high)
