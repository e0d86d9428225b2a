"""Long work announces itself here. The library prints nothing: the command line installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Enter this around long work, and call what it yields with each number of steps done.

    Without a `total` it is a one-off job (a download, an index), which is announced even in a log.
    """
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda _steps: None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
