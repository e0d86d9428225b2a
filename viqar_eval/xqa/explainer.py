"""`explain`: from an image and a question to an answer and its evidence."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

import numpy as np
from PIL import Image

from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.images import ImageLike
from viqar_eval.errors import InputError, did_you_mean, require_extra
from viqar_eval.files import StrPath
from viqar_eval.metrics.base import Floats
from viqar_eval.store import file_digest
from viqar_eval.xqa.attention import (
    DEFAULT_ATTENTION,
    NO_ATTENTION,
    Asked,
    Attention,
    CheckpointAttention,
    check_source,
)
from viqar_eval.xqa.description import Term, describe, phrase
from viqar_eval.xqa.explanation import Explanation
from viqar_eval.xqa.finding import Method
from viqar_eval.xqa.graph import Entity, Relation, SceneGraph, SceneObject, Size
from viqar_eval.xqa.graph_formats import tidy
from viqar_eval.xqa.heat import coarsened, is_flat, read_heat, share_in
from viqar_eval.xqa.query import GraphSource, Query, QueryData, open_graphs
from viqar_eval.xqa.ranking import LanguageScore, ScoredPhrase, best_first, language_scores, rank_regions

if TYPE_CHECKING:
    from viqar_eval.xqa.detector import Detector
    from viqar_eval.xqa.language import LanguageModel

_REVISION = 1
"""Raise it when the same inputs would get another explanation."""
_TOP: dict[Method, int] = {"regions": 5, "graph": 10}
"""As in the paper's examples."""


class ExplainOptions(TypedDict, total=False):
    """Each is the command-line option of the same name."""

    attention: StrPath | Attention
    """`hf:NAME`, a folder from `model train`, `none` for the language-only baseline, or an `Attention` of yours."""
    method: Method | Literal["auto"]
    """`regions` is Algorithm 1, and `graph` Algorithms 2 and 3. `auto` takes regions where there are any."""
    top: int | None
    """How many regions (5), or terms of the description (10)."""
    language_model: str
    """Any causal model of the hub, or a folder."""
    language_score: LanguageScore
    """`relative` divides a phrase's probability by that without the question and answer, and `plain` does not."""
    detector: str
    """The model that builds a scene graph where none is given."""
    device: str
    """Where the models run."""


def explain(
    image: ImageLike | int | None,
    question: str,
    answer: str | None = None,
    *,
    scene_graph: GraphSource | None = None,
    heatmap: Any = None,
    image_id: str | int | None = None,
    caption: str | None = None,
    **options: Unpack[ExplainOptions],
) -> Explanation:
    """Answer a question about an image, and say what in the image supports the answer.

    Models stay loaded between calls. Nothing is printed; what the user should know is in the result's `notes`.

    Args:
        image: A path, a PIL image, or the id of an image of `scene_graph`.
        question: Any question.
        answer: The answer to explain. By default the model that gives the attention answers.
        scene_graph: A Visual Genome folder, a file, or a dict. By default a detector builds one.
        heatmap: An array or a file, in place of a model's attention.
        image_id: Which graph to take. By default, the image's file name without its suffix.
        caption: For a ViQAR checkpoint that reads one.
        options: See `ExplainOptions`.
    """
    explainer = Explainer.of(options)
    query = Query.of(image, question, answer, open_graphs(scene_graph), heatmap, image_id, caption)
    inputs = explainer.read(query)
    if inputs.graph and (lack := explainer.lack_in(inputs.graph)):
        raise InputError("; ".join([lack, *inputs.notes]))
    return explainer.explain(query, inputs)


