"""pycocoevalcap's own `Spice`, which needs Java 8 on the PATH.

It reads its jars and keeps its cache inside its installation, so it runs from a copy. As a script,
`peer_spice.py COPY|- CORENLP CAPTIONS` scores a JSON pair of `gts` and `res` with that copy, or with `-` with ours.
"""

import json
import re
import resource
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil


def copy_original(folder: Path, corenlp: Path) -> Path:
    """A copy with an empty cache, which finds CoreNLP and so downloads nothing."""
    copy = shutil.copytree(import_module("pycocoevalcap.spice").__path__[0], folder / "original_spice")
    shutil.rmtree(Path(copy, "cache"), ignore_errors=True)
    for jar in corenlp.glob("stanford-corenlp-3.6.0*.jar"):
        if not (link := Path(copy, "lib", jar.name)).exists():
            link.symlink_to(jar.absolute())
    return Path(copy)


def peak_megabytes() -> float:
    """The peaks of this process and of its Java, added up. The original's has ended by now, and ours still runs."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    running = (
        Path(f"/proc/{each.pid}/status").read_text() for each in (psutil.Process(), *psutil.Process().children())
    )
    return (ended + sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in running)) / 1024


def main(copy: str, corenlp: str, captions: str) -> None:
    if copy == "-":
        scorer = import_module("viqar_eval.interop").Spice(corenlp=corenlp)
    else:
        sys.path.insert(0, str(Path(copy).parent))
        scorer = import_module(f"{Path(copy).name}.spice").Spice()
    gts, res = json.loads(Path(captions).read_text())
    start = time.perf_counter()
    _, items = scorer.compute_score(gts, res)
    print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": peak_megabytes(), "items": items}))


if __name__ == "__main__":
    main(*sys.argv[1:])
