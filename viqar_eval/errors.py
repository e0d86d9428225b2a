"""The errors that a user can mend, and helpers for wording them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """A file, value or option is wrong. The command line exits with 2."""


class MissingError(RuntimeError):
    """A model file or an extra is missing; the message says how to get it. The command line exits with 3."""


class UndefinedScoreError(ArithmeticError):
    """A metric has no meaning on this input. It is reported as a null score with this reason."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingError`, naming the install command, unless all of `modules` are installed."""
    if absent := [module for module in modules if find_spec(module) is None]:
        raise MissingError(f"needs {', '.join(absent)}: run `pip install '.[{extra}]'` in your clone of viqar-eval")


def first_few(values: Sequence[object], limit: int = 5) -> str:
    """
    >>> first_few(range(7), limit=3)
    '0, 1, 2, ...'
    """
    return ", ".join([*(str(value)[:60] for value in values[:limit]), *["..."] * (len(values) > limit)])


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "id is", "ids are"), counted(1200, "item")
    ('1 id is', '1,200 items')
    """
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing."""
    close = get_close_matches(word, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""
