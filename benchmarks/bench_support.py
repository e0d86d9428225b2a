"""`support` beside our own BERTScore, on the same items, on the CPU; and `why`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command, seconds
from workloads import Pairs, read_lines, synthetic_pairs, write_lines

import viqar_eval
from viqar_eval.encoders.memo import RECENT

ITEMS = 240

Records = tuple[list[dict], list[dict]]
"""Predictions and references."""


def run(data: Path | None, count: int = ITEMS) -> Iterator[Result]:
    """Only the two commands load the models in the time that is measured."""
    few = max(1, count // 30)
    rationales = synthetic_records(synthetic_pairs(count)) if data is None else rated_records(data, count)
    shapes = {
        f"{count} rationales": rationales,
        f"{4 * few} synthetic short answers": synthetic_records(synthetic_pairs(4 * few, words=2), "answer"),
        f"{few} synthetic items with five references": synthetic_records(synthetic_pairs(few, references=5)),
        f"{few} synthetic paragraphs": synthetic_records(synthetic_pairs(few, words=150)),
        "one phrase repeated for 5,000 words": synthetic_records((["the man rides a horse " * 1000], [["He rides."]])),
    }
    for name in ["support", "bertscore"]:
        score(name, synthetic_records(synthetic_pairs(1, seed=2)))
    for shape, records in shapes.items():
        ours, theirs = (time_metric(name, records) for name in ["support", "bertscore"])
        yield Result(f"support, {shape}", ours, "our bertscore", theirs, f"{len(records[0]) / ours:.1f} a second")

    with tempfile.TemporaryDirectory() as folder:
        files = [write_lines(Path(folder, f"{side}.jsonl"), each[:1]) for side, each in enumerate(rationales)]
        yield command("support, one item, whole process", "score", *files, "-m", "support", "--device", "cpu")
        yield command("`why`, one item", "why", *files, "--device", "cpu")


def rated_records(data: Path, count: int) -> Records:
    """Evenly spaced through OFA-X's three datasets."""
    rated = read_lines(data / "rated" / "ofax.jsonl")
    rated = rated[:: len(rated) // count][:count]
    pairs = [each["prediction"] for each in rated], [[each["reference"]] for each in rated]
    return records_of(pairs, [each["question"] for each in rated], [each["answer"] for each in rated], "rationale")


def synthetic_records(pairs: Pairs, field: str = "rationale") -> Records:
    return records_of(pairs, *synthetic_pairs(len(pairs[0]), words=6, seed=1), field)


def records_of(pairs: Pairs, questions: list, answers: list, field: str) -> Records:
    known = enumerate(zip(questions, answers, pairs[1], strict=True))
    references = [{"id": n, "question": asked, "answer": answer, field: texts} for n, (asked, answer, texts) in known]
    return [{"id": n, field: text} for n, text in enumerate(pairs[0])], references


def time_metric(name: str, records: Records) -> float:
    RECENT.clear()
    return seconds(lambda: score(name, records))


def score(name: str, records: Records) -> None:
    (found,) = viqar_eval.score(*records, name, device="cpu").to_dict()["scores"].values()
    assert found[name]["value"] is not None, found[name]["reason"]
