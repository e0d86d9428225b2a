"""What goes wrong while a model's files are read is reported as that model being unavailable."""

from collections.abc import Iterator
from contextlib import contextmanager

from viqar_eval.errors import InputError, MissingError


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MissingError):
        raise
    except Exception as error:  # A damaged or foreign file can raise anything.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise MissingError(f"cannot read {what} ({cause[:300]}): {remedy}") from error
