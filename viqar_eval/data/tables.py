"""Any source as a table of records: the container formats, whatever dataset they hold."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

from viqar_eval.data import delimited, json_text, keys
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath, read_bytes

Source = StrPath | Iterable[Any]
"""A path ("-" is standard input), a list of texts or of dicts, a dict by id, or a DataFrame."""

Record = dict[str, Any]

BARE_TEXT = "text"
"""The key under which a value that is not a record is filed."""

_BINARY_KINDS = {b"PK\x03\x04": "a saved run, a workbook or another zip", b"PAR1": "a Parquet file"}
_STARTS_LIKE_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{"])')
_WRAPPERS = ("annotations", "data", "items", "predictions", "references", "results")


@dataclass(frozen=True)
class Table:
    name: str
    records: list[Record]
    places: Sequence[int]
    """Where each record is, counted in `unit`s from 1."""
    unit: str = "entry"
    header: Record | None = None
    """The other keys of a JSON object that wrapped the records."""
    has_row_numbers_for_ids: bool = False
    """Its ids are a pandas index that may only remember where the rows once stood."""

    @cached_property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.records)))

    def column(self, key: str) -> list[Any]:
        return [record.get(key) for record in self.records]

    def place(self, index: int) -> str:
        return f"{self.unit} {self.places[index]}"

    def fail(self, index: int, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, {self.place(index)}: {problem}")

    def only(self, indices: list[int]) -> "Table":
        return replace(self, records=[self.records[i] for i in indices], places=[self.places[i] for i in indices])


def read_table(source: Source, role: str, known_keys: Iterable[str] = ()) -> Table:
    """`role` names a source that has no path. `known_keys` help to find the header of a spreadsheet."""
    if isinstance(source, str | os.PathLike):
        table = _from_file(os.fspath(source), known_keys)
    elif hasattr(source, "iloc"):
        table = _from_pandas(source, role)
    elif hasattr(source, "to_dicts"):  # polars
        table = _from_values(source.to_dicts(), role, unit="row")
    elif isinstance(source, Mapping):
        table = _from_mapping(source, role)
    elif isinstance(source, Iterable) and not isinstance(source, Set | bytes):
        table = _from_values(list(source), role)
    else:
        raise InputError(f"{role} must be a path, a list, a dict or a DataFrame, not {type(source).__name__}")
    if not table.records:
        raise InputError(f"{table.name}: it is empty")
    return table


def read_text(path: StrPath) -> str:
    """A file's text, unzipped if need be, with LF or CRLF line ends."""
    data = read_bytes(path)
    if kind := _BINARY_KINDS.get(data[:4]):
        raise InputError(f"{path}: it is {kind}; give JSON, CSV or text")
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from error
    return text if "\n" in text else text.replace("\r", "\n")


def _from_file(path: str, known_keys: Iterable[str]) -> Table:
    text = read_text(path)
    name = "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if not text:
        return Table(name, [], [])
    if suffix in {".json", ".jsonl", ".ndjson"} or (
        _STARTS_LIKE_JSON.match(text) and (suffix != ".txt" or text.rstrip().endswith(("]", "}")))
    ):
        return _from_json(text, name)
    is_spreadsheet = suffix in {".csv", ".tsv"}
    if rows := delimited.parse(text, name, known_keys, is_spreadsheet):
        return Table(name, *rows, unit="line")
    return _from_values(text.removesuffix("\n").split("\n"), name, unit="line")


def _from_json(text: str, name: str) -> Table:
    values, lines = json_text.parse(text, name)
    if len(values) == 1 and isinstance(values[0], list):
        return _from_values(values[0], name)
    if len(values) == 1 and isinstance(values[0], dict):
        return _from_mapping(values[0], name, lines[0])
    return Table(name, _as_records(values), lines, "line")


def _from_mapping(mapping: Mapping[Any, Any], name: str, line: int = 1) -> Table:
    """One object may wrap a list of records, map ids to records, hold columns, or be the only record."""
    if wrapper := _wrapper_key(mapping):
        inner, header = mapping[wrapper], {key: value for key, value in mapping.items() if key != wrapper}
        return replace(
            _from_values(inner, name) if isinstance(inner, list) else _from_mapping(inner, name), header=header
        )
    if not keys.name_a_record(mapping.keys()):
        records = _as_records(list(mapping.values()))
        return _from_values([{**record, "id": key} for key, record in zip(mapping, records, strict=True)], name)
    if any(isinstance(value, str) or not isinstance(value, Sized) for value in mapping.values()):
        return Table(name, [dict(mapping)], [line], "line")
    # Lists or arrays, as in a batch of a dataset, or dicts by row, as pandas writes JSON.
    columns = {key: each if isinstance(each, dict) else dict(enumerate(each)) for key, each in mapping.items()}
    rows = next(iter(columns.values())).keys()
    if any(column.keys() != rows for column in columns.values()):
        raise InputError(f"{name}: its columns do not all have the same rows")
    return _from_values([{key: column[row] for key, column in columns.items()} for row in rows], name)


def _wrapper_key(mapping: Mapping[Any, Any]) -> Any:
    """The key under which an object with a few other facts holds all the records, if it does."""
    containers = {key: value for key, value in mapping.items() if isinstance(value, list | dict) and value}
    for key, inner in containers.items():
        first = inner[0] if isinstance(inner, list) else None
        if key in _WRAPPERS and (isinstance(first, dict) or (len(containers) == 1 and isinstance(inner, dict))):
            return key
        if (
            len(containers) == 1
            and isinstance(first, dict)
            and not keys.name_a_record(mapping.keys())
            and keys.name_a_record(first.keys())
            and str(key).isalpha()
        ):
            return key
    return None


def _from_pandas(data: Any, name: str) -> Table:
    """A DataFrame or a Series. Its index is the id if no column is, unless it only counts the rows."""
    frame = data.to_frame(BARE_TEXT) if data.ndim == 1 else data.rename(columns=str)
    index, rows, is_shuffled = frame.index, list(range(len(frame))), False
    if any(level is not None and level not in frame.columns for level in index.names):
        frame = frame.reset_index().rename(columns=str)
    elif index.is_unique and list(index) != rows and not any(map(keys.names_an_id, frame)):
        frame, is_shuffled = frame.assign(id=index), set(index) == set(rows)
    table = _from_values(frame.astype(object).where(frame.notna(), None).to_dict("records"), name, unit="row")
    return replace(table, has_row_numbers_for_ids=is_shuffled)


def _from_values(values: list[Any], name: str, unit: str = "entry") -> Table:
    return Table(name, _as_records(values), range(1, len(values) + 1), unit)


def _as_records(values: list[Any]) -> list[Record]:
    return [value if isinstance(value, dict) else {BARE_TEXT: value} for value in values]
