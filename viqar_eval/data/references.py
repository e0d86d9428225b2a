"""Reference files as items. Every command reads a dataset through here."""

import gc
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.data import keys
from viqar_eval.data.choices import read_choices, right_option, small_letters, with_right_answers
from viqar_eval.data.datasets import dataset_named, known_datasets, recognise
from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.doubts import check_picked, refuse_if_options, refuse_if_vague
from viqar_eval.data.records import FIELDS, IMAGE_SUFFIXES, Choices, Field, Item, Scalar, are_labels
from viqar_eval.data.tables import BARE_TEXT, ROW, Source, Table, read_table
from viqar_eval.data.values import are_clean, as_references, as_text, cell_as_references, convert, filtered, read_ids
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, first_few
from viqar_eval.text.language import Language, language_of

_LONGEST_EXTRA = 2000
_OPTION_KEYS: dict[Field, tuple[str, str]] = {
    "answer": ("choices", "right_choice"),
    "rationale": ("rationale_choices", "right_rationale_choice"),
}


@dataclass(frozen=True)
class References:
    source: object
    dataset: Dataset
    items: list[Item]
    keys: keys.Keys
    all_keys: list[str]
    fields: tuple[Field, ...]
    """The fields that have reference texts."""
    places: Table
    """Where each item is in the file; its records are dropped."""
    picked: Mapping[str, str]
    """The keys that the user named."""
    left_out: frozenset[str]
    """The ids that `--where` left out."""

    @property
    def name(self) -> str:
        return self.places.name

    @property
    def id_key(self) -> str | None:
        return self.keys.get("id", [None])[0]

    @property
    def is_unnamed(self) -> bool:
        """The file holds one kind of text and does not say which. It is filed under both fields."""
        return keys.TEXT in self.keys

    def preferred_part(self, only_field: Field | None) -> Field | None:
        """Captions and unnamed sentences are scored as rationales, but either part of a reply may be meant for them."""
        if self.is_unnamed:
            return only_field or "answer"
        if self.fields != ("rationale",) or "rationale" in self.picked:
            return None
        is_named = keys.names(self.keys.get("rationale", [""])[0], "rationale", "references", slice(3))
        return None if is_named else "rationale"

    @property
    def image_folder(self) -> Path:
        """Where the images are unless the user says otherwise: the dataset's usual folder, or else the file's own."""
        beside = Path(self.source).parent if isinstance(self.source, str | os.PathLike) else Path()
        return next((beside / name for name in self.dataset.image_folders if (beside / name).is_dir()), beside)

    @cached_property
    def known_image_folder(self) -> str | None:
        """`image_folder`, unless a search in it might find pictures that have nothing to do with the dataset."""
        folder = self.image_folder
        is_all_there = all(item.image and os.path.isfile(folder / item.image) for item in self.items)
        return str(folder) if is_all_there or folder.name in self.dataset.image_folders else None

    @cached_property
    def language(self) -> Language:
        return language_of([text for item in self.items for text in item.answer + item.rationale])

    def guess_field(self) -> Field:
        """What to call unnamed texts: labels are answers, and sentences rationales."""
        return "answer" if self.items[0].choices or are_labels([item.answer for item in self.items]) else "rationale"

    def digest(self) -> str:
        """Of the texts alone, in any order."""
        texts = sorted((item.answer, item.rationale) for item in self.items)
        return hashlib.sha256(msgspec.json.encode(texts)).hexdigest()[:12]

    def require(self, field: Field, indices: Iterable[int]) -> None:
        for index in () if field == "rationale" and self.dataset.has_gaps else indices:
            if not self.items[index].references(field):
                self.places.fail(index, f"id {self.items[index].id} has no {field} that is not empty")


