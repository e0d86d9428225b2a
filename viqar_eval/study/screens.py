"""What a rater sees at one time. Nothing else reaches the page, so nothing here may name a system."""

import re
from typing import Annotated

import msgspec

from viqar_eval.data.vcr import Rendering

_Pixels = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]  # JSON has no NaN, so a key with one could not be read back.
Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
"""x, y, width and height, in pixels of the upright image."""

# What tokenisers and decoders leave in a lower-case text, and what stands for it in a person's.
_TRACES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"</?(?:s|pad|[bes]os|start|end|end_of_turn)>|<\|\w+\|>|\[(?:cls|sep|pad)\]": " ",
        r"\s+": " ",
        r" ##(?=\w)|@@ ": "",
        r"-lrb-": "(",
        r"-rrb-": ")",
        r"``|''|[“”]": '"',
        r"[‘’`]": "'",
        r'" ?([^"]*?) ?"': r'"\1"',
        r"\b(?:(gon|wan) (na)|(got) (ta)|(gim|lem) (me)|(can) (not))\b": r"\1\2\3\4\5\6\7\8",
        r"(?<=\w) / (?=\w)": "/",
    }.items()
]

PLAIN_STYLE_NOTICE = (
    "We have put the texts that you rate into lower case and removed their final full stops. "
    "Do not count that against them."
)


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
    """A text without the habits that give its author away: capitals, a final stop, a tokeniser's traces.

    >>> plain_style("Person2 can't see, so he's lost."), plain_style("person2 ca n't see , so he ' s lost .")
    ("person2 can't see, so he's lost", "person2 can't see, so he's lost")
    """
    text = text.lower()
    for trace, replacement in _TRACES:
        text = trace.sub(replacement, text)
    return Rendering().text(text.split()).rstrip(". ")
