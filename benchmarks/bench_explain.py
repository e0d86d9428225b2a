"""The explainer against one language-model call per region, and its index against parsing Visual Genome whole."""

import json
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from os import environ
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from harness import Result, seconds
from workloads import synthetic_pairs

import viqar_eval
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.pretrained import load_model
from viqar_eval.xqa.explainer import Explainer, load_language_model
from viqar_eval.xqa.graph import Box, Region, SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.relevance import prompt_for

QUESTION, ANSWER = "What room is this?", "Living room"


def run(data: Path | None, regions: int = 250, images: int = 20_000) -> Iterator[Result]:
    graph = scene(data, regions)
    yield from ranking(graph)
    yield from indexing(graph, images)


def scene(data: Path | None, count: int) -> SceneGraph:
    """Visual Genome's image 4, or random words in random boxes."""
    if data:
        graph = GraphFiles(data / "visual_genome").graph("4")
        return replace(graph, regions=graph.regions[:count])
    draw = random.Random(0).randint
    boxes = [Box(draw(0, 400), draw(0, 300), draw(10, 200), draw(10, 150)) for _ in range(count)]
    texts = [text.lower().rstrip(".") for text in synthetic_pairs(count, words=5)[0]]
    return SceneGraph(tuple(map(Region, texts, boxes)), size=(640, 480))


def ranking(graph: SceneGraph) -> Iterator[Result]:
    heat, prompt = np.random.default_rng(0).random((7, 7)), prompt_for(QUESTION, ANSWER)
    ours = load_language_model(Explainer.language_model, "cpu")
    stock = load_model(ours.source, transformers.AutoModelForCausalLM)
    context, phrases = ours.encode(prompt, [region.text for region in graph.regions])
    theirs = {}

    @torch.inference_mode()
    def one_call_each() -> None:
        for region, phrase in zip(graph.regions, phrases, strict=True):
            logits = stock(torch.tensor([context + phrase]), use_cache=False).logits[0, len(context) - 1 : -1]
            theirs[region.text] = logits.log_softmax(-1)[range(len(phrase)), phrase].mean().exp().item()

    def explain(**options: str) -> list:
        given = {"scene_graph": graph, "heatmap": heat, "top": len(phrases), "device": "cpu"}
        return viqar_eval.explain(None, QUESTION, ANSWER, **given, **options).evidence

    def first_question() -> None:
        RECENT.clear()
        explain()

    peer = "one GPT-2 call per region", seconds(one_call_each)
    error = max(abs(each.language / theirs[each.text] - 1) for each in explain(language_score="plain"))
    job = f"explain, {len(phrases)} regions"
    yield Result(f"{job}, an image's first question", seconds(first_question, 3), *peer, "scores each phrase twice")
    yield Result(f"{job}, a later question", seconds(explain, 3), *peer, f"plain scores differ by {error:.0e} at most")


def indexing(graph: SceneGraph, images: int) -> Iterator[Result]:
    regions = [{"region_id": 1, "phrase": text, **box._asdict()} for text, box in graph.regions[:50]]
    with tempfile.TemporaryDirectory() as folder, patch.dict(environ, VIQAR_EVAL_CACHE=folder):
        path = Path(folder, "region_descriptions.json")
        path.write_text(json.dumps([{"regions": regions, "id": number} for number in range(images)]))
        job = f"one graph from {path.stat().st_size / 1e6:.0f} MB of repeated regions"
        peer = "json.load", seconds(lambda: json.loads(path.read_bytes()))
        yield Result(f"{job}, first run", seconds(lambda: GraphFiles(path).graph("1")), *peer, "builds the index")
        yield Result(f"{job}, later", seconds(lambda: GraphFiles(path).graph("1"), 5), *peer)
