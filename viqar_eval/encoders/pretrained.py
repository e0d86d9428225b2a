"""The one way to load from transformers: quietly, from disk, without remote code and without random weights."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, wraps
from threading import RLock
from typing import Any, ParamSpec, TypeVar

import torch
import transformers
from transformers.utils import logging as transformers_logging

from viqar_eval.assets.causes import cause_of
from viqar_eval.assets.hub import HubModel, quiet_hub, silenced
from viqar_eval.encoders.device import move
from viqar_eval.errors import MissingError, first_few

Arguments = ParamSpec("Arguments")
Loaded = TypeVar("Loaded")

_FROM_DISK = {"local_files_only": True, "trust_remote_code": False}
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
def quietly() -> Iterator[None]:
    """Silence transformers' logs, warnings and progress bars."""
    had_bars = transformers_logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"), quiet_hub(), silenced("transformers"):
        transformers_logging.disable_progress_bar()
        try:
            yield
        finally:
            if had_bars:
                transformers_logging.enable_progress_bar()


@contextmanager
def loading(source: HubModel) -> Iterator[None]:
    """Be quiet, and turn a failure to read the model into a `MissingError`."""
    try:
        with _ONE_LOAD_AT_A_TIME, quietly():
            yield
    except MissingError:
        raise
    except Exception as error:  # A damaged or foreign file can raise anything.
        raise _unusable(source, cause_of(error)) from error


def load_config(source: HubModel, **options: Any) -> Any:
    with loading(source):
        return transformers.AutoConfig.from_pretrained(source.folder, **_FROM_DISK, **options)


def load_tokeniser(source: HubModel, **options: Any) -> Any:
    with loading(source):
        tokeniser = transformers.AutoTokenizer.from_pretrained(source.folder, **_FROM_DISK, **options)
    # Given no vocabulary, transformers 5 makes a tokeniser to which every word is unknown.
    if len(tokeniser) <= len(tokeniser.all_special_tokens) + 1:
        raise _unusable(source, "it has no tokeniser files")
    return tokeniser


def load_processor(source: HubModel, kind: Any = None, **options: Any) -> Any:
    """`kind` is a class of transformers, by default `AutoProcessor`."""
    with loading(source):
        return (kind or transformers.AutoProcessor).from_pretrained(source.folder, **_FROM_DISK, **options)


def load_model(
    source: HubModel,
    kind: Any = None,
    device: torch.device | None = None,
    unused: Sequence[str] = ("pooler.",),
    **options: Any,
) -> Any:
    """A model in float32, ready for inference.

    Args:
        source: Its files.
        kind: A class of transformers, by default `AutoModel`.
        device: Where to put it, by default the CPU.
        unused: The starts of the names of weights that the caller never runs, and that may therefore be absent.
        options: For `from_pretrained`.
    """
    with loading(source):
        model, report = (kind or transformers.AutoModel).from_pretrained(
            source.folder, **{"dtype": torch.float32, **options}, **_FROM_DISK, output_loading_info=True
        )
    if absent := sorted(name for name in report["missing_keys"] if not name.startswith(tuple(unused))):
        raise _unusable(source, f"it lacks weights that a {type(model).__name__} needs: {first_few(absent, 3)}")
    return move(model, device).eval().requires_grad_(False)


def _unusable(source: HubModel, cause: str) -> MissingError:
    remedy = "save it again" if source.is_local else f"run `viqar-eval assets fetch hf:{source.name}`"
    return MissingError(f"cannot load {source.name} ({cause}): pick another model, or if this one is damaged, {remedy}")
