"""An Excel workbook as the CSV text that it shows."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import time, timedelta

from python_calamine import CalamineError, CalamineWorkbook

from viqar_eval.errors import InputError, first_few

_STYLES = "xl/styles.xml"
_FORMAT_ID = re.compile(rb'numFmtId="(\d+)"')
_OWN_UNIT = re.compile(r'<numFmt (?=[^>]*formatCode="[^"]*(?:%|\$(?!-)|£|€|¥|\?/))[^>]*>'.encode())
_BUILT_IN_UNITS = {b"5", b"6", b"7", b"8", b"9", b"10", b"12", b"13"}
"""The numbers of Excel's own formats for money, percentages and fractions."""


def unpacked_size(data: bytes, name: str) -> int:
    with _as_a_workbook(name):
        return sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist())


def as_csv(data: bytes, name: str) -> str:
    with _as_a_workbook(name):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        every_sheet = (book.get_sheet_by_name(each, load_merged_cells=False) for each in book.sheet_names)
        sheets = [sheet for sheet in every_sheet if sheet.height]
        has_units = _has_units(zipfile.ZipFile(io.BytesIO(data)))
    if len(sheets) > 1:
        raise InputError(f"{name} has several sheets ({first_few([each.name for each in sheets])}); save one alone")
    rows = [row for sheet in sheets for row in sheet.to_python(skip_empty_area=False)]
    if has_units or any(isinstance(cell, (time, timedelta)) for row in rows for cell in row):
        raise InputError(
            f"{name} has cells such as 50%, $5 or 3:30, which a workbook holds as other numbers; "
            "save the sheet as CSV, which keeps them as they are shown"
        )
    csv.writer(stream := io.StringIO()).writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows
    )
    return stream.getvalue()


def _has_units(archive: zipfile.ZipFile) -> bool:
    """calamine gives a cell's value, but not its format."""
    styles = archive.read(_STYLES) if _STYLES in archive.namelist() else b""
    units = _BUILT_IN_UNITS.union(*map(_FORMAT_ID.findall, _OWN_UNIT.findall(styles)))
    used = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs>")[0]
    return not units.isdisjoint(_FORMAT_ID.findall(used))


@contextmanager
def _as_a_workbook(name: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: it is a saved run or another zip; give JSON, CSV, text or a workbook") from error
