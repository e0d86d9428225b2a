"""The options of multiple-choice datasets."""

from functools import partial
from typing import Any

from viqar_eval.data.records import Choices, Field
from viqar_eval.data.tables import Table
from viqar_eval.data.values import BadValueError, as_text, convert, is_list
from viqar_eval.data.vcr import Rendering

# For each field, where VCR and A-OKVQA keep its options and the index of the right one.
_CHOICE_KEYS: dict[Field, list[tuple[str, str]]] = {
    "answer": [("answer_choices", "answer_label"), ("choices", "correct_choice_idx")],
    "rationale": [("rationale_choices", "rationale_label")],
}


def read_choices(
    table: Table, ids: list[str], objects: list[tuple[str, ...]], rendering: Rendering
) -> list[dict[Field, Choices]]:
    """Each item's options by field; an empty list if the file has none."""
    found = {
        field: convert(
            table, ids, options, partial(_as_choices, rendering), table.column(options), table.column(label), objects
        )
        for field, names in _CHOICE_KEYS.items()
        for options, label in names
        if is_list(table.records[0].get(options))
    }
    return [
        {field: each for field, each in zip(found, row, strict=True) if each}
        for row in zip(*found.values(), strict=True)
    ]


def right_option(choices: Choices | None) -> tuple[str, ...]:
    """As an item's references: none if it is unknown or empty."""
    text = "" if choices is None or choices.right is None else choices.options[choices.right]
    return (text,) if text else ()


def _as_choices(rendering: Rendering, options: Any, right: Any, objects: tuple[str, ...]) -> Choices | None:
    if not is_list(options) or len(options) == 0:
        return None
    label = as_text(right)
    if right is not None and label not in map(str, range(len(options))):
        raise BadValueError(f"has {len(options)} options, counted from 0, but the label is {right!r}")
    return Choices(tuple([rendering.text(option, objects) for option in options]), int(label) if label else None)
