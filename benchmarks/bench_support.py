"""`support` beside our own BERTScore, on the same items, on the CPU."""

from collections.abc import Iterator
from pathlib import Path

from harness import Result, seconds
from workloads import read_lines, synthetic_pairs

import viqar_eval
from viqar_eval.encoders.memo import RECENT

ITEMS = 240


def run(data: Path | None, count: int = ITEMS) -> Iterator[Result]:
    records = synthetic_records(count) if data is None else rated_records(data, count)
    ours, theirs = (time_metric(name, records) for name in ["support", "bertscore"])
    remark = f"{ours / theirs:.1f} times as long; {len(records) / ours:.1f} rationales a second"
    yield Result(f"support, {len(records)} rationales", ours, "our bertscore", theirs, remark)


def rated_records(data: Path, count: int) -> list[dict]:
    """Evenly spaced through OFA-X's three datasets."""
    records = read_lines(data / "rated" / "ofax.jsonl")
    return records[:: len(records) // count][:count]


def synthetic_records(count: int) -> list[dict]:
    questions, answers = synthetic_pairs(count, words=6, seed=1)
    columns = zip(questions, answers, *synthetic_pairs(count), strict=True)
    return [dict(zip(["question", "answer", "prediction", "reference"], row, strict=True)) for row in columns]


def time_metric(name: str, records: list[dict]) -> float:
    """With the models loaded, and no text remembered."""

    def score(some: list[dict]) -> None:
        RECENT.clear()
        references = [
            {"question": each["question"], "answer": each["answer"], "rationale": each["reference"]} for each in some
        ]
        run = viqar_eval.score([{"rationale": each["prediction"]} for each in some], references, name, device="cpu")
        assert run["rationale"][name].value is not None, run["rationale"][name].reason

    score(records[:1])
    return seconds(lambda: score(records))
