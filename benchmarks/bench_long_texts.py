"""The lexical metrics on chains of thought and on a stuck generation, as whole processes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench_score import beside_peer
from harness import Result, command
from workloads import pair_files, read_lines, synthetic_pairs


def run(data: Path | None) -> Iterator[Result]:
    if data:
        sides = [[each["rationale"] for each in read_lines(data / f"large/{name}.jsonl")] for name in ("preds", "refs")]
    else:
        sides = list(synthetic_pairs(5000))
    predicted, referenced = (
        " ".join(each if isinstance(each, str) else each[0] for each in side).split() for side in sides
    )

    def cut(words: list[str], count: int, length: int) -> list[str]:
        return [" ".join(words[index * length : (index + 1) * length]) for index in range(count)]

    with tempfile.TemporaryDirectory() as scratch:

        def files(name: str, predictions: list[str], length: int) -> tuple[Path, Path]:
            references = [[text] for text in cut(referenced, len(predictions), length)]
            return pair_files(Path(scratch, name), (predictions, references))

        thoughts = files("thoughts", cut(predicted, 20, 500), 500)
        yield beside_peer("20 pairs of 500 words", thoughts, thoughts)
        yield command("4 pairs of 8,000 words", "score", *files("long", cut(predicted, 4, 8000), 8000), repeats=3)
        for length in (114_000, 1_000_000):
            stuck = files(str(length), ["it is " * (length // 6), *cut(predicted, 9, 50)], 50)
            yield command(f"a loop of {length:,} characters among 10 items", "score", *stuck, repeats=3)
