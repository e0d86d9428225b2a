"""Making images small enough to embed, and telling how a run wrote its tags."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import ceil
from pathlib import Path
from typing import get_args

import msgspec
from PIL import ExifTags

from viqar_eval import progress
from viqar_eval.chat.images import tags_in
from viqar_eval.data.images import as_rgb, opened
from viqar_eval.data.records import Item
from viqar_eval.data.vcr import Rendering, TagStyle
from viqar_eval.errors import InputError

_ON_ITS_SIDE = (5, 6, 7, 8)
_JPEG_QUALITY = 72
_AT_ONCE = 64
_SAMPLE = 500


class Picture(msgspec.Struct, frozen=True):
    uri: str
    width: int
    height: int
    """The size of the upright original, to which boxes refer."""


def embed(paths: Sequence[Path], side: int) -> Iterator[Picture | None]:
    """Each image as a JPEG of at most `side` pixels, or None if it is unreadable. Stop early to skip the rest."""
    with ThreadPoolExecutor() as pool, progress.task("Embedding images", len(paths)) as advance:
        for start in range(0, len(paths), _AT_ONCE):
            with warnings.catch_warnings():  # `opened` changes the filters, which threads would not put back.
                pictures = list(pool.map(partial(_shrink, side=side), paths[start : start + _AT_ONCE]))
            advance(len(pictures))
            yield from pictures


def rendering_of(items: Sequence[Item]) -> Rendering:
    """A run does not keep its `--tags`. It is the style that accounts for the most tags in the dataset's own texts."""
    sample = [(item, [item.question, *item.answer, *item.rationale]) for item in items[:_SAMPLE] if item.objects]
    renderings = map(Rendering, get_args(TagStyle))
    return max(renderings, key=lambda each: sum(len(tags_in(texts, item, each)) for item, texts in sample))


def _shrink(path: Path, side: int) -> Picture | None:
    try:
        with opened(path) as image:
            width, height = image.size
            scale = side / max(width, height)
            image.draft("RGB", (ceil(width * scale), ceil(height * scale)))  # A JPEG can be decoded at a half or less.
            if image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE:
                width, height = height, width
            small = as_rgb(image)
    except InputError:
        return None
    small.thumbnail((side, side))
    small.info.clear()  # The page is passed on; the original's comments should not go with it.
    stream = io.BytesIO()
    small.save(stream, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    return Picture(f"data:image/jpeg;base64,{b64encode(stream.getvalue()).decode()}", width, height)
