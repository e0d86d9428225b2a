"""Neural metrics with their default models, on whole test sets. On two cores this takes over half an hour."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command
from workloads import SIZES, pair_files, rationale_pairs, vcr_files


def run(data: Path | None, sizes: tuple[int, ...] = SIZES[1:]) -> Iterator[Result]:
    small, whole, tenfold = sizes
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = vcr_files(folder, rationale_pairs(data, small))
        yield command(f"`vcr-classify`, {small:,} items", "vcr-classify", *files, "--device", "cpu")
        for name, size in {"bertscore": whole, "sbert": tenfold}.items():
            files = pair_files(folder / name, rationale_pairs(data, size))
            yield command(f"`score -m {name}`, {size:,} rationales", "score", *files, "-m", name, "--device", "cpu")
