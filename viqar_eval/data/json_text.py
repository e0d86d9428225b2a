"""JSON and JSON Lines, with errors that name the line."""

import json
import re
from collections.abc import Collection
from typing import Any

import msgspec

from viqar_eval.errors import InputError

_SPACE = re.compile(r"[\s\ufeff]*")  # Joining files with `cat` leaves byte order marks inside.


def parse_lines(data: bytes, deferred: Collection[str] = ()) -> list[dict[str, Any]] | None:
    """The quick way for several lines of strict UTF-8 JSON, an object on each; None for anything else.

    If the lines have a `deferred` key, the entries of its list stay `msgspec.Raw`, and so do all other lists as a
    whole. That is many times faster than decoding them.
    """
    end = data.find(b"\n", 0, len(data) - 2)
    if end < 0 or not data.startswith(b"{"):
        return None
    try:
        first = msgspec.json.decode(data[:end])
        if first.keys().isdisjoint(deferred):
            records: list[dict[str, Any]] = msgspec.json.Decoder(dict).decode_lines(data)
        else:
            types: dict[str, Any] = {key: msgspec.Raw if type(value) is list else Any for key, value in first.items()}
            types |= {key: list[msgspec.Raw] for key in deferred if key in first}
            line = msgspec.defstruct("Line", types.items(), forbid_unknown_fields=True, gc=False)
            records = list(map(msgspec.structs.asdict, msgspec.json.Decoder(line).decode_lines(data)))
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
        return None
    return records if len(records) == data.count(b"\n") + (not data.endswith(b"\n")) else None


def parse(text: str, name: str) -> tuple[list[Any], list[int]]:
    """The top-level values of the text, and the line on which each starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, strict=False)
    values, lines = [], []
    line, start, end = 1, 0, 0
    while (following := _skip_space(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, {_describe(error, start, line)}") from error
        except RecursionError as error:
            raise InputError(f"{name}, line {line}: its JSON is nested too deeply") from error
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}") from error
        values.append(value)
        lines.append(line)
    return values, lines


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _describe(error: json.JSONDecodeError, start: int, line: int) -> str:
    """A record that was cut short fails on the next line, so name the line where it began."""
    next_lines = error.doc[start : error.pos + 1].split("\n")[1:]
    ran_into_next_record = error.doc[start] == "{" and any(text.startswith("{") for text in next_lines)
    if ran_into_next_record or not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated"):
        cut = line if ran_into_next_record else error.doc.rstrip().count("\n") + 1
        return f"line {cut}: the JSON is cut short"
    return f"line {error.lineno}: this is not valid JSON ({error.msg.lower()}, column {error.colno})"


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        first: dict[str, int] = {}
        for entry, (key, _) in enumerate(pairs, 1):
            if first.setdefault(key, entry) != entry:
                raise ValueError(f"duplicate id or key {key!r}, at entry {first[key]} and entry {entry}")
    return result
