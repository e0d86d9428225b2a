"""`explain` as a command; its ranking against one language-model call per region; its outputs; its index."""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import environ
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from harness import Result, command, process, seconds
from matplotlib.cbook import get_sample_data
from PIL import Image
from workloads import synthetic_pairs, write_lines

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.pretrained import load_model
from viqar_eval.xqa.attention import DEFAULT_ATTENTION
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.explainer import Explainer, load_language_model
from viqar_eval.xqa.explanation import Explanations
from viqar_eval.xqa.graph import SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.page import MAX_CARDS
from viqar_eval.xqa.ranking import prompt_for

QUESTION, ANSWER = "What room is this?", "Living room"
IMAGES = "4", "5"

ONLY_ANSWER = """
import sys, torch, transformers
from PIL import Image
model, image, question = sys.argv[1:]
processor = transformers.AutoProcessor.from_pretrained(model, do_image_splitting=False)
model = transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32)
content = [{"type": "image"}, {"type": "text", "text": question + " Answer briefly."}]
text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
model.generate(**processor(text=text, images=[Image.open(image)], return_tensors="pt"), max_new_tokens=24)
"""


def run(
    data: Path | None, regions: int = 250, images: int = 20_000, questions: int = 10, cards: int = MAX_CARDS
) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = data / "visual_genome" if data else random_genome(scratch / "genome", regions)
        graph = GraphFiles(folder).graph(IMAGES[0])
        graph = replace(graph, regions=graph.regions[:regions])
        yield from commands(folder, scratch, questions)
        yield from ranking(graph)
        yield from outputs(folder, scratch, cards)
        yield from indexing(graph, images)


def random_genome(folder: Path, regions: int) -> Path:
    """Random words in random boxes, over matplotlib's sample portrait, in which the detector has something to find."""
    draw = random.Random(0)
    texts = iter(synthetic_pairs(2 * regions + 200, words=5)[0])

    def boxed(text: str, **more: object) -> dict:
        sides = {"x": 400, "y": 300, "width": 200, "height": 150}
        return {"phrase": text, **more, **{side: draw.randint(10, most) for side, most in sides.items()}}

    def entry(image: str) -> dict:
        objects = [boxed("", id=n, name=next(texts).split()[0]) for n in range(30)]
        return {
            "image_id": image,
            "regions": [boxed(next(texts)) for _ in range(regions)],
            "objects": objects,
            "relationships": [{"subject": n, "predicate": "near", "object": draw.randrange(30)} for n in range(30)],
            "qas": [{"question": next(texts)} for _ in range(50)],
            "width": 640,
            "height": 480,
        }

    (folder / "images").mkdir(parents=True)
    for image, angle in zip(IMAGES, (0, 10), strict=True):
        portrait = Image.open(get_sample_data("grace_hopper.jpg"))
        portrait.rotate(angle).resize((640, 480)).save(folder / f"images/{image}.jpg")
    entries = list(map(entry, IMAGES))
    for name in ("scene_graphs.json", "question_answers.json"):
        write_lines(folder / name, entries)
    return folder


def commands(folder: Path, scratch: Path, questions: int) -> Iterator[Result]:
    """Whole processes, in which the model answers. No other tool explains, so the peer shows what answering costs."""
    names = DEFAULT_ATTENTION.removeprefix(HUB_PREFIX), Explainer.language_model, Explainer.detector
    vlm, *_ = [fetch_model(name) for name in names]  # No download is timed.
    image = folder / f"images/{IMAGES[0]}.jpg"
    answering = process(sys.executable, "-c", ONLY_ANSWER, vlm.folder, image, QUESTION).seconds
    for job, options in {
        "an image alone, with the detector, to PNG": ["-o", scratch / "why.png"],
        "a scene graph's regions, to a page": ["--scene-graph", folder, "-o", scratch / "why.html"],
        "a scene graph's objects and relations": ["--scene-graph", folder, "--method", "graph"],
    }.items():
        result = command(f"`explain`, {job}", "explain", image, QUESTION, *options, "--device", "cpu")
        yield result._replace(peer="transformers, only answering", peer_seconds=answering)

    entries = read_entries(folder / "question_answers.json")
    asked = [
        {"image": image, "question": qa["question"]}
        for image in IMAGES
        for qa in entries[image]["qas"][: questions // 2]
    ]
    options = ["--scene-graph", folder, "-o", scratch / "all.jsonl", "-o", scratch / "all.html", "--device", "cpu"]
    job = f"`explain --batch`, {len(asked)} questions about {len(IMAGES)} images"
    yield command(job, "explain", "--batch", write_lines(scratch / "questions.jsonl", asked), *options)


def outputs(folder: Path, scratch: Path, cards: int) -> Iterator[Result]:
    given = {"scene_graph": folder, "heatmap": np.random.default_rng(0).random((8, 8)), "device": "cpu"}
    explanation = viqar_eval.explain(IMAGES[0], QUESTION, ANSWER, method="graph", **given)
    for suffix in ("png", "jpg", "html"):
        yield Result(f"one explanation to .{suffix}", seconds(partial(explanation.save, scratch / f"why.{suffix}"), 3))
    many = Explanations([explanation] * cards, [])
    yield Result(f"a page of {cards} explanations of one image", seconds(partial(many.save, scratch / "all.html")))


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
