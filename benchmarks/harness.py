"""What the benchmarks share. Each `bench_*.py` defines `run(data)`, which yields `Result`s."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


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
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=os.environ | (env or {})
        ) as child:
            stdout = child.stdout.read() if child.stdout else ""
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{command} exited with {os.waitstatus_to_exitcode(status)}")
        runs.append(Process(time.perf_counter() - start, usage.ru_maxrss / 1024, stdout))
    return sorted(runs)[len(runs) // 2]
