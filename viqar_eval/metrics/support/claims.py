"""A prediction as sentences, each beside what is known to be true, in the words in which the encoder reads them."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from viqar_eval.metrics.batch import Batch

LONGEST_SENTENCE = 400
"""In characters. A longer one is read in pieces."""

_FEWEST_WORDS = 3
_STOP = re.compile(r"""[.?!]["”’)*]{0,3}$""")
_ABBREVIATION = re.compile(r"(?:mrs?|ms|dr|st|mt|vs|no|(?:[a-z]\.)*[a-z]|\d\d?)\.", re.IGNORECASE)
_PERSON_TAG = re.compile(r"\b[Pp]erson(1?\d)\b")
# To a language model, person1 and person2 are nearly the same word. These names differ, and suggest no gender.
_NAMES = (
    "Alex Sam Jordan Taylor Casey Riley Morgan Jamie Robin Drew Quinn Avery Blake Dana Jesse Kelly Lee Pat Chris Terry"
).split()


class Claim(NamedTuple):
    """One sentence of a prediction, and the known texts.

    >>> Claim("why is person1 running", "to find shelter", "It is raining.", "person1 is wet").wording
    ('Why is Sam running?', 'To find shelter.', 'It is raining.', 'Sam is wet.')
    """

    question: str
    answer: str
    """The right answer, which a rationale has to justify. Empty when the prediction is itself an answer."""
    reference: str
    sentence: str

    @property
    def wording(self) -> tuple[str, ...]:
        return _worded(self.question, "?"), *map(_worded, self[1:])


class Case(NamedTuple):
    """One entry of a batch."""

    readings: list[list[Claim]]
    """The claims of the prediction, once for each reference that it may match. There are none if it is blank."""
    is_reference: bool


def cases_of(batch: Batch) -> Iterator[Case]:
    """The references of a rationale are all true, so are read together. Those of an answer are alternatives."""
    entries = zip(batch.prediction_texts(), batch.reference_texts(), batch.items, strict=True)
    for prediction, references, item in entries:
        answer = item.answer_to_justify(batch.field)
        known = sorted(set(map(_worded, references)))
        sentences = sentences_of(prediction)
        readings = [
            [Claim(item.question, answer, reference, sentence) for sentence in sentences]
            for reference in ([" ".join(known)] if answer else known)
        ]
        yield Case(readings if sentences else [], _worded(prediction).casefold() in map(str.casefold, known))


def sentences_of(text: str) -> list[str]:
    """Each distinct sentence. One of very few words says little alone, so it joins the next.

    >>> sentences_of("Yes. Dr. Lee wears a coat. It is white! It is white! So")
    ['Yes. Dr. Lee wears a coat.', 'It is white!', 'So']
    """
    sentences: list[list[str]] = [[]]
    for word in text.split():
        sentences[-1].append(word)
        if len(sentences[-1]) >= _FEWEST_WORDS and _STOP.search(word) and not _ABBREVIATION.fullmatch(word):
            sentences.append([])
    pieces = (piece for words in sentences for piece in textwrap.wrap(" ".join(words), LONGEST_SENTENCE))
    return list(dict.fromkeys(pieces))


def _worded(text: str, ending: str = ".") -> str:
    """Datasets differ in case and final stops, which should not move a score."""
    text = _PERSON_TAG.sub(lambda tag: _NAMES[int(tag[1])], " ".join(text.split()))
    return text and text[0].upper() + text[1:] + ("" if text[-1] in ".?!" else ending)
