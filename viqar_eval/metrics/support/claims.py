"""A prediction beside what is known to be true, and the words in which the models are asked about it."""

import re
from typing import NamedTuple

from viqar_eval.data.records import commonest
from viqar_eval.metrics.batch import Batch

LONGEST_TEXT = 500
"""In characters. It bounds the time that an item takes, and leaves room for the end of the judge's prompt."""

_PERSON_TAG = re.compile(r"\b[Pp]erson(1?\d)\b")
# To a language model, person1 and person2 are nearly the same word. These names differ, and suggest no gender.
_NAMES = (
    "Alex Sam Jordan Taylor Casey Riley Morgan Jamie Robin Drew Quinn Avery Blake Dana Jesse Kelly Lee Pat Chris Terry"
).split()
_WORD = re.compile(r"\w+")
_FILLERS = {"a", "an", "the", "because", "since"}


class Claim(NamedTuple):
    """A prediction and one of its references.

    >>> claim = Claim("person1 is wet", "it is raining", "why is person1 running", "to find shelter")
    >>> claim.premise, claim.hypothesis
    ('Why is Sam running? To find shelter. It is raining.', 'Sam is wet.')
    """

    prediction: str
    reference: str
    question: str = ""
    answer: str = ""
    """The right answer, which a rationale has to justify. Empty when the prediction is itself an answer."""

    @property
    def shortened(self) -> "Claim":
        return Claim(*(text[:LONGEST_TEXT] for text in self))

    @property
    def context(self) -> str:
        """Everything that is known to be true, as written."""
        return " ".join(filter(None, [self.question, self.answer, self.reference]))

    @property
    def premise(self) -> str:
        known = _sentence(self.question, "?"), _sentence(self.answer), _sentence(self.reference)
        return " ".join(filter(None, known))

    @property
    def hypothesis(self) -> str:
        return _sentence(self.prediction)

    @property
    def prompt(self) -> str:
        """A question for the judge, to which yes is the favourable reply."""
        lines = [f"Question: {_sentence(self.question, '?')}"] if self.question else []
        if self.answer:
            lines += [f"Answer: {_sentence(self.answer)}", f"Explanation: {self.hypothesis}"]
            return "\n".join([*lines, "Does the explanation justify the answer?"])
        lines += [f"Right answer: {_sentence(self.reference)}", f"Proposed answer: {self.hypothesis}"]
        return "\n".join([*lines, "Do the answers agree?"])

    @property
    def is_reference(self) -> bool:
        return self.hypothesis.casefold() == _sentence(self.reference).casefold()

    @property
    def is_echo(self) -> bool:
        """Whether it only repeats the question, the answer or both, which every model takes for perfect support."""
        given = [self.question, self.answer, f"{self.question} {self.answer}"]
        return bool(words := _distinct_words(self.prediction)) and words in map(_distinct_words, given)


def claims_of(batch: Batch) -> list[list[Claim]]:
    """For each entry, a claim for each distinct reference; none where the prediction is blank."""
    claims = []
    for prediction, references, item in zip(
        batch.prediction_texts(), batch.reference_texts(), batch.items, strict=True
    ):
        # In option matching an answer's references are the options, and the item would give the right one away.
        # A file that does not name its texts has them as both fields, so they are no answer to justify.
        answers = item.answer if batch.field == "rationale" and item.answer != item.rationale else ()
        right_answer = commonest(answers)
        distinct = dict.fromkeys(references) if prediction else ()
        claims.append([Claim(prediction, reference, item.question, right_answer) for reference in distinct])
    return claims


def _distinct_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.casefold())) if word not in _FILLERS]


def _sentence(text: str, ending: str = ".") -> str:
    """Datasets differ in case and final stops, which should not move a score."""
    text = _PERSON_TAG.sub(lambda tag: _NAMES[int(tag[1])], " ".join(text.split()))
    return text and text[0].upper() + text[1:] + ("" if text[-1] in ".?!" else ending)
