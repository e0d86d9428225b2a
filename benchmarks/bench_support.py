"""`support` beside our own BERTScore, on the same items, on the CPU; and `why`.

To time the `support` of another version as well, set OTHER_CHECKOUT to the folder of that version's source.
"""

import csv
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command, process
from workloads import Pairs, read_lines, synthetic_pairs, write_lines

import viqar_eval

ITEMS = 150

Records = tuple[list[dict], list[dict]]
"""Predictions and references."""

# It uses only what every version has, and loads the models before it starts the clock.
_TIMER = """
import json, sys, time, viqar_eval
def seconds(records):
    start = time.perf_counter()
    (found,) = viqar_eval.score(*records, sys.argv[1], device="cpu").to_dict()["scores"].values()
    assert found[sys.argv[1]]["value"] is not None, found
    return time.perf_counter() - start
print(*[seconds(records) for records in json.load(open(sys.argv[2]))][1:])
"""


def run(data: Path | None, count: int = ITEMS) -> Iterator[Result]:
    """Only the two commands load the models in the time that is measured."""
    few = max(1, count // 15)
    rationales = rated_records(data, count) if data else synthetic_records(synthetic_pairs(count))
    shapes = {
        f"{count} rationales": rationales,
        f"{3 * few} synthetic short answers": synthetic_records(synthetic_pairs(3 * few, words=2), "answer"),
        f"{few} paragraphs": chat_records(data, few) if data else synthetic_records(synthetic_pairs(few, words=150)),
    }
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder, "work.json")
        work.write_text(json.dumps([synthetic_records(synthetic_pairs(1, seed=2)), *shapes.values()]))

        def times(metric: str, checkout: str = str(Path(viqar_eval.__file__).parents[1])) -> list[float]:
            done = process(sys.executable, "-P", "-c", _TIMER, metric, work, env={"PYTHONPATH": checkout})
            return [float(each) for each in done.stdout.split()]

        ours, peers = times("support"), {"our bertscore": times("bertscore")}
        if other := os.environ.get("OTHER_CHECKOUT"):
            assert Path(other, "viqar_eval").is_dir(), f"{other} is no checkout"
            peers["the other version's support"] = times("support", other)
        for place, shape in enumerate(shapes):
            for peer, theirs in peers.items():
                yield Result(f"support, {shape}", ours[place], peer, theirs[place])

        files = [write_lines(Path(folder, f"{side}.jsonl"), each[:1]) for side, each in enumerate(rationales)]
        yield command("support, one item, whole process", "score", *files, "-m", "support", "--device", "cpu")
        yield command("`why`, one item", "why", *files, "--device", "cpu")


def rated_records(data: Path, count: int) -> Records:
    """Evenly spaced through OFA-X's three datasets."""
    rated = read_lines(data / "rated" / "ofax.jsonl")
    rated = [rated[place * len(rated) // count] for place in range(count)]
    pairs = [each["prediction"] for each in rated], [[each["reference"]] for each in rated]
    return records_of(pairs, [each["question"] for each in rated], [each["answer"] for each in rated], "rationale")


def chat_records(data: Path, count: int) -> Records:
    """Qwen2.5-VL's rationales, each with A-OKVQA's three references."""
    known = json.loads((data / "aokvqa" / "aokvqa_v1p0_val.json").read_bytes())
    with (data / "chat" / "aokvqa" / "qwen2.5-vl-7b-instruct.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:count]
    pairs = [row["rationale"] for row in rows], [known[int(row["index"])]["rationales"] for row in rows]
    return records_of(pairs, [row["question"] for row in rows], [row["correct_answer"] for row in rows], "rationale")


def synthetic_records(pairs: Pairs, field: str = "rationale") -> Records:
    return records_of(pairs, *synthetic_pairs(len(pairs[0]), words=6, seed=1), field)


def records_of(pairs: Pairs, questions: list, answers: list, field: str) -> Records:
    known = enumerate(zip(questions, answers, pairs[1], strict=True))
    references = [{"id": n, "question": asked, "answer": answer, field: texts} for n, (asked, answer, texts) in known]
    return [{"id": n, field: text} for n, text in enumerate(pairs[0])], references
