"""The options of multiple-choice questions, and which of them is right."""

import re
from collections.abc import Sequence
from functools import partial
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from viqar_eval.data.records import Choices
from viqar_eval.data.tables import Table
from viqar_eval.data.values import BadValueError, as_id, convert, is_list, unpacked
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError
from viqar_eval.text.answers import exact_form

_OWN_LETTER = re.compile(r"^\(?([A-Z])[.):] +(?=\S)")
_INDICES = {str(index): index for index in range(1000)}
_LETTERS = {form.format(letter): index for index, letter in enumerate(ascii_uppercase) for form in ("{}", "({})")}
_SMALL_LETTERS: dict[tuple[str, ...], int] = {(letter,): index for index, letter in enumerate("abcdefghij")}


class _Unrendered(Choices):
    """Scoring needs only the right one of VCR's options, so the others are rendered when they are first asked for."""

    __slots__ = ("_objects", "_rendering", "_sentences")

    def __init__(self, sentences: list[Any], right: int | None, objects: tuple[str, ...], rendering: Rendering) -> None:
        self.right, self._sentences, self._objects, self._rendering = right, sentences, objects, rendering

    def __getattr__(self, name: str) -> tuple[str, ...]:
        """Called only while the slot `options` is empty."""
        if name != "options":
            raise AttributeError(name)
        try:
            self.options = tuple([self._rendering.text(each, self._objects) for each in self._sentences])
        except BadValueError as error:
            raise InputError(f"an option of the references {error}") from error
        return self.options

    def option(self, index: int) -> str:
        return self._rendering.text(self._sentences[index], self._objects)

    def __reduce__(self) -> tuple[Any, ...]:
        return Choices, (self.options, self.right)


def read_choices(
    table: Table, ids: list[str], key: str, right_key: str | None, objects: Sequence[Any], rendering: Rendering
) -> list[Choices | None]:
    """`right_key` holds the index of the right option, counted from 0."""
    rights = table.column(right_key) if right_key else [None] * len(ids)
    return convert(table, ids, key, partial(_as_choices, rendering), table.column(key), rights, objects)


def right_option(choices: Choices | None) -> tuple[str, ...]:
    """As an item's references: none if it is unknown or empty."""
    text = "" if choices is None or choices.right is None else choices.option(choices.right)
    return (text,) if text else ()


def with_right_answers(
    table: Table, ids: list[str], choices: list[Choices | None], answers: list[tuple[str, ...]], key: str
) -> list[Choices | None]:
    """Where each answer is the text of the right option, or each is its letter, or each its index.

    The file decides as a whole, since an option's text may itself be a letter or a number.
    """
    asked = [(index, each, answers[index][0]) for index, each in enumerate(choices) if each and answers[index]]
    by_text = [_by_text(each.options, answer) for _, each, answer in asked]
    by_letter = [_within(each, _LETTERS.get(answer.upper())) for _, each, answer in asked]
    mixed = [letter if text is None else text for text, letter in zip(by_text, by_letter, strict=True)]
    readings = [*[by_letter] * all(answer.isupper() for *_, answer in asked), by_text, by_letter, mixed]
    # Indices are counted from 0 if there is a 0, and from 1 if one names the last option.
    numbers = [(_INDICES.get(answer, -1), each) for _, each, answer in asked]
    if any(number in (0, len(each.options)) for number, each in numbers):
        first = min(number for number, _ in numbers) > 0
        readings.append(by_index := [_within(each, number - first) for number, each in numbers])
        if None not in (*by_index, *by_text) and by_index != by_text and type(table.column(key)[0]) is int:
            raise InputError(
                f"{table.name}: {key!r} could be the right option's index or its text; for an index counted from 0 "
                f"give --ref-key right_choice={key} --ref-key answer=, and write a text as a string"
            )
    rights = next((each for each in readings if None not in each), None)
    if rights is None:
        index, _, answer = asked[mixed.index(None)]
        table.fail(
            index,
            f"the answer {answer[:60]!r} of id {ids[index]} is neither the text nor the letter of one of its options; "
            "--ref-key right_choice=KEY names an index counted from 0, and --ref-key choices= ignores the options",
        )
    found = {index: Choices(each.options, right) for (index, each, _), right in zip(asked, rights, strict=True)}
    return [found.get(index, each) for index, each in enumerate(choices)]


def letter_index(text: str) -> int | None:
    """
    >>> letter_index("C"), letter_index("(A)"), letter_index("cat")
    (2, 0, None)
    """
    return _LETTERS.get(text)


def small_letters(answers: list[tuple[str, ...]]) -> list[Choices | None]:
    """Among words, `b` may answer "Which letter is it?". A whole file of such answers names options.

    >>> small_letters([("a",), ("c",)])[0].options, small_letters([("a",), ("dog",)])
    (('a', 'b', 'c'), [])
    """
    if not (answers and all(each in _SMALL_LETTERS for each in answers)):
        return []
    options = tuple(ascii_lowercase[: _SMALL_LETTERS[max(answers)] + 1])
    return [Choices(options, _SMALL_LETTERS[each]) for each in answers]


def _by_text(options: tuple[str, ...], answer: str) -> int | None:
    answer = answer if answer in options else _OWN_LETTER.sub("", answer, count=1)
    if answer in options:
        return options.index(answer)
    forms = list(map(exact_form, options))
    return forms.index(form) if (form := exact_form(answer)) in forms else None


def _within(choices: Choices, index: int | None) -> int | None:
    return index if index is not None and 0 <= index < len(choices.options) else None


def _as_choices(rendering: Rendering, options: Any, label: Any, objects: tuple[str, ...]) -> Choices | None:
    if objects and type(options) is list and type(label) is int and 0 <= label < len(options):
        return _Unrendered(options, label, objects, rendering)
    if type(options) is not list:
        options = unpacked(options)
        if isinstance(options, dict) and "".join(map(str, options)) == ascii_uppercase[: len(options)]:
            options = list(options.values())
    if not objects and is_list(options) and len(options) == 1 and is_list(options[0]):
        options = options[0]  # One line of MMMU-Pro has its options in two pairs of brackets.
    if not is_list(options) or len(options) == 0:
        return None
    right = label if type(label) is int else _INDICES.get(as_id(label), -1) if as_id(label) else None
    if right is not None and not 0 <= right < len(options):
        raise BadValueError(f"has {len(options)} options, counted from 0, but the label is {label!r}")
    if objects:
        return _Unrendered(options, right, objects, rendering)
    texts = [rendering.text(option) for option in options]
    letters = list(map(_OWN_LETTER.match, texts))
    if all(letter and _LETTERS[letter[1]] == index for index, letter in enumerate(letters)):
        texts = [_OWN_LETTER.sub("", text, count=1) for text in texts]
    return Choices(tuple(texts), right)
