"""Reference files as items. Most datasets differ only in their key names; COCO and VCR differ in shape."""

import gc
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import msgspec

from viqar_eval.data import keys
from viqar_eval.data.choices import read_choices, right_option
from viqar_eval.data.records import FIELDS, Choices, Field, Item, Scalar, are_labels
from viqar_eval.data.tables import BARE_TEXT, Source, Table, read_table
from viqar_eval.data.values import as_references, as_text, convert, filtered, read_ids
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, first_few

_LONGEST_EXTRA = 2000


@dataclass(frozen=True)
class References:
    name: str
    items: list[Item]
    fields: tuple[Field, ...]
    """The fields that have reference texts."""
    places: Table
    """Where each item is in the file; its records are dropped."""
    notes: list[str]
    id_key: str | None
    is_id_picked: bool
    is_unnamed: bool = False
    """The file holds one kind of text and does not say which. It is filed under both fields."""
    is_coco: bool = False

    def guess_field(self) -> Field:
        """What to call unnamed texts: labels are answers, and sentences rationales."""
        return "answer" if are_labels([item.answer for item in self.items]) else "rationale"

    def digest(self) -> str:
        """Of the texts alone, in any order."""
        texts = sorted((item.answer, item.rationale) for item in self.items)
        return hashlib.sha256(msgspec.json.encode(texts)).hexdigest()[:12]

    def require(self, field: Field, indices: list[int] | range) -> None:
        for index in indices:
            if not self.items[index].references(field):
                self.places.fail(index, f"id {self.items[index].id} has no {field} that is not empty")


@contextmanager
def _without_collecting_cycles() -> Iterator[None]:
    """Records hold no cycles, and searching VCR's million lists for some takes half as long as reading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting_cycles()
def read_references(
    source: Source | Table,
    ref_keys: Mapping[str, str] | None = None,
    rendering: Rendering | None = None,
    where: Mapping[str, str] | None = None,
) -> References:
    """`where` keeps only some records, by those of its keys that the file has."""
    picked = ref_keys or {}
    table = source if isinstance(source, Table) else _read_one_or_several(source, picked)
    table = filtered(table, {key: value for key, value in (where or {}).items() if key in table.keys})
    if is_coco := is_coco_annotation(table):
        table = _group_by_image(table)
    chosen = keys.choose(table.keys, "references", picked, table.name)
    items = _read_items(table, chosen, rendering or Rendering())

    fields = tuple(field for field in FIELDS if any(item.references(field) for item in items))
    notes = list(chosen.notes)
    if is_vcr(table) and all(item.answer and item.answer == item.rationale for item in items):
        notes.append(f"the rationales of {table.name} only repeat its answers, so their scores mean nothing")
    places, is_unnamed = replace(table, records=[], header=None), keys.TEXT in chosen.texts
    return References(table.name, items, fields, places, notes, chosen.one("id"), "id" in picked, is_unnamed, is_coco)


def _read_items(table: Table, chosen: keys.Keys, rendering: Rendering) -> list[Item]:
    id_key = chosen.one("id")
    ids = read_ids(table, id_key) if id_key else [str(index) for index in range(len(table.records))]

    def read(key: str | None, function: Any, *others: Any, absent: Any) -> Any:
        return convert(table, ids, key, function, table.column(key), *others) if key else [absent] * len(ids)

    objects = read("objects" if is_vcr(table) else None, as_references, absent=())
    choices = read_choices(table, ids, objects, rendering)
    texts = _read_texts(table, ids, chosen, choices)
    used = {id_key, "question", "image_id", *(key for each in chosen.texts.values() for key in each)}
    items = map(
        Item,
        ids,
        texts.get("answer", repeat(())),
        texts.get("rationale", repeat(())),
        read(chosen.one("question"), rendering.text, objects, absent=""),
        read(chosen.one("image_id"), _image_id, absent=None),
        _read_extras(table, [key for key in table.keys if key not in used]),
        choices or repeat({}),
        objects,
        [type(value) is int for value in table.column(id_key)] if id_key else repeat(True),
        read(
            next((key for key in table.keys if keys.fold(key) in ("imgfn", "imagename", "image")), None),
            _image_id,
            absent=None,
        ),
        read("metadata_fn" if is_vcr(table) else None, as_text, absent=None),
    )
    return list(items)


def _read_texts(
    table: Table, ids: list[str], chosen: keys.Keys, choices: list[dict[Field, Choices]]
) -> dict[str, list[tuple[str, ...]]]:
    """Each item's references, by field. A field that no key names has the right options, if there are any."""
    texts = {}
    for meaning, text_keys in chosen.texts.items():
        columns = [convert(table, ids, key, as_references, table.column(key)) for key in text_keys]
        texts[meaning] = columns[0] if len(columns) == 1 else [sum(row, ()) for row in zip(*columns, strict=True)]
    if not texts and not choices:
        raise InputError(
            f"{table.name}: none of its keys ({first_few(table.keys, 12)}) names an answer or a rationale; "
            "rename one, or pick one with --ref-key rationale=KEY"
        )
    if keys.TEXT in texts:
        return dict.fromkeys(FIELDS, texts[keys.TEXT])
    unnamed = [field for field in FIELDS if choices and field not in texts]
    return texts | {field: [right_option(each.get(field)) for each in choices] for field in unnamed}


