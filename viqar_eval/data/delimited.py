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
    opening, also_known = list(islice(stream, _HEADER_SEARCH_LINES)), set(map(keys.fold, known_keys))
    header = _find_header(opening, also_known)
    looks_like_a_table = header.known > 1 and (header.line == 1 or header.delimiter == "\t")
    if not (header.known if is_spreadsheet else looks_like_a_table):
        if is_spreadsheet and text.strip():
            raise InputError(
                f"{name}: no header row names an id, answer or rationale column; "
                "add one, or name the columns with --pred-key or --ref-key"
            )
        return None
    if twice := [column for column, times in Counter(filter(None, header.names)).items() if times > 1]:
        raise InputError(f"{name}, line {header.line}: two columns are named {twice[0]!r}")
    if len(list(filter(None, header.names))) == 1:
        _refuse_a_title(opening[header.line :], header, also_known, name)

    records, lines = [], []
    width = len(header.names)
    # pandas gives its index no name.
    columns = [header.names[0] or "Unnamed: 0", *header.names[1:]]
    for line, cells in _rows(text, name, header):
        is_empty_text = width == 1 and cells == [""] and header.delimiter != "\t"  # Written as "".
        if not (any(map(str.strip, cells)) or is_empty_text) or cells == header.names:
            continue
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under {width} columns; "
                f"a text that holds {header.delimiter!r} needs quotes around it"
            )
        if any(header.names[len(cells) :]):
            raise InputError(f"{name}, line {line}: the row is cut short, {len(cells)} cells of {width}")
        records.append({column: cell for column, cell in zip(columns, cells, strict=False) if column})
        lines.append(line)
    for column in filter(None, columns):
        _restore_integers(records, column)
    return records, lines


def _refuse_a_title(below: list[str], header: _Header, also_known: set[str], name: str) -> None:
    """In a file of one column, a title such as `Predictions` looks just like a header."""
    first = next((cell for line in below if (cell := line.strip(f'{_DELIMITERS}" \r\n'))), "")
    if first not in header.names and (keys.is_known(first) or keys.fold(first) in also_known - {""}):
        title = "".join(header.names)
        raise InputError(f"{name}: {title!r} and {first!r} could each be the header; delete the one that is a title")


def _restore_integers(records: list[dict[str, str]], column: str) -> None:
    """pandas writes a column of integers as 2.0 if it has a gap."""
    cells = [record.get(column, "") for record in records]
    if "" in cells and all(not cell or (cell.endswith(".0") and cell[:-2].isdigit()) for cell in cells):
        for record, cell in zip(records, cells, strict=True):
            record[column] = cell.removesuffix(".0")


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
    if header.delimiter == "\t" and not _is_quoted(body, len(header.names)):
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


def _is_quoted(lines: list[str], width: int) -> bool:
    """Whether the quotes make sense as quoting: they parse, and join no lines that are whole rows by themselves."""
    try:
        rows = sum(1 for _ in _reader(lines, "\t"))
    except csv.Error:
        return False
    return rows == len(lines) or any(line and line.count("\t") != width - 1 for line in lines)
