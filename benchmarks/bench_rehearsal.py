"""`model train` at VCR's size, up to its first step; and the share of a step that goes to reading its batch.

Everything is synthetic. For the start, the features are narrow and the network tiny, so what is timed is the handling
of 213,000 questions and 100,000 images. For the step, features and network have the paper's sizes.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Result, process, seconds

import viqar_eval
from viqar_eval import progress
from viqar_eval.data.references import read_references
from viqar_eval.model.config import Config, Extraction
from viqar_eval.model.features.array_files import NamedArray
from viqar_eval.model.features.boxes import BOX
from viqar_eval.model.features.folder import Features

REGIONS, WORDS = 36, 10_000
LENGTHS = {"question": 7, "answer": 8, "rationale": 16}
"""Near VCR's means."""
TINY = {"hidden": 16, "attention": 8, "embedding": 8}


def run(
    _data: Path | None, questions: int = 213_000, images: int = 100_000, step: Config | None = None
) -> Iterator[Result]:
    from viqar_eval.model.network.batches import read_batch
    from viqar_eval.model.training.setup import estimate

    with TemporaryDirectory() as name:
        done = process(sys.executable, __file__, *dataset(Path(name), questions, images, region=8, text=8))
        job = f"`model train` up to its first step, {questions:,} questions about {images:,} images"
        yield Result(job, done.seconds, remark=f"{done.megabytes:.0f} MB")

    with TemporaryDirectory() as name:
        config = step or Config(epochs=1, min_count=1)
        path, folder = dataset(Path(name), 16 * config.batch_size, 8 * config.batch_size, region=2048, text=768)
        items, features = read_references(path).items, Features(folder)
        a_step = estimate(config, items, features, "auto")[0] / (16 * config.epochs)
        reading = seconds(lambda: read_batch(features, items[: config.batch_size], config), repeats=9)
        remark = f"{reading / a_step:.1%} of a step of {a_step:.2f} s; in training it overlaps the step before"
        yield Result(f"reading a batch of {config.batch_size}, from the page cache", reading, remark=remark)


def dataset(folder: Path, questions: int, images: int, region: int, text: int) -> tuple[Path, Path]:
    """A file in VCR's shape, with four options for each field, and its features."""
    random, asked = np.random.default_rng(0), []
    vocabulary = np.array([f"w{number}" for number in range(WORDS)], object)

    def sentences(kind: str, count: int) -> list[list[str]]:
        return vocabulary[random.integers(WORDS, size=(count, LENGTHS[kind]))].tolist()

    with (path := folder / "train.jsonl").open("w") as stream:
        for number, question in enumerate(sentences("question", questions)):
            record = {
                "annot_id": number,
                "img_fn": f"{number % images}.jpg",
                "objects": ["person"],
                "question": question,
            }
            for field in ("answer", "rationale"):
                record |= {f"{field}_choices": sentences(field, 4), f"{field}_label": number % 4}
            stream.write(json.dumps(record) + "\n")
            asked.append(" ".join(question))

    def arrays(names: list[str], *shape: int) -> Iterator[NamedArray]:
        return (NamedArray(name, random.random(shape, np.float32).astype(np.float16)) for name in names)

    features, names = Features.create(folder / "features", Extraction()), [f"{n}.jpg" for n in range(images)]
    features.regions.add(arrays(names, REGIONS, region + BOX), 256)
    features.captions.add((NamedArray(name, np.frombuffer(name.encode(), np.uint8)) for name in names), 4096)
    features.texts.add(arrays(asked + names, text), 4096)
    return path, features.folder


if __name__ == "__main__":
    with progress.shown_on(lambda task, _: sys.exit() if task.startswith("Epoch") else nullcontext(lambda _: None)):
        viqar_eval.train(*sys.argv[1:], Path(sys.argv[2]).with_name("run"), **TINY)
