"""An explanation as a picture: the heat map and the chosen boxes over the image, beside the sentences."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from viqar_eval.data.images import load_image
from viqar_eval.metrics.base import Floats
from viqar_eval.report.grid import printable
from viqar_eval.xqa.finding import Finding
from viqar_eval.xqa.graph import Box, Size

_COLOURS = ("#00e0ff", "#7dff4f", "#ffffff", "#ff8ad8", "#9fb4ff")
"""Of the boxes, in turn. All are light, for dark numbers, and none is a colour of the heat map."""
_INK, _FAINT, _NO_PICTURE = "#1a2130", "#626c7f", "#4a5261"

BADGE = 24
_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_SIDE, _PANEL, _MARGIN = 720, 440, 24


def draw(explanation: Finding) -> Image.Image:
    image, boxes = backdrop(explanation)
    if explanation.heat is not None:
        layer = glow(explanation.heat, image.size)
        image.paste(layer, mask=layer)
    pen = ImageDraw.Draw(image)
    for number, box in reversed(list(enumerate(boxes, 1))):  # The best comes last, and so on top.
        pen.rectangle((box.x, box.y, box.right, box.bottom), outline=colour_of(number), width=3)
    for number, (x, y) in enumerate(badge_corners(boxes, image.size), 1):
        _draw_badge(pen, x, y, number)

    panel = _panel(_paragraphs(explanation))
    whole = Image.new("RGB", (image.width + panel.width, max(image.height, panel.height)), "white")
    whole.paste(image)
    whole.paste(panel, (image.width, 0))
    return whole


def backdrop(explanation: Finding) -> tuple[Image.Image, list[Box]]:
    """The image at the size of display, or grey where there is none; and the boxes at that size."""
    boxes = [each.box for each in explanation.evidence]
    frame = explanation.size or (max([1, *(box.right for box in boxes)]), max([1, *(box.bottom for box in boxes)]))
    scale = _SIDE / max(frame)
    size = max(1, round(frame[0] * scale)), max(1, round(frame[1] * scale))
    source = explanation.query.image
    image = Image.new("RGB", size, _NO_PICTURE) if source is None else load_image(source).resize(size)
    return image, [box.scaled(scale, scale) for box in boxes]


def glow(heat: Floats, size: tuple[int, int]) -> Image.Image:
    """A translucent layer: it dims what gets no attention, and tints the rest from purple to yellow."""
    smooth = Image.fromarray((heat / heat.max()).astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    level = np.asarray(smooth).clip(0, 1)
    colours = matplotlib.colormaps["inferno"](0.92 * level**0.7)
    colours[..., 3] = 0.3 + 0.3 * level
    return Image.fromarray((255 * colours).round().astype(np.uint8))


def badge_corners(boxes: list[Box], size: Size, side: float = BADGE) -> list[tuple[float, float]]:
    """Where each box's number goes: at its corner, or at the nearest place in the image that is still free."""
    last_x, last_y = max(0, size[0] - side), max(0, size[1] - side)
    corners: list[tuple[float, float]] = []
    for box in boxes:
        wanted = min(box.x, last_x), min(box.y, last_y)
        around = [(x + side * across, y + side * down) for x, y in corners for across, down in _NEIGHBOURS]
        places = sorted([wanted, *around], key=partial(math.dist, wanted))
        free = (
            (x, y)
            for x, y in places
            if 0 <= x <= last_x and 0 <= y <= last_y
            if all(max(abs(x - left), abs(y - top)) > 0.99 * side for left, top in corners)
        )
        corners.append(next(free, wanted))
    return corners


def colour_of(number: int) -> str:
    return _COLOURS[(number - 1) % len(_COLOURS)]


def caption(explanation: Finding) -> str:
    return f"Attention: {explanation.attention}" if explanation.attention else "Ranked by the language model alone"


class _Paragraph(NamedTuple):
    text: str
    size: int
    gap: int
    """Below it."""
    indent: int = 0
    bold: bool = False
    colour: str = _INK
    badge: int | None = None


def _paragraphs(explanation: Finding) -> Iterator[_Paragraph]:
    yield _Paragraph(explanation.query.question, 18, gap=4)
    yield _Paragraph(explanation.answer, 22, gap=14, bold=True)
    yield _Paragraph(explanation.rationale or "There is no evidence.", 16, gap=18)
    for number, each in enumerate(explanation.evidence, 1):
        factors = f"score {each.score:.3g}, attention {each.attention:.2g}, language {each.language:.3g}"
        yield _Paragraph(each.text, 15, gap=0, indent=BADGE + 10, badge=number)
        yield _Paragraph(factors, 12, gap=10, indent=BADGE + 10, colour=_FAINT)
    yield _Paragraph(caption(explanation), 12, gap=_MARGIN, colour=_FAINT)


def _panel(paragraphs: Iterable[_Paragraph]) -> Image.Image:
    """Laid out first, as its height depends on the texts."""
    lines, badges, top = [], [], _MARGIN
    for text, size, gap, indent, bold, colour, badge in paragraphs:
        if badge:
            badges.append((top + 4, badge))
        font = _font(size, bold)
        for line in _wrapped(printable(text), font, _PANEL - 2 * _MARGIN - indent):
            lines.append(((_MARGIN + indent, top), line, colour, font))
            top += round(1.35 * size)
        top += gap

    sheet = Image.new("RGB", (_PANEL, top), "white")
    pen = ImageDraw.Draw(sheet)
    for each in lines:
        pen.text(*each)
    for y, number in badges:
        _draw_badge(pen, _MARGIN, y, number)
    return sheet


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: int) -> Iterator[str]:
    """Broken at spaces, and inside a word that is longer than a line."""
    line = ""
    for word in text.split():
        for piece in [f" {word}"] if font.getlength(word) <= width else f" {word}":
            if font.getlength(line + piece) > width:
                yield line
                line = ""
            line = (line + piece).lstrip()
    yield line


def _draw_badge(pen: ImageDraw.ImageDraw, x: float, y: float, number: int) -> None:
    pen.rectangle((x, y, x + BADGE - 1, y + BADGE - 1), colour_of(number), _INK)
    pen.text((x + BADGE / 2, y + BADGE / 2), str(number), _INK, _font(14, bold=True), anchor="mm")


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu Sans: it is the same on every machine, and has far more letters than Pillow's own."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"DejaVuSans{'-Bold' * bold}.ttf"), size)
