"""What the store saves on a rerun, as whole commands. Each ratio is against the same command on an empty store.

For other models or sizes: `python benchmarks/bench_store.py --help`.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import COMMAND, Process, Result, process
from run import row
from workloads import pair_files, rationale_pairs, read_lines, vcr_files, write_lines

from viqar_eval.data.records import FIELDS
from viqar_eval.metrics.bertscore import DEFAULT_MODEL
from viqar_eval.metrics.sbert import DISTILLED_USE


def run(
    data: Path | None, model: str = DEFAULT_MODEL, items: int = 2000, similarity: str = DISTILLED_USE
) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from reruns(Path(scratch), data, f"bertscore:model={model}", items)
        yield from second_system(Path(scratch), data, f"sbert:model={similarity}", items)


def reruns(folder: Path, data: Path | None, metric: str, items: int) -> Iterator[Result]:
    predictions, references = rationale_pairs(data, items)
    edited = [f"Maybe {text}" if n % 20 == 0 else text for n, text in enumerate(predictions)]
    files = pair_files(folder / "first", (predictions, references))
    timed("off", "score", *pair_files(folder / "one", (predictions[:1], references[:1])), "-m", metric)  # Downloads.

    store = folder / "scores"
    first = timed(store, "score", *files, "-m", metric)
    again = timed(store, "score", *files, "-m", metric, repeats=3)
    yield beside(f"BERTScore, {items:,} rationales, unchanged", again, first, f"scores within {gap(first, again):.0e}")
    changed = timed(store, "score", *pair_files(folder / "edited", (edited, references)), "-m", metric)
    yield beside("the same with 5% of the predictions changed", changed, first)


def second_system(folder: Path, data: Path | None, metric: str, items: int) -> Iterator[Result]:
    """As in VCR, each question has its own eight options. The two systems share no text."""
    guesses, vcr = vcr_files(folder, rationale_pairs(data, items))
    questions = read_lines(vcr)
    for number, question in enumerate(questions):
        for field in FIELDS:
            options = enumerate(question[f"{field}_choices"])
            question[f"{field}_choices"] = [[*words, field, str(4 * number + n)] for n, words in options]
    write_lines(vcr, questions)

    def system(word: str) -> Path:
        records = [each | {field: f"{each[field]} {field} {word}" for field in FIELDS} for each in read_lines(guesses)]
        return write_lines(folder / f"{word}.jsonl", records)

    timed(folder / "vectors", "vcr-classify", system("one"), vcr, "-m", metric)
    arguments = "vcr-classify", system("two"), vcr, "-m", metric
    second, alone = timed(folder / "vectors", *arguments), timed(folder / "empty", *arguments)
    job = f"`vcr-classify` of a second system, {items:,} questions"
    yield beside(job, second, alone, f"scores within {gap(alone, second):.0e}")


def timed(store: Path | str, *arguments: str | Path, repeats: int = 1) -> Process:
    return process(COMMAND, *arguments, "--format", "json", repeats=repeats, env={"VIQAR_EVAL_STORE": str(store)})


def beside(job: str, rerun: Process, first: Process, remark: str = "") -> Result:
    return Result(job, rerun.seconds, "an empty store", first.seconds, remark)


def gap(*runs: Process) -> float:
    scores = (json.loads(each.stdout)["scores"].values() for each in runs)
    values = ([score["value"] for field in fields for score in field.values()] for fields in scores)
    return max(abs(one - other) for one, other in zip(*values, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--data", type=Path, default=None, help="a folder of real data; without it, synthetic text")
    parser.add_argument("--model", help=f"for BERTScore (default: {DEFAULT_MODEL})")
    parser.add_argument("--similarity", help=f"for vcr-classify (default: {DISTILLED_USE})")
    parser.add_argument("--items", type=int, help="(default: 2000)")
    for result in run(**vars(parser.parse_args())):
        print(row(result), flush=True)
