"""Equation 1 and Algorithm 1 of the XQA paper.

score(D, QA) = attentionScore(R(D) | QA) × lmScore(D | QA) × sqrt(len(D)) × 1 / log(area(R(D)))
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from viqar_eval.encoders.memo import RECENT
from viqar_eval.metrics.base import Floats
from viqar_eval.xqa.graph import Box, Entity

if TYPE_CHECKING:
    from viqar_eval.xqa.language import LanguageModel

LanguageScore = Literal["relative", "plain"]

_LEAD_IN = "I know this because the picture shows"

NUMBERS = ("score", "attention", "language", "length", "tightness")
"""The score of a piece of evidence, and its factors."""


class ScoredPhrase(NamedTuple):
    """A phrase of the scene graph, its box, and the four factors of its score."""

    text: str
    box: Box
    attention: float
    """The share of the heat map inside the box; 1 in the language-only baseline. It is a total, as in the paper, so
    a diffuse map favours large boxes."""
    language: float
    """The language model's score of the phrase, given the question and the answer."""
    length: float
    """The square root of the number of words."""
    tightness: float
    """1 / ln(area in pixels), and at most 1, so that a box of one pixel does not divide by zero."""

    @classmethod
    def of(cls, entity: Entity, attention: float, language: float) -> "ScoredPhrase":
        """
        >>> from viqar_eval.xqa.graph import Region
        >>> ScoredPhrase.of(Region("a speck of dust", Box(3, 3, 1, 1)), attention=0.5, language=0.25).score
        0.25
        """
        length = math.sqrt(len(entity.text.split()))
        return cls(entity.text, entity.box, attention, language, length, 1 / math.log(max(entity.box.area, math.e)))

    @property
    def score(self) -> float:
        return self.attention * self.language * self.length * self.tightness


def best_first(evidence: Sequence[ScoredPhrase]) -> list[int]:
    """Indices by falling score. Phrases that get no attention at all keep the order of the other three factors."""

    def key(index: int) -> tuple[float, float]:
        return -evidence[index].score, -evidence[index]._replace(attention=1).score

    return sorted(range(len(evidence)), key=key)


def rank_regions(evidence: Sequence[ScoredPhrase]) -> list[ScoredPhrase]:
    """Algorithm 1. A description that several regions share is given once, with its best box."""
    distinct: dict[str, ScoredPhrase] = {}
    for index in best_first(evidence):
        distinct.setdefault(evidence[index].text.casefold(), evidence[index])
    return list(distinct.values())


def prompt_for(question: str, answer: str) -> str:
    """
    >>> prompt_for("what room is this", "living room")
    'What room is this? Living room. I know this because the picture shows'
    """
    return f"{_as_sentence(question, '?')} {_as_sentence(answer, '.')} {_LEAD_IN}"


def language_scores(
    model: "LanguageModel", question: str, answer: str, phrases: Sequence[str], kind: LanguageScore = "relative"
) -> Floats:
    """`plain` is the geometric mean of each phrase's token probabilities, so length alone costs nothing.

    That mostly measures fluency, and picks the same phrases for every question. `relative` therefore divides it by
    the same mean without the question and answer: above 1, they make the phrase likelier.
    """
    logarithms = model.mean_log_probabilities(prompt_for(question, answer), phrases)
    if kind == "relative":
        unprompted = partial(model.mean_log_probabilities, _LEAD_IN)
        logarithms -= RECENT.encode((_LEAD_IN, model.source.identity), phrases, unprompted)
    return np.exp(logarithms)


def _as_sentence(text: str, mark: str) -> str:
    return text[:1].upper() + text[1:] + mark * (not text.endswith((".", "?", "!")))
