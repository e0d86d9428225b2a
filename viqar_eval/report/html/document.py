"""One HTML file from a template, its styles, its scripts and their data."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from viqar_eval.files import StrPath, atomic_write
from viqar_eval.report.grid import Cell, Grid, printable, to_csv

_DATA_OPENS = b'<script type="application/json" id="data">'
_FOLDERS = re.compile(
    r"""(?<![\w.)\]…])(?<!:/) (?:[A-Za-z]:(?=\\)|~|\\)? (?<!:(?=//)) [/\\] (?!\s)  # A root, but not a URL's.
    (?: (?: (?![:,;]\s|\.\w+\s|\s[/\\~]) [^/\\|\n] )+ [/\\] )+  # Folders. Their names may hold spaces, but no clause.
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+")
_LONG_TEXT = 16
"""In a table, a longer text may be broken inside a word."""


def without_folders(text: str) -> str:
    r"""A message with each absolute path cut down to its last name, since a page is passed on.

    >>> without_folders("/home/Jo Lee/a.json has no answers, so /tmp/b.json was read (see ~/x/y.txt and C:\\me\\z.csv)")
    'a.json has no answers, so b.json was read (see y.txt and z.csv)'
    >>> without_folders("model=hf:/data/me/bert|url=http://localhost/v1/chat|yes/no/maybe, n/a")
    'model=hf:bert|url=http://localhost/v1/chat|yes/no/maybe, n/a'
    """
    return _FOLDERS.sub("", text)


def render_page(name: str, scripts: Sequence[str], data: object, package: str = __package__, **context: Any) -> str:
    """Fill `NAME.html`, styled by `NAME.css`, from the `templates` folder of `package`.

    The scripts are joined into one module and find `data` under that name. The page's content security policy
    lets that module alone run, and lets nothing be fetched.
    """
    return b"".join(_parts(name, scripts, data, package, context)).decode()


def write_page(
    path: StrPath, name: str, scripts: Sequence[str], data: object, package: str = __package__, **context: Any
) -> None:
    """As `render_page`, without the copies that joining a large page takes."""
    with atomic_write(path) as stream:
        stream.writelines(_parts(name, scripts, data, package, context))


def _parts(name: str, scripts: Sequence[str], data: object, package: str, context: dict[str, Any]) -> list[bytes]:
    templates = _templates(package)
    script = _inline(package, "base.js", *scripts)
    page = templates.get_template(f"{name}.html").render(
        style=_inline(package, "base.css", *context.pop("styles", ()), f"{name}.css"),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **context,
    )
    before, opening, after = page.encode().partition(_DATA_OPENS)
    return [before, opening, msgspec.json.encode(data).replace(b"<", rb"\u003c"), after]  # No text can end its element.


@cache
def _loader(package: str) -> jinja2.BaseLoader:
    return jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])


@cache
def _templates(package: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=_loader(package), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"printable": printable, "shareable": lambda text: printable(without_folders(text))}
    templates.filters |= {"headings": _headings, "filled_down": _filled_down, "csv": _csv}
    templates.tests["long"] = lambda text: len(text) > _LONG_TEXT
    return templates


def _inline(package: str, *files: str) -> Markup:
    return Markup("\n".join(_loader(package).get_source(_templates(package), file)[0] for file in files))


def _headings(grid: Grid) -> list[str]:
    """Each column's, after those of the groups above it."""
    return [" ".join(filter(None, column)) for column in zip(*grid.groups, grid.header, strict=True)]


def _filled_down(grid: Grid) -> list[list[Cell]]:
    """A name that a table gives once for a group of rows, in each of them."""
    rows = grid.cells
    for above, row in pairwise(rows if grid.text_columns > 1 else ()):
        row[0] = row[0] if row[0].text else above[0]
    return rows


def _csv(grid: Grid) -> str:
    """Numbers stay numbers, and intervals get a column of their own."""
    columns: dict[str, list[Any]] = {}
    for place, (heading, *cells) in enumerate(zip(_headings(grid), *_filled_down(grid), strict=True)):
        while heading in columns:
            heading += " "
        columns[heading] = [
            Decimal(text.replace(",", "")) if place >= grid.text_columns and _NUMBER.fullmatch(text) else text
            for text, *_ in cells
        ]
        if any(cell.detail for cell in cells):
            columns[f"{heading} interval"] = [cell.detail for cell in cells]
    return to_csv([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
