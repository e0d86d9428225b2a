"""Any source as a table of records: the container formats, whatever dataset they hold."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NoReturn

from viqar_eval.data import delimited, json_text, keys
from viqar_eval.errors import InputError, did_you_mean, first_few
from viqar_eval.files import StrPath, read_bytes

Source = StrPath | Iterable[Any]
"""A path ("-" is standard input), a list of texts or of dicts, a dict by id, a DataFrame or a `datasets.Dataset`."""

Record = dict[str, Any]

BARE_TEXT = "text"
"""The key under which a value that is not a record is filed."""
ROW = "#"
"""A key that every table has: the number of the record, counted from 0."""

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_LINES = 5_000_000

_STARTS_LIKE_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{"])')
# An earlier one wins: COCO's annotations over its images, and ScienceQA's raw outputs over its results.
_WRAPPERS = ("annotations", "outputs", "logs", "questions", "data", "items", "predictions", "references", "results")


@dataclass(frozen=True)
class Table:
    name: str
    records: list[Record]
    places: Sequence[int]
    """Where each record is, counted in `unit`s from 1."""
    unit: str = "entry"
    header: Record | None = None
    """The other keys of a JSON object that wrapped the records."""
    is_sheet: bool = False
    """Every value is the text of a cell."""
    has_index_for_ids: bool = False
    """Its ids are the keys of a JSON object, which pandas fills with row numbers if it has nothing else."""
    has_row_numbers_for_ids: bool = False
    """Its ids are a DataFrame's index that may only remember where the rows once stood."""
    rows: Sequence[int] | None = None
    """The records' numbers, if some were left out."""

    @cached_property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.records)))

    def has(self, key: str) -> bool:
        is_path = key == ROW or key.partition(".")[0] in self.keys
        return key in self.keys or (is_path and any(value is not None for value in self.column(key)))

    def require(self, key: str, purpose: str = "") -> None:
        if not self.has(key):
            hint = did_you_mean(key, map(str, self.keys))
            raise InputError(f"{self.name} has no key {key!r}{purpose}{hint}; it has {first_few(self.keys, 12)}")

    def column(self, key: str) -> list[Any]:
        """A dotted key, such as `doc.answers.0`, reaches into the records."""
        if key == ROW and key not in self.keys:
            return list(self.rows or range(len(self.records)))
        if "." in str(key) and key not in self.keys:
            return [reduce(_step, key.split("."), record) for record in self.records]
        return list(map(dict.get, self.records, repeat(key)))

    def place(self, index: int) -> str:
        return f"{self.unit} {self.places[index]}"

    def fail(self, index: int, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, {self.place(index)}: {problem}")

    def only(self, indices: Sequence[int]) -> "Table":
        rows = self.rows or range(len(self.records))
        records, places = [self.records[index] for index in indices], [self.places[index] for index in indices]
        return replace(self, records=records, places=places, rows=[rows[index] for index in indices])

    def nested(self, key: str, unit: str) -> "Table":
        """The records that are listed under `key`, each with the other values of the record that lists it."""
        records = []
        for index, outer in enumerate(self.records):
            listed = outer.get(key) or []
            if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
                self.fail(index, f"its {key!r} must be a list of objects")
            shared = {name: value for name, value in outer.items() if name != key}
            records += [shared | each for each in listed]
        if not records:
            raise InputError(f"{self.name}: it has no {unit}")
        return Table(self.name, records, range(1, len(records) + 1), unit)


def read_table(source: Source, role: str, known_keys: Iterable[str] = (), deferred: Collection[str] = ()) -> Table:
    """
    Args:
        role: What to call a source that has no path.
        known_keys: They help to find the header of a spreadsheet.
        deferred: Keys of long lists. In JSON Lines, their entries stay `msgspec.Raw` until they are needed.
    """
    if isinstance(source, str | os.PathLike):
        table = _from_file(os.fspath(source), role, known_keys, deferred)
    elif hasattr(source, "iloc"):
        table = _from_pandas(source, role)
    elif hasattr(source, "to_dicts"):  # polars
        table = _from_values(source.to_dicts(), role, unit="row")
    elif hasattr(source, "with_format"):  # Hugging Face's datasets. As Arrow, no image is decoded.
        if isinstance(source, Mapping):
            raise InputError(f"the {role} have several splits ({first_few(list(source))}); pick one")
        batches = source.with_format("arrow").iter(1000)
        table = _from_values([record for batch in batches for record in batch.to_pylist()], role, unit="row")
    elif isinstance(source, Mapping):
        table = _from_mapping(source, role, role)
    elif isinstance(source, Iterable) and not isinstance(source, Set | bytes):
        table = _from_values(list(source), role)
    else:
        raise InputError(f"{role} must be a path, a list, a dict or a DataFrame, not {type(source).__name__}")
    if not table.records:
        raise InputError(f"{table.name}: it is empty")
    return table


def read_text(path: StrPath) -> str:
    """A file's text, unzipped if need be, with LF or CRLF line ends."""
    return _decoded(_unzipped(path), os.fspath(path))


def _unzipped(path: StrPath) -> bytes:
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: {error}") from error
        _limit_size(len(data), os.fspath(path))
    return data


def _limit_size(unpacked: int, name: str) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(f"{name}: it unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")


def _limit_lines(lines: int, name: str) -> None:
    if lines > MAX_LINES:
        raise InputError(f"{name}: it has {lines:,} lines; the limit is {MAX_LINES:,}")


def _decoded(data: bytes, name: str) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error
    return text if "\n" in text else text.replace("\r", "\n")


def _from_file(path: str, role: str, known_keys: Iterable[str], deferred: Collection[str]) -> Table:
    data = _unzipped(path)
    name = "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if data.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return _from_arrow(data, name)
    if data.startswith(b"PK\x03\x04"):
        from viqar_eval.data import workbooks

        _limit_size(workbooks.unpacked_size(data, name), name)
        text, suffix = workbooks.as_csv(data, name), ".csv"
    elif records := json_text.parse_lines(data, deferred):
        return Table(name, records, range(1, len(records) + 1), "line")
    else:
        text = _decoded(data, name)
    if not text:
        return Table(name, [], [])
    if suffix in {".json", ".jsonl", ".ndjson"} or (
        _STARTS_LIKE_JSON.match(text) and (suffix != ".txt" or text.rstrip().endswith(("]", "}")))
    ):
        return _from_json(text, name, role)
    _limit_lines(text.count("\n"), name)
    if rows := delimited.parse(text, name, known_keys, is_spreadsheet=suffix in {".csv", ".tsv"}):
        return Table(name, *rows, unit="line", is_sheet=True)
    return _from_values(text.removesuffix("\n").split("\n"), name, unit="line")


def _from_arrow(data: bytes, name: str) -> Table:
    """Parquet, or Arrow as a file or as the stream that Hugging Face's datasets save."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        if data.startswith(b"PAR1"):
            _limit_lines((file := pq.ParquetFile(pa.BufferReader(data))).metadata.num_rows, name)
            table = file.read()
        else:
            table = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()
        return _from_pandas(table.to_pandas(integer_object_nulls=True), name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: this Parquet or Arrow file is damaged ({error})") from error


def _from_json(text: str, name: str, role: str) -> Table:
    values, lines = json_text.parse(text, name)
    if len(values) == 1 and isinstance(values[0], list):
        return _from_values(values[0], name)
    if len(values) == 1 and isinstance(values[0], dict):
        return _from_mapping(values[0], name, role, lines[0])
    return Table(name, _as_records(values), lines, "line")


def _from_mapping(mapping: Mapping[Any, Any], name: str, role: str, line: int = 1) -> Table:
    """One object may be a DataFrame, wrap the records, map ids to records, hold columns, or be the only record."""
    if frame := _from_pandas_json(mapping, name):
        return frame
    if wrapper := _wrapper_key(mapping, role):
        inner, header = mapping[wrapper], {key: value for key, value in mapping.items() if key != wrapper}
        table = _from_values(inner, name) if isinstance(inner, list) else _from_mapping(inner, name, role)
        return replace(table, header=header)
    if not keys.name_a_record(mapping.keys()):
        return _indexed(_as_records(list(mapping.values())), list(mapping), name)
    if any(isinstance(value, str) or not isinstance(value, Sized) for value in mapping.values()):
        return Table(name, [dict(mapping)], [line], "line")
    # Lists or arrays, as in a batch of a dataset, or dicts by row, as pandas writes JSON.
    columns = {key: each if isinstance(each, dict) else dict(enumerate(each)) for key, each in mapping.items()}
    rows = next(iter(columns.values())).keys()
    if any(column.keys() != rows for column in columns.values()):
        raise InputError(f"{name}: its columns do not all have the same rows")
    records = [{key: column[row] for key, column in columns.items()} for row in rows]
    has_index = all(isinstance(each, dict) for each in mapping.values())
    return _indexed(records, list(rows), name) if has_index else _from_values(records, name)


def _from_pandas_json(mapping: Mapping[Any, Any], name: str) -> Table | None:
    """The orients `split` and `table`."""
    rows, index = mapping.get("data"), mapping.get("index")
    if not isinstance(rows, list) or not (mapping.keys() & {"columns", "index", "schema"}):
        return None
    try:
        if "columns" in mapping:
            rows = [dict(zip(map(str, mapping["columns"]), row, strict=True)) for row in rows]
        elif "schema" in mapping and mapping["schema"].get("primaryKey") == ["index"]:
            index = [row["index"] for row in rows]
        return _from_values(rows, name) if index is None else _indexed(_as_records(rows), index, name)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name}: its rows do not fit its columns and its index") from error


def _indexed(records: list[Record], index: list[Any], name: str) -> Table:
    """The index is the id, unless it is a number beside an id of the record's own, as pandas leaves it."""
    table = _from_values(records, name)
    is_second = any(map(keys.names_an_item, table.keys)) and all(str(each).isdigit() for each in index)
    key = "index" if is_second else "id"
    records = [record | {key: each} for record, each in zip(records, index, strict=True)]
    return replace(table, records=records, has_index_for_ids=not is_second)


def _wrapper_key(mapping: Mapping[Any, Any], role: str) -> Any:
    """The key under which an object with a few other facts holds all the records, if it does."""
    containers = {key: value for key, value in mapping.items() if isinstance(value, list | dict) and value}
    is_record = keys.name_a_record(mapping.keys() - set(_WRAPPERS))
    for key in filter(containers.__contains__, (role, *_WRAPPERS)):
        if isinstance(inner := containers[key], list):
            if isinstance(inner[0], dict):
                return key
        elif not is_record and (len(containers) == 1 or not keys.name_a_record(mapping.keys())):
            return key
    if len(containers) == 1 and not is_record:
        ((key, inner),) = containers.items()
        if isinstance(inner, list) and isinstance(inner[0], dict) and str(key).isalpha():
            return key if keys.name_a_record(inner[0].keys()) else None
    return None


def _from_pandas(data: Any, name: str) -> Table:
    """A DataFrame or a Series. Its index is the id if no column is, unless it only counts the rows."""
    frame = data.to_frame(BARE_TEXT) if data.ndim == 1 else data.rename(columns=str)
    index, rows, is_shuffled = frame.index, list(range(len(frame))), False
    if any(level is not None and level not in frame.columns for level in index.names):
        frame = frame.reset_index().rename(columns=str)
    elif index.is_unique and list(index) != rows and not any(map(keys.names_an_id, frame)):
        frame, is_shuffled = frame.assign(id=index), set(index) == set(rows)
    if not frame.columns.is_unique:
        raise InputError(f"{name}: two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    table = _from_values(frame.astype(object).where(frame.notna(), None).to_dict("records"), name, unit="row")
    return replace(table, has_row_numbers_for_ids=is_shuffled)


def _from_values(values: list[Any], name: str, unit: str = "entry") -> Table:
    return Table(name, _as_records(values), range(1, len(values) + 1), unit)


def _as_records(values: list[Any]) -> list[Record]:
    return [value if isinstance(value, dict) else {BARE_TEXT: value} for value in values]


def _step(value: Any, part: str) -> Any:
    if isinstance(value, dict):
        return value.get(part)
    is_list = isinstance(value, list) or getattr(value, "ndim", 0) == 1
    return value[int(part)] if is_list and part.isdecimal() and int(part) < len(value) else None
