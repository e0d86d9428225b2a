"""What goes wrong while a model's files are read is reported as that model being unavailable."""

from collections.abc import Iterator
from contextlib import contextmanager

from viqar_eval.assets.causes import cause_of
from viqar_eval.errors import InputError, MissingError


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MissingError):
        raise
    except Exception as error:  # A damaged or foreign file can raise anything.
        raise MissingError(f"cannot read {what} ({cause_of(error)}): {remedy}") from error
