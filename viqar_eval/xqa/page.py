"""Explanations as one self-contained page, and as a notebook's output."""

import io
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from PIL import Image

from viqar_eval import progress
from viqar_eval.report.html.document import render_page
from viqar_eval.xqa.finding import Finding
from viqar_eval.xqa.graph import Box
from viqar_eval.xqa.picture import backdrop, badge_corners, caption, colour_of, draw, glow

MAX_CARDS = 200
"""Each holds a picture, and browsers struggle with much more."""

_GLOW_SIZE = (64, 64)
_BADGES_ACROSS = 15
"""So many numbers of 20 pixels fit side by side on the narrowest phone."""
_FACTORS = {
    "score": "The product of the four factors below. The evidence is chosen by it.",
    "attention": "The share of the heat map that lies inside the box. It is 1 where there is no heat map.",
    "language": "How well a language model finds that the phrase follows the question and the answer.",
    "length": "The square root of the number of words, which favours fuller phrases.",
    "tightness": "1 / ln(area of the box), which favours small boxes.",
}


def explanations_page(explanations: Sequence[Finding], notes: Sequence[str], failures: Sequence[object]) -> str:
    shown = explanations[:MAX_CARDS]
    pictures: dict[str, int] = {}
    cards = []
    with progress.task("Drawing", len(shown)) as advance:
        for explanation in shown:
            cards.append(_card(explanation, pictures))
            advance(1)
    notes = [*notes, *map(str, failures[:MAX_CARDS])]
    context = {"cards": cards, "pictures": pictures, "total": len(explanations), "notes": notes}
    heat_key = _uri(glow(np.linspace(0, 1, 64)[None], (64, 1)), "png")
    return render_page("explain", ["explain.js"], None, __package__, numbers=_FACTORS, heat_key=heat_key, **context)


def notebook_view(explanation: Finding) -> str:
    return f'<img src="{_uri(draw(explanation), "jpeg")}" alt="{escape(explanation.rationale)}">'


def _card(explanation: Finding, pictures: dict[str, int]) -> dict[str, Any]:
    """`pictures` numbers the images, so that each is embedded once however many questions it has."""
    image, boxes = backdrop(explanation)
    to_percent = 100 / image.width, 100 / image.height
    side = image.width / _BADGES_ACROSS
    badges = (Box(x, y, side, side) for x, y in badge_corners(boxes, image.size, side))
    return {
        "explanation": explanation,
        "picture": pictures.setdefault(_uri(image, "jpeg"), len(pictures)),
        "size": image.size,
        "glow": None if explanation.heat is None else _uri(glow(explanation.heat, _GLOW_SIZE), "png"),
        "caption": caption(explanation),
        "marks": [
            {"box": box.scaled(*to_percent), "badge": badge.scaled(*to_percent), "colour": colour_of(number)}
            for number, (box, badge) in enumerate(zip(boxes, badges, strict=True), 1)
        ],
    }


def _uri(image: Image.Image, kind: str) -> str:
    stream = io.BytesIO()
    image.save(stream, kind)
    return f"data:image/{kind};base64,{b64encode(stream.getvalue()).decode()}"
