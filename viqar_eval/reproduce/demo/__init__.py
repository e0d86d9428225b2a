"""A synthetic dataset, drawn from a seed, in the file formats of VCR and Visual Genome."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from viqar_eval import progress
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath, atomic_write
from viqar_eval.reproduce.demo.drawing import draw_scene
from viqar_eval.reproduce.demo.language import OPTIONS, PERSON, Question, ask_about, caption, describe_regions
from viqar_eval.reproduce.demo.scenes import SIZE, Box, Scene, random_scene

FORMAT = 2
MAX_SCENES = 100_000

Record = dict[str, Any]


@dataclass(frozen=True)
class Demo:
    """Where the files are. `folder` is both a VCR folder and a Visual Genome folder."""

    folder: Path

    @property
    def train(self) -> Path:
        return self.folder / "train.jsonl"

    @property
    def val(self) -> Path:
        return self.folder / "val.jsonl"

    @property
    def captions(self) -> Path:
        return self.folder / "captions.jsonl"

    @property
    def images(self) -> Path:
        return self.folder / "vcr1images"


def make_demo(folder: StrPath, train_scenes: int = 1200, val_scenes: int = 120, seed: int = 0) -> Demo:
    """Write the dataset, unless `folder` already holds it. No validation scene occurs in training.

    Each line of `train.jsonl` and `val.jsonl` has VCR's keys, and also `image_id` (Visual Genome's),
    `question_type`, `combination` (`unseen` if it is about a thing in a colour that it never has in training), and
    `evidence_regions` and `evidence_objects`: the ids of what the answer rests on.
    """
    if min(train_scenes, val_scenes) < 1 or train_scenes + val_scenes > MAX_SCENES:
        raise InputError(f"each part needs at least one scene, and both together at most {MAX_SCENES:,}")
    demo = Demo(Path(folder))
    stamp = demo.folder / "synthetic.json"
    about = {"format": FORMAT, "synthetic": True, "train_scenes": train_scenes, "val_scenes": val_scenes, "seed": seed}
    if stamp.exists() and stamp.read_bytes() == msgspec.json.encode(about):
        if demo.val.exists():
            return demo
    elif any(demo.folder.glob("[!.]*")):
        raise InputError(f"{folder} already holds another dataset, or other files; pick an empty folder")
    _write(stamp, about)

    random = Random(seed)
    files: dict[Path, list[Record]] = defaultdict(list)
    with progress.task("Drawing synthetic scenes", train_scenes + val_scenes) as advance:
        for number, scene in enumerate(_scenes(train_scenes, val_scenes, random), 1):
            _write_image(demo, number, scene, random)
            for name, record in _visual_genome(number, scene).items():
                files[demo.folder / f"{name}.json"].append(record)
            files[demo.captions].append({"image": _image_name(number), "caption": caption(scene, random)})
            files[demo.train if number <= train_scenes else demo.val] += [
                _vcr_line(number, scene, index, question, random)
                for index, question in enumerate(ask_about(scene, random))
            ]
            advance(1)
    for path in sorted(files, key=lambda path: path == demo.val):  # It comes last, and vouches for the others.
        _write(path, files[path])
    return demo


def _scenes(training: int, validation: int, random: Random) -> list[Scene]:
    def content(scene: Scene) -> object:
        return tuple((thing.name, thing.colour) for thing in scene.objects)

    scenes = [random_scene(random, is_training=True) for _ in range(training)]
    seen = set(map(content, scenes))
    while len(scenes) < training + validation:
        if content(scene := random_scene(random, is_training=False)) not in seen:
            scenes.append(scene)
    return scenes


def _image_name(number: int) -> str:
    return f"synthetic/{number}.png"


def _write_image(demo: Demo, number: int, scene: Scene, random: Random) -> None:
    path = demo.images / _image_name(number)
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_scene(scene, random).save(path, compress_level=1)
    boxes, names = [[*thing.box, 1.0] for thing in scene.objects], [thing.name for thing in scene.objects]
    metadata = {"boxes": boxes, "names": names, "width": SIZE, "height": SIZE}
    path.with_suffix(".json").write_bytes(msgspec.json.encode(metadata))


def _vcr_line(number: int, scene: Scene, index: int, question: Question, random: Random) -> Record:
    line = {
        "annot_id": f"synthetic-{number}-{index}",
        "img_id": f"synthetic-{number}",
        "image_id": number,
        "img_fn": _image_name(number),
        "metadata_fn": _image_name(number).replace(".png", ".json"),
        "objects": [thing.name for thing in scene.objects],
        "question_type": question.kind,
        "combination": "unseen" if question.evidence.is_unseen else "seen",
        "question": _tokens(question.text),
        "evidence_objects": [_id(number, scene.objects.index(question.evidence))],
        "evidence_regions": [
            _id(number, place)
            for place, (*_, thing) in enumerate(describe_regions(scene))
            if thing == question.evidence
        ],
    }
    for field, options in (("answer", question.answers), ("rationale", question.rationales)):
        order = random.sample(range(OPTIONS), OPTIONS)
        line |= {f"{field}_choices": [_tokens(options[each]) for each in order], f"{field}_label": order.index(0)}
    return line


def _tokens(sentence: str) -> list[str | list[int]]:
    return [[0] if token == PERSON else token for token in re.findall(r"\w+|\S", sentence)]


def _visual_genome(number: int, scene: Scene) -> dict[str, Record]:
    """This image's record in each of Visual Genome's files."""
    objects = [
        {"object_id": _id(number, index), "names": [thing.name], "synsets": [], **_extent(thing.box, "w", "h")}
        for index, thing in enumerate(scene.objects)
    ]
    person, ground, weather, left, middle, right = objects
    triples = [(each, "on", ground) for each in (person, left, middle, right)]
    triples += [(weather, "above", ground), (left, "next to", middle), (middle, "next to", right)]
    relationships = [
        {"relationship_id": _id(number, index), "subject": subject, "predicate": predicate, "object": target}
        for index, (subject, predicate, target) in enumerate(triples)
    ]
    regions = [
        {"region_id": _id(number, index), "image_id": number, "phrase": phrase, **_extent(box, "width", "height")}
        for index, (phrase, box, _) in enumerate(describe_regions(scene))
    ]
    attributes = [
        each | {"attributes": [thing.colour] if thing.colour else []}
        for each, thing in zip(objects, scene.objects, strict=True)
    ]
    return {
        "image_data": {"image_id": number, "width": SIZE, "height": SIZE, "url": _image_name(number)},
        "objects": {"image_id": number, "objects": objects},
        "attributes": {"image_id": number, "attributes": attributes},
        "relationships": {"image_id": number, "relationships": relationships},
        "region_descriptions": {"id": number, "regions": regions},
    }


def _id(number: int, index: int) -> int:
    return 100 * number + index


def _extent(box: Box, width: str, height: str) -> dict[str, int]:
    left, top, right, bottom = box
    return {"x": left, "y": top, width: right - left, height: bottom - top}


def _write(path: Path, content: Any) -> None:
    encoder = msgspec.json.Encoder()
    with atomic_write(path) as stream:
        stream.write(encoder.encode_lines(content) if path.suffix == ".jsonl" else encoder.encode(content))
