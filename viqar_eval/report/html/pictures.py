"""Finding each item's image in a folder, and making it small enough to embed."""

import io
import os
import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from math import ceil
from pathlib import Path

import msgspec
from PIL import ExifTags

from viqar_eval import progress
from viqar_eval.data.images import as_rgb, opened
from viqar_eval.data.records import Item
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath

PATH_KEYS = ("image", "img_fn", "image_name")
_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp"}
_COCO_PADDING = re.compile(r"^(?:COCO_[a-z]+\d+_)?(?=\d{12}$)0*")
_ON_ITS_SIDE = (5, 6, 7, 8)
_JPEG_QUALITY = 72
_AT_ONCE = 64


class Picture(msgspec.Struct, frozen=True):
    uri: str
    width: int
    height: int
    """The size of the upright original, to which boxes refer."""


class ImageFolder:
    """Only files below the folder are found, whatever paths the references name."""

    def __init__(self, folder: StrPath) -> None:
        self._root = _absolute(folder)
        if not self._root.is_dir():
            raise InputError(f"{folder}: there is no such folder of images")
        self._found: dict[str, Path | None] = {}

    def find(self, item: Item) -> Path | None:
        for name in image_names(item):
            if name not in self._found:
                self._found[name] = self._search(name)
            if self._found[name]:
                return self._found[name]
        return None

    def _search(self, name: str) -> Path | None:
        for path in (_absolute(self._root / name), _absolute(name)):
            # Unlike Path.is_file, this also accepts a name that is too long for a file.
            if path.is_relative_to(self._root) and os.path.isfile(path):
                return path
        return self._by_stem.get(_stem(name))

    @cached_property
    def _by_stem(self) -> dict[str, Path | None]:
        """For an id or a bare file name. A stem that two files share finds neither."""
        found: dict[str, Path | None] = {}
        for folder, _, names in os.walk(self._root):
            for name in names:
                if name[name.rfind(".") :].lower() in _SUFFIXES:
                    stem = _stem(name)
                    found[stem] = None if stem in found else Path(folder, name)
        return found


def image_names(item: Item) -> list[str]:
    """What the item calls its image: paths first, then the id."""
    return [str(name) for name in (*map(item.extra.get, PATH_KEYS), item.image_id) if name]


def describe_lacking(items: Sequence[Item], paths: Sequence[Path | None]) -> str:
    lacking = [item for item, path in zip(items, paths, strict=True) if path is None]
    names = list(dict.fromkeys((image_names(item) or [f"id {item.id}"])[0] for item in lacking))
    return f"{counted(len(lacking), 'item has', 'items have')} no image in the folder: {first_few(names, 3)}"


def embed(paths: Sequence[Path], side: int) -> Iterator[Picture | None]:
    """Each image as a JPEG of at most `side` pixels, or None if it is unreadable. Stop early to skip the rest."""
    with ThreadPoolExecutor() as pool, progress.task("Embedding images", len(paths)) as advance:
        for start in range(0, len(paths), _AT_ONCE):
            with warnings.catch_warnings():  # `opened` changes the filters, which threads would not put back.
                pictures = list(pool.map(partial(_shrink, side=side), paths[start : start + _AT_ONCE]))
            advance(len(pictures))
            yield from pictures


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


def _absolute(path: StrPath) -> Path:
    """Links are not followed: a folder of links to a dataset's images is common."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _stem(name: str) -> str:
    """
    >>> _stem("COCO_val2014_000000262284.jpg"), _stem("000000262284.png"), _stem("007.jpg"), _stem("a.b")
    ('262284', '262284', '007', 'a.b')
    """
    stem, dot, suffix = name.rpartition(".")
    return _COCO_PADDING.sub("", stem if (dot + suffix).lower() in _SUFFIXES else name)
