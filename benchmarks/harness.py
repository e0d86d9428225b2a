"""What the benchmarks share. Each `bench_*.py` defines `run(data)`, which yields `Result`s."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

COMMAND = Path(sys.executable).with_name("viqar-eval")

# Or a second run would time the store. Child processes inherit this.
os.environ["VIQAR_EVAL_STORE"] = "off"

# A child's peak memory starts at its parent's, so a small parent launches it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Result(NamedTuple):
    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    """Measured in the same run."""
    remark: str = ""
    """Such as peak memory, or the largest difference from the peer's numbers."""


class Process(NamedTuple):
    seconds: float
    megabytes: float
    stdout: str


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(*command: str | Path, repeats: int = 1, env: dict[str, str] | None = None) -> Process:
    """The run of median wall time of a whole process, with its peak resident memory."""
    runs = []
    for _ in range(repeats):
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *command]
        done = subprocess.run(launcher, capture_output=True, text=True, env=os.environ | (env or {}), check=True)
        elapsed, kilobytes = map(float, done.stderr.split())
        runs.append(Process(elapsed, kilobytes / 1024, done.stdout))
    return sorted(runs)[len(runs) // 2]


def command(job: str, *arguments: str | Path, repeats: int = 1, env: dict[str, str] | None = None) -> Result:
    """One `viqar-eval` command, as a whole process."""
    done = process(COMMAND, *arguments, repeats=repeats, env=env)
    return Result(job, done.seconds, remark=f"{done.megabytes:.0f} MB")


@contextmanager
def two_workers() -> Iterator[str]:
    """The address of a Dask cluster on this machine."""
    from distributed import LocalCluster

    # Dask sets OMP_NUM_THREADS=1 in this process too, which would slow every later command.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
    ):
        yield cluster.scheduler_address
