"""`viqar-eval score` as a whole process, beside pycocoevalcap (which needs Java)."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import COMMAND, Result, command, process, seconds
from workloads import (
    VCR_VALIDATION_SIZE,
    Pairs,
    copies,
    pair_files,
    read_lines,
    synthetic_pairs,
    vcr_files,
    write_lines,
)

import viqar_eval
from viqar_eval.data.records import Choices, Field
from viqar_eval.data.values import as_references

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
            yield beside_peer("VQA-X: 1,968 items", vqa_x, paired(vqa_x, folder / "vqa-x", ("rationale",)))
        else:
            large = pair_files(folder / "large", *(synthetic_pairs(VCR_VALIDATION_SIZE, seed=n) for n in (1, 2)))
        yield (whole := beside_peer("26,534 answers and rationales", large, large))
        ten_times = [write_lines(folder / path.name, list(copies(read_lines(path)))) for path in large]
        tenfold = process(COMMAND, "score", *ten_times, repeats=3)
        remark = f"{tenfold.megabytes:.0f} MB; {tenfold.seconds / whole.seconds:.1f} times the time"
        yield Result("ten times that, no text repeated", tenfold.seconds, remark=remark)

        yield from vcr_shape(large, folder)
        yield from chat_replies(large)

        for job, pairs in {
            "26,534 synthetic answers of three words": synthetic_pairs(VCR_VALIDATION_SIZE, words=3),
            "5,000 synthetic captions, five references": synthetic_pairs(5000, references=5),
            "1,000 synthetic Markdown answers of 150 words": synthetic_pairs(1000, words=150),
        }.items():
            files = pair_files(folder / job, pairs)
            yield beside_peer(job, files, files)


def vcr_shape(large: Files, folder: Path) -> Iterator[Result]:
    def written(predictions: list[dict], references: list[dict]) -> Files:
        def pairs(field: Field) -> Pairs:
            return [each[field] for each in predictions], [list(as_references(each[field])) for each in references]

        return vcr_files(folder, pairs("rationale"), pairs("answer"))

    files = written(*map(read_lines, large))
    yield beside_peer("26,534 lines of VCR's shape", files, paired(files, folder / "vcr"))
    yield command("`vcr-classify -m rouge-l` of those", "vcr-classify", *files, "-m", "rouge-l", repeats=3)
    yield command("ten times those lines", "score", *written(*(list(copies(read_lines(path))) for path in large)))


def chat_replies(large: Files) -> Iterator[Result]:
    """Real sentences, joined into replies of 200 words."""
    words = [word for record in read_lines(large[0]) for word in record["rationale"].split()]
    texts = [" ".join(words[start : start + 196]) for start in range(0, 7 * VCR_VALIDATION_SIZE, 7)]
    forms = [
        "<think>{}</think>\n**Answer:** boat",
        "Answer: boat\nExplanation: {}",
        "{}\nThe answer is (C).",
        "boat because {}",
    ]
    replies = [forms[number % len(forms)].format(text) for number, text in enumerate(texts)]
    item = viqar_eval.Item("1", ("boat",), choices={"answer": Choices(("car", "tree", "boat", "dock"), 2)})
    yield Result(
        "reading 26,534 replies of 200 words",
        seconds(lambda: [viqar_eval.read_reply(each, item) for each in replies], 3),
    )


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


def paired(files: Files, folder: Path, fields: tuple[Field, ...] = ("rationale", "answer")) -> Files:
    """The peer cannot read a dataset's own files, so it gets the texts ready paired."""
    run = viqar_eval.score(*files, "exact-match")
    return pair_files(
        folder, *((run.predictions[name], [item.references(name) for item in run.items]) for name in fields)
    )
