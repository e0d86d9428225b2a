"""The commands that follow a score: comparing, gating and option matching."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command
from workloads import SIZES, pair_files, rationale_pairs, synthetic_pairs, vcr_files

import viqar_eval
from viqar_eval.errors import counted


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if data:
            names = "nlxgpt_full", "nlxgpt_full_greyscale", "vqaX_test"
            first, second, references = (data / "vqax" / f"{name}.json" for name in names)
        else:
            first, references = pair_files(folder / "first", synthetic_pairs(1968, references=3))
            second, _ = pair_files(folder / "second", synthetic_pairs(1968, seed=1))
        job = "`compare`, two prediction files of 1,968 items"
        yield command(job, "compare", first, second, "--refs", references, repeats=3)
        yield command("`metrics`", "metrics", repeats=3)
        for size in SIZES:
            yield from at_size(size, data, folder)


def at_size(size: int, data: Path | None, folder: Path) -> Iterator[Result]:
    def timed(job: str, *arguments: str | Path) -> Result:
        return command(f"{job}, {counted(size, 'item')}", *arguments, repeats=1 if size == SIZES[-1] else 3)

    predictions, references = pairs = rationale_pairs(data, size)
    runs = folder / "a.run", folder / "b.run"
    for path, texts in zip(runs, (predictions, [text.partition(" ")[2] for text in predictions]), strict=True):
        viqar_eval.score(texts, references, "lexical" if size > 1 else "meteor").save(path)
    yield timed("`compare`, two saved runs with no images to cluster by", "compare", *runs)
    yield timed("`check`", "check", *runs, "-t", "10")

    files = vcr_files(folder, pairs)
    yield timed("`vcr-classify -m rouge-l`", "vcr-classify", *files, "-m", "rouge-l")
    yield timed("`score` against the same file, which has VCR's shape", "score", *files)
