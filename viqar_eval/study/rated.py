"""Files of texts that people have rated: our own format, KPQA's and THumB's."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from msgspec.structs import replace

from viqar_eval.data import keys
from viqar_eval.data.records import FIELDS, Field, Item, Scalar
from viqar_eval.data.references import References, read_references
from viqar_eval.data.tables import Source, Table, read_table
from viqar_eval.data.values import BadValueError, as_id, as_references, as_text, convert, is_list
from viqar_eval.errors import InputError, first_few

FORMAT = 1

_RATING_KEYS = ("ratings", "rating", "humanscore", "scores")
"""Folded, the preferred one first."""
_RATER_KEYS = tuple(name + end for name in ("rater", "annotator", "worker") for end in ("", "id"))
_GAPS = ("nan", "None", "null")
_THUMB_REFERENCES = "mscoco_references.json"

ALWAYS_APART = ("dataset", "criterion")
"""Ratings on different scales are never pooled."""


class RatedText(NamedTuple):
    item: Item
    """The question and the references; for a rationale, also the right answer. Other keys are in `extra`."""
    field: Field
    prediction: str
    ratings: tuple[float, ...]
    """One for each rater, or only their mean where the file gives no more."""

    @property
    def rating(self) -> float:
        return round(fmean(self.ratings), 12)  # Equal means must tie, whatever they are the means of.

    @property
    def cluster(self) -> str:
        """Texts that share this are not independent, and belong on one side of any split."""
        return cluster_of(self.item)


class RatedPart(NamedTuple):
    """A text of a study's sample, with the number of the prompt that rates it."""

    prompt: int
    criterion: str
    system: str
    field: Field
    text: str

    def record(self, item: Item, ratings: list[int]) -> dict[str, Any]:
        """In the format that `read_rated` reads."""
        context = {"image_id": item.image_id, "question": item.question, "reference": item.references(self.field)}
        context["answer"] = item.answer if self.field == "rationale" else ()
        return {
            "format": FORMAT,
            "id": item.id,
            "system": self.system,
            "criterion": self.criterion,
            "field": self.field,
            **{key: value for key, value in context.items() if value},
            "prediction": self.text,
            "ratings": ratings,
        }


def cluster_of(item: Item) -> str:
    return item.image_id or item.question or item.id


def read_rated(
    source: Source, references: Source | None = None, name: str = "", by: Sequence[str] = ()
) -> list[RatedText]:
    """Read rated texts. `references` serves a file that holds none, as THumB's, and is joined by id.

    A text is a rationale unless its `field` says otherwise, or it is filed under `answer` as in KPQA.
    Every item's `extra` has a `dataset`, which by default is `name`, or else that of the file.
    The records of one text's raters are pooled, unless they differ in a key of `by`.

    >>> [text] = read_rated([{"question": "Who?", "answer": "a cook", "reference1": "the chef", "scores": "4,5"}])
    >>> text.field, text.prediction, text.item.answer, text.rating
    ('answer', 'a cook', ('the chef',), 4.5)
    """
    columns = _Columns(read_table(source, "rated texts", _RATING_KEYS))
    table, find, read = columns.table, columns.find, columns.read
    if newer := set(read(find("format"))) - {"", str(FORMAT)}:
        raise InputError(f"{table.name}: it has format {min(newer)}; upgrade viqar-eval, which here reads {FORMAT}")
    outputs = [key for key in table.keys if keys.names(key, keys.TEXT, "predictions", slice(2))]
    text_key, rating_key = find("prediction") or next(iter(outputs), find("answer")), find(*_RATING_KEYS)
    if text_key is None or rating_key is None:
        raise InputError(
            f"{table.name}: each record needs a 'prediction' and its 'ratings'; it has {first_few(table.keys, 12)}"
        )
    others = (
        key for key in table.keys for each in keys.TEXTS if key != text_key and keys.names(key, each, "predictions")
    )
    if not find("prediction") and (rival := next((key for key in others if key != find("answer")), None)):
        raise InputError(f"{table.name}: was {text_key!r} rated, or {rival!r}? Call the rated one 'prediction'")
    fields = read(find("field"), partial(_as_field, usual="answer" if text_key == find("answer") else "rationale"))
    predictions = read(text_key)
    ratings = read(rating_key, partial(_as_ratings, may_be_several=rating_key == find("ratings")))

    items = _read_items(columns, fields, name or Path(table.name.removesuffix(".gz")).stem)
    if references is not None or not columns.reference_keys:
        joined = read_references(_references_beside(source, table) if references is None else references)
        if joined.id_key and not columns.meaning("id"):
            raise InputError(f"{table.name}: its records have no 'id', by which to find them in {joined.name}")
        items = _join(table, items, fields, joined)
    for index, (item, field) in enumerate(zip(items, fields, strict=True)):
        if not item.references(field):
            table.fail(index, "it has no reference that is not empty")
    texts = list(map(RatedText, items, fields, predictions, ratings))
    if rater_key := find(*_RATER_KEYS):
        return _pooled(texts, read(rater_key), read(columns.meaning("id")), (*ALWAYS_APART, "system", "model", *by))
    return texts


