"""Does a hub model's heat map move with the question? `python benchmarks/attention_shift.py VISUAL_GENOME_FOLDER`

A question's target is the boxes of the objects that it or its answer names. A map that moves puts more on its own
question's target than on the targets of the other questions about the same image.
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from viqar_eval.data.images import load_image
from viqar_eval.report.grid import Grid
from viqar_eval.xqa.attention import DEFAULT_ATTENTION, Asked
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.graph import SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.hub_attention import HubAttention

LARGEST_TARGET = 0.25
"""Of the image. Anything hits the sky or the floor."""

Scene = tuple[Image.Image, SceneGraph, list[tuple[str, str]]]


def visual_genome(folder: Path) -> Iterator[Scene]:
    """Its own questions and answers."""
    graphs = GraphFiles(folder)
    for image_id, entry in read_entries(folder / "question_answers.json").items():
        if path := graphs.image_path(image_id):
            yield load_image(path), graphs.graph(image_id), [(qa["question"], qa["answer"]) for qa in entry["qas"]]


def gqa(path: Path) -> Iterator[Scene]:
    """A question from a template, for each object."""
    graphs = GraphFiles(path)
    for image_id in read_entries(path):
        if image := graphs.image_path(image_id):
            graph = graphs.graph(image_id)
            yield load_image(image), graph, [(f"Can you see the {each.text}?", "Yes.") for each in graph.objects]


def target(graph: SceneGraph, text: str) -> Image.Image:
    mask = Image.new("F", tuple(map(int, graph.size)))
    for _, name, box in graph.objects:
        is_named = re.search(rf"\b{re.escape(name)}\b", text, re.IGNORECASE) and name not in ("color", "colour")
        if is_named and box.area < LARGEST_TARGET * mask.width * mask.height:
            mask.paste(1, tuple(map(int, (box.x, box.y, box.right, box.bottom))))
    return mask


def measure(maps: list[np.ndarray], targets: list[Image.Image]) -> list[float]:
    """The share on a question's own target and on the others', the targets' area, and the maps' correlation."""
    heat = np.array([each.ravel() / each.sum() for each in maps])
    masks = np.array([np.ravel(each.resize(maps[0].shape, Image.Resampling.BOX)) for each in targets])
    shares, others = heat @ masks.T, ~np.eye(len(maps), dtype=bool)
    return [shares.diagonal().mean(), shares[others].mean(), masks.mean(), np.corrcoef(heat)[others].mean()]


def rows(name: str, scenes: Iterator[Scene], model: HubAttention, limit: int) -> Iterator[list[str]]:
    measured, count = {"raw": [], "corrected": []}, 0
    for image, graph, asked in scenes:
        distinct = random.Random(0).sample(list(dict(asked).items()), len(dict(asked)))
        chosen = [pair for pair in distinct if target(graph, " ".join(pair)).getbbox()][:limit]
        targets = [target(graph, " ".join(pair)) for pair in chosen]
        viewing, _ = model.view(image)
        measured["raw"].append(measure([viewing.attention(*pair) for pair in chosen], targets))
        measured["corrected"].append(measure([model.look(Asked(image, *pair)).heat for pair in chosen], targets))
        count += len(chosen)
    for kind, values in measured.items():
        label = f"{name}: {len(values)} images, {count} questions"
        yield [label, kind, *(f"{value:.2f}" for value in np.mean(values, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Visual Genome's files, with GQA's in gqa/")
    parser.add_argument("--attention", default=DEFAULT_ATTENTION, metavar="hf:NAME")
    parser.add_argument("--questions", type=int, default=20, help="for each image")
    arguments = parser.parse_args()
    model = HubAttention(arguments.attention)
    sets = {"Visual Genome": visual_genome(arguments.folder), "GQA": gqa(arguments.folder / "gqa/scene_graphs.json")}
    table = [row for name, scenes in sets.items() for row in rows(name, scenes, model, arguments.questions)]
    header = ["data", "map", "own target", "other targets", "uniform map", "correlation"]
    print(Grid(header, table, text_columns=2).to_markdown())


if __name__ == "__main__":
    main()
