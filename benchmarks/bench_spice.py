"""SPICE beside pycocoevalcap's, each in a new process, and with a cache of its own that starts empty.

JAVA8_HOME must name a Java 8 for the original. CORENLP may name a folder of the two jars, in place of
`viqar-eval assets fetch spice`. Ours runs with no Java on the PATH.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, process
from peer_spice import copy_original
from workloads import synthetic_pairs

from viqar_eval.assets.spice_files import corenlp_jars

PEER = Path(__file__).with_name("peer_spice.py")


def run(data: Path | None) -> Iterator[Result]:
    if "JAVA8_HOME" not in os.environ:
        print("skipped: set JAVA8_HOME to a Java 8, which the original needs", file=sys.stderr)
        return
    corenlp = corenlp_jars(os.environ.get("CORENLP"))[0].parent
    if data:
        gts, res = (json.loads((data / f"coco/{name}.json").read_text()) for name in ("gts", "res"))
    else:
        predictions, references = synthetic_pairs(10, words=8, references=3)
        gts, res = dict(enumerate(references)), {key: [text] for key, text in enumerate(predictions)}
    reworded = {key: [f"one {text}"] for key, (text,) in res.items()}

    with tempfile.TemporaryDirectory() as scratch:
        copy, captions = copy_original(Path(scratch), corenlp), Path(scratch, "captions.json")
        sides = [
            ("-", {"VIQAR_EVAL_STORE": scratch, "PATH": "", "JAVA_HOME": ""}),
            (copy, {"PATH": str(Path(os.environ["JAVA8_HOME"], "bin"))}),
        ]
        for job, system in {
            f"{len(gts):,} items, both caches cold": res,
            "a new system (every caption reworded) on those references": reworded,
            "the same again": reworded,
        }.items():
            captions.write_text(json.dumps([gts, system]))
            whole = [process(sys.executable, PEER, which, corenlp, captions, env=env) for which, env in sides]
            ours, theirs = (json.loads(each.stdout.splitlines()[-1]) for each in whole)
            remark = (
                f"with Python's start, {whole[0].seconds:.1f} s against {whole[1].seconds:.1f}; "
                f"{ours['megabytes']:.0f} MB against {theirs['megabytes']:.0f}; "
                f"{differing(ours['items'], theirs['items'])} items differ by over 1e-9"
            )
            yield Result(f"`Spice().compute_score`: {job}", ours["seconds"], "pycocoevalcap", theirs["seconds"], remark)


def differing(ours: list[dict], theirs: list[dict]) -> int:
    """In SPICE or in any sub-score. The original breaks some ties at random, so a few differ between its own runs."""
    found, expected = ([[item[kind]["f"] for kind in theirs[0]] for item in items] for items in (ours, theirs))
    return int((~np.isclose(found, expected, rtol=0, atol=1e-9, equal_nan=True)).any(axis=1).sum())
