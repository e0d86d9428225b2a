"""What follows a score: comparing, gating, option matching, rewards, the adapters and the cluster."""

import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from distributed import LocalCluster
from harness import Result, process, seconds
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from workloads import VCR_VALIDATION_SIZE, pair_files, rationale_pairs, synthetic_pairs, write_lines

import viqar_eval
from viqar_eval import interop

COMMAND = Path(sys.executable).with_name("viqar-eval")
REWARD_BATCH = 320


def run(data: Path | None) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from commands(data, Path(scratch))
    yield from training_loop(data)
    pairs = rationale_pairs(data)
    yield Result("`score()` in a warm process, 26,534 rationales", seconds(lambda: viqar_eval.score(*pairs), 3))
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
        spread = seconds(lambda: viqar_eval.score(*pairs, scheduler=cluster.scheduler_address), 3)
    yield Result("the same on two Dask workers on this machine", spread)


def commands(data: Path | None, folder: Path) -> Iterator[Result]:
    def timed(job: str, *arguments: str | Path) -> Result:
        done = process(COMMAND, *arguments, repeats=3)
        return Result(job, done.seconds, remark=f"{done.megabytes:.0f} MB")

    if data:
        first, second, references = (
            data / "vqax" / f"{name}.json" for name in ("nlxgpt_full", "nlxgpt_full_greyscale", "vqaX_test")
        )
    else:
        first, references = pair_files(folder / "first", synthetic_pairs(1968, references=3))
        second, _ = pair_files(folder / "second", synthetic_pairs(1968, seed=1))
    yield timed("`compare`, two prediction files of 1,968 items", "compare", first, second, "--refs", references)

    predictions, truths = rationale_pairs(data)
    runs = folder / "a.run", folder / "b.run"
    viqar_eval.score(predictions, truths).save(runs[0])
    viqar_eval.score([text.partition(" ")[2] for text in predictions], truths).save(runs[1])
    yield timed("`compare`, two saved runs of 26,534 items, no images to cluster by", "compare", *runs)
    yield timed("`check`, the same runs", "check", *runs, "-t", "10")

    generator = random.Random(0)
    options = [text.split() for (text,) in truths]
    lines = [
        {"annot_id": n, "img_id": n // 3, "objects": [], "answer_label": 0, "rationale_label": 0}
        | {f"{field}_choices": generator.sample(options, 4) for field in ("answer", "rationale")}
        for n in range(VCR_VALIDATION_SIZE)
    ]
    guesses = [{"id": n, "answer": text, "rationale": text} for n, text in enumerate(predictions)]
    files = write_lines(folder / "guesses.jsonl", guesses), write_lines(folder / "vcr.jsonl", lines)
    yield timed("`vcr-classify -m rouge-l`, 26,534 items", "vcr-classify", *files, "-m", "rouge-l")


def training_loop(data: Path | None) -> Iterator[Result]:
    if data:
        scored = viqar_eval.score(data / "coco/res.json", data / "coco/gts.json", "exact-match")
        predictions, references = scored.predictions["rationale"], [list(item.rationale) for item in scored.items]
    else:
        predictions, references = synthetic_pairs(1000, references=5)
    res, gts = {n: [text] for n, text in enumerate(predictions)}, dict(enumerate(references))

    scorer, ids = viqar_eval.Scorer(references, "cider"), range(REWARD_BATCH)
    batch = [{n: side[n] for n in ids} for side in (gts, res)]
    yield Result(
        "`Scorer`: CIDEr rewards for 320 texts with five references each",
        seconds(lambda: scorer(predictions[:REWARD_BATCH], ids), 501),
        "pycocoevalcap's `Cider`",
        seconds(lambda: Cider().compute_score(*batch), 11),
    )
    for peer in (Bleu(), Rouge(), Cider()):
        name = type(peer).__name__
        ours = getattr(interop, name)()
        quiet = {"verbose": 0} if name == "Bleu" else {}
        yield Result(
            f"`interop.{name}`, 1,000 texts with five references each",
            seconds(lambda ours=ours: ours.compute_score(gts, res), 11),
            "pycocoevalcap",
            seconds(lambda peer=peer, quiet=quiet: peer.compute_score(gts, res, **quiet), 3),
        )
