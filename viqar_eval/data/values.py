"""From the values in a record to clean ids and texts."""

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from viqar_eval.data.tables import Table
from viqar_eval.errors import InputError, first_few

MAX_TEXT_LENGTH = 1_000_000
"""In characters. A generation that is stuck in a loop for 128,000 tokens stays below it."""

Result = TypeVar("Result")

_decode = msgspec.json.Decoder().decode
_WRITTEN_LIST = re.compile(r"""(?:\[\s*\{?|\()(?:np\.str_\()?['"]""")
_WRITTEN_NUMBERS = re.compile(r"\[\s*-?\d[\d.,\s-]*\]")
_NUMPY_NUMBER = re.compile(r"np\.(?:int|float)\d+\(([^()]*)\)")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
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
    r"""A plain value as one line of text, in Unicode's composed form.

    >>> as_text("two\r\nlines "), as_text(2), as_text(True), as_text(None), as_text("e\u0301") == "é"
    ('two lines', '2', 'true', '', True)
    """
    if type(value) is str and value.isascii() and value.isprintable() and len(value) <= MAX_TEXT_LENGTH:
        return value.strip()
    return str(value) if type(value) is int else one_line(as_lines(value))


def are_clean(values: list[Any], longest: int) -> bool:
    """Whether all are texts that need no mending. Asking about a whole column is many times quicker."""
    if set(map(type, values)) != {str} or max(map(len, values)) > longest:
        return False
    return (joined := "".join(values)).isascii() and joined.isprintable()


def one_line(text: str) -> str:
    return text.strip() if text.isprintable() else " ".join(text.split())


def as_lines(value: Any) -> str:
    """Like `as_text`, but the white space stays as it is."""
    text = value if type(value) is str else _spell(value)
    if len(text) > MAX_TEXT_LENGTH:
        raise BadValueError(f"has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    if text.isascii():
        return text
    # Re-encoding mends half of a surrogate pair, which a cut-off emoji leaves in JSON.
    return unicodedata.normalize("NFC", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def as_id(value: Any) -> str:
    """
    >>> as_id(7), as_id("7.0"), as_id("007")  # pandas may write an integer with a point.
    ('7', '7', '007')
    """
    text = as_text(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def as_references(value: Any) -> tuple[str, ...]:
    """One text or a list of them, less the empty ones."""
    if type(value) is not str or value[-1:] in "])":
        value = unpacked(value)
    if type(value) is str or not is_list(value):
        return (text,) if (text := as_text(value)) else ()
    return tuple(filter(None, map(as_text, value)))


def cell_as_references(cell: str | None) -> tuple[str, ...]:
    """In a spreadsheet, which has no other way to write one, `[2, 3]` is a list too."""
    if cell and cell[0] == "[" and _WRITTEN_NUMBERS.fullmatch(numbers := _NUMPY_NUMBER.sub(r"\1", cell)):
        return tuple(map(as_id, numbers[1:-1].replace(",", " ").split()))
    return as_references(cell)


def unpacked(value: Any) -> Any:
    """A list that pandas wrote into a cell, or whose decoding was deferred, as a list. Other values stay as they are.

    >>> unpacked("['a dog', 'a cat']"), unpacked("(np.str_('a dog'),)"), unpacked("[person1] waves")
    (['a dog', 'a cat'], ['a dog'], '[person1] waves')
    """
    if type(value) is msgspec.Raw:
        return _decode(value)
    if type(value) is str and value[-1:] in "])" and len(value) <= MAX_TEXT_LENGTH and _WRITTEN_LIST.match(value):
        # An array is written without the commas, and Python would read its strings as one.
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            between = _WRITTEN_STRING.sub("", value[1:-1]).replace("np.str_()", "")
            if value[0] == "(" and "," not in between:
                return value
            is_flat = not between.strip(", \r\n")
            return list(map(ast.literal_eval, _WRITTEN_STRING.findall(value)) if is_flat else ast.literal_eval(value))
    return value


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1


def is_chat(value: Any) -> bool:
    return is_list(value) and len(value) > 0 and all(isinstance(each, dict) and "role" in each for each in value)


def filtered(table: Table, where: Mapping[str, object]) -> Table:
    """The records that have all these values. `1.0` is `1`, and `True` is `true`, as in JSON."""
    for key, wanted in where.items():
        table.require(key, " for --where")
        values, target = convert(table, None, key, as_text, table.column(key)), _json_value(as_text(wanted))
        spellings = {value for value in set(values) if _json_value(value) == target}
        if not spellings:
            found = first_few(list(dict.fromkeys(values)))
            raise InputError(f"{table.name}: no record has {key}={wanted}; its values are: {found}")
        table = table.only([index for index, value in enumerate(values) if value in spellings])
    return table


def _json_value(text: str) -> str | Decimal:
    if _NUMBER.fullmatch(text):
        with suppress(ArithmeticError):
            return Decimal(text)
    return {"true": "true", "false": "false", "null": ""}.get(text.lower(), text)


def read_ids(table: Table, key: str, hint: str = "") -> list[str]:
    """The ids under `key`, each present and unique."""
    values = table.column(key)
    ids = list(map(str, values)) if set(map(type, values)) == {int} else convert(table, None, key, as_id, values)
    if "" in ids:
        table.fail(ids.index(""), f"it has no {key!r}")
    if len(set(ids)) < len(ids):
        first: dict[str, int] = {}
        for index, item_id in enumerate(ids):
            if first.setdefault(item_id, index) != index:
                table.fail(index, f"duplicate id {item_id}, also at {table.place(first[item_id])}{hint}")
    return ids


def _spell(value: Any) -> str:
    if isinstance(value, dict) and "role" in value:  # A chat message, whose content may be a list of parts.
        content = value.get("content", value.get("parts"))
        parts = content if isinstance(content, list) else [{"text": content}]
        said = "".join(_spell(part.get("text")) for part in parts if isinstance(part, dict))
        thought = value.get("reasoning_content")
        return f"<think>{thought}</think>{said}" if thought else said
    if isinstance(value, dict):  # VQA's {"answer": ...}, COCO's {"caption": ...}
        for key in _INNER_KEYS:
            if isinstance(inner := value.get(key), (str, int, float)):
                return inner if type(inner) is str else _spell(inner)
        raise BadValueError(f"is an object with no text in it; a dotted key can name one of {first_few(list(value))}")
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
