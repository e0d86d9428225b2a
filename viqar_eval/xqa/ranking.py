"""Equation 1 and Algorithm 1 of the XQA paper.

score(D, QA) = attentionScore(R(D) | QA) × lmScore(D | QA) × sqrt(len(D)) × 1 / log(area(R(D)))
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from viqar_eval.xqa.graph import Box, Entity

NUMBERS = ("score", "attention", "language", "length", "tightness")
"""The score of a piece of evidence, and its factors."""


class Evidence(NamedTuple):
    """A phrase of the scene graph, its box, and the four factors of its score."""

    text: str
    box: Box
    attention: float
    """The share of the heat map inside the box; 1 in the language-only baseline."""
    language: float
    """The language model's score of the phrase, given the question and the answer."""
    length: float
    """The square root of the number of words."""
    tightness: float
    """1 / ln(area in pixels), and at most 1."""

    @classmethod
    def of(cls, entity: Entity, attention: float, language: float) -> "Evidence":
        """
        >>> from viqar_eval.xqa.graph import Region
        >>> Evidence.of(Region("a speck of dust", Box(3, 3, 1, 1)), attention=0.5, language=0.25).score
        0.25
        """
        length = math.sqrt(len(entity.text.split()))
        return cls(entity.text, entity.box, attention, language, length, 1 / math.log(max(entity.box.area, math.e)))

    @property
    def score(self) -> float:
        return self.attention * self.language * self.length * self.tightness


def best_first(evidence: Sequence[Evidence]) -> list[int]:
    """Indices by falling score. Phrases that get no attention at all keep the order of the other three factors."""

    def key(index: int) -> tuple[float, float]:
        return -evidence[index].score, -evidence[index]._replace(attention=1).score

    return sorted(range(len(evidence)), key=key)


def rank_regions(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Algorithm 1. A description that several regions share is given once, with its best box."""
    distinct: dict[str, Evidence] = {}
    for index in best_first(evidence):
        distinct.setdefault(evidence[index].text.casefold(), evidence[index])
    return list(distinct.values())
