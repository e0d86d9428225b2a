"""`study make`, `study analyse` and `correlate`, at the papers' sizes and ten times those. All ratings are random."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, command, seconds
from page_workloads import ITEMS_AN_IMAGE, items_of, pictures
from scipy import stats
from workloads import VCR_VALIDATION_SIZE, Pairs, rationale_pairs, write_lines

from viqar_eval.stats.coefficients import Variable, coefficients
from viqar_eval.stats.resampling import Resampling, weightings
from viqar_eval.study.key import load_key

THUMB_SIZE = 2500


def run(data: Path | None, size: int = VCR_VALIDATION_SIZE, rated: int = THUMB_SIZE) -> Iterator[Result]:
    pairs = rationale_pairs(data, size)
    yield bootstrap(rated)  # First, so that no command below has to compile.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = turing_files(folder, pairs)
        images = pictures(folder / "images", size // ITEMS_AN_IMAGE + 1, data)
        yield from study(f"30 raters of 50, from {size:,} items with pictures", folder, *files, "--images", images)
        files = turing_files(folder, rationale_pairs(data, 10 * size))
        yield from study(f"300 raters of 50, from {10 * size:,} items", folder, *files, "--raters", "300")

        for raters in (4, 40):
            files = [explanations(folder / f"{seed}.jsonl", pairs[0], 55 * raters, seed) for seed in (0, 1)]
            options = "--design", "xqa", "--raters", str(raters), "--images", images
            yield from study(f"XQA's design, {raters} raters of 110, with pictures", folder, *files, *options)

        for count in (rated, 10 * rated):
            path = rated_file(folder / "rated.jsonl", pairs, count)
            yield command(f"`correlate`, seven metrics, {count:,} texts", "correlate", path, repeats=3)
        yield command("the same with `--plot`", "correlate", path, "--plot", folder / "plot.png")


def study(job: str, folder: Path, *arguments: str | Path) -> Iterator[Result]:
    output = Path(tempfile.mkdtemp(dir=folder))
    yield command(f"`study make`, {job}", "study", "make", *arguments, "-o", output)
    key, generator = load_key(output), random.Random(0)
    for rater, sheet in key.sheets.items():
        ratings = [[generator.randint(1, 5) for _ in key.samples[number].screen().prompts] for number in sheet]
        export = {"format": key.format, "study": key.study, "rater": rater, "ratings": ratings}
        (output / "ratings" / f"{rater}.json").write_text(json.dumps(export))
    yield command("`study analyse --rated`, that study", "study", "analyse", output, "--rated", output / "rated.jsonl")


def turing_files(folder: Path, pairs: Pairs) -> list[str | Path]:
    """The rationales serve as the answers too."""
    predictions = [{"id": n, "answer": text, "rationale": text} for n, text in enumerate(pairs[0])]
    references = [item | {"answer": item["rationale"]} for item in items_of(pairs[1])]
    return [write_lines(folder / "preds.jsonl", predictions), "--refs", write_lines(folder / "refs.jsonl", references)]


def explanations(path: Path, texts: list[str], count: int, seed: int) -> Path:
    """In the shape of `explain`'s batch output."""
    generator = random.Random(seed)
    records = [
        {"id": n, "image_id": n // ITEMS_AN_IMAGE, "question": texts[n % len(texts)], "answer": "yes"}
        | {"evidence": [{"text": text, "box": [10, 20, 300, 200]} for text in generator.sample(texts, 5)]}
        for n in range(count)
    ]
    return write_lines(path, records)


def rated_file(path: Path, pairs: Pairs, count: int) -> Path:
    generator = random.Random(0)
    records = [
        {"image_id": n // ITEMS_AN_IMAGE, "prediction": pairs[0][n], "reference": pairs[1][n]}
        | {"ratings": generator.choices(range(1, 6), k=3)}
        for n in range(count)
    ]
    return write_lines(path, records)


def bootstrap(size: int) -> Result:
    generator = np.random.default_rng(0)
    x = generator.random(size)
    y = np.round(4 * x + generator.normal(size=size))
    blocks = list(weightings(list(map(str, range(size))), Resampling()))
    found = {}

    def ours() -> None:
        scores, ratings = Variable.of(x), Variable.of(y)
        found["ours"] = np.concatenate([coefficients([scores], ratings, weights)[:, 0] for weights in blocks])

    def theirs() -> None:
        tests = stats.spearmanr, stats.pearsonr, stats.kendalltau, lambda a, b: stats.kendalltau(a, b, variant="c")
        samples = ((x.repeat(times), y.repeat(times)) for times in np.concatenate(blocks).astype(int))
        found["theirs"] = [[test(*sample).statistic for test in tests] for sample in samples]

    times = seconds(ours, repeats=3), seconds(theirs)
    remark = f"synthetic; largest difference {np.abs(found['ours'] - found['theirs']).max():.0e}"
    return Result(f"four correlations, {size:,} texts, 1,000 resamples", times[0], "SciPy", times[1], remark)
