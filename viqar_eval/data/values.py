"""From the values in a record to clean ids and texts."""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from viqar_eval.data.tables import Table
from viqar_eval.errors import InputError, first_few

MAX_TEXT_LENGTH = 100_000
"""In characters; about 17,000 words."""

Result = TypeVar("Result")

_SPACES = re.compile(r"\s+")
_WRITTEN_LIST = re.compile(r"""\[\{?['"]""")
_WRITTEN_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_INNER_KEYS = ("answer", "caption", "text", "explanation", "rationale", "raw", "generated_text")


class BadValueError(InputError):
    """Raised for one value. `convert` adds the file, line and id."""


def convert(
    table: Table, ids: Sequence[str] | None, key: str, function: Callable[..., Result], *columns: Sequence[Any]
) -> list[Result]:
    """`function` of each row of `columns`."""
    results: list[Result] = []
    try:
        results.extend(map(function, *columns))
    except BadValueError as error:
        index = len(results)
        table.fail(index, f"{key!r} of id {ids[index]} {error}" if ids else f"{key!r} {error}")
    return results


def as_text(value: Any) -> str:
    r"""A plain value as one line of text.

    >>> as_text("two\r\nlines "), as_text(2), as_text(True), as_text(None)
    ('two lines', '2', 'true', '')
    """
    if type(value) is int:
        return str(value)
    if type(value) is not str:
        value = _spell(value)
    if len(value) > MAX_TEXT_LENGTH:
        raise BadValueError(f"has {len(value):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    if not value.isprintable():
        # Re-encoding mends half of a surrogate pair, which a cut-off emoji leaves in JSON.
        value = _SPACES.sub(" ", value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str.strip(value)


def as_id(value: Any) -> str:
    """
    >>> as_id(7), as_id("7.0"), as_id("007")  # pandas may write an integer with a point.
    ('7', '7', '007')
    """
    text = as_text(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def as_references(value: Any) -> tuple[str, ...]:
    """One text or a list of them, less the empty ones."""
    value = unpacked(value)
    if type(value) is str or not is_list(value):
        return (text,) if (text := as_text(value)) else ()
    return tuple(filter(None, map(as_text, value)))


def unpacked(value: Any) -> Any:
    """A list that pandas wrote into a CSV cell, as a list again. Any other value is returned as it is.

    >>> unpacked("['a dog', 'a cat']"), unpacked("[person1] waves")
    (['a dog', 'a cat'], '[person1] waves')
    """
    if type(value) is str and value[-1:] == "]" and len(value) <= MAX_TEXT_LENGTH and _WRITTEN_LIST.match(value):
        # An array is written without the commas, and Python would read its strings as one.
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            strings = _WRITTEN_STRING.findall(value)
            is_flat = not _WRITTEN_STRING.sub("", value[1:-1]).strip(", \n")
            return list(map(ast.literal_eval, strings)) if is_flat else ast.literal_eval(value)
    return value


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1


def filtered(table: Table, where: Mapping[str, str]) -> Table:
    """The records that have all these values."""
    for key, wanted in where.items():
        if key not in table.keys:
            raise InputError(f"{table.name} has no key {key!r} for --where; it has {first_few(table.keys, 12)}")
        values = convert(table, None, key, as_text, table.column(key))
        if not (kept := [index for index, value in enumerate(values) if value == as_text(wanted)]):
            found = first_few(list(dict.fromkeys(values)))
            raise InputError(f"{table.name}: no record has {key}={wanted}; its values are: {found}")
        table = table.only(kept)
    return table


def read_ids(table: Table, key: str, hint: str = "") -> list[str]:
    """The ids under `key`, each present and unique."""
    ids = convert(table, None, key, as_id, table.column(key))
    if "" in ids:
        table.fail(ids.index(""), f"it has no {key!r}")
    if len(set(ids)) < len(ids):
        first: dict[str, int] = {}
        for index, item_id in enumerate(ids):
            if first.setdefault(item_id, index) != index:
                table.fail(index, f"duplicate id {item_id}, also at {table.place(first[item_id])}{hint}")
    return ids


def _spell(value: Any) -> str:
    if isinstance(value, dict):  # VQA's {"answer": ...}, COCO's {"caption": ...}
        for key in _INNER_KEYS:
            if isinstance(inner := value.get(key), str | int | float):
                return _spell(inner)
        raise BadValueError(f"is an object with no text in it (its keys: {', '.join(map(str, value))[:80]})")
    if is_list(value):
        raise BadValueError("is nested too deeply: it must be a text, or a list of texts")
    if getattr(value, "ndim", None) == 0:  # A scalar of numpy or torch
        value = value.item()
    # pandas writes a missing text as NaN or NA.
    if value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType":
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of a column with a gap.
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise BadValueError(f"is a {type(value).__name__}, not a text")
    return str(value)