def is_vcr(table: Table) -> bool:
    return "answer_choices" in table.keys


def _read_one_or_several(source: Source, picked: Mapping[str, str]) -> Table:
    """A list of paths is a set of line-aligned files, each with one more reference for every item."""
    paths = source if isinstance(source, list | tuple) else []
    if not paths or not all(isinstance(each, str | os.PathLike) and os.path.isfile(each) for each in paths):
        return read_table(source, "references", picked.values())
    tables = [read_table(path, "references", picked.values()) for path in paths]
    if len(tables) == 1:
        return tables[0]
    for table in tables:
        if table.keys != [BARE_TEXT] or len(table.records) != len(tables[0].records):
            raise InputError(f"{table.name}: several reference files must be plain text, with equally many lines")
    lines = zip(*(table.column(BARE_TEXT) for table in tables), strict=True)
    return replace(tables[0], records=[{BARE_TEXT: list(texts)} for texts in lines])


def is_coco_annotation(table: Table) -> bool:
    """Several captions to an image, each a record of its own, wrapped in an object."""
    wrapped = table.header is not None and {"image_id", "caption"} <= set(table.keys)
    return wrapped and ("id" in table.keys or "images" in (table.header or {}))


def _group_by_image(table: Table) -> Table:
    captions = defaultdict(list)
    first: dict[str, int] = {}
    for index, image in enumerate(convert(table, None, "image_id", as_text, table.column("image_id"))):
        first.setdefault(image, index)
        captions[image].append(table.records[index].get("caption"))
    grouped = table.only(list(first.values()))
    records = [
        {"image_id": table.records[index].get("image_id"), "caption": captions[image]} for image, index in first.items()
    ]
    return replace(grouped, records=records)


def _image_id(value: Any) -> str | None:
    """A dataset may hold the picture itself under `image`: as an object, which is ignored, or in base64."""
    if not isinstance(value, str):
        return as_text(_plain(value)) or None
    is_picture = len(value) > _LONGEST_EXTRA
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()[:16] if is_picture else as_text(value) or None


def _read_extras(table: Table, extra_keys: list[str]) -> Iterable[dict[str, Scalar]]:
    if not extra_keys:
        return repeat({})
    return (
        {str(key): value for key in extra_keys if (value := _plain(record.get(key))) is not None}
        for record in table.records
    )


def _plain(value: Any) -> Scalar:
    """A short text, a number or a boolean as JSON can store it; else None."""
    if isinstance(value, str):
        is_clean = type(value) is str and value.isascii()
        return None if len(value) > _LONGEST_EXTRA else value if is_clean else value.encode(errors="replace").decode()
    if getattr(value, "ndim", None) == 0:  # A numpy scalar
        value = value.item()
    return value if isinstance(value, (int, float)) and abs(value) < 2**63 else None
