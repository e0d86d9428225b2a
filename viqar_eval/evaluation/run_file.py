"""The file of a saved run: a zip of `run.json` and the rows as little-endian float64. Nothing is pickled.

Format 2 added how the files were read, the user's own facts, the items' reasons, and rows of NaN for unscored items.
"""

import io
import os
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from viqar_eval.data.records import Field, Item, Reading
from viqar_eval.errors import InputError
from viqar_eval.files import RUN_FILE, StrPath, atomic_write, check_outputs, read_bytes
from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.plugins import installed_plugins
from viqar_eval.metrics.registry import find_metric, metric_names
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.tally import MEAN, Measurement

FORMAT = 2

_INDEX = "run.json"
_ROW_TYPE = "<f8"


class _Version(msgspec.Struct):
    format: int


class _StoredMeasurement(msgspec.Struct, omit_defaults=True):
    field: str
    metric: str
    signature: str
    formula: str
    rows: str | None
    """The zip member that holds them. Metrics that share rows share it."""
    reason: str | None = None
    is_missing: bool = False
    item_reasons: dict[str, str] = {}


class _StoredRun(_Version):
    name: str
    notes: list[str]
    by: tuple[str, ...]
    resampling: Resampling
    measurements: list[_StoredMeasurement]
    items: list[Item]
    predictions: dict[Field, list[str]]
    details: dict[str, list[Any]]
    chance: dict[str, float]
    reading: Reading | None = None
    meta: dict[str, str] = {}


def write_run_file(path: StrPath, measurements: list[Measurement], **rest: Any) -> None:
    """Takes the fields of a `Run`."""
    check_outputs([(path, RUN_FILE)])
    distinct = {id(each.rows): each.rows for each in measurements if each.rows is not None}
    members = {key: f"rows/{number}.f64" for number, key in enumerate(distinct)}
    stored = [_stored(each, members.get(id(each.rows))) for each in measurements]
    index = _StoredRun(FORMAT, measurements=stored, **rest)
    contents = {_INDEX: msgspec.json.encode(index)}
    contents |= {members[key]: rows.astype(_ROW_TYPE).tobytes() for key, rows in distinct.items()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:  # It seeks, which a pipe cannot.
        for member, data in contents.items():
            # ZipInfo's fixed date makes equal runs equal files, so a committed baseline changes only when it must.
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    with atomic_write(path) as stream:
        stream.write(packed.getbuffer())


def is_saved_run(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source) and RUN_FILE.describes(source)


def read_run_file(source: StrPath) -> dict[str, Any]:
    """The fields of a `Run`."""
    data = read_bytes(source)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _read(archive, source)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, msgspec.DecodeError) as error:
        problem = "the saved run is damaged" if re.match(RUN_FILE.start, data, re.DOTALL) else "this is not a saved run"
        raise InputError(f"{source}: {problem}; `viqar-eval score PREDS REFS -o RUN` writes one") from error


def _read(archive: zipfile.ZipFile, path: StrPath) -> dict[str, Any]:
    index = archive.read(_INDEX)
    if (version := msgspec.json.decode(index, type=_Version).format) not in range(1, FORMAT + 1):
        raise InputError(f"{path}: this run has format {version}; upgrade viqar-eval, which here reads {FORMAT}")
    stored = msgspec.json.decode(index, type=_StoredRun)
    if version == 1:
        stored.items = list(map(_with_image, stored.items))
    rows: dict[str | None, Floats] = {
        member: np.frombuffer(archive.read(member), _ROW_TYPE).reshape(len(stored.items), -1)
        for member in filter(None, {each.rows for each in stored.measurements})
    }
    fields = {name: value for name, value in msgspec.structs.asdict(stored).items() if name != "format"}
    return fields | {"measurements": [_restore(each, rows.get(each.rows)) for each in stored.measurements]}


def _with_image(item: Item) -> Item:
    """Format 1 kept the names of an item's files among its other values."""
    image = next(filter(None, map(item.extra.get, ("image", "img_fn", "image_name"))), None)
    boxes = item.extra.get("metadata_fn")
    return msgspec.structs.replace(item, image=str(image) if image else None, boxes=str(boxes) if boxes else None)


def _stored(each: Measurement, rows: str | None) -> _StoredMeasurement:
    why = each.reason, each.is_missing, dict(each.item_reasons)
    return _StoredMeasurement(each.field, each.metric, each.signature, each.formula, rows, *why)


def _restore(stored: _StoredMeasurement, rows: Floats | None) -> Measurement:
    found = Measurement(
        stored.field, stored.metric, stored.signature, rows, stored.formula, item_reasons=stored.item_reasons
    )
    if stored.formula == MEAN:
        return replace(found, reason=stored.reason, is_missing=stored.is_missing)
    # Only an installed name is looked up: a run must not be able to name a file to execute.
    if stored.formula in metric_names() or stored.formula in installed_plugins():
        return replace(found, finalize=find_metric(stored.formula).finalize)
    reason = f"its formula belongs to the plug-in {stored.formula}, which must be installed as an entry point"
    return replace(found, rows=None, reason=reason, is_missing=True)