def read_references(
    source: Source | Table,
    ref_keys: Mapping[str, str] | None = None,
    rendering: Rendering | None = None,
    where: Mapping[str, object] | None = None,
    dataset: str | None = None,
) -> References:
    """
    Args:
        ref_keys: The key of a meaning, where its name does not tell; an empty key stands for none.
        where: Keeps only some records, by those of its keys that the file has.
        dataset: Its name, if it is not to be recognised.
    """
    references = read_items(source, ref_keys, rendering, where, dataset)
    if not references.keys.keys() & {*keys.TEXTS, "choices"}:
        raise InputError(
            f"{references.name}: none of its keys ({first_few(references.all_keys, 12)}) names an answer "
            "or a rationale; pick one with --ref-key answer=KEY or --ref-key rationale=KEY"
        )
    return references


def read_questions(
    source: Source | Table,
    ref_keys: Mapping[str, str] | None = None,
    rendering: Rendering | None = None,
    where: Mapping[str, object] | None = None,
    dataset: str | None = None,
) -> References:
    """For generation: the items with their questions, options and images, and nothing that could tell the answer."""
    unread = dict.fromkeys([*keys.TEXTS, "right_choice", "right_rationale_choice"], "")
    questions = read_items(source, {**(ref_keys or {}), **unread}, rendering, where, dataset)
    if absent := [key for key in where or {} if key not in questions.all_keys]:
        raise InputError(f"{questions.name} has no key {absent[0]!r} for --where")
    for index, item in enumerate(questions.items):
        if not item.question:
            questions.places.fail(index, "it has no 'question'")
    # The options of a rationale speak of the right answer.
    options = ({"answer": item.choices["answer"]} if "answer" in item.choices else {} for item in questions.items)
    items = [
        msgspec.structs.replace(item, extra={}, choices=each)
        for item, each in zip(questions.items, options, strict=True)
    ]
    return replace(questions, items=items)


