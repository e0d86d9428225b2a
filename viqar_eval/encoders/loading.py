"""Loading a model: once in a process, and with any failure to read it reported as that model being unavailable."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from threading import RLock
from typing import ParamSpec, TypeVar

import msgspec
import numpy as np

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.causes import cause_of
from viqar_eval.assets.hub import HubModel
from viqar_eval.errors import InputError, MissingError

Arguments = ParamSpec("Arguments")
Loaded = TypeVar("Loaded")
Plan = TypeVar("Plan", bound=msgspec.Struct)

_MODELS_KEPT = 4
_ONE_LOAD_AT_A_TIME = RLock()
"""transformers patches torch while it loads, and a cluster's worker has several threads."""


def loaded_once(load: Callable[Arguments, Loaded]) -> Callable[Arguments, Loaded]:
    """Keep the last few models that a function has loaded."""
    remembering: Callable[..., Loaded] = lru_cache(_MODELS_KEPT)(load)

    @wraps(load)
    def load_once(*arguments: Arguments.args, **options: Arguments.kwargs) -> Loaded:
        with _ONE_LOAD_AT_A_TIME:
            return remembering(*arguments, **options)

    return load_once


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MissingError):
        raise
    except Exception as error:  # A damaged or foreign file can raise anything.
        raise MissingError(f"cannot load {what} ({cause_of(error)}): {_shortage(error) or remedy}") from error


@contextmanager
def reading_model(source: HubModel) -> Iterator[None]:
    repair = "save it again" if source.is_local else f"run `viqar-eval assets fetch hf:{source.identity}`"
    with _ONE_LOAD_AT_A_TIME, reading(source.name, f"pick another model, or if this one is damaged, {repair}"):
        yield


def kept_plan(source: HubModel, kind: type[Plan], make: Callable[[], Plan | None], *libraries: str) -> Plan | None:
    """What `make` learns from `libraries` about a model's settings, kept so that later runs need not import them.

    It is called again only when the settings or one of the libraries change.
    """
    from importlib.metadata import version

    def build() -> Arrays:
        return {"plan": np.frombuffer(msgspec.json.encode(make()), np.uint8)}

    with reading_model(source):
        name = "-".join([kind.__name__, source.settings_digest(), *map(version, libraries)])
        stored = cached_arrays(f"plans-1/{name}", build, f"Reading the settings of {source.name} (first use only)")
    plan: Plan | None = msgspec.json.decode(stored["plan"].data, type=kind | None)
    return plan


def _shortage(error: Exception) -> str | None:
    """The remedy, where it is the machine that fell short rather than the file."""
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return "free some memory, or pick a smaller model"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "free some space in the cache, or move it with VIQAR_EVAL_CACHE"
    return None
