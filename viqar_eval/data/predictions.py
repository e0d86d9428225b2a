"""Prediction files: which texts they hold, and whether they are predictions at all."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.references import is_coco_annotation, is_vcr
from viqar_eval.data.tables import Source, Table, read_table
from viqar_eval.data.values import filtered, is_list, read_ids, unpacked
from viqar_eval.errors import InputError, first_few

_BECAUSE = re.compile(r"\bbecause\b", re.IGNORECASE)
_NEARLY_ALL = 0.8
_SAMPLE = 200


@dataclass(frozen=True)
class Predictions:
    table: Table
    id_key: str | None
    ids: list[str] | None
    text_keys: dict[str, str]
    """The key of the answer and of the rationale, or of a lone unnamed text."""
    rival_key: str | None
    notes: list[str]


def read_predictions(
    source: Source, picked: Mapping[str, str], where: Mapping[str, str], their_id_key: str | None = None
) -> Predictions:
    """`where` keeps only some records. The references' id key is the id here too, if there is such a key."""
    table = read_table(source, "predictions", [*picked.values(), *where])
    table = filtered(table, where)
    if their_id_key in table.keys:
        picked = {"id": their_id_key, **picked}
    chosen = keys.choose(table.keys, "predictions", picked, table.name)
    text_keys = {meaning: key for meaning, (key, *_) in chosen.texts.items()}
    if (is_vcr(table) and not text_keys) or is_coco_annotation(table):
        raise _swapped(table, "is a dataset's annotation file")
    if not text_keys:
        raise InputError(
            f"{table.name}: none of its keys ({first_few(table.keys, 12)}) names an answer or a rationale; "
            "pick one with --pred-key rationale=KEY"
        )
    for key in text_keys.values():
        sample = (unpacked(record.get(key)) for record in table.records[:_SAMPLE])
        lists = [list(value) for value in sample if is_list(value) and len(value) > 1]
        if 2 * sum(map(_are_references, lists)) > len(lists):
            raise _swapped(table, f"has several texts for an item under {key!r}, as references do")
        if lists and not any(isinstance(entry, str) or is_list(entry) for entries in lists for entry in entries):
            raise InputError(f"{table.name}: {key!r} holds lists of numbers; decode the token ids into text first")
    id_key = chosen.one("id")
    ids = read_ids(table, id_key, "; if it holds several systems, pick one with --where") if id_key else None
    return Predictions(table, id_key, ids, text_keys, chosen.rival, chosen.notes)


def split_at_because(texts: list[str]) -> tuple[list[str], list[str]] | None:
    """Answers and rationales, if nearly all texts are shaped `ANSWER because EXPLANATION`.

    >>> split_at_because(["no, because it is wet because of rain"])
    (['no'], ['it is wet because of rain'])
    """
    parts = [_BECAUSE.split(text, maxsplit=1) for text in texts]
    shaped = sum(len(part) == 2 and bool(part[0]) for part in parts)
    # One exception is always allowed where others show the shape, or a short file could have none.
    written = sum(map(bool, texts))
    if shaped < max(1, min(_NEARLY_ALL * written, max(2, written - 1))):
        return None
    answers = [part[0].rstrip(" ,") for part in parts]
    return answers, [part[1].lstrip(" ,:") if len(part) == 2 else "" for part in parts]


def _are_references(entries: list[Any]) -> bool:
    """Tell references from tokens: they are sentences, records, or one answer many times."""
    texts = [entry for entry in entries if isinstance(entry, str)]
    wordy = sum(isinstance(entry, dict) for entry in entries) + sum(" " in text.strip() for text in texts)
    return 2 * wordy >= len(entries) or (len(texts) == len(entries) == 10 and texts.count(texts[0]) >= 4)


def _swapped(table: Table, evidence: str) -> InputError:
    return InputError(f"{table.name} {evidence}. Are the two files swapped? Predictions come first")
