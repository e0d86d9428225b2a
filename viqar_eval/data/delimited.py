"""CSV and TSV as spreadsheets save them. Every cell stays text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from viqar_eval.data import keys
from viqar_eval.errors import InputError

_DELIMITERS = ",\t;|"
_HEADER_SEARCH_LINES = 30
_LONGEST_CELL = 2**31 - 1  # Our own limit on texts comes later, and names the id.


class _Header(NamedTuple):
    known: int
    line: int
    delimiter: str
    names: list[str]


def parse(
    text: str, name: str, known_keys: Iterable[str], is_spreadsheet: bool
) -> tuple[list[dict[str, str]], list[int]] | None:
    """Records and their line numbers; None for a file that is neither named nor headed like a table."""
    csv.field_size_limit(_LONGEST_CELL)
    stream = io.StringIO(text, newline="\n")
    header = _find_header(list(islice(stream, _HEADER_SEARCH_LINES)), set(map(keys.fold, known_keys)))
    if header.known < (1 if is_spreadsheet else 2):
        if is_spreadsheet and text.strip():
            raise InputError(
                f"{name}: no header row names an id, answer or rationale column; "
                "add one, or name the columns with --pred-key or --ref-key"
            )
        return None
    if twice := [column for column, times in Counter(filter(None, header.names)).items() if times > 1]:
        raise InputError(f"{name}, line {header.line}: two columns are named {twice[0]!r}")

    records, lines = [], []
    width = len(header.names)
    for line, cells in _rows(text, name, header):
        if not any(map(str.strip, cells)) or cells == header.names:
            continue
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under {width} columns; "
                f"a text that holds {header.delimiter!r} needs quotes around it"
            )
        if any(header.names[len(cells) :]):
            raise InputError(f"{name}, line {line}: the row is cut short, {len(cells)} cells of {width}")
        records.append({column: cell for column, cell in zip(header.names, cells, strict=False) if column})
        lines.append(line)
    return records, lines


def _find_header(lines: list[str], also_known: set[str]) -> _Header:
    """The line and delimiter that give the most column names that we know; the first on a tie."""
    best = _Header(0, 0, ",", [])
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            known = len({key for key in map(keys.fold, names) if keys.is_known(key) or key in also_known})
            if known > best.known:
                best = _Header(known, number, delimiter, names)
    return best


def _rows(text: str, name: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    # A lone CR is white space inside a text, but the csv module would end the row there.
    body = text.replace("\r\n", "\n").replace("\r", " ").split("\n")[header.line :]
    # Most TSV is written without quoting, so a quote there is text unless it wraps a whole cell.
    if header.delimiter == "\t" and not _is_well_quoted(body):
        yield from enumerate((line.split("\t") for line in body), header.line + 1)
        return
    reader = _reader(body, header.delimiter)
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: a quote is misplaced or never closed ({error})") from error


def _reader(lines: list[str], delimiter: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True)


def _is_well_quoted(lines: list[str]) -> bool:
    try:
        for _ in _reader(lines, "\t"):
            pass
    except csv.Error:
        return False
    return True
