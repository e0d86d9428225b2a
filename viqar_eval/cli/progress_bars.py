"""Progress on standard error: a bar on a terminal, a line for each one-off job in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from viqar_eval.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5
"""Work that ends sooner shows no bar."""

_announced: set[str] = set()
_bars: "Progress | None" = None


@contextmanager
def display(description: str, total: int | None) -> Iterator[Advance]:
    from viqar_eval.report.grid import printable

    description = printable(description)
    if total is None and description not in _announced:
        _announced.add(description)
        print(f"{description} ...", file=sys.stderr, flush=True)  # noqa: T201
    if not sys.stderr.isatty():
        yield lambda _steps: None
        return

    global _bars
    is_outermost = _bars is None
    bars = _bars = _bars or _new_bars()
    task = bars.add_task(description, total=total)
    delay = threading.Timer(_QUIET_SECONDS, bars.start)
    delay.start()
    try:
        yield lambda steps: bars.advance(task, steps)
    finally:
        delay.cancel()
        delay.join()
        bars.remove_task(task)
        if is_outermost:
            _bars = None
            bars.stop()


def _new_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
