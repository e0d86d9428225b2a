"""Groups of items that share the value of a key."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from viqar_eval.data.records import Item, Scalar, commonest
from viqar_eval.errors import InputError, did_you_mean, first_few
from viqar_eval.stats.resampling import Indices

NO_VALUE = "(none)"

_QUESTION_WORD = re.compile(r"\b(?:how many|why|what|where|who|whose|when|which|how)\b")
_ASKS_YES_OR_NO = re.compile(r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|might)\b")


def slice_items(items: Sequence[Item], key: str) -> dict[str, Indices]:
    """The indices of the items with each value, largest group first."""
    groups = defaultdict(list)
    for index, item in enumerate(items):
        value = _values(item, key).get(key)
        groups[NO_VALUE if value is None or value == "" else str(value)].append(index)
    if list(groups) == [NO_VALUE]:
        known = slice_keys(items)
        raise InputError(
            f"the references have no key {key!r} with plain values to slice on{did_you_mean(key, known)}; "
            f"they have: {first_few(known, 20) or 'none'}"
        )
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    return {value: np.array(indices) for value, indices in ordered}


def slice_keys(items: Sequence[Item]) -> list[str]:
    found = (key for item in items[:1000] for key, value in _values(item).items() if value not in (None, ""))
    return list(dict.fromkeys(found))


def question_type(question: str) -> str:
    """
    >>> [question_type(text) for text in ["If it rains, what will she do?", "Is he the one who won?", "Name it."]]
    ['what', 'yes/no', 'other']
    """
    question = question.lower()
    if _ASKS_YES_OR_NO.match(question):
        return "yes/no"
    word = _QUESTION_WORD.search(question)
    return word[0] if word else "other"


def _values(item: Item, only: str | None = None) -> dict[str, Scalar]:
    values: dict[str, Scalar] = {"image_id": item.image_id, "question": item.question}
    if item.question and only in (None, "question_type"):
        values["question_type"] = question_type(item.question)
    if item.answer and only in (None, "answer"):
        values["answer"] = commonest(item.answer)
    return values | item.extra
