"""`viqar-eval score` as a whole process, beside pycocoevalcap (which needs Java)."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import COMMAND, Result, command, process
from workloads import VCR_VALIDATION_SIZE, copies, pair_files, read_lines, synthetic_pairs, write_lines

import viqar_eval

PEER = Path(__file__).with_name("peer_coco.py")

Files = tuple[Path, Path]


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        one = pair_files(folder / "one", synthetic_pairs(1))
        yield command("first run ever: compile and index", "score", *one, env={"VIQAR_EVAL_CACHE": scratch})
        yield command("`--help`", "--help", repeats=9)
        yield command("one item", "score", *one, repeats=5)

        if data:
            large = data / "large/preds.jsonl", data / "large/refs.jsonl"
            vqa_x = data / "vqax/nlxgpt_full.json", data / "vqax/vqaX_test.json"
            yield beside_peer("VQA-X: 1,968 items", vqa_x, rationales_of(vqa_x, folder))
        else:
            large = pair_files(folder / "large", *(synthetic_pairs(VCR_VALIDATION_SIZE, seed=n) for n in (1, 2)))
        yield (whole := beside_peer("26,534 answers and rationales", large, large))
        ten_times = [write_lines(folder / path.name, list(copies(read_lines(path)))) for path in large]
        tenfold = process(COMMAND, "score", *ten_times, repeats=3)
        remark = f"{tenfold.megabytes:.0f} MB; {tenfold.seconds / whole.seconds:.1f} times the time"
        yield Result("ten times that, no text repeated", tenfold.seconds, remark=remark)

        for job, pairs in {
            "26,534 synthetic answers of three words": synthetic_pairs(VCR_VALIDATION_SIZE, words=3),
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
