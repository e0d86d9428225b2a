"""A scene graph: described regions, named objects, and the relations between objects."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from viqar_eval.errors import InputError, counted

Size = tuple[float, float]
"""Width and height, in pixels."""

_SAME_SHAPE = 0.02
"""How far two aspect ratios may differ, as rounding makes them when an image is reduced."""


class Box(NamedTuple):
    """In pixels from the top left corner, as in Visual Genome and COCO."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def between(cls, left: float, top: float, right: float, bottom: float) -> "Box":
        return cls(left, top, max(0, right - left), max(0, bottom - top))

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def area(self) -> float:
        return self.width * self.height

    def __and__(self, other: "Box") -> "Box":
        """
        >>> Box(0, 0, 4, 4) & Box(3, 2, 4, 4)
        Box(x=3, y=2, width=1, height=2)
        """
        left, top = max(self.x, other.x), max(self.y, other.y)
        return Box.between(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def __or__(self, other: "Box") -> "Box":
        """The smallest box around both."""
        left, top = min(self.x, other.x), min(self.y, other.y)
        return Box.between(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x * across, self.y * down, self.width * across, self.height * down)


class Region(NamedTuple):
    text: str
    box: Box


class SceneObject(NamedTuple):
    """An object. Visual Genome may call the same id by another name in each relation."""

    id: str
    text: str
    box: Box


class Relation(NamedTuple):
    subject: SceneObject
    predicate: str
    object: SceneObject

    @property
    def tail(self) -> str:
        """All but the subject. The paper prints "building has window" as "building with window"."""
        return f"{'with' if self.predicate in ('has', 'have') else self.predicate} {self.object.text}"

    @property
    def text(self) -> str:
        return f"{self.subject.text} {self.tail}"

    @property
    def box(self) -> Box:
        return self.subject.box | self.object.box


Entity = Region | SceneObject | Relation


@dataclass(frozen=True)
class SceneGraph:
    regions: tuple[Region, ...] = ()
    objects: tuple[SceneObject, ...] = ()
    relations: tuple[Relation, ...] = ()
    size: Size | None = None
    """Of the image on which the boxes were drawn, where the source gives it."""

    def fitted_to(self, image: Size | None) -> tuple["SceneGraph", list[str]]:
        """The graph in the image's pixels, with boxes cut at its edges and empty ones left out; and notes."""
        boxes = [each.box for each in self.regions] + [each.box for each in self.objects]
        if self.size is None and any(box.area for box in boxes) and all(max(box) <= 1 for box in boxes):
            raise InputError('the boxes look like fractions, not pixels; if so, give the graph "width": 1, "height": 1')
        size = image or self.size
        across, down = _scale(self.size, size) if self.size and size else (1, 1)
        frame = Box(0, 0, *(size or (math.inf, math.inf)))
        fitted = self._with_boxes(lambda box: box.scaled(across, down) & frame, size)

        lost = len(boxes) - len(fitted.regions) - len(fitted.objects)
        note = f"{counted(lost, 'box is', 'boxes are')} left out, having no area or lying outside the image"
        return fitted, [note] * bool(lost)

    def _with_boxes(self, move: Callable[[Box], Box], size: Size | None) -> "SceneGraph":
        def moved(thing: SceneObject) -> SceneObject:
            return thing._replace(box=move(thing.box))

        regions = (Region(text, move(box)) for text, box in self.regions)
        relations = (Relation(moved(subject), predicate, moved(other)) for subject, predicate, other in self.relations)
        return SceneGraph(
            tuple(each for each in regions if each.box.area),
            tuple(each for each in map(moved, self.objects) if each.box.area),
            tuple(each for each in relations if each.subject.box.area and each.object.box.area),
            size,
        )


def _scale(drawn_on: Size, image: Size) -> tuple[float, float]:
    across, down = image[0] / drawn_on[0], image[1] / drawn_on[1]
    if drawn_on != (1, 1) and not math.isclose(across, down, rel_tol=_SAME_SHAPE):
        is_turned = math.isclose(image[1] / drawn_on[0], image[0] / drawn_on[1], rel_tol=_SAME_SHAPE)
        raise InputError(
            "the scene graph is of an image of {:g}×{:g}, but this one, upright, is {:g}×{:g}: ".format(
                *drawn_on, *image
            )
            + ("one of the two is rotated" if is_turned else "it is cropped, or another image")
        )
    return across, down