@contextmanager
def _without_collecting_cycles() -> Iterator[None]:
    """Records hold no cycles, and searching a million lists for some takes half as long as reading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting_cycles()
def read_items(
    source: Source | Table,
    ref_keys: Mapping[str, str] | None = None,
    rendering: Rendering | None = None,
    where: Mapping[str, object] | None = None,
    dataset: str | None = None,
) -> References:
    """As `read_references`, but the file need hold no reference text."""
    picked = dict(ref_keys or {})
    kind, whole = open_dataset(source, dataset, picked.values())
    check_picked(whole, picked, "references")
    table = filtered(whole, {key: value for key, value in (where or {}).items() if whole.has(key)})
    chosen = _choose_keys(table, kind, picked)
    items = _items(table, chosen, rendering or Rendering())
    id_key = chosen.get("id", [ROW])[0]
    all_ids = [] if table is whole else convert(whole, None, id_key, as_text, whole.column(id_key))
    return References(
        source,
        kind,
        items,
        chosen,
        all_keys=list(dict.fromkeys([*table.keys, *filter(whole.has, where or {})])),
        fields=tuple(field for field in FIELDS if any(item.references(field) for item in items)),
        places=replace(table, records=[], header=None),
        picked=picked,
        left_out=frozenset(all_ids).difference(item.id for item in items) if all_ids else frozenset(),
    )


def open_dataset(source: Source | Table, name: str | None = None, known: Iterable[str] = ()) -> tuple[Dataset, Table]:
    """The dataset that a source holds, and a record for each of its items."""
    table = source if isinstance(source, Table) else _read_one_or_several(source, list(known))
    kind = dataset_named(name) if name else recognise(table)
    if name and not kind.marks.issubset(table.keys) and not set(kind.keys.values()) & set(table.keys):
        raise InputError(
            f"{table.name} is not {kind.title}: it lacks {first_few(sorted(kind.marks - set(table.keys)))}"
        )
    return kind, kind.reshape(table)


def _read_one_or_several(source: Source, known_keys: list[str]) -> Table:
    """A list of paths is a set of line-aligned files, each with one more reference for every item."""
    paths = source if isinstance(source, list | tuple) else []
    is_several = paths and all(isinstance(each, str | os.PathLike) and os.path.isfile(each) for each in paths)
    deferred = [key for kind in known_datasets().values() for key in kind.deferred]
    tables = [read_table(each, "references", known_keys, deferred) for each in (paths if is_several else [source])]
    if len(tables) == 1:
        return tables[0]
    for table in tables:
        if table.keys != [BARE_TEXT] or len(table.records) != len(tables[0].records):
            raise InputError(f"{table.name}: several reference files must be plain text, with equally many lines")
    lines = zip(*(table.column(BARE_TEXT) for table in tables), strict=True)
    return replace(tables[0], records=[{BARE_TEXT: list(texts)} for texts in lines])


def _choose_keys(table: Table, kind: Dataset, picked: dict[str, str]) -> keys.Keys:
    settled = {meaning: key for meaning, key in kind.keys.items() if not key or key in table.keys}
    if picked.get(keys.TEXT):
        settled = {meaning: key for meaning, key in settled.items() if meaning not in keys.TEXTS}
    elif picked.keys() & FIELDS:
        settled.pop(keys.TEXT, None)
    settled |= picked
    # `"gold": true` marks a record, and is no reference.
    usable = [
        key for key in table.keys if not (type(table.records[0].get(key)) is bool and keys.clearly_references([key]))
    ]
    chosen = keys.choose(usable if "answer" in usable else table.keys, "references", settled, table.name)
    refuse_if_vague(table, chosen, settled, "references")
    refuse_if_options(table, chosen, settled)
    if "id" not in settled and chosen.get("id", []) == chosen.get("image_id") and "question" in chosen:
        images = list(map(str, table.column(chosen["id"][0])))
        if len(set(images)) < len(images):  # Several questions about one image.
            del chosen["id"]
    if "image" not in chosen.keys() | settled.keys():
        files = [key for key, value in table.records[0].items() if _names_an_image(value) and not keys.names_an_id(key)]
        chosen |= {"image": files[:1]} if files else {}
    return chosen


def _names_an_image(value: object) -> bool:
    return isinstance(value, str) and value.lower().endswith(IMAGE_SUFFIXES)


def _items(table: Table, chosen: keys.Keys, rendering: Rendering) -> list[Item]:
    id_key = chosen.get("id", [ROW])[0]
    ids = read_ids(table, id_key)

    def read(meaning: str, function: Callable[..., Any], *others: Sequence[Any], absent: Any) -> list[Any]:
        if meaning not in chosen:
            return [absent] * len(ids)
        return convert(table, ids, chosen[meaning][0], function, table.column(chosen[meaning][0]), *others)

    def names(meaning: str, function: Callable[[Any], str | None]) -> list[str | None]:
        if meaning in chosen and are_clean(values := table.column(chosen[meaning][0]), _LONGEST_EXTRA):
            return [value.strip() or None for value in values]
        return read(meaning, function, absent=None)

    objects = read("objects", partial(_as_objects, {}), absent=())
    texts, choices = _texts_and_choices(table, ids, chosen, objects, rendering)
    used = {id_key, "question", "image_id", *(key for meaning in keys.TEXTS for key in chosen.get(meaning, []))}
    items = map(
        Item,
        ids,
        texts.get("answer", repeat(())),
        texts.get("rationale", repeat(())),
        read("question", rendering.text, objects, absent=""),
        names("image_id" if "image_id" in chosen else "image", _image_id),
        _extras(table, [key for key in table.keys if key not in used]),
        _by_field(choices) if choices else repeat({}),
        objects,
        [type(value) is int for value in table.column(id_key)],
        names("image", _file_name),
        names("boxes", _file_name),
    )
    return list(items)


def _texts_and_choices(
    table: Table, ids: list[str], chosen: keys.Keys, objects: list[tuple[str, ...]], rendering: Rendering
) -> tuple[dict[str, list[tuple[str, ...]]], dict[Field, list[Choices | None]]]:
    """Each item's references and options, by field. The right option is the reference where no key gives one."""
    texts: dict[str, list[tuple[str, ...]]] = {}
    for meaning in filter(chosen.__contains__, keys.TEXTS):
        as_texts = cell_as_references if table.is_sheet else as_references
        columns = [convert(table, ids, key, as_texts, table.column(key)) for key in chosen[meaning]]
        texts[meaning] = columns[0] if len(columns) == 1 else [sum(row, ()) for row in zip(*columns, strict=True)]
    lone = texts.pop(keys.TEXT, None)
    texts |= {"answer": lone} if lone else {}

    choices: dict[Field, list[Choices | None]] = {}
    if "choices" not in chosen and (letters := small_letters(texts.get("answer", []))):
        choices["answer"] = letters
    for field, (options, right) in _OPTION_KEYS.items():
        if options not in chosen:
            continue
        each = read_choices(table, ids, chosen[options][0], chosen.get(right, [None])[0], objects, rendering)
        if field not in texts:
            texts[field] = convert(table, ids, chosen[options][0], right_option, each)
        elif right not in chosen and all(len(answers) <= 1 for answers in texts[field]):
            each = with_right_answers(table, ids, each, texts[field], (chosen.get(field) or chosen[keys.TEXT])[0])
            texts[field] = [right_option(one) or answers for one, answers in zip(each, texts[field], strict=True)]
        choices[field] = each
    return dict.fromkeys(FIELDS, texts["answer"]) if lone else texts, choices


