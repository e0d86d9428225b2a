"""One question to explain, and the reading of everything about it that needs no model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from viqar_eval.data.images import ImageLike, load_image
from viqar_eval.data.records import is_blank
from viqar_eval.data.values import BadValueError, as_id, as_text
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath
from viqar_eval.metrics.base import Floats
from viqar_eval.xqa.graph import Entity, SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.graph_formats import composed, parse_graph
from viqar_eval.xqa.heat import check_orientation, read_heat

MAX_CHARACTERS = 1_000
"""Of a question, an answer or a phrase: about 200 words."""
MAX_ENTITIES = 20_000

GraphSource = StrPath | Mapping[str, Any] | SceneGraph


class QueryData(NamedTuple):
    image: Image.Image | None
    graph: SceneGraph | None
    """In the image's pixels. None is left to the detector."""
    heat: Floats | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Query:
    id: str | int
    question: str
    answer: str | None
    image: ImageLike | None
    """None where only the annotations are at hand."""
    image_id: str
    graphs: GraphFiles | SceneGraph | None
    heatmap: Any = None
    caption: str | None = None

    @classmethod
    def of(
        cls,
        image: ImageLike | int | None,
        question: object,
        answer: object = None,
        graphs: GraphFiles | SceneGraph | None = None,
        heatmap: Any = None,
        image_id: str | int | None = None,
        caption: object = None,
    ) -> "Query":
        """`image` is a PIL image, its path, or an id: a name with no folder and no suffix that is not a file's."""
        image = as_id(image) if isinstance(image, Number) else image  # pandas makes floats of a column with a gap.
        name = image.filename if isinstance(image, Image.Image) and hasattr(image, "filename") else image
        stem = Path(name).stem if isinstance(name, str | os.PathLike) else ""
        image_id = stem if image_id is None else as_id(_checked(image_id, "image id"))
        if isinstance(graphs, GraphFiles) and (image is None or (image == stem and not os.path.isfile(stem))):
            image = graphs.image_path(image_id)
        elif isinstance(image, str | os.PathLike):
            if isinstance(graphs, GraphFiles) and not os.path.isfile(image):
                raise InputError(f"{image}: there is no such file; for the annotations alone, give the id, {image_id}")
        elif not isinstance(image, Image.Image | None):
            raise InputError(f"the image must be a path, a PIL image or an id, not {type(image).__name__}")
        given = None if answer is None else _checked(answer, "answer")
        described = None if caption is None else _checked(caption, "caption")
        return cls(image_id or 1, _checked(question, "question"), given, image, image_id, graphs, heatmap, described)

    @property
    def path(self) -> Path | None:
        return Path(self.image) if isinstance(self.image, str | os.PathLike) else None

    @property
    def graph_path(self) -> Path | None:
        return self.graphs.path if isinstance(self.graphs, GraphFiles) else None

    @property
    def files(self) -> list[StrPath]:
        """All that it reads."""
        return [each for each in (self.image, self.heatmap, self.graph_path) if isinstance(each, str | os.PathLike)]

    def read(self) -> QueryData:
        image = None if self.image is None else load_image(self.image)
        graph = self.graphs.graph(self.image_id) if isinstance(self.graphs, GraphFiles) else self.graphs
        notes: list[str] = []
        if graph is not None:
            _check_limits(graph)
            graph, notes = graph.fitted_to(image.size if image else None)
        size = image.size if image else graph.size if graph else None
        if image is None and graph is None:
            raise InputError("there is neither an image nor a scene graph")
        if self.heatmap is None:
            return QueryData(image, graph, None, notes)
        if size is None:
            raise InputError('a heat map needs the image, or its "width" and "height" in the scene graph')
        heat = read_heat(self.heatmap)
        check_orientation(heat, size)
        return QueryData(image, graph, heat, notes)


def open_graphs(source: GraphSource | None) -> GraphFiles | SceneGraph | None:
    if isinstance(source, str | os.PathLike):
        return GraphFiles(source)
    if source is None or isinstance(source, SceneGraph):
        return source
    return parse_graph(source, "the scene graph")


def _checked(value: object, role: str) -> str:
    try:
        text = composed(as_text(value))
    except BadValueError as error:
        raise InputError(f"the {role} {error}") from error
    if is_blank(text):
        raise InputError(f"the {role} is empty")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the {role} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return text


def _check_limits(graph: SceneGraph) -> None:
    entities: list[Entity] = [*graph.regions, *graph.objects, *graph.relations]
    if len(entities) > MAX_ENTITIES:
        raise InputError(
            f"the scene graph has {len(entities):,} regions, objects and relations; the limit is {MAX_ENTITIES:,}"
        )
    for entity in entities:
        _checked(entity.text, f"phrase {entity.text[:30]!r}")
