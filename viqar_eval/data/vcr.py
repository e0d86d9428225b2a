"""VCR's sentences, which are lists of words and of tags that index the image's objects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from viqar_eval.data.values import BadValueError, as_text, is_list

TagStyle = Literal["class", "overall", "digits"]

_decode = msgspec.json.Decoder().decode

# A space to take out. A mark between two such spaces is captured, to be kept.
_GAP = re.compile(
    r"""[ ] (?: (?<=[($][ ]) | (?=[-.,;:!?%)'’nN]) (?i:               # Most spaces fail here, at once.
          (?<=\w[ ]) (['’]) [ ] (?=(?:s|t|d|m|re|ve|ll|clock|am)\b)   # can ' t
        | (?<=\w[ ]) (-) [ ] (?=\w)                                   # co - worker
        | (?<=\d[ ]) ([.:]|,(?=[ ]\d{3}\b)) [ ] (?=\d)                # 10 : 30, 1 , 000
        | (?=[.,;:!?%)] | n['’]t\b | ['’](?:s|d|m|re|ve|ll)\b)        # do n't .
        | (?<=s[ ]) (?=['’](?:[ ]|$))                                 # the dogs ' bowls
    ))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Rendering:
    """How a list of tokens becomes text.

    >>> tokens = [[1, 0], "can", "'", "t", "see", [2], "."]
    >>> Rendering().text(tokens, ["person", "person", "dining table"])
    "person2 and person1 can't see diningtable1."
    >>> Rendering(tags="digits", natural=False).text(tokens, ["person", "person", "dining table"])
    "2 and 1 can ' t see 3 ."
    """

    tags: TagStyle = "class"
    """Number an object within its class, number it among all objects, or write that number alone."""
    natural: bool = True
    """Close the gaps around apostrophes and punctuation, rather than join every token with a space."""

    def text(self, tokens: Any, objects: Sequence[str] = ()) -> str:
        if type(tokens) is not list:
            tokens = _decode(tokens) if type(tokens) is msgspec.Raw else tokens
            if type(tokens) is not list and not is_list(tokens):
                return as_text(tokens)
        text = as_text(" ".join([token if type(token) is str else self._word(token, objects) for token in tokens]))
        if not self.natural:
            return text
        if text[-2:] in (" .", " ?") and text[:-2].replace(" ", "").isalnum():  # Most sentences have only this gap.
            return text[:-2] + text[-1]
        return "".join(filter(None, _GAP.split(text)))

    def _word(self, token: Any, objects: Sequence[str]) -> str:
        if type(token) is not list and not is_list(token):
            return as_text(token)
        if len(token) == 1:
            return self._tag(token[0], objects)
        names = [self._tag(index, objects) for index in token]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def _tag(self, index: Any, objects: Sequence[str]) -> str:
        if type(index) is not int:
            raise BadValueError("is nested too deeply: a list inside a sentence holds indices into `objects`")
        if not 0 <= index < len(objects):
            raise BadValueError(f"has the tag [{index}], but the item has {len(objects)} objects")
        if self.tags == "digits":
            return str(index + 1)
        number = objects[: index + 1].count(objects[index]) if self.tags == "class" else index + 1
        return f"{objects[index].replace(' ', '')}{number}"
