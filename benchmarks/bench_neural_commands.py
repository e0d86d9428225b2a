"""The transformer metrics as whole commands on each shape of input, beside their peers; and `assets`.

The small models keep the run short, and leave the most room for any overhead to show.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import COMMAND, Result, command, process, two_workers
from workloads import VCR_VALIDATION_SIZE, Pairs, pair_files, rationale_pairs, synthetic_pairs

from viqar_eval.assets.hub import fetch_model, weight_files
from viqar_eval.metrics.sbert import DEFAULT_MODEL, DISTILLED_USE

PEER = Path(__file__).with_name("peer_neural.py")


class Subject(NamedTuple):
    name: str
    model: str
    layer: tuple[str, ...] = ()

    @property
    def arguments(self) -> list[str]:
        return ["-m", f"{self.name}:model={self.model}", "--device", "cpu"]


SBERT, USE_DISTILLED = Subject("sbert", DEFAULT_MODEL), Subject("use-distilled", DISTILLED_USE)
BERTSCORE = Subject("bertscore", "distilbert/distilbert-base-uncased", ("5",))


def run(data: Path | None, scale: float = 1) -> Iterator[Result]:
    def real(count: int) -> Pairs:
        return rationale_pairs(data, round(count * scale))

    def synthetic(count: int, **shape: int) -> Pairs:
        return synthetic_pairs(max(1, round(count * scale)), **shape)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        one = pair_files(folder / "one", synthetic_pairs(1))
        for subject in (SBERT, USE_DISTILLED, BERTSCORE):
            process(COMMAND, "score", *one, *subject.arguments)  # Downloads it, and reads its settings.
            yield beside_peer(subject, "one item", one)

        for subject, share in ((SBERT, 1), (BERTSCORE, 4)):
            shapes = {
                "synthetic short answers": synthetic(2000 // share, words=2),
                "synthetic items with five references": synthetic(240 // share, references=5),
                "synthetic paragraphs": synthetic(60 // share, words=150),
                "rationales": real(2000),
            }
            for shape, pairs in shapes.items():
                files = pair_files(folder / f"{subject.name} {shape}", pairs)
                yield beside_peer(subject, f"{len(pairs[0]):,} {shape}", files)
            with two_workers() as address:
                arguments = *files, *subject.arguments, "--scheduler", address
                yield command("the same on two new Dask workers on this machine", "score", *arguments)

        pairs = real(VCR_VALIDATION_SIZE)
        yield beside_peer(SBERT, f"{len(pairs[0]):,} rationales", pair_files(folder / "large", pairs))
    yield command("`assets list`", "assets", "list", repeats=3)
    yield verify()


def beside_peer(subject: Subject, shape: str, files: tuple[Path, Path]) -> Result:
    ours = process(COMMAND, "score", *files, *subject.arguments, "--format", "json")
    theirs = process(sys.executable, PEER, *files, fetch_model(subject.model).folder, *subject.layer)
    (score,) = json.loads(ours.stdout)["scores"]["rationale"].values()
    gap = abs(score["value"] - float(theirs.stdout))
    remark = f"{ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}; scores within {gap:.0e}"
    peer = "bert-score" if subject.layer else "sentence-transformers"
    return Result(f"{subject.name}, {shape}", ours.seconds, peer, theirs.seconds, remark)


def verify() -> Result:
    models = [subject.model for subject in (SBERT, USE_DISTILLED, BERTSCORE)]
    weights = [path for model in models for path in weight_files(fetch_model(model).folder)]
    job = f"`assets verify`, {sum(path.stat().st_size for path in weights) / 1e6:,.0f} MB"
    ours = command(job, "assets", "verify", *(f"hf:{model}" for model in models), repeats=3)
    return ours._replace(peer="sha256sum", peer_seconds=process("sha256sum", *weights).seconds)
