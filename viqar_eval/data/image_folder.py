"""Finding an item's image, and the boxes of its objects."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from viqar_eval.data.records import IMAGE_SUFFIXES, Item
from viqar_eval.data.tables import read_text
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the image."""

_COCO_PADDING = re.compile(r"^(?:COCO_[a-z]+\d+_)?(?=\d{12}$)0*")


class _Metadata(msgspec.Struct):
    boxes: list[Annotated[list[float], msgspec.Meta(min_length=4)]]
    width: Annotated[float, msgspec.Meta(gt=0)]
    height: Annotated[float, msgspec.Meta(gt=0)]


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

    def boxes(self, item: Item) -> list[Box]:
        """One for each of the item's `objects`; none if it names no file of boxes, or the folder lacks that file."""
        path = self._named(item.boxes) if item.boxes else None
        return read_boxes(path) if path else []

    def _search(self, name: str) -> Path | None:
        return self._named(name) or self._by_stem.get(image_stem(name))

    def _named(self, name: str) -> Path | None:
        for path in (_absolute(self._root / name), _absolute(name)):
            # Unlike Path.is_file, this also accepts a name that is too long for a file.
            if path.is_relative_to(self._root) and os.path.isfile(path):
                return path
        return None

    @cached_property
    def _by_stem(self) -> dict[str, Path | None]:
        """For an id or a bare file name. A stem that two files share finds neither."""
        found: dict[str, Path | None] = {}
        for folder, _, names in os.walk(self._root):
            for name in names:
                if name[name.rfind(".") :].lower() in IMAGE_SUFFIXES:
                    stem = image_stem(name)
                    found[stem] = None if stem in found else Path(folder, name)
        return found


def image_names(item: Item) -> list[str]:
    """What the item calls its image: its file first, then the id."""
    return [name for name in (item.image, item.image_id) if name]


def describe_lacking(items: Sequence[Item], paths: Sequence[Path | None]) -> str:
    lacking = [item for item, path in zip(items, paths, strict=True) if path is None]
    names = list(dict.fromkeys((image_names(item) or [f"id {item.id}"])[0] for item in lacking))
    return f"{counted(len(lacking), 'item has', 'items have')} no image in the folder: {first_few(names, 3)}"


def read_boxes(path: StrPath) -> list[Box]:
    """The boxes of a VCR metadata file, cut to the image."""
    try:
        metadata = msgspec.json.decode(read_text(path), type=_Metadata)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: it is not a VCR file of boxes, width and height ({error})") from error
    width, height = metadata.width, metadata.height
    return [
        (_share(left, width), _share(top, height), _share(right, width), _share(bottom, height))
        for left, top, right, bottom, *_ in metadata.boxes
    ]


def _share(pixels: float, side: float) -> float:
    return min(max(pixels / side, 0.0), 1.0)


def _absolute(path: StrPath) -> Path:
    """Links are not followed: a folder of links to a dataset's images is common."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def image_stem(name: str) -> str:
    """
    >>> list(map(image_stem, ["COCO_val2014_000000262284.jpg", "000000262284.png", "007.jpg", "a.b"]))
    ['262284', '262284', '007', 'a.b']
    """
    stem, dot, suffix = name.rpartition(".")
    return _COCO_PADDING.sub("", stem if (dot + suffix).lower() in IMAGE_SUFFIXES else name)
