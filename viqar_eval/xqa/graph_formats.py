"""One image's scene graph from JSON. Visual Genome, GQA and our own format differ only in spelling."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from viqar_eval.data.records import is_blank
from viqar_eval.errors import InputError
from viqar_eval.xqa.graph import Box, Region, Relation, SceneGraph, SceneObject

_Id = int | str
_Side = Annotated[float, msgspec.Meta(gt=0, le=1e6)]

_GQA_FILLERS = ("to the left of", "to the right of")
"""They are most of GQA's relations, hold between unrelated objects, and would fill every description."""


class _Boxed(msgspec.Struct):
    box: tuple[float, float, float, float] | None = None
    x: float | None = None
    y: float | None = None
    w: float | None = None
    h: float | None = None
    width: float | None = None
    height: float | None = None

    def to_box(self, text: str) -> Box:
        given = self.box or (self.x, self.y, self.w, self.h, self.width, self.height)
        numbers = [number for number in given if number is not None and math.isfinite(number)]
        if len(numbers) != len(Box._fields):
            raise ValueError(f'{text!r} needs a "box" of four numbers: [x, y, width, height]')
        return Box(*numbers)


class _Region(_Boxed):
    text: str | None = None
    phrase: str | None = None

    def to_region(self) -> Region:
        if (text := self.phrase if self.text is None else self.text) is None:
            raise ValueError('a region has no "text"')
        return Region(tidy(text), self.to_box(text))


class _Link(msgspec.Struct):
    """GQA lists a relation under its subject."""

    name: str
    object: _Id


class _Object(_Boxed):
    id: _Id | None = None
    object_id: _Id | None = None
    name: str | None = None
    names: list[str] | None = None
    relations: list[_Link] | dict[str, _Link] = []
    """GQA's files hold a list, and its documentation shows a dict."""

    def to_thing(self, default_id: _Id) -> SceneObject:
        if self.name is None and self.names is None:
            raise ValueError('an object has no "name"')
        name = self.name or next(iter(self.names or ()), "")
        given_id = self.object_id if self.id is None else self.id
        return SceneObject(str(default_id if given_id is None else given_id), tidy(name), self.to_box(name))


class _Relation(msgspec.Struct):
    predicate: str
    subject: _Object | _Id | None = None
    object: _Object | _Id | None = None
    subject_id: _Id | None = None
    object_id: _Id | None = None


class _Graph(msgspec.Struct):
    format: Literal[1] = 1
    width: _Side | None = None
    height: _Side | None = None
    regions: list[_Region] = []
    objects: list[_Object] | dict[str, _Object] = []
    attributes: list[_Object] = []
    relations: list[_Relation] = []
    relationships: list[_Relation] = []


def parse_graph(value: Mapping[str, Any], name: str) -> SceneGraph:
    """`name` says in an error where the value came from.

    >>> parse_graph({"regions": [{"text": "A red bus. ", "box": [0, 0, 8, 6]}]}, "the graph").regions
    (Region(text='a red bus', box=Box(x=0.0, y=0.0, width=8.0, height=6.0)),)
    """
    try:
        plain = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
        return _to_graph(msgspec.convert(plain, _Graph, strict=False))
    except (ValueError, AttributeError, msgspec.ValidationError) as error:
        raise InputError(f"{name}: {error}") from error


def composed(text: str) -> str:
    """An accent may be typed as part of its letter or after it. Models learnt the first, and the two must match."""
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """A phrase as it would stand inside a sentence.

    >>> tidy(" A  purple couch. "), tidy("TV on a stand"), tidy("NEXT TO")
    ('a purple couch', 'TV on a stand', 'next to')
    """
    text = " ".join(composed(text).encode(errors="replace").decode().split()).rstrip(". ")
    if text.isupper():
        return text.lower()
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]


def _to_graph(graph: _Graph) -> SceneGraph:
    listed = graph.objects or graph.attributes
    keyed = listed.items() if isinstance(listed, dict) else enumerate(listed)
    objects = [(each.to_thing(key), each.relations) for key, each in keyed]
    things = {thing.id: thing for thing, _ in objects}

    def find(end: _Object | _Id | None) -> SceneObject:
        if isinstance(end, _Object):  # Visual Genome writes both ends out, and objects.json may lack them.
            thing = end.to_thing(f"unlisted {len(things)}")
            things.setdefault(thing.id, thing)
            return thing
        if str(end) not in things:
            raise ValueError(f"a relation refers to object {end!r}, which is not among the objects")
        return things[str(end)]

    relations = [
        Relation(thing, tidy(link.name), find(link.object))
        for thing, links in objects
        for link in (links.values() if isinstance(links, dict) else links)
        if link.name not in _GQA_FILLERS
    ]
    for each in graph.relations + graph.relationships:
        if any(end is not None and str(end) not in things for end in (each.subject_id, each.object_id)):
            continue  # Visual Genome's scene_graphs.json lacks some objects; its own reader skips these too.
        subject = find(each.subject_id if each.subject is None else each.subject)
        other = find(each.object_id if each.object is None else each.object)
        relations.append(Relation(subject, tidy(each.predicate), other))
    return SceneGraph(
        tuple(region for region in map(_Region.to_region, graph.regions) if not is_blank(region.text)),
        tuple(thing for thing in things.values() if not is_blank(thing.text)),
        tuple(each for each in relations if not any(map(is_blank, (each[0].text, each.predicate, each[2].text)))),
        (graph.width, graph.height) if graph.width and graph.height else None,
    )
