"""From the values in a record to clean ids and texts."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from viqar_eval.data.keys import fold
from viqar_eval.data.tables import Table

MAX_TEXT_LENGTH = 100_000
"""In characters; about 17,000 words."""

Result = TypeVar("Result")

_SPACES = re.compile(r"\s+")
_INNER_KEYS = ("answer", "caption", "text", "explanation", "rationale", "raw", "generatedtext")


class BadValueError(ValueError):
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


def as_references(value: Any) -> tuple[str, ...]:
    """One text or a list of them, less the empty ones."""
    if type(value) is str or not is_list(value):
        return (text,) if (text := as_text(value)) else ()
    return tuple(filter(None, map(as_text, value)))


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def read_ids(table: Table, key: str) -> list[str]:
    """The ids under `key`, each present and unique."""
    ids = convert(table, None, key, as_text, table.column(key))
    ids = [each[:-2] if each.endswith(".0") and each[:-2].isdigit() else each for each in ids]  # pandas' CSV
    if "" in ids:
        table.fail(ids.index(""), f"it has no {key!r}")
    if len(set(ids)) < len(ids):
        first: dict[str, int] = {}
        for index, item_id in enumerate(ids):
            if first.setdefault(item_id, index) != index:
                table.fail(index, f"duplicate id {item_id}, also at {table.place(first[item_id])}")
    return ids


def _spell(value: Any) -> str:
    if isinstance(value, dict):  # VQA's {"answer": ...}, COCO's {"caption": ...}
        for key in _INNER_KEYS:
            if isinstance(inner := value.get(key), str | int | float):
                return _spell(inner)
        raise BadValueError(f"is an object with no text in it (its keys: {', '.join(map(fold, value))[:80]})")
    if is_list(value):
        raise BadValueError("is nested too deeply: it must be a text, or a list of texts")
    if hasattr(value, "item"):  # A numpy scalar
        value = value.item()
    if value is None or value != value:  # NaN is how pandas writes a missing text.
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of a column with a gap.
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise BadValueError(f"is a {type(value).__name__}, not a text")
    return str(value)
