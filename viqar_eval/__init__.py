"""Evaluation of models that answer a question about an image and say why.

>>> import viqar_eval
>>> run = viqar_eval.score(["a dog runs on the beach"], ["a dog runs on the sand"], metrics="rouge-l")
>>> round(run["rationale"]["rouge-l"].value, 3)
0.833
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viqar_eval.errors import InputError as InputError
    from viqar_eval.errors import MissingError as MissingError
    from viqar_eval.evaluation.run import Run as Run
    from viqar_eval.evaluation.scoring import score as score

__version__ = "0.1.0"

# Imported on first use, so that `viqar-eval --help` loads no numerical library.
_HOMES = {"InputError": "errors", "MissingError": "errors", "Run": "evaluation.run", "score": "evaluation.scoring"}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
