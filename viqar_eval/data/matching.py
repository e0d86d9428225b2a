"""Which prediction belongs to which reference: by id, by row number, or by position where nothing speaks against it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from viqar_eval.data import keys
from viqar_eval.data.image_folder import image_stem
from viqar_eval.data.predictions import Predictions
from viqar_eval.data.records import IMAGE_SUFFIXES, Item
from viqar_eval.data.references import References
from viqar_eval.data.tables import ROW, Table
from viqar_eval.data.values import as_id, convert, read_ids
from viqar_eval.errors import InputError, counted, first_few

RowOfEach = list[int | None]
"""For each reference, the index of its prediction."""

_SAMPLE, _SHORTEST_QUESTION = 20, 10
_PICK_THE_ID = "name the id with --pred-key id=KEY and --ref-key id=KEY"


class Pairing(NamedTuple):
    rows: RowOfEach
    method: str
    notes: list[str]


def match(predictions: Predictions, references: References, keep_first: bool = False) -> Pairing:
    """With `keep_first`, a later prediction for the same id is passed over."""
    table, id_key = predictions.table, predictions.key("id")
    if id_key and references.id_key:
        hint = "; if it holds several systems, pick one with --where"
        ids = convert(table, None, id_key, as_id, table.column(id_key)) if keep_first else read_ids(table, id_key, hint)
        is_only_an_index = table.has_index_for_ids and _counts_rows(ids, starts=(0,))
        if not (is_only_an_index and set(ids) - references.left_out - {item.id for item in references.items}):
            return _by_id(ids, predictions, references)
    if predictions.is_references_too:
        return Pairing(list(range(len(table.records))), "both in one file", [])
    return (
        _by_image(predictions, references)
        or _by_row_number(predictions, references)
        or _by_position(predictions, references)
    )


def _by_id(ids: list[str], predictions: Predictions, references: References) -> Pairing:
    table, id_key = predictions.table, predictions.key("id") or ""
    unmatched = dict(zip(reversed(ids), range(len(ids) - 1, -1, -1), strict=True))
    repeats = len(ids) - len(unmatched)
    theirs = _ids_to_match(id_key, ids, references)
    rows: RowOfEach = [unmatched.pop(item_id, None) for item_id in theirs]
    if surplus := [each for each in reversed(unmatched) if each not in references.left_out]:
        absent = [item_id for item_id, row in zip(theirs, rows, strict=True) if row is None]
        hint = f"; ids that only {references.name} has: {first_few(absent)}" if absent else ""
        if len(surplus) == len(ids) and all(map(str.isdecimal, ids)) and not theirs[0].isdecimal():
            hint += f"; if they are its row numbers, counted from 0, say so with --ref-key id={ROW}"
        raise InputError(
            f"{table.name} has {counted(len(surplus), 'id')} that {references.name} lacks: {first_few(surplus)}{hint}"
        )
    by_index = [each.name for each in (table, references.places) if each.has_row_numbers_for_ids]
    if len(by_index) == 1 and rows != list(range(len(rows))):
        raise InputError(
            f"the {by_index[0]} have a shuffled index, which may not hold their ids; if it does, call "
            ".rename_axis('id'), and otherwise add an id column"
        )

    notes = [f"{counted(repeats, 'prediction repeats', 'predictions repeat')} an id; the first counts"] * bool(repeats)
    # Any two files have such ids in common, so they prove nothing by themselves.
    are_row_numbers = all(map(str.isdecimal, theirs)) and max(map(int, theirs)) <= len(theirs) + len(
        references.left_out
    )
    for key, wrong in _disagreements(predictions, references, rows):
        if keys.names_an_item(key) and "id" in references.picked:
            continue
        if are_row_numbers or keys.names_an_item(key):
            table.fail(wrong[0], f"its {key!r} is not that of the reference with its id; {_settle(predictions, key)}")
        notes.append(f"{counted(len(wrong), 'prediction has', 'predictions have')} another {key} than the reference")
    has_other_keys = len(table.keys) > 1 + len(predictions.text_keys)
    if are_row_numbers and has_other_keys and "id" not in references.picked and all(map(_counts_rows, (ids, theirs))):
        _refuse_other_order(predictions, references, ignore_counters=True)
        for key, wrong in _strays(predictions, references.items, rows):
            table.fail(wrong[0], f"its {key!r} is that of another reference; {_PICK_THE_ID}")
    return Pairing(rows, f"joined by {id_key!r}", notes)


def _ids_to_match(id_key: str, ids: list[str], references: References) -> list[str]:
    """The references' ids; or their values of the predictions' id key, if they have it and it fits.

    It does not fit for NLX-GPT, whose `image_id` holds the question's id.
    """
    if id_key != references.id_key and "id" not in references.picked:
        values = [as_id(_value(item, id_key.removeprefix("doc."))) for item in references.items]
        if len(distinct := set(values)) == len(values) and distinct.issuperset(ids):
            return values
    return [item.id for item in references.items]


def _by_image(predictions: Predictions, references: References) -> Pairing | None:
    """Where each item has an image of its own, that is its id, whether a file gives its number, name or path."""
    table, items = predictions.table, references.items
    if not (key := next(filter(_names_an_image, table.keys), None)):
        return None
    row_of = {_image_name(str(value).removesuffix(".0")): row for row, value in enumerate(table.column(key))}
    theirs = [_image_name(item.image_id or "") for item in items]
    if len(row_of) < len(table.records) or len(set(theirs)) < len(theirs):
        return None
    rows: RowOfEach = [row_of.pop(name, None) for name in theirs]
    if 2 * rows.count(None) > len(rows) and row_of:
        return None  # The two files name their images in different ways.
    if row_of and not references.left_out:
        surplus = f"{counted(len(row_of), 'image')} that {references.name} lacks: {first_few(list(row_of))}"
        raise InputError(f"{table.name} has {surplus}")
    for other, wrong in _disagreements(predictions, references, rows):
        table.fail(
            wrong[0], f"its {other!r} is not that of the reference with its image; {_settle(predictions, other)}"
        )
    return Pairing(rows, f"joined by the image in {key!r}", [])


def _by_row_number(predictions: Predictions, references: References) -> Pairing | None:
    """A column that counts the references' rows is the id if every question confirms it."""
    table = predictions.table
    if not (predictions.key("question") and references.items[0].question):
        return None
    numbers = list(map(str, references.places.rows or range(len(references.items))))
    for key, values in _id_like_columns(predictions).items():
        row_of = {value: row for row, value in enumerate(values)}
        rows: RowOfEach = [row_of.pop(number, None) for number in numbers]
        is_whole = not row_of or (references.left_out and len(row_of) < len(table.records))
        if is_whole and not _wrong_questions(predictions, references.items, rows):
            return Pairing(rows, f"{key!r} is the row number, as the questions confirm", [])
    return None


