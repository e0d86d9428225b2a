"""An explanation as a picture: the heat map and the chosen boxes over the image, beside the sentences."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font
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
_NO_FONT = "Some letters could not be drawn. Write a page (.html), or install a font that has them, such as Noto."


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

    panel = _panel(list(_paragraphs(explanation)))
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
    yield _Paragraph(caption(explanation), 12, gap=0, colour=_FAINT)


def _panel(paragraphs: list[_Paragraph]) -> Image.Image:
    """Laid out first, as its height depends on the texts."""
    others = _other_fonts({letter for each in paragraphs for letter in printable(each.text) if not letter.isspace()})
    if None in others.values():
        paragraphs = [*paragraphs, _Paragraph(_NO_FONT, 12, gap=0, colour=_FAINT)]
    pieces, badges, top = [], [], _MARGIN
    for text, size, gap, indent, bold, colour, badge in paragraphs:
        if badge:
            badges.append((top + 4, badge))
        face = _Typeface(size, bold, others)
        for line in _wrapped(printable(text), face.width, _PANEL - 2 * _MARGIN - indent):
            left, baseline = float(_MARGIN + indent), top + _font(size, bold).getmetrics()[0]
            for piece, font in face.pieces(line):
                pieces.append(((left, baseline), piece, colour, font))
                left += font.getlength(piece)
            top += round(1.35 * size)
        top += gap

    sheet = Image.new("RGB", (_PANEL, top + _MARGIN), "white")
    pen = ImageDraw.Draw(sheet)
    for each in pieces:
        pen.text(*each, anchor="ls")
    for y, number in badges:
        _draw_badge(pen, _MARGIN, y, number)
    return sheet


def _wrapped(text: str, width_of: Callable[[str], float], width: int) -> Iterator[str]:
    """Broken at spaces, and inside a word that is longer than a line."""
    line = ""
    for word in text.split():
        for piece in [f" {word}"] if width_of(word) <= width else f" {word}":
            if width_of(line + piece) > width:
                yield line
                line = ""
            line = (line + piece).lstrip()
    yield line


def _draw_badge(pen: ImageDraw.ImageDraw, x: float, y: float, number: int) -> None:
    pen.rectangle((x, y, x + BADGE - 1, y + BADGE - 1), colour_of(number), _INK)
    pen.text((x + BADGE / 2, y + BADGE / 2), str(number), _INK, _font(14, bold=True), anchor="mm")


class _Typeface(NamedTuple):
    size: int
    bold: bool
    others: dict[str, str | None]

    def pieces(self, text: str) -> list[tuple[str, ImageFont.FreeTypeFont]]:
        """Each stretch of the text that one font draws."""
        return [("".join(part), _font(self.size, self.bold, file)) for file, part in groupby(text, self.others.get)]

    def width(self, text: str) -> float:
        return sum(font.getlength(piece) for piece, font in self.pieces(text))


def _other_fonts(letters: set[str]) -> dict[str, str | None]:
    """For each letter that DejaVu Sans lacks, as it lacks Chinese and Hindi, an installed font that has it, or None."""
    lacking = letters - _letters_in(_dejavu(bold=False), letters)
    found: dict[str, str | None] = dict.fromkeys(lacking)
    # Pieces are laid from left to right, which would scramble a script that runs the other way.
    lacking = {letter for letter in lacking if unicodedata.bidirectional(letter) not in ("R", "AL")}
    if lacking:
        from matplotlib.font_manager import findSystemFonts

        # The shortest names are those of the plain styles. LastResort has a box for every letter.
        for file in sorted(findSystemFonts(), key=lambda file: ("Regular" not in file, len(Path(file).name), file)):
            if lacking and "LastResort" not in file:
                found |= dict.fromkeys(own := _letters_in(file, lacking), file)
                lacking -= own
    return found


def _letters_in(file: str, letters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # A damaged font has none.
        if (font := FT2Font(file)).scalable:
            return {letter for letter in letters if font.get_char_index(ord(letter))}
    return set()


def _dejavu(bold: bool) -> str:
    """matplotlib's DejaVu Sans: it is the same on every machine, and has far more letters than Pillow's own."""
    return str(Path(matplotlib.get_data_path(), "fonts/ttf", f"DejaVuSans{'-Bold' * bold}.ttf"))


@cache
def _font(size: int, bold: bool, file: str | None = None) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file or _dejavu(bold), size)
