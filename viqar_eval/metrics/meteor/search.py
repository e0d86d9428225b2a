"""METEOR 1.5's beam search for one alignment among the candidates.

It is not an optimal aligner, and it has quirks that an optimal one would not share. They decide the published
numbers, so they are kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import subroutine
from viqar_eval.metrics.meteor.candidates import END, EXACT, Candidates, Records, is_fixed
from viqar_eval.text.ragged import Ids

BEAM = 40
NOTHING = -1

_CLOSED = -1
_GAIN = 1 << 32  # One word of gain outweighs any number of chunks.

_PATH = np.dtype(
    [
        ("cost", np.int64),  # closed chunks − _GAIN × gain
        ("distance", np.int64),
        ("prediction_end", np.int32),  # Of the open chunk, or _CLOSED.
        ("reference_end", np.int32),  # Of the last match.
        ("parent", np.int32),
        ("taken", np.int32),  # The candidate that this step took, or NOTHING.
    ],
    align=True,
)


class Beam(NamedTuple):
    paths: Records
    """`paths[position]` are the paths that have reached a reference position, best first."""
    used: NDArray[np.int64]
    """`used[position % 2, path]` has a bit for each prediction word that the path has matched."""
    last_starting: Ids
    """For each prediction word, the last candidate that starts there, among those of the positions surveyed."""

    @classmethod
    def empty(cls, longest: int) -> "Beam":
        used, last_starting = np.empty((2, BEAM, longest // 64 + 1), np.int64), np.zeros(longest + 1, np.int32)
        return cls(np.empty((longest + 1, BEAM), _PATH), used, last_starting)


@subroutine
def search(found: Candidates, prediction_length: int, reference_length: int, beam: Beam) -> tuple[int, int]:
    """The best path in `beam.paths[reference_length]`, and its number of chunks."""
    blocks = prediction_length // 64 + 1
    start = beam.paths[0, 0]
    start.cost, start.distance, start.prediction_end, start.reference_end = 0, 0, _CLOSED, 0
    for block in range(blocks):
        beam.used[0, 0, block] = 0

    width = len(beam.paths[0, :1])
    for position in range(reference_length):
        width = _advance(found, position, beam, width)
        for path in range(width):
            _inherit_used_words(found, beam, position, path, blocks)

    finished = beam.paths[reference_length]
    best = 0
    for path in range(width):
        finished[path].cost += finished[path].prediction_end != _CLOSED
        if _is_before(finished[path].cost, finished[path].distance, finished[best]):
            best = path
    return best, finished[best].cost % _GAIN


@subroutine
def _advance(found: Candidates, position: int, beam: Beam, width: int) -> int:
    """Extend each path over one reference word, and keep the best."""
    children, kept = beam.paths[position + 1], len(beam.paths[:0])
    fixed, is_crowded = is_fixed(found, position), found.reference_cover[position] > BEAM
    most_gain = _survey(found, position, beam.last_starting) if is_crowded else 0
    for parent in range(width):
        path = beam.paths[position, parent]
        if path.reference_end > position:
            ends = path.prediction_end, path.reference_end
            kept = _offer(children, kept, path.cost, path.distance, ends, parent, NOTHING)
            continue
        distance, index = path.distance, found.first[position]
        closing_cost = path.cost + (path.prediction_end != _CLOSED)
        while index != END:
            # Distance only grows along the list. So once no candidate is left that continues the chunk, and the
            # best that opens a new one would miss the beam, all the rest would miss it, and so would a skip.
            if (
                is_crowded
                and kept == BEAM
                and not _is_before(closing_cost - most_gain * _GAIN, distance, children[BEAM - 1])
                and index > _last_continuing(found, position, path, beam.last_starting)
            ):
                break
            candidate = found.records[index]
            if _is_free(beam.used[position & 1, parent], candidate):
                # A quirk: a free choice is charged the distances of the choices before it, not its own.
                gap = abs(position - candidate.prediction)
                ends = (
                    np.int32(candidate.prediction + candidate.prediction_length),
                    np.int32(position + candidate.reference_length),
                )
                cost = path.cost + _cost_of_taking(candidate, path)
                kept = _offer(children, kept, cost, distance + gap * fixed, ends, parent, index)
                distance += gap
            index = candidate.following
        if not fixed:
            ends = np.int32(_CLOSED), path.reference_end
            kept = _offer(children, kept, closing_cost, distance, ends, parent, NOTHING)
    return kept


@subroutine
def _survey(found: Candidates, position: int, last_starting: Ids) -> int:
    """Note where the candidates of a position start in the prediction, and return the most that one gains."""
    most_gain, index = 0, found.first[position]
    while index != END:
        candidate = found.records[index]
        last_starting[candidate.prediction] = index
        most_gain, index = max(most_gain, _gain(candidate)), candidate.following
    return most_gain


@subroutine
def _last_continuing(found: Candidates, position: int, path: Any, last_starting: Ids) -> int:
    """The last candidate of a surveyed position that would continue the path's open chunk, or END."""
    if path.prediction_end == _CLOSED:
        return END
    index = last_starting[path.prediction_end]
    return index if found.records[index].reference == position else END


@subroutine
def _gain(candidate: Any) -> int:
    # A quirk: an inexact match gains half of each length rounded down, so nothing for a single word.
    halved = candidate.matcher != EXACT
    return int((candidate.prediction_length >> halved) + (candidate.reference_length >> halved))


@subroutine
def _cost_of_taking(candidate: Any, path: Any) -> int:
    closes_chunk = path.prediction_end != _CLOSED and path.prediction_end != candidate.prediction
    return int(closes_chunk - _gain(candidate) * _GAIN)


@subroutine
def _offer(paths: Records, kept: int, cost: int, distance: int, ends: tuple[Any, Any], parent: int, taken: int) -> int:
    """Insert a path after all that are as good, dropping the last if the beam is full."""
    if kept == BEAM:
        if not _is_before(cost, distance, paths[BEAM - 1]):
            return kept
        kept -= 1
    slot = kept
    while slot > 0 and _is_before(cost, distance, paths[slot - 1]):
        paths[slot] = paths[slot - 1]
        slot -= 1
    path = paths[slot]
    path.cost, path.distance, path.parent, path.taken = cost, distance, parent, taken
    path.prediction_end, path.reference_end = ends
    return kept + 1


@subroutine
def _is_before(cost: int, distance: int, other: Any) -> bool:
    return bool(cost < other.cost or (cost == other.cost and distance < other.distance))


@subroutine
def _is_free(used: NDArray[np.int64], candidate: Any) -> bool:
    taken = 0
    for word in range(candidate.prediction, candidate.prediction + candidate.prediction_length):
        taken |= used[word >> 6] >> (word & 63) & 1
    return taken == 0


@subroutine
def _inherit_used_words(found: Candidates, beam: Beam, position: int, path: int, blocks: int) -> None:
    child = beam.paths[position + 1, path]
    before, after = beam.used[position & 1, child.parent], beam.used[~position & 1, path]
    for block in range(blocks):
        after[block] = before[block]
    if child.taken != NOTHING:
        candidate = found.records[child.taken]
        for word in range(candidate.prediction, candidate.prediction + candidate.prediction_length):
            after[word >> 6] |= 1 << (word & 63)
