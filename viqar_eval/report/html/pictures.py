"""Making images small enough to embed, and marking the people and things that texts name."""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import ceil
from pathlib import Path
from typing import get_args

import msgspec
from PIL import ExifTags

from viqar_eval import progress
from viqar_eval.data.image_folder import Box, ImageFolder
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


def tagged_boxes(folder: ImageFolder, item: Item, texts: Iterable[str], rendering: Rendering) -> dict[str, Box]:
    """The box of each VCR tag, such as `person2`, that stands in one of the texts."""
    tags = _tags_in(texts, item, rendering)
    boxes = folder.boxes(item) if tags else []
    if boxes and len(boxes) != len(item.objects):
        raise InputError(f"{item.boxes} does not have one box for each object of id {item.id}")
    return {tag: boxes[index] for tag, index in tags.items() if boxes}


def rendering_of(items: Sequence[Item]) -> Rendering:
    """A run does not keep its `--tags`. It is the style that accounts for the most tags in the dataset's own texts."""
    sample = [(item, [item.question, *item.answer, *item.rationale]) for item in items[:_SAMPLE] if item.objects]
    renderings = map(Rendering, get_args(TagStyle))
    return max(renderings, key=lambda each: sum(len(_tags_in(texts, item, each)) for item, texts in sample))


def _tags_in(texts: Iterable[str], item: Item, rendering: Rendering) -> dict[str, int]:
    words = set(re.findall(r"\w+", " ".join(texts).lower()))
    tags = (rendering.text([[index]], item.objects) for index in range(len(item.objects)))
    return {tag: index for index, tag in enumerate(tags) if tag in words}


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
