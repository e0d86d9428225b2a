"""`viqar-eval score` as a whole process, beside pycocoevalcap (which needs Java)."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, process
from workloads import VCR_VALIDATION_SIZE, pair_files, read_lines, synthetic_pairs, write_lines

import viqar_eval

COMMAND = Path(sys.executable).with_name("viqar-eval")
PEER = Path(__file__).with_name("peer_coco.py")

Files = tuple[Path, Path]


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        one = pair_files(folder / "one", synthetic_pairs(1))
        cold = process(COMMAND, "score", *one, env={"VIQAR_EVAL_CACHE": str(folder / "cache")})
        yield Result("first run ever: compile and index", cold.seconds, remark=f"{cold.megabytes:.0f} MB")
        yield Result("`--help`", process(COMMAND, "--help", repeats=9).seconds)
        yield Result("one item", process(COMMAND, "score", *one, repeats=5).seconds)

        if data:
            large = data / "large/preds.jsonl", data / "large/refs.jsonl"
            vqa_x = data / "vqax/nlxgpt_full.json", data / "vqax/vqaX_test.json"
            yield beside_peer("VQA-X: 1,968 items", vqa_x, rationales_of(vqa_x, folder))
        else:
            large = pair_files(folder / "large", *(synthetic_pairs(VCR_VALIDATION_SIZE, seed=n) for n in (1, 2)))
        yield (whole := beside_peer("26,534 answers and rationales", large, large))
        tenfold = process(COMMAND, "score", *ten_times(large, folder), repeats=3)
        remark = f"{tenfold.megabytes:.0f} MB; {tenfold.seconds / whole.seconds:.1f} times the time"
        yield Result("ten times that, no text repeated", tenfold.seconds, remark=remark)

        for job, pairs in {
            "5,000 synthetic captions, five references": synthetic_pairs(5000, references=5),
            "1,000 synthetic Markdown answers of 150 words": synthetic_pairs(1000, words=150),
        }.items():
            files = pair_files(folder / job, pairs)
            yield beside_peer(job, files, files)


def beside_peer(job: str, files: Files, peer_files: Files) -> Result:
    ours = process(COMMAND, "score", *files, repeats=5)
    theirs = process(sys.executable, PEER, *peer_files)
    scores = json.loads(process(COMMAND, "score", *files, "--format", "json").stdout)["scores"]
    gap = max(
        abs(scores[field][name]["value"] - value)
        for field, values in json.loads(theirs.stdout).items()
        for name, value in values.items()
    )
    remark = f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f}; scores within {gap:.0e}"
    return Result(job, ours.seconds, "pycocoevalcap", theirs.seconds, remark)


def rationales_of(files: Files, folder: Path) -> Files:
    """The peer cannot read a dataset's own files, so it gets the texts ready paired."""
    scored = viqar_eval.score(*files, "exact-match")
    return pair_files(folder / "paired", (scored.predictions["rationale"], [item.rationale for item in scored.items]))


def ten_times(files: Files, folder: Path) -> Files:
    """Ten copies, each with a word of its own, so that nothing is saved by texts being equal."""

    def copy(record: dict, number: int) -> dict:
        marked = {key: f"{record[key]}-{number}" for key in ("id", "image_id") if key in record}
        for field in ("answer", "rationale"):
            texts = [record[field]] if isinstance(record[field], str) else record[field]
            marked[field] = f"{texts[0]} {'abcdefghij'[number] * 3}"
        return record | marked

    first, second = (
        write_lines(folder / f"ten-{path.name}", [copy(each, n) for n in range(10) for each in read_lines(path)])
        for path in files
    )
    return first, second
