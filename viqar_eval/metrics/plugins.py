"""A user's own function as a metric."""

import hashlib
import inspect
import math
import runpy
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Floats, Metric, mean_rows
from viqar_eval.metrics.batch import Batch

ENTRY_POINT_GROUP = "viqar_eval.metrics"

ItemFunction = Callable[[str, list[str]], float]


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """The mean of `function(prediction, references)`, where more is better. A blank prediction scores 0."""

    name = "function"
    summary = "A plug-in function"
    bounds = (-math.inf, math.inf)

    function: ItemFunction

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__).strip("<>")

    def fingerprint(self) -> Mapping[str, str]:
        """The function's name and, so that a gate notices an edit, a digest of its source."""
        try:
            source = inspect.getsource(self.function)
        except (OSError, TypeError):  # Typed at a prompt, or not a plain function.
            return {"function": self.label}
        return {"function": self.label, "source": hashlib.sha256(source.encode()).hexdigest()[:12]}

    def measure(self, batch: Batch, context: None) -> Floats:
        entries = zip(batch.items, batch.prediction_texts(), batch.reference_texts(), strict=True)
        return mean_rows([self._call(item.id, text, others) if text else 0.0 for item, text, others in entries])

    def _call(self, item_id: str, prediction: str, references: list[str]) -> float:
        try:
            value = float(self.function(prediction, references))
        except Exception as error:
            raise InputError(f"the metric {self.label} failed on id {item_id}: {error!r}") from error
        if not math.isfinite(value):
            raise InputError(f"the metric {self.label} gave {value} for id {item_id}")
        return value


def installed_plugins() -> dict[str, Callable[[], Any]]:
    """For each metric that other packages register, a call that loads its function or `Metric` class."""
    from importlib.metadata import entry_points

    return {entry.name: entry.load for entry in entry_points(group=ENTRY_POINT_GROUP)}


def load_function(spelling: str) -> Any:
    """What `FILE.py::NAME` or `MODULE::NAME` points to."""
    home, _, name = spelling.rpartition("::")
    try:
        if home.endswith(".py"):
            sys.path.append(str(Path(home).resolve().parent))  # For the file's own imports.
            namespace = runpy.run_path(home)
        else:
            namespace = vars(import_module(home))
    except Exception as error:
        raise InputError(f"cannot load {home}: {error!r}") from error
    if not callable(namespace.get(name)):
        raise InputError(f"{home} has no function {name!r}")
    return namespace[name]
