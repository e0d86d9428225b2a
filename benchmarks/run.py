"""Rerun the benchmarks and print a Markdown table: `python benchmarks/run.py [--data FOLDER] [NAME ...]`."""

import argparse
import compileall
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from harness import Result

import viqar_eval

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1000, "ms") if seconds < 0.1 else (1, "s") if seconds < 120 else (1 / 60, "min")
    return f"{seconds * scale:.3g} {unit}"


def row(result: Result) -> str:
    ratio = f"{result.peer_seconds / result.seconds:.1f}×" if result.peer_seconds else ""
    cells = result.job, duration(result.seconds), result.peer, duration(result.peer_seconds), ratio, result.remark
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--data", type=Path, help="a folder of real data; without it the text is synthetic")
    arguments = parser.parse_args()
    if len(arguments.names) != 1:  # A process for each, so that none inherits another's models or threads.
        for name in arguments.names or NAMES:
            data = ["--data", arguments.data] if arguments.data else []
            subprocess.run([sys.executable, __file__, name, *data], check=True)
        return
    (name,) = arguments.names
    compileall.compile_dir(Path(viqar_eval.__file__).parent, quiet=1)  # As pip does, but not for an editable install.
    print(f"\n{name}, on {'real' if arguments.data else 'synthetic'} data\n")
    print("| job | viqar-eval | peer | its time | ratio | |\n|---|--:|---|--:|--:|---|")
    for result in import_module(f"bench_{name}").run(arguments.data):
        print(row(result), flush=True)


if __name__ == "__main__":
    main()
