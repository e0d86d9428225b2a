"""Bootstrap and randomisation, each a matrix of weights times the rows.

Questions about one image are not independent, so the unit that is drawn is the image.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.tally import Tally
from viqar_eval.text.tokens import numbering

MAX_RESAMPLES = 1_000_000
ROUNDING = 1e-12

Indices = NDArray[np.intp]
_Draw = Callable[[np.random.BitGenerator, int, int], NDArray[np.uint8]]

_WEIGHTS_AT_ONCE = 1 << 20
_RESAMPLES_AT_ONCE = 32
"""At least; with fewer, multiplying would wait for memory."""


@dataclass(frozen=True)
class Resampling:
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, int | float | np.integer) or value % 1 != 0:
                raise InputError(f"{name} must be a whole number, not {value!r}")
            object.__setattr__(self, name, int(value))  # JSON takes no numpy integer.
        if not 0 <= self.resamples <= MAX_RESAMPLES or self.seed < 0:
            raise InputError(f"resamples must be from 0 to {MAX_RESAMPLES:,}, and the seed not negative")


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums of the rows of several tallies, side by side along the last axis."""

    values: Floats
    columns: dict[int, list[int]]
    """Where each part is, by the identity of its rows: tallies share parts."""

    def parts(self, tally: Tally) -> list[Floats]:
        return [self.values[..., self.columns[id(part)]] for part in tally.parts]

    def score(self, tally: Tally) -> Floats:
        return tally.finalize(*self.parts(tally))

    def difference(self, baseline: Tally, system: Tally) -> Floats:
        """`system` minus `baseline`."""
        return without_rounding(self.score(system) - self.score(baseline))


class Clusters:
    """The rows of some tallies, summed by image, over all items or a slice of them."""

    def __init__(self, items: Sequence[Item], tallies: Sequence[Tally], chosen: Indices | None = None) -> None:
        parts = {id(part): part for tally in tallies for part in tally.parts}
        if chosen is not None:
            items = [items[index] for index in chosen.tolist()]
            parts = {key: part[chosen] for key, part in parts.items()}
        cluster_of, self.count = _number_clusters(cluster_names(items))
        # Many columns are equal, such as the counts and the references' lengths. Each is kept once.
        distinct: defaultdict[bytes, int] = numbering()
        self._columns = {
            key: [distinct[np.bincount(cluster_of, column).tobytes()] for column in part.T]
            for key, part in parts.items()
        }
        self._sums = np.frombuffer(b"".join(distinct)).reshape(len(distinct), self.count).T

    def total(self) -> Totals:
        return Totals(self._sums.sum(axis=0), self._columns)

    def each(self) -> Totals:
        return Totals(self._sums, self._columns)

    def leave_one_out(self) -> Totals:
        return Totals(self._sums.sum(axis=0) - self._sums, self._columns)

    def bootstrap(self, resampling: Resampling) -> Totals:
        """The totals of each draw, with replacement, of as many clusters as there are."""
        from viqar_eval.stats.draws import times_drawn

        return self._weighted(times_drawn, resampling)

    def random_halves(self, resampling: Resampling) -> Totals:
        """The totals of random sets, each holding each cluster with chance one half."""
        from viqar_eval.stats.draws import coin_flips

        return self._weighted(coin_flips, resampling)

    def _weighted(self, draw: _Draw, resampling: Resampling) -> Totals:
        totals = [block @ self._sums for block in _blocks(draw, self.count, resampling)]
        return Totals(np.concatenate([self._sums[:0], *totals]), self._columns)


def without_rounding(differences: Floats) -> Floats:
    """Equal scores may differ in their last bits, since their rows were summed in another order."""
    return np.where(np.abs(differences) < ROUNDING, 0.0, differences)


def cluster_names(items: Sequence[Item]) -> list[str]:
    """An item without an image is a cluster of its own. No image id holds a line break."""
    return [item.image_id or f"\n{item.id}" for item in items]


def weightings(names: Sequence[str], resampling: Resampling) -> Iterator[Floats]:
    """For a statistic that is no function of sums, blocks of `weights[weighting, item]` from each item's cluster.

    The first block is the sample itself. The others are the draws of `Clusters.bootstrap`.
    """
    from viqar_eval.stats.draws import times_drawn

    yield np.ones((1, len(names)))
    cluster_of, count = _number_clusters(names)
    with progress.task("Resampling", resampling.resamples) as advance:
        for block in _blocks(times_drawn, count, resampling):
            for part in np.array_split(block, -(-len(block) // _rows_at_once(len(names)))):
                yield part.take(cluster_of, axis=1)
                advance(len(part))


def _number_clusters(names: Sequence[str]) -> tuple[Indices, int]:
    """By name, so that the order of the files does not move an interval."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(numbers.__getitem__, names), np.intp, len(names)), len(numbers)


def _blocks(draw: _Draw, clusters: int, resampling: Resampling) -> Iterator[Floats]:
    """Blocks of `weights[resample, cluster]`, each written over the last."""
    resamples = resampling.resamples if clusters > 1 else 0  # One cluster shows no spread.
    size, bits = _rows_at_once(clusters), np.random.PCG64(resampling.seed)
    weights = np.empty((min(size, resamples), clusters))
    for start in range(0, resamples, size):
        block = weights[: resamples - start]
        block[:] = draw(bits, len(block), clusters)
        yield block


def _rows_at_once(columns: int) -> int:
    return _RESAMPLES_AT_ONCE * max(1, _WEIGHTS_AT_ONCE // (_RESAMPLES_AT_ONCE * columns))
