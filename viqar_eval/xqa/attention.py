"""Where a model looks while it answers: the interface, and the checkpoints of `model train`."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from PIL import Image

from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath

DEFAULT_ATTENTION = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
NO_ATTENTION = "none"

_CELLS = 224
"""The side of the paper's heat map, which its 7×7 grid divides."""


class Asked(NamedTuple):
    picture: Image.Image
    """Upright, in RGB."""
    question: str
    answer: str | None = None
    """The answer to explain, where the user gave one."""
    caption: str | None = None
    path: Path | None = None


class Look(NamedTuple):
    answer: str
    """The answer that the heat map belongs to."""
    heat: Any
    """A grid of weights of any size, over the whole picture."""
    notes: Sequence[str] = ()


@runtime_checkable
class Attention(Protocol):
    name: str

    def look(self, asked: Asked) -> Look: ...


class CheckpointAttention:
    """The XQA paper's attention VQA model, or the ViQAR model. Either gives the map of its own answer."""

    def __init__(self, folder: str, device: str = "auto") -> None:
        from viqar_eval.model.asking import Asker

        self.name = Path(folder).resolve().name
        self._asker = Asker(folder, device)

    def look(self, asked: Asked) -> Look:
        response = self._asker.ask(asked.path or asked.picture, asked.question, asked.caption)
        return Look(response.answer, response.heat_map(_CELLS, _CELLS), response.notes)


def check_source(source: object) -> None:
    """Refuse, before any model loads, what `load_attention` would not know."""
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Attention | None):
            raise InputError("attention must be a name, or have a `name` and a `look`; an array goes in `heatmap`")
    elif source != NO_ATTENTION and not os.fspath(source).startswith(HUB_PREFIX) and not Path(source).is_dir():
        raise InputError(
            f"--attention takes hf:NAME, a folder that `model train` wrote, or none, not {source}"
            + "; a heat map goes in --heatmap" * Path(source).is_file()
        )


def load_attention(source: StrPath | Attention, device: str) -> Attention:
    if isinstance(source, Attention):
        return source
    name = os.fspath(source)
    # A checkpoint that has been trained further is loaded again.
    return _loaded(name, device, 0 if name.startswith(HUB_PREFIX) else Path(name).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _loaded(name: str, device: str, _modified: int) -> Attention:
    from viqar_eval.xqa.hub_attention import HubAttention

    return HubAttention(name, device) if name.startswith(HUB_PREFIX) else CheckpointAttention(name, device)
