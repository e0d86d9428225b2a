"""Relations between detected objects, guessed from their boxes alone."""

from collections.abc import Sequence
from itertools import combinations

from viqar_eval.xqa.graph import Box, Relation, Thing

_MOSTLY = 0.7
_ALIGNED = 0.5
_NEAR = 0.5
"""The widest gap between related boxes, in sides of the smaller."""
_SAME_BASE = 0.1
"""Boxes whose lower edges are this close, in heights of the larger, stand on the same ground."""


def relate(things: Sequence[Thing]) -> list[Relation]:
    """At most one relation for each pair. The smaller object is the subject, as in "cup on table"."""
    pairs = combinations(sorted(things, key=lambda thing: thing.box.area), 2)
    relations = [Relation(small, name, large) for small, large in pairs if (name := predicate(small.box, large.box))]
    # A table on a table is one table, found twice.
    return [each for each in relations if each.predicate == "next to" or each.subject.text != each.object.text]


def predicate(small: Box, large: Box) -> str | None:
    """
    >>> table = Box(0, 50, 100, 50)
    >>> [predicate(Box(x, y, 10, 10), table) for x, y in [(40, 42), (40, 36), (40, 92), (103, 80), (300, 80)]]
    ['on', 'above', 'in front of', 'next to', None]
    """
    # A negative overlap is a gap.
    across = (min(small.right, large.right) - max(small.x, large.x)) / small.width
    down = (min(small.bottom, large.bottom) - max(small.y, large.y)) / small.height
    if across >= _MOSTLY and down >= 0:
        if small.bottom < large.bottom - _SAME_BASE * large.height:
            return "on"
        return "in front of" if down >= _ALIGNED else "below"
    if across >= _ALIGNED and -_NEAR <= down < 0:
        return "above" if small.y < large.y else "below"
    return "next to" if down >= _ALIGNED and across >= -_NEAR else None