def _by_position(predictions: Predictions, references: References) -> Pairing:
    table, items = predictions.table, references.items
    is_whole = references.left_out and not predictions.is_filtered
    if len(table.records) != (expected := len(items) + len(references.left_out) * bool(is_whole)):
        hint = "".join(f", or --pred-key id={key} may name them" for key in list(_id_like_columns(predictions))[:1])
        raise InputError(
            f"{table.name} has {counted(len(table.records), 'text')} and {references.name} has {expected:,}; "
            f"without ids in both, they must match line for line{hint}"
        )
    rows: RowOfEach = list(references.places.rows or [] if is_whole else range(len(items)))
    if len(items) > 1:
        _refuse_other_order(predictions, references, ignore_counters=False)
    for key, wrong in (*_disagreements(predictions, references, rows), *_strays(predictions, items, rows)):
        table.fail(wrong[0], f"without ids, records pair by position, but {key!r} differs; {_settle(predictions, key)}")
    notes = ["only one of the two files has ids, so items were paired by position"]
    return Pairing(rows, "paired by position", notes if predictions.key("id") or references.id_key else [])


def _refuse_other_order(predictions: Predictions, references: References, ignore_counters: bool) -> None:
    """Stop unless every column that could be an id agrees with the order of the two files."""
    table = predictions.table
    if not (ours := _id_like_columns(predictions)) and ignore_counters:
        return
    theirs = _id_like_values(references)
    for our_key, our_values in ours.items():
        for their_key, their_values in theirs.items():
            is_counter = _counts_rows(our_values) or (
                _counts_rows(their_values) and not keys.names(our_key, "id", "references", slice(1, 2))
            )
            if (
                our_values != their_values
                and not (ignore_counters and is_counter)
                and set(our_values) == set(their_values)
            ):
                remedies = keys.remedy("predictions", "id", our_key), keys.remedy("references", "id", their_key)
                raise InputError(
                    f"{table.name} and {references.name} are in different orders: {our_key!r} differs row by row; "
                    f"join them with {' '.join(remedies)}"
                )
    if ignore_counters or any(values in theirs.values() and not _counts_rows(values) for values in ours.values()):
        return
    unexplained = [
        [key for key, values in columns.items() if not _counts_rows(values) and _may_be_ids(values)]
        for columns in (ours, theirs)
    ]
    for name, columns, other in ((table.name, ours, references.name), (references.name, theirs, table.name)):
        if any(not _counts_rows(values) and _counts_rows(sorted(values, key=_by_value)) for values in columns.values()):
            raise InputError(f"{other} has no ids, and those of {name} are out of order; sort or add them")
    if all(unexplained):
        raise InputError(
            f"{unexplained[0][0]!r} of {table.name} and {unexplained[1][0]!r} of {references.name} could be ids, but "
            f"differ; {_PICK_THE_ID}, or pair the rows with --pred-key id={ROW} --ref-key id={ROW}"
        )


