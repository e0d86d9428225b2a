"""What the readers produce."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from viqar_eval.text.language import word_count

Field = Literal["answer", "rationale"]
FIELDS: tuple[Field, ...] = ("answer", "rationale")

Scalar = str | int | float | bool | None

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp")

_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_LONGEST_LABEL = 2


@dataclass(eq=False, slots=True)
class Choices:
    """The options of a multiple-choice question. A test file gives no `right` one."""

    options: tuple[str, ...]
    right: int | None = None

    def option(self, index: int) -> str:
        return self.options[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choices) and (self.options, self.right) == (other.options, other.right)

    def __hash__(self) -> int:
        return hash((self.options, self.right))


class Item(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One question with its reference texts, none of them empty."""

    id: str
    answer: tuple[str, ...] = ()
    rationale: tuple[str, ...] = ()
    question: str = ""
    image_id: str | None = None
    extra: dict[str, Scalar] = {}
    """The record's other plain values, to slice on."""
    choices: dict[Field, Choices] = {}
    objects: tuple[str, ...] = ()
    """VCR's object classes, which tags index."""
    has_integer_id: bool = False
    image: str | None = None
    """The name of its image's file, as the dataset gives it. `ImageFolder` finds the file."""
    boxes: str | None = None
    """Likewise, VCR's file with a box for each of `objects`."""

    @property
    def written_id(self) -> str | int:
        """The id as the reference file had it, for output that users join back to that file."""
        return int(self.id) if self.has_integer_id else self.id

    def references(self, field: Field) -> tuple[str, ...]:
        return self.answer if field == "answer" else self.rationale

    def answer_to_justify(self, field: Field) -> str:
        """The right answer, which a metric may read beside a rationale; otherwise nothing."""
        # In option matching an answer's references are the options, and the item would give the right one away.
        # A file that does not name its texts has them as both fields, so they are no answer to justify.
        return commonest(self.answer) if field == "rationale" and self.answer != self.rationale else ""


class Reading(msgspec.Struct, frozen=True):
    """How a system's files were read."""

    summary: str
    """In one line, for people."""
    rules: dict[str, str]
    """The choices that can change a score. Runs that differ in them are not gated against each other."""
    dataset: str = ""
    """As papers write it, or else the name of the file."""
    available: int = 0
    """The items of the references, of which a run may cover only some."""
    selections: list[str] = []
    """Each `--where` and `--label` that was given."""


def is_blank(text: str) -> bool:
    """A prediction with no letter or digit says nothing, and scores 0.

    >>> is_blank(" ... 🙂"), is_blank("是")
    (True, False)
    """
    return not (text[:1].isalnum() or _LETTER_OR_DIGIT.search(text))


def commonest(texts: Sequence[str]) -> str:
    """The first of them where all differ, and the empty text where there are none."""
    return max(texts, key=texts.count, default="")


def are_labels(references: list[tuple[str, ...]]) -> bool:
    """Whether reference answers are labels of a word or two, rather than sentences."""
    sample = [text for texts in references for text in texts]
    lengths = (text.count(" ") + 1 if text.isascii() else word_count(text) for text in sample)
    return sum(length <= _LONGEST_LABEL for length in lengths) >= 0.8 * len(sample) > 0
