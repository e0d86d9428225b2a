"""Heat maps: grids of any size, stretched over the whole image."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from viqar_eval.data import json_text
from viqar_eval.data.tables import read_text
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Floats
from viqar_eval.xqa.graph import Box, Size

_ROUNDING = 1e-6
_KEPT_CELLS = 64
_JPEG_COLOUR_ERROR = 8


def read_heat(source: Any) -> Floats:
    """A heat map that sums to 1, from an array or from a .npy, .json or greyscale image file."""
    is_file = isinstance(source, str | os.PathLike)
    name = f"the heat map {source}" if is_file else "the heat map"
    try:
        heat = np.array(_from_file(Path(source)) if is_file else _from_memory(source), dtype=np.float64)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, EOFError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it must be a grid of numbers: .npy, .json or a greyscale image"
        raise InputError(f"cannot read {name}: {cause}") from error

    shape = heat.shape
    heat = heat.squeeze() if heat.ndim > 2 else heat
    if heat.ndim != 2 or not heat.size:
        raise InputError(f"{name} has the shape {shape}; it must have rows and columns only, such as (7, 7)")
    if not np.isfinite(heat).all():
        raise InputError(f"{name} holds NaN or infinity")
    if heat.min() < 0:
        raise InputError(f"{name} has negative values; give weights, not logits (apply a softmax, or clip at 0)")
    if not heat.any():
        raise InputError(f"{name} is all zero, so it points at nothing; --attention none ranks without one")
    heat /= heat.max()  # First, so that the sum cannot overflow.
    heat /= heat.sum()
    return heat


def is_flat(heat: Floats) -> bool:
    return bool(np.ptp(heat) <= _ROUNDING * heat.max())


def check_orientation(heat: Floats, size: Size) -> None:
    width, height = size
    if width != height and heat.shape == (width, height):
        raise InputError(
            f"the heat map is {height:g} wide and {width:g} high, and the upright image the reverse: "
            "it is transposed or rotated"
        )


def share_in(heat: Floats, boxes: Sequence[Box], size: Size) -> Floats:
    """The heat inside each box. A cell that is partly inside counts in proportion.

    >>> share_in(np.array([[0.8, 0.2]]), [Box(0, 0, 50, 10), Box(25, 0, 75, 10)], (100, 10)).round(3)
    array([0.8, 0.6])
    """
    x, y, width, height = np.array(boxes, dtype=np.float64).reshape(-1, 4).T
    rows = _coverage(y / size[1], (y + height) / size[1], heat.shape[0])
    columns = _coverage(x / size[0], (x + width) / size[0], heat.shape[1])
    shares: Floats = ((rows @ heat) * columns).sum(axis=1)
    return shares


def coarsened(heat: Floats) -> Floats:
    """At most 64 cells a side: enough to draw, and small enough to keep for every question of a batch."""
    edges = [np.linspace(0, 1, min(cells, _KEPT_CELLS) + 1) for cells in heat.shape]
    rows, columns = (_coverage(each[:-1], each[1:], cells) for each, cells in zip(edges, heat.shape, strict=True))
    return rows @ heat @ columns.T


def _coverage(starts: Floats, stops: Floats, cells: int) -> Floats:
    """How much of each cell lies between each start and stop, which run from 0 to 1."""
    edges = np.arange(cells)
    covered: Floats = np.clip(stops[:, None] * cells - edges, 0, 1) - np.clip(starts[:, None] * cells - edges, 0, 1)
    return covered


def _from_file(path: Path) -> Any:
    if path.suffix.lower() == ".npy":
        return np.load(path, allow_pickle=False)
    if path.suffix.lower() == ".json":
        values, _ = json_text.parse(read_text(path), str(path))
        return values[0] if len(values) == 1 else values
    with Image.open(path) as image:
        return _brightness(image, f"the heat map {path}")


def _from_memory(source: Any) -> Any:
    if isinstance(source, Image.Image):
        return _brightness(source, "the heat map")
    return source.detach().cpu().double().numpy() if hasattr(source, "detach") else source


def _brightness(image: Image.Image, name: str) -> Any:
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        return np.asarray(image)
    pixels = np.asarray(image.convert("RGBA"), dtype=np.float64)
    if np.ptp(pixels[..., :3], axis=-1).max() > _JPEG_COLOUR_ERROR:
        raise InputError(f"{name} is in colour, where brighter need not mean hotter; save it as greyscale or .npy")
    return pixels[..., 0] * pixels[..., 3]
