"""Sharing a kernel's work among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_SMALLEST_BLOCK = 256
_BLOCKS_PER_CORE = 4


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(count: int, work: Callable[[int, int], None]) -> None:
    """Call `work(start, stop)` on blocks that together cover `range(count)`."""
    cores = core_count()
    size = max(_SMALLEST_BLOCK, -(-count // (cores * _BLOCKS_PER_CORE)))
    if cores == 1 or count < 2 * size:
        work(0, count)
        return
    work(0, 0)  # Compiles on this thread, where Ctrl-C and the progress display work.
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(lambda start: work(start, min(start + size, count)), range(0, count, size)))
