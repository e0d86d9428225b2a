"""Where a model looks while it answers: the interface, and the checkpoints of `model train`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from PIL import Image

from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.errors import InputError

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
    """A grid of weights of any size, over the whole image."""
    notes: Sequence[str] = ()


@runtime_checkable
class Attention(Protocol):
    """Your own source of attention. The store does not keep its explanations, since its code can change.

    Examples:
        >>> from viqar_eval.xqa.attention import Look
        >>> class Mine:
        ...     name = "mine"
        ...
        ...     def look(self, asked):
        ...         return Look(answer="a kitchen", heat=[[0.1, 0.6], [0.1, 0.2]])
        >>> isinstance(Mine(), Attention)
        True
    """

    name: str

    def look(self, asked: Asked) -> Look: ...


class CheckpointAttention:
    """The XQA paper's attention VQA model, or the ViQAR model. Either gives the map of its own answer."""

    def __init__(self, folder: str, device: str = "auto") -> None:
        from viqar_eval.model.inference import Predictor

        self.name = Path(folder).resolve().name
        self._predictor = Predictor(folder, device)

    def look(self, asked: Asked) -> Look:
        response = self._predictor.ask(asked.path or asked.picture, asked.question, asked.caption)
        return Look(response.answer, response.heat_map(_CELLS, _CELLS), response.notes)


def check_source(source: object) -> None:
    """Refuse, before any model loads, a source of attention that is not known."""
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Attention | None):
            raise InputError("attention must be a name, or have a `name` and a `look`; an array goes in `heatmap`")
    elif source != NO_ATTENTION and not os.fspath(source).startswith(HUB_PREFIX) and not Path(source).is_dir():
        raise InputError(
            f"--attention takes hf:NAME, a folder that `model train` wrote, or none, not {source}"
            + "; a heat map goes in --heatmap" * Path(source).is_file()
        )