def _by_field(choices: dict[Field, list[Choices | None]]) -> Iterator[dict[Field, Choices]]:
    for row in zip(*choices.values(), strict=True):
        yield {field: each for field, each in zip(choices, row, strict=False) if each is not None}


def _as_objects(seen: dict[bytes, tuple[str, ...]], value: Any) -> tuple[str, ...]:
    """The questions about one image share its objects."""
    if type(value) is not msgspec.Raw:
        return as_references(value)
    return seen.get(written := bytes(value)) or seen.setdefault(written, as_references(value))


def _file_name(value: Any) -> str | None:
    """None for the image itself, which a dataset may hold in its place."""
    is_name = type(value) is str and len(value) <= _LONGEST_EXTRA
    return as_text(value if is_name else _plain(value)) or None


def _image_id(value: Any) -> str | None:
    """An image that is held in the record, as Hugging Face's bytes or in base64, is known by its digest."""
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str) and len(value) > _LONGEST_EXTRA:
        value = value.encode(errors="replace")
    return hashlib.sha256(value).hexdigest()[:16] if isinstance(value, bytes) else _file_name(value)


def _extras(table: Table, extra_keys: list[str]) -> Iterable[dict[str, Scalar]]:
    """The plain values, also those one level down, as `metadata.task`."""
    first = table.records[0]
    columns: dict[str, list[Scalar]] = {}
    for key in (key for key in extra_keys if type(first.get(key)) not in (list, msgspec.Raw)):
        names = [f"{key}.{name}" for name in first[key]] if isinstance(first.get(key), dict) else [key]
        columns |= {str(name): _plain_column(table.column(name)) for name in names}
    if not columns:
        return repeat({})
    extras = map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True)))
    if not any(type(None) in map(type, column) for column in columns.values()):
        return extras
    return ({key: value for key, value in each.items() if value is not None} for each in extras)


def _plain_column(values: list[Any]) -> list[Scalar]:
    """`_plain` of each, at once where none would change."""
    are_integers = type(values[0]) is int and set(map(type, values)) == {int} and max(map(abs, values)) < 2**63
    return values if are_integers or are_clean(values, _LONGEST_EXTRA) else list(map(_plain, values))


def _plain(value: Any) -> Scalar:
    """A short text, a number or a boolean as JSON can store it; else None."""
    if isinstance(value, str):
        is_clean = type(value) is str and value.isascii()
        return None if len(value) > _LONGEST_EXTRA else value if is_clean else value.encode(errors="replace").decode()
    if getattr(value, "ndim", None) == 0:  # A numpy scalar
        value = value.item()
    return value if isinstance(value, (int, float)) and abs(value) < 2**63 else None
