"""Bottom-up features (Anderson et al., 2018): the original or LXMERT's base64 TSV, or an `.npz` file for each image."""

import zlib
from base64 import b64decode
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from viqar_eval import progress
from viqar_eval.errors import InputError
from viqar_eval.model.features.array_files import source_digest
from viqar_eval.model.features.boxes import BOX, WHOLE_IMAGE, Array, as_fractions
from viqar_eval.store import Store, file_digest

_COLUMNS = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
_LXMERT_COLUMNS = 10
"""Also e-ViL's. Its height comes before its width, and four columns of classes before the last three."""
_FEATURE_KEYS, _BOX_KEYS = ("features", "x", "feat"), ("boxes", "bbox")
_BUFFER_BYTES = 1 << 19
"""Room for a line of 36 regions."""

_Index = list[tuple[str, int, int, str]]
_INDEXES = Store("tsv-indexes", _Index)


class _Place(NamedTuple):
    """Where one image's regions are."""

    path: Path
    line: int = 0
    """Counted from 1 in a TSV file; an `.npz` file has none."""
    offset: int = 0
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)


class BottomUp:
    """A file or a folder of regions, by what it calls each image."""

    def __init__(self, source: Path) -> None:
        if not source.exists():
            raise InputError(f"{source}: No such file or directory")
        self._places: dict[str, list[_Place]] = defaultdict(list)
        for path in sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]:
            if path.suffix == ".npz":
                name = path.relative_to(source).as_posix() if source.is_dir() else path.name
                self._places[name.removesuffix(".npz")].append(_Place(path))
            elif ".tsv" in path.suffixes or path == source:  # The original comes in parts: .tsv.0, .tsv.1
                for name, line, offset, digest in _index_tsv(path):
                    self._places[name].append(_Place(path, line, offset, digest))
        if not self._places:
            raise InputError(f"{source} holds no .tsv or .npz features")
        self.names = self._places.keys()

    def digest(self, name: str, like: str = "") -> str:
        """Refuses a name that stands for two images, as a number may in a folder of several datasets."""
        digests = {place.digest or source_digest([place.path], like): place for place in self._places[name]}
        if len(digests) > 1:
            first, second, *_ = digests.values()
            raise InputError(f"{first} and {second} give different features for {name}; keep one of them")
        return next(iter(digests))

    def read(self, name: str) -> Array:
        place = self._places[name][0]
        return _read_line(place) if place.line else _read_npz(place.path)


def _index_tsv(path: Path) -> _Index:
    """Each image's name, line and offset, and a CRC-32 of the line."""
    if (index := _INDEXES.get(key := file_digest(path))) is not None:
        return index
    index, offset = [], 0
    with path.open("rb", _BUFFER_BYTES) as stream, progress.task(f"Indexing {path}"):
        for number, line in enumerate(stream, 1):
            name = line[: line.find(b"\t")].decode("utf-8-sig", "replace")
            if not line.isspace() and name not in ("image_id", "img_id"):
                if line.count(b"\t") + 1 not in (len(_COLUMNS), _LXMERT_COLUMNS):
                    raise InputError(
                        f"{path}, line {number}: it must have the columns {', '.join(_COLUMNS)}, or LXMERT's ten"
                    )
                index.append((name, number, offset, str(zlib.crc32(line.rstrip()))))
            offset += len(line)
    _INDEXES.put(key, index)
    return index


def _read_line(place: _Place) -> Array:
    with place.path.open("rb", _BUFFER_BYTES) as stream:
        stream.seek(place.offset)
        _, width, height, *classes, count, encoded_boxes, encoded_features = stream.readline().split(b"\t")
    if classes:
        width, height = height, width
    try:
        # Written by Python 3, a column is the `repr` of its bytes.
        decoded = (b64decode(each.removeprefix(b"b'")) for each in (encoded_boxes, encoded_features))
        boxes, features = (np.frombuffer(each, "<f4").reshape(int(count), -1) for each in decoded)
        return _rows(features, as_fractions(boxes, float(width), float(height)))
    except ValueError as error:
        raise InputError(f"{place}: the features are damaged or cut short ({error})") from error


def _read_npz(path: Path) -> Array:
    try:
        with np.load(path, allow_pickle=False) as file:
            features, boxes = (next((file[k] for k in keys if k in file), None) for keys in (_FEATURE_KEYS, _BOX_KEYS))
            if features is None or features.ndim != 2:
                raise ValueError(f"it has no table of regions under {' or '.join(_FEATURE_KEYS)}")
            if boxes is None:
                return _rows(features, np.tile(WHOLE_IMAGE, (len(features), 1)))
            size = [file[key].item() for key in ("image_w", "image_h") if key in file]
            size = size or boxes[:, 2:BOX].max(axis=0).tolist()
            return _rows(features if len(features) == len(boxes) else features.T, as_fractions(boxes[:, :BOX], *size))
    except (ValueError, TypeError, IndexError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot read its features ({error})") from error


def _rows(features: Array, boxes: Array) -> Array:
    if not features.size or len(features) != len(boxes):
        raise ValueError(f"features of shape {features.shape} do not fit {len(boxes)} boxes")
    rows = np.hstack([features, boxes])
    if not (np.abs(rows) <= np.finfo(np.float16).max).all():
        raise ValueError("some values are not numbers, or are too large for half precision")
    return np.ascontiguousarray(rows, np.float16)
