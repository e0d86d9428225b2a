"""An item's image as a language model is shown it, with VCR's people marked."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from viqar_eval.data.image_folder import Box, ImageFolder, describe_lacking, image_names
from viqar_eval.data.images import load_image
from viqar_eval.data.records import Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, counted
from viqar_eval.files import StrPath

LONGEST_SIDE = 2048
"""In pixels. Servers reduce a larger image themselves, or refuse it."""

MARKS_LEGEND = "The labelled boxes in the image show who or what each tag in the text stands for."

_COLOURS = ("red", "lime", "cyan", "yellow", "magenta", "orange", "white", "deepskyblue")

Marks = tuple[tuple[str, Box], ...]
"""Each tag, such as person2, with its box."""


class ShownImage(NamedTuple):
    path: Path
    marks: Marks = ()

    def load(self) -> Image.Image:
        image = load_image(self.path)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        draw_marks(image, self.marks)
        return image


def shown_images(
    items: Sequence[Item], texts: Sequence[str], folder: StrPath | None, rendering: Rendering
) -> list[ShownImage | None]:
    """Each item's image, or None where it has none. All people are marked, and any object that its text names."""
    paths, images = find_images(items, folder), ImageFolder(str(folder))

    def shown(item: Item, text: str, path: Path) -> ShownImage:
        return ShownImage(path, tuple(tagged_boxes(images, item, [text], rendering, all_people=True).items()))

    return [shown(item, text, path) if path else None for item, text, path in zip(items, texts, paths, strict=True)]


def find_images(items: Sequence[Item], folder: StrPath | None) -> list[Path | None]:
    """Some items may name no image, as in ScienceQA. One that is named must be there."""
    if folder is None:
        raise InputError("give --images, the folder of the items' images")
    paths = list(map(ImageFolder(folder).find, items))
    if lacking := [item for item, path in zip(items, paths, strict=True) if not path and image_names(item)]:
        raise InputError(describe_lacking(lacking, [None] * len(lacking)))
    return paths


def count_gaps(items: Sequence[Item], images: Sequence[ShownImage | None]) -> NDArray[np.bool_]:
    """For each item: whether it has no image, and whether its people could not be marked."""
    pairs = zip(items, images, strict=True)
    return np.array(
        [(not image, bool(image and not image.marks and "person" in item.objects)) for item, image in pairs]
    )


def image_notes(without_image: float, unmarked: float) -> list[str]:
    gaps = (without_image, "no image, so the model saw none"), (unmarked, "no file of boxes, so nobody is marked")
    return [f"{counted(int(count), 'item has', 'items have')} {what}" for count, what in gaps if count]


def draw_marks(image: Image.Image, marks: Marks) -> None:
    """Outline each box, and write its tag on the top edge. The tags come last, so that no outline crosses one."""
    size = max(12, max(image.size) // 50)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    labels = []
    for index, (tag, box) in enumerate(marks):
        left, right = sorted(share * image.width for share in box[0::2])
        top, bottom = sorted(share * image.height for share in box[1::2])
        colour = _COLOURS[index % len(_COLOURS)]
        pen.rectangle((left, top, right, bottom), outline=colour, width=size // 6)
        labels.append((tag, (min(left, image.width - font.getlength(tag)), max(top - size, 0)), colour))
    for tag, corner, colour in labels:
        pen.rectangle(pen.textbbox(corner, tag, font, stroke_width=size // 6), fill=colour)
        pen.text(corner, tag, "black", font)


def tagged_boxes(
    folder: ImageFolder, item: Item, texts: Iterable[str], rendering: Rendering, all_people: bool = False
) -> dict[str, Box]:
    """The box of each VCR tag, such as `person2`, that stands in one of the texts."""
    tags = tags_in(texts, item, rendering, all_people)
    boxes = folder.boxes(item) if tags else []
    if boxes and len(boxes) != len(item.objects):
        raise InputError(f"{item.boxes} does not have one box for each object of id {item.id}")
    return {tag: boxes[index] for tag, index in tags.items() if boxes}


def tags_in(texts: Iterable[str], item: Item, rendering: Rendering, all_people: bool = False) -> dict[str, int]:
    """Each with its place among the item's objects."""
    words = set(re.findall(r"\w+", " ".join(texts).lower()))
    tags = ((rendering.text([[index]], item.objects), index, kind) for index, kind in enumerate(item.objects))
    return {tag: index for tag, index, kind in tags if tag in words or (all_people and kind == "person")}
