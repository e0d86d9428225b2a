"""What a rater sees at one time. Nothing else reaches the page, so nothing here may name a system."""

import re
from typing import Annotated

import msgspec

_Pixels = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]  # JSON has no NaN, so a key with one could not be read back.
Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
"""x, y, width and height, in pixels of the upright image."""

_LOOSE_SPACE = re.compile(r" (?=[.,;:!?%)]|n't\b|'(?:s|re|ve|ll|d|m)\b)|(?<=\() ")
_SPLIT_APOSTROPHE = re.compile(r"(?<=\w) ' (?=(?:s|t|re|ve|ll|d|m)\b)")


class Scale(msgspec.Struct, frozen=True):
    lowest: int
    highest: int
    labels: tuple[str, ...]
    """For its ends, and perhaps its middle."""


class Prompt(msgspec.Struct, frozen=True):
    text: str
    scale: Scale
    heading: str = ""
    """Opens a group of prompts."""
    box: Box | None = None


class Screen(msgspec.Struct, frozen=True):
    question: str
    texts: dict[str, str]
    prompts: list[Prompt]


def plain_style(text: str) -> str:
    """A text without the habits that give its author away: capitals, a final stop, a tokeniser's spaces.

    >>> plain_style("Person2 can't see, so he's lost."), plain_style("person2 ca n't see , so he ' s lost .")
    ("person2 can't see, so he's lost", "person2 can't see, so he's lost")
    """
    spaced = " ".join(text.lower().replace("’", "'").split())
    return _LOOSE_SPACE.sub("", _SPLIT_APOSTROPHE.sub("'", spaced)).rstrip(". ")
