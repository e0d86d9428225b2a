"""Bootstrap and randomisation, each a matrix of weights times the rows.

Questions about one image are not independent, so the unit that is drawn is the image.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.records import Item
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Floats
from viqar_eval.stats.tally import Tally
from viqar_eval.text.tokens import numbering

CONFIDENCE = 0.95
MAX_RESAMPLES = 1_000_000

Indices = NDArray[np.intp]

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
        # Many columns are equal, such as the counts and the references' lengths. Each is kept once.
        distinct: defaultdict[bytes, int] = numbering()
        self._columns = {
            key: [distinct[np.bincount(cluster_of, column).tobytes()] for column in part.T]
            for key, part in parts.items()
        }
        self._sums = np.frombuffer(b"".join(distinct)).reshape(len(distinct), self.count).T

    def total(self) -> Totals:
        return Totals(self._sums.sum(axis=0), self._columns)

    def bootstrap(self, resampling: Resampling) -> Totals:
        """The totals of each draw, with replacement, of as many clusters as there are."""
        from viqar_eval.stats.draws import times_drawn

        return self._weighted(times_drawn, resampling)

    def random_halves(self, resampling: Resampling) -> Totals:
        """The totals of random sets, each holding each cluster with chance one half."""
        from viqar_eval.stats.draws import coin_flips

        return self._weighted(coin_flips, resampling)

    def _weighted(self, draw: Callable[..., NDArray[np.uint8]], resampling: Resampling) -> Totals:
        resamples = resampling.resamples if self.count > 1 else 0  # One cluster shows no spread.
        size = _RESAMPLES_AT_ONCE * max(1, _WEIGHTS_AT_ONCE // (_RESAMPLES_AT_ONCE * self.count))
        bits, weights = np.random.PCG64(resampling.seed), np.empty((min(size, resamples), self.count))
        totals = np.empty((resamples, self._sums.shape[1]))
        for block in (totals[start : start + size] for start in range(0, resamples, size)):
            weights[: len(block)] = draw(bits, len(block), self.count)
            np.matmul(weights[: len(block)], self._sums, out=block)
        return Totals(totals, self._columns)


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
