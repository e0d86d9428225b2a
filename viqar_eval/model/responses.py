"""What a model says about one question, and where it looked."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viqar_eval.data.records import FIELDS
from viqar_eval.errors import InputError
from viqar_eval.model.features.boxes import BOX, Array, shares

_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class DecodedSentence:
    text: str
    words: list[str] = field(default_factory=list)
    attention: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """The weight of each region, for each word."""


@dataclass(frozen=True, eq=False, repr=False)
class Response:
    sentences: list[DecodedSentence]
    """Answer, rationale, refined answer, refined rationale, and so on. A classifier gives the answer alone."""
    boxes: Array = field(default_factory=lambda: np.zeros((0, BOX)))
    """Each region's left, top, right and bottom, as fractions of the image."""
    notes: tuple[str, ...] = ()

    @property
    def final(self) -> dict[str, DecodedSentence]:
        return dict(zip(FIELDS, self.sentences[-2:], strict=False))

    @property
    def answer(self) -> str:
        return self.final["answer"].text

    @property
    def rationale(self) -> str | None:
        return self.final["rationale"].text if "rationale" in self.final else None

    def heat_map(self, width: int, height: int) -> NDArray[np.float32]:
        """The mean attention of the answer's words, each region's spread evenly over its box. It sums to 1."""
        if not len(self.boxes):
            raise InputError("this model has no attention over regions of the image, so it gives no heat map")
        weights = self.final["answer"].attention.mean(axis=0, keepdims=True)
        down, across = shares(self.boxes[:, 1::2], height), shares(self.boxes[:, 0::2], width)
        return np.asarray((down.T * weights) @ across, np.float32)

    def to_record(self, drafts: bool = False, attention: bool = False) -> dict[str, Any]:
        record: dict[str, Any] = {name: sentence.text for name, sentence in self.final.items()}
        if drafts:
            earlier = [sentence.text for sentence in self.sentences[:-2]]
            record["drafts"] = [dict(zip(FIELDS, earlier[i : i + 2], strict=True)) for i in range(0, len(earlier), 2)]
        if attention:
            record["attention"] = {"boxes": _rounded(self.boxes)} | {
                name: {"words": each.words, "weights": _rounded(each.attention)} for name, each in self.final.items()
            }
        return record

    def __repr__(self) -> str:
        return f"Response(answer={self.answer!r}, rationale={self.rationale!r})"

    def _repr_html_(self) -> str:
        return "".join(f"<p><b>{name}:</b> {escape(each.text)}</p>" for name, each in self.final.items())


def _rounded(values: Array) -> Any:
    return values.astype(float).round(_DECIMALS).tolist()