def _pooled(texts: list[RatedText], raters: list[str], ids: list[str], apart: Sequence[str]) -> list[RatedText]:
    """Crowd platforms write a record for each rater of a text. A rater's second record is of another text."""
    pooled: dict[object, RatedText] = {}
    seen: Counter[object] = Counter()
    for text, rater, written_id in zip(texts, raters, ids, strict=True):
        item = text.item
        alike = text.field, text.prediction, written_id, item.image_id, item.question, item.answer, item.rationale
        key = *alike, *map(item.extra.get, apart)
        seen[key, rater] += 1
        first = pooled.get(place := (key, seen[key, rater]))
        pooled[place] = first._replace(ratings=first.ratings + text.ratings) if first else text
    return list(pooled.values())


class _Columns:
    """A table's keys, however their names are spelt."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.unread = set(table.keys)
        self._named = {keys.fold(key): key for key in table.keys}
        self.reference_keys = keys.clearly_references(table.keys)

    def meaning(self, meaning: str) -> str | None:
        """An image's id is never that of a rated text."""
        return keys.find(
            [key for key in self.table.keys if meaning != "id" or keys.names_an_item(key)], meaning, self.table.name
        )

    def find(self, *names: str) -> str | None:
        return next((self._named[name] for name in names if name in self._named), None)

    def read(self, key: str | None, function: Callable[[Any], Any] = as_text) -> list[Any]:
        if key is None:
            return [function(None)] * len(self.table.records)
        self.unread.discard(key)
        return convert(self.table, None, key, function, self.table.column(key))


def _read_items(columns: _Columns, fields: Sequence[Field], usual_dataset: str) -> list[Item]:
    find, read = columns.find, columns.read
    references = [read(key, as_references) for key in columns.reference_keys]
    rows = zip(
        columns.table.records,
        [written or str(index) for index, written in enumerate(read(columns.meaning("id"), as_id))],
        fields,
        [sum((column[index] for column in references), ()) for index in range(len(fields))],
        read(find("answer"), as_references),
        read(columns.meaning("question")),
        read(columns.meaning("image_id"), as_id),
        read(columns.meaning("image")),
        *(read(find(key)) for key in ALWAYS_APART),
        strict=True,
    )
    to_split_on = columns.unread | {"field", "image"}  # By now, every key with a meaning has been read.
    items = []
    for record, item_id, field, target, answer, question, image_id, image, dataset, criterion in rows:
        extra: dict[str, Scalar] = {"dataset": dataset or usual_dataset, "criterion": criterion}
        extra |= {key: value for key, value in record.items() if key in to_split_on and isinstance(value, str | int)}
        answers, rationales = (target, ()) if field == "answer" else (answer, target)
        items.append(
            Item(item_id, answers, rationales, question, image_id or image or None, extra, image=image or None)
        )
    return items


def _references_beside(source: Source, table: Table) -> Path:
    """THumB keeps its references in a file of their own, in the same folder."""
    is_thumb = isinstance(source, str | os.PathLike) and "seg_id" in table.keys
    if is_thumb and (path := Path(table.name).with_name(_THUMB_REFERENCES)).is_file():
        return path
    raise InputError(f"{table.name}: its records have no 'reference'; give the file that holds them with --refs")


def _join(table: Table, items: Sequence[Item], fields: Sequence[Field], references: References) -> list[Item]:
    """The items with their references, and with whatever else they lack, such as the question and the image."""
    by_id = {item.id: item for item in references.items}
    joined = []
    for index, (own, field) in enumerate(zip(items, fields, strict=True)):
        if own.id not in by_id:
            table.fail(index, f"id {own.id} is not in {references.name}")
        theirs = by_id[own.id]
        right = own.answer or (() if references.is_unnamed else theirs.answer)
        texts = (theirs.answer, ()) if field == "answer" else (right, theirs.rationale)
        known = {name: getattr(own, name) or getattr(theirs, name) for name in ("question", "image_id", "image")}
        joined.append(replace(theirs, answer=texts[0], rationale=texts[1], extra=theirs.extra | own.extra, **known))
    return joined


def _as_field(value: Any, usual: Field) -> str:
    field = as_text(value).lower() or usual
    if field not in FIELDS:
        raise BadValueError(f"must be answer or rationale, not {field[:40]!r}")
    return field


def _as_ratings(value: Any, may_be_several: bool) -> tuple[float, ...]:
    """A number or a list of them, less the gaps. A spreadsheet may write a decimal comma."""
    written = as_references(value)
    if not is_list(value) and written and written[0].startswith("["):  # A list in one cell, as pandas saves it.
        written = tuple(text for text in as_references(written[0].strip("[]").split(",")) if text not in _GAPS)
    if may_be_several and isinstance(value, str) and "," in "".join(written):
        raise BadValueError(f"is {value[:40]!r}: write several ratings as [4, 5], and a fraction as 4.5")
    try:
        ratings = tuple(float(text.replace(",", ".")) for text in written)
    except ValueError:
        ratings = ()
    if not ratings or not all(map(math.isfinite, ratings)):
        raise BadValueError(f"must be a number or a list of numbers, not {str(value)[:40]!r}")
    return ratings
