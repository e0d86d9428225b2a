"""Files that hold one JSON value for each image. A large one is indexed once, and then never read whole."""

import codecs
import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.data import json_text
from viqar_eval.data.tables import read_text
from viqar_eval.errors import InputError
from viqar_eval.store import file_digest

UNNAMED = ""
"""The id of a value that names no image."""

LARGE_FILE = 1 << 20
"""In bytes. A smaller file is parsed sooner than an index is opened."""

_INDEX_FORMAT = 1
_GRAPH_KEYS = {"regions", "objects", "relations", "relationships", "attributes", "format", "width"}


class _Ids(msgspec.Struct):
    """Visual Genome's files use either key."""

    image_id: int | str | None = None
    id: int | str | None = None

    def __str__(self) -> str:
        return next((str(each) for each in (self.image_id, self.id) if each is not None), UNNAMED)


def read_entries(path: Path) -> Mapping[str, Any]:
    """The values of a JSON array, of JSON Lines, or of an object keyed by image id, each under its image's id."""
    try:
        if path.is_file() and path.stat().st_size >= LARGE_FILE and path.suffix == ".json":
            return _Indexed(path)
        values, _ = json_text.parse(read_text(path), str(path))
        if len(values) == 1 and isinstance(values[0], dict) and _is_keyed_by_image(values[0]):
            return values[0]
        values = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        return _by_id(path, values, [msgspec.convert(value, _Ids) for value in values])
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: this is not a file of scene graphs ({error})") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from error


def _by_id(path: Path, values: list[Any], ids: list[_Ids]) -> dict[str, Any]:
    entries = dict(zip(map(str, ids), values, strict=True))
    if len(entries) < len(values):
        raise InputError(f'{path}: each of its {len(values):,} entries needs an "image_id" of its own')
    return entries


def _is_keyed_by_image(value: Mapping[str, Any]) -> bool:
    return bool(value) and not value.keys() & {*_GRAPH_KEYS, *_Ids.__struct_fields__}


class _Indexed(Mapping[str, Any]):
    def __init__(self, path: Path) -> None:
        self._path = path
        name = f"scene-graphs/{_INDEX_FORMAT}-{file_digest(path)[:16]}"
        index = cached_arrays(name, self._index, f"Indexing {path.name} (first run only)")
        self._rows = {image_id: row for row, image_id in enumerate(index["ids"].tolist())}
        self._spans = index["spans"]

    def __getitem__(self, image_id: str) -> Any:
        start, length = self._spans[self._rows[image_id]].tolist()
        with self._path.open("rb") as stream:
            stream.seek(start)
            return msgspec.json.decode(stream.read(length))

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def _index(self) -> Arrays:
        """Where each value starts, and its length. `Raw` values are views of the file: no objects are built."""
        with self._path.open("rb") as stream:
            data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        text = memoryview(data)[len(codecs.BOM_UTF8) * (data[:3] == codecs.BOM_UTF8) :]
        values = msgspec.json.decode(text, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
        if isinstance(values, list) or not _is_keyed_by_image(values):
            listed = values if isinstance(values, list) else [msgspec.Raw(text)]
            values = _by_id(self._path, listed, [msgspec.json.decode(value, type=_Ids) for value in listed])
        spans, end = [], 0
        for value in values.values():
            start = data.find(value, end)
            spans.append((start, len(value)))
            end = start + len(value)
        return {"ids": np.array(list(values), dtype=str), "spans": np.array(spans, dtype=np.int64)}