def _id_like_columns(predictions: Predictions) -> dict[str, list[str]]:
    table, texts = predictions.table, predictions.text_keys.values()
    columns = {key: table.column(key) for key in table.keys if key not in texts}
    return _distinct(columns)


def _id_like_values(references: References) -> dict[str, list[str]]:
    items = references.items
    names = [*items[0].extra, "question", *["image_id"] * ("image_id" in references.keys)]
    columns: dict[str, Sequence[object]] = {key: [_value(item, key) for item in items] for key in names}
    return _distinct(({references.id_key: [item.id for item in items]} if references.id_key else {}) | columns)


def _distinct(columns: dict[str, Sequence[object]] | dict[str, list[object]]) -> dict[str, list[str]]:
    """The columns of texts or whole numbers that differ in every row."""
    plain = {key: each for key, each in columns.items() if all(isinstance(value, str | int) for value in each)}
    spelt = {key: [str(value).strip() for value in each] for key, each in plain.items()}
    return {key: values for key, values in spelt.items() if len(set(values)) == len(values) and all(values)}


def _counts_rows(values: list[str], starts: tuple[int, ...] = (0, 1)) -> bool:
    return any(
        values == list(map(str, range(first, first + len(values)))) for first in starts if values[0] == str(first)
    )


def _may_be_ids(values: list[str]) -> bool:
    return " " not in "".join(values) and not values[0].lower().endswith(IMAGE_SUFFIXES)


def _by_value(number: str) -> tuple[int, str]:
    return len(number), number


def _disagreements(
    predictions: Predictions, references: References, rows: RowOfEach
) -> Iterator[tuple[str, list[int]]]:
    """Each key that tells items apart in both files, with the predictions that differ from their reference in it."""
    table, items = predictions.table, references.items
    if wrong := _wrong_questions(predictions, items, rows):
        yield predictions.key("question") or "", wrong
    for key in table.keys:
        is_image = _names_an_image(key)
        if key != predictions.key("id") and (is_image or keys.names_an_item(key)):
            spell = _image_name if is_image else str
            pairs = _paired(table, key, [_value(item, key) for item in items], rows)
            if wrong := [row for row, ours, theirs in pairs if spell(ours) != spell(theirs)]:
                yield key, wrong


def _strays(predictions: Predictions, items: Sequence[Item], rows: RowOfEach) -> Iterator[tuple[str, list[int]]]:
    """Keys of any name under which some predictions hold another item's question, image or reference, not their own."""
    table, sample = predictions.table, list(zip(items, rows, strict=True))[:: max(1, len(items) // _SAMPLE)]
    questions = {item.question for item in items if len(item.question) >= _SHORTEST_QUESTION}
    images = {_image_name(item.image) for item in items if item.image}
    for key in set(table.keys).difference(predictions.text_keys.values()):
        column, is_gold = table.column(key), any(keys.names(key, each, "references", slice(1)) for each in keys.TEXTS)
        for item, row in sample:
            if row is None or not isinstance(value := column[row], str):
                continue
            has_other_question = item.question not in value and any(map(value.__contains__, questions))
            has_other_image = _image_name(value) in images and _image_name(value) != _image_name(item.image or "")
            is_other_gold = is_gold and value not in item.answer and any(value in other.answer for other, _ in sample)
            if has_other_question or (has_other_image and "." in value) or is_other_gold:
                yield key, [row]


def _wrong_questions(predictions: Predictions, items: Sequence[Item], rows: RowOfEach) -> list[int]:
    """A prediction's question may be a whole prompt, with the reference's question inside it."""
    key = predictions.key("question")
    pairs = _paired(predictions.table, key, [item.question for item in items], rows) if key else ()
    return [row for row, ours, theirs in pairs if theirs not in ours and keys.fold(theirs) not in keys.fold(ours)]


def _paired(table: Table, key: str, theirs: list[object], rows: RowOfEach) -> Iterator[tuple[int, str, str]]:
    """The index of each prediction, its plain value and its reference's, where both have one."""
    ours = table.column(key)
    for row, value in zip(rows, theirs, strict=True):
        if row is not None and value not in (None, "") and isinstance(ours[row], str | int) and ours[row] != "":
            yield row, str(ours[row]).strip().removesuffix(".0"), str(value).removesuffix(".0")


def _settle(predictions: Predictions, key: str) -> str:
    """The remedy where a prediction and its reference disagree in a key."""
    is_question = key == predictions.key("question")
    return _PICK_THE_ID + ", or give --pred-key question= if it is only worded differently" * is_question


def _names_an_image(key: str) -> bool:
    return keys.names(key, "image_id", "references") or keys.names(key, "image", "references")


def _image_name(name: str) -> str:
    return image_stem(name.replace("\\", "/").rpartition("/")[2])


def _value(item: Item, key: str) -> object:
    return item.question if key == "question" else item.image_id if key == "image_id" else item.extra.get(key)
