"""Regions of an image: left, top, right and bottom, as fractions of its size."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.image_folder import read_boxes
from viqar_eval.errors import InputError

Array = NDArray[np.floating]

BOX = 4
"""The numbers in a box, with which each stored row of region features ends."""
GRID = 7
MAX_BOXES = 100
WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)

_THINNEST = 1e-3
"""Of the image. A box of no area then stands for the point where it is."""


def region_boxes(path: Path) -> Array:
    """The whole image, and then the boxes of a VCR metadata file."""
    if len(boxes := read_boxes(path)) > MAX_BOXES:
        raise InputError(f"{path}: it has {len(boxes):,} boxes; the limit is {MAX_BOXES}")
    return np.array([WHOLE_IMAGE, *boxes])


def as_fractions(boxes: Array, width: float, height: float) -> Array:
    """Boxes in pixels as fractions, cut to the image."""
    return np.asarray(np.clip(boxes / np.array([width, height, width, height]), 0, 1))


def grid_boxes() -> Array:
    return np.asarray(np.divide([(x, y, x + 1, y + 1) for y in range(GRID) for x in range(GRID)], GRID))


def shares(spans: Array, cells: int) -> Array:
    """How much of each span of the unit line falls in each of so many equal cells.

    >>> shares(np.array([[0.125, 0.625]]), 4).tolist()
    [[0.25, 0.5, 0.25, 0.0]]
    """
    starts = np.minimum(spans[:, :1], 1 - _THINNEST)
    covered = np.diff(np.linspace(0, 1, cells + 1).clip(starts, np.maximum(spans[:, 1:], starts + _THINNEST)))
    return np.asarray(covered / covered.sum(axis=1, keepdims=True))