@dataclass(frozen=True)
class Explainer:
    """The options, checked. Each model is loaded when it is first needed."""

    attention: StrPath | Attention | None = None
    method: Method | Literal["auto"] = "auto"
    top: int | None = None
    language_model: str = "openai-community/gpt2"
    language_score: LanguageScore = "relative"
    detector: str = "facebook/detr-resnet-50"
    device: str = "auto"

    @classmethod
    def of(cls, options: ExplainOptions) -> "Explainer":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"there is no option {unknown[0]}{did_you_mean(unknown[0], known)}")
        explainer = cls(**options)
        for name, choices in {"method": ("auto", *_TOP), "language_score": get_args(LanguageScore)}.items():
            if (value := getattr(explainer, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if explainer.top is not None and not (isinstance(explainer.top, int | np.integer) and explainer.top >= 1):
            raise InputError("top must be a whole number, and at least 1")
        check_source(explainer.attention)
        require_extra("neural", "torch", "transformers")
        return explainer

    def read(self, query: Query) -> QueryData:
        """The query's files, and every complaint that needs no model."""
        inputs = query.read()
        if inputs.heat is not None and self.attention is not None:
            raise InputError("give a heat map or --attention, not both")
        if inputs.graph is None and self.method == "regions":
            raise InputError("a detector gives no region descriptions; give --scene-graph, or use --method graph")
        if query.answer is None and (inputs.heat is not None or self.attention == NO_ATTENTION):
            raise InputError("with a heat map, or with --attention none, no model answers: give the answer")
        if query.answer is None and inputs.image is None:
            raise InputError(f"image {query.image_id} has no file for a model to look at: give the answer")
        return inputs

    def lack_in(self, graph: SceneGraph) -> str | None:
        """Why the graph offers nothing to rank, if that is so."""
        if not graph.regions and not graph.objects:
            return "the scene graph is empty"
        if self.method == "regions" and not graph.regions:
            return "the scene graph has no region descriptions; try --method graph"
        if self.method == "graph" and not graph.objects:
            return "the scene graph has no objects; try --method regions"
        return None

    def key(self, query: Query, inputs: QueryData) -> object:
        """Everything that an explanation depends on. Files and models count by their content, and ids not at all."""
        image, graph, heat, notes = inputs
        models = [self._language_identity, graph is None and self._detector_identity]
        if image and heat is None and self.attention != NO_ATTENTION:
            boxes = query.path and query.path.with_suffix(".json")  # A checkpoint may read these.
            models += [self._attention_identity]
            models += [file_digest(boxes)] if boxes and boxes.is_file() else []
        options = self.method, self.top, self.language_score, self.device
        texts = query.question, query.answer, query.caption
        return _REVISION, models, options, texts, image and (image.size, image.tobytes()), graph, heat, notes

    @cached_property
    def _language_identity(self) -> str:
        return _identity(self.language_model)

    @cached_property
    def _detector_identity(self) -> str:
        return f"{self.detector} {_identity(self.detector)}"

    @cached_property
    def _attention_identity(self) -> str:
        return _attention_identity(str(self.attention or DEFAULT_ATTENTION))

    def explain(self, query: Query, inputs: QueryData) -> Explanation:
        from viqar_eval.encoders.device import within_memory

        with within_memory("out of memory: free some, or pick another device or smaller models"):
            return self._explain(query, inputs)

    def _explain(self, query: Query, inputs: QueryData) -> Explanation:
        image, graph, heat, notes = inputs._replace(notes=list(inputs.notes))
        answer, source = query.answer or "", None if heat is None else "the given heat map"
        if heat is None and self.attention != NO_ATTENTION:
            if image is None:
                notes.append("there is no image, so the language model ranks alone")
            else:
                answer, heat, source = self._look(image, query, notes)
        if heat is not None and is_flat(heat):
            notes.append("the heat map is flat and points at nothing, so the language model ranks alone")
            heat = source = None

        if graph is None:
            assert image is not None
            graph = load_detector(self.detector, self.device).graph(image)
            found = "the objects; their relations are guessed from the boxes" if graph.objects else "no objects"
            notes.append(f"{self.detector} found {found}")
        elif lack := self.lack_in(graph):
            notes.append(f"no evidence, as {lack}")

        method = self.method if self.method != "auto" else "regions" if graph.regions else "graph"
        choose = self._by_regions if method == "regions" else self._by_graph
        evidence, description = choose(graph, query.question, answer, heat)
        kept = None if heat is None else coarsened(heat)
        return Explanation(query, answer, method, evidence, description, source, kept, graph.size, notes)

    def _look(self, image: Image.Image, query: Query, notes: list[str]) -> tuple[str, Floats, str]:
        attention = load_attention(self.attention or DEFAULT_ATTENTION, self.device)
        look = attention.look(Asked(image, query.question, query.answer, query.caption, query.path))
        notes += look.notes
        if query.answer and tidy(look.answer).casefold() != tidy(query.answer).casefold():
            notes.append("the model answers otherwise, and its attention belongs to its own answer")
        return query.answer or look.answer, read_heat(look.heat), attention.name

    def _by_regions(
        self, graph: SceneGraph, question: str, answer: str, heat: Floats | None
    ) -> tuple[list[ScoredPhrase], str]:
        top = self.top or _TOP["regions"]
        # A region without attention scores 0 whatever the language model says, which need not then read it.
        attended = list(compress(graph.regions, _attention_on(graph.regions, graph.size, heat)))
        are_enough = len({region.text.casefold() for region in attended}) >= top
        evidence = self.weigh(attended if are_enough else graph.regions, graph.size, question, answer, heat)
        best = rank_regions(evidence)[:top]
        return best, best[0].text if best else ""

    def _by_graph(
        self, graph: SceneGraph, question: str, answer: str, heat: Floats | None
    ) -> tuple[list[ScoredPhrase], str]:
        entities: list[Term] = [*graph.relations, *graph.objects]
        evidence = self.weigh(entities, graph.size, question, answer, heat)
        ranked = {entities[index]: evidence[index] for index in best_first(evidence)}
        relations = [each for each in ranked if isinstance(each, Relation)]
        terms = describe(
            relations, [each for each in ranked if isinstance(each, SceneObject)], self.top or _TOP["graph"]
        )
        return [ranked[term] for term in terms], phrase(terms)

    def weigh(
        self, entities: Sequence[Entity], size: Size | None, question: str, answer: str, heat: Floats | None
    ) -> list[ScoredPhrase]:
        """Equation 1, for each entity."""
        if not entities:
            return []
        model = load_language_model(self.language_model, self.device)
        language = language_scores(model, question, answer, [each.text for each in entities], self.language_score)
        return list(map(ScoredPhrase.of, entities, _attention_on(entities, size, heat).tolist(), language.tolist()))


def _attention_on(entities: Sequence[Entity], size: Size | None, heat: Floats | None) -> Floats:
    if heat is None or size is None:
        return np.ones(len(entities))
    return share_in(heat, [each.box for each in entities], size)


@lru_cache(maxsize=1)
def load_language_model(name: str, device: str) -> "LanguageModel":
    from viqar_eval.xqa.language import LanguageModel

    return LanguageModel(str(name), device)


@lru_cache(maxsize=1)
def load_detector(name: str, device: str) -> "Detector":
    from viqar_eval.xqa.detector import Detector

    return Detector(str(name), device)


def load_attention(source: StrPath | Attention, device: str) -> Attention:
    if isinstance(source, Attention):
        return source
    name = os.fspath(source)
    return _attention_model(name, device, "" if name.startswith(HUB_PREFIX) else _attention_identity(name))


def _identity(name: str) -> str:
    return fetch_model(str(name).removeprefix(HUB_PREFIX)).identity


def _attention_identity(name: str) -> str:
    """Changes when a checkpoint is trained further, so that it is loaded, and asked, again."""
    if name.startswith(HUB_PREFIX):
        return _identity(name)
    from viqar_eval.model.checkpoint import model_digest

    return f"{Path(name).resolve().name} {model_digest(name)}"


@lru_cache(maxsize=1)
def _attention_model(name: str, device: str, _identity: str) -> Attention:
    from viqar_eval.xqa.hub_attention import HubAttention

    return HubAttention(name, device) if name.startswith(HUB_PREFIX) else CheckpointAttention(name, device)
