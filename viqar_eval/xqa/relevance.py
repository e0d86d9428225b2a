"""Equation 1's lmScore: how well a phrase suits a question and its answer."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from viqar_eval.encoders.memo import RECENT
from viqar_eval.metrics.base import Floats

if TYPE_CHECKING:
    from viqar_eval.xqa.language import LanguageModel

LanguageScore = Literal["relative", "plain"]

_LEAD_IN = "I know this because the picture shows"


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
