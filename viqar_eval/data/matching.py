"""Which prediction belongs to which reference: by id, or by position where nothing speaks against it."""

from viqar_eval.data import keys
from viqar_eval.data.predictions import Predictions
from viqar_eval.data.records import Item
from viqar_eval.data.references import References
from viqar_eval.data.values import as_text
from viqar_eval.errors import InputError, counted, first_few

Rows = dict[int, int | None]
"""For the index of each reference, that of its prediction."""

_PICK_THE_ID = "name the id with --pred-key id=KEY and --ref-key id=KEY"


def match(predictions: Predictions, references: References, notes: list[str]) -> Rows:
    if predictions.ids is None or references.id_key is None:
        return _by_position(predictions, references, notes)

    unmatched = {item_id: row for row, item_id in enumerate(predictions.ids)}
    theirs = _ids_to_match(predictions, references)
    rows = {index: unmatched.pop(item_id, None) for index, item_id in enumerate(theirs)}
    if unmatched:
        absent = [theirs[index] for index, row in rows.items() if row is None]
        hint = f"; ids that only {references.name} has: {first_few(absent)}" if absent else ""
        raise InputError(
            f"{predictions.table.name} has {counted(len(unmatched), 'id')} that {references.name} lacks: "
            f"{first_few(list(unmatched))}{hint}"
        )
    by_index = [table.name for table in (predictions.table, references.places) if table.has_row_numbers_for_ids]
    if len(by_index) == 1 and any(index != row for index, row in rows.items()):
        raise InputError(
            f"the {by_index[0]} have a shuffled index, which may not hold their ids; if it does, call "
            ".rename_axis('id'), and otherwise add an id column"
        )
    for key in predictions.table.keys:
        if keys.names_an_item(key) and (wrong := _disagreements(key, predictions, references, rows)):
            predictions.table.fail(wrong[0], f"its {key!r} is not that of the reference with its id; {_PICK_THE_ID}")
    if wrong := _disagreements("question", predictions, references, rows):
        notes.append(f"{counted(len(wrong), 'prediction has', 'predictions have')} another question than the reference")
    return rows


def _ids_to_match(predictions: Predictions, references: References) -> list[str]:
    """The references' ids; or their values of the predictions' id key, if they have it and it fits.

    It does not fit for NLX-GPT, whose `image_id` holds the question's id.
    """
    if predictions.id_key and predictions.id_key != references.id_key and not references.is_id_picked:
        values = [as_text(_value(item, predictions.id_key)) for item in references.items]
        if len(distinct := set(values)) == len(values) and distinct.issuperset(predictions.ids or ()):
            return values
    return [item.id for item in references.items]


def _by_position(predictions: Predictions, references: References, notes: list[str]) -> Rows:
    table, items = predictions.table, references.items
    if len(table.records) != len(items):
        raise InputError(
            f"{table.name} has {counted(len(table.records), 'text')} and {references.name} has {len(items):,}; "
            "without ids in both, they must match line for line"
        )
    rows: Rows = {index: index for index in range(len(items))}
    others = [key for key in table.keys if key not in predictions.text_keys.values()]
    for key in others:
        if wrong := _disagreements(key, predictions, references, rows):
            problem = f"without ids, records pair by position, but {key!r} differs from {references.name}"
            table.fail(wrong[0], f"{problem}; {_PICK_THE_ID}")
    if references.id_key and others:
        raise InputError(
            f"{references.name} has ids, but no key of {table.name} ({first_few(table.keys, 12)}) names one; "
            "pick it with --pred-key id=KEY"
        )
    if _are_shuffled_positions(predictions.ids or [item.id for item in items]):
        without, shuffled = (references, table) if predictions.ids else (table, references)
        raise InputError(f"{without.name} has no ids, and those of {shuffled.name} are out of order; sort or add them")
    if references.id_key or predictions.ids:
        notes.append("only one of the two files has ids, so items were paired by position")
    return rows


def _are_shuffled_positions(ids: list[str]) -> bool:
    orders = ([str(first + number) for number in range(len(ids))] for first in (0, 1))
    return any(ids != order and set(ids) == set(order) for order in orders)


def _disagreements(key: str, predictions: Predictions, references: References, rows: Rows) -> list[int]:
    """The predictions whose plain value under `key` is not their reference's, where both have one."""
    if key not in predictions.table.keys:
        return []
    pairs = (
        (row, predictions.table.records[row].get(key), _value(references.items[index], key))
        for index, row in rows.items()
        if row is not None
    )
    return [
        row
        for row, ours, theirs in pairs
        if theirs not in (None, "") and isinstance(ours, str | int) and _squeezed(ours) != _squeezed(theirs)
    ]


def _squeezed(value: object) -> str:
    return "".join(str(value).split())


def _value(item: Item, key: str) -> object:
    return item.question if key == "question" else item.image_id if key == "image_id" else item.extra.get(key)
