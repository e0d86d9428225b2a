"""Bottom-up attention features (Anderson et al., 2018): the original base64 TSV, or an `.npz` file for each image."""

import zlib
from base64 import b64decode
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from viqar_eval.errors import InputError
from viqar_eval.model.backbone import WHOLE_IMAGE, as_fractions
from viqar_eval.model.responses import Array
from viqar_eval.model.shelf import stamp_of
from viqar_eval.model.store import BOX

_COLUMNS = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
_FEATURE_KEYS, _BOX_KEYS = ("features", "x", "feat"), ("boxes", "bbox")


class Reader(NamedTuple):
    """One image's regions, not yet decoded."""

    read: Callable[[], Array]
    stamp: Callable[[], str]


def index_bottom_up(source: Path) -> dict[str, Reader]:
    """By what a file or a folder calls each image."""
    if not source.exists():
        raise InputError(f"{source}: No such file or directory")
    readers: dict[str, Reader] = {}
    for path in sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]:
        if path.suffix == ".npz":
            name = path.relative_to(source).as_posix() if source.is_dir() else path.name
            readers[name.removesuffix(".npz")] = Reader(partial(_read_npz, path), partial(_stamp_file, path))
        elif ".tsv" in path.suffixes or path == source:  # The original comes in parts: .tsv.0, .tsv.1
            readers |= _index_tsv(path)
    if not readers:
        raise InputError(f"{source} holds no .tsv or .npz features")
    return readers


def _stamp_file(path: Path) -> str:
    return stamp_of(path.read_bytes())


def _index_tsv(path: Path) -> dict[str, Reader]:
    readers: dict[str, Reader] = {}
    offset = 0
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            name = line[: line.find(b"\t")].decode("utf-8-sig", "replace")
            if not line.isspace() and name != _COLUMNS[0]:
                if line.count(b"\t") != len(_COLUMNS) - 1:
                    raise InputError(f"{path}, line {number}: it must have the columns {', '.join(_COLUMNS)}")
                readers[name] = Reader(partial(_read_line, path, offset, number), partial(str, stamp_of(line.rstrip())))
            offset += len(line)
    return readers


def _read_line(path: Path, offset: int, number: int) -> Array:
    with path.open("rb") as stream:
        stream.seek(offset)
        _, width, height, count, *encoded = stream.readline().split(b"\t")
    try:
        # Written by Python 3, a column is the `repr` of its bytes.
        decoded = (b64decode(each.removeprefix(b"b'")) for each in encoded)
        boxes, features = (np.frombuffer(each, "<f4").reshape(int(count), -1) for each in decoded)
        return _rows(features, as_fractions(boxes, float(width), float(height)))
    except ValueError as error:
        raise InputError(f"{path}, line {number}: the features are damaged or cut short ({error})") from error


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
