"""A user's own function as a metric."""

import hashlib
import inspect
import math
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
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
        function = self.function.func if isinstance(self.function, partial) else self.function
        return getattr(function, "__name__", type(function).__name__).strip("<>")

    def fingerprint(self) -> Mapping[str, str]:
        """The function's name and, so that a gate notices an edit, a digest of its source and settings."""
        return {"function": self.label, "source": hashlib.sha256(_describe(self.function).encode()).hexdigest()[:12]}

    def measure(self, batch: Batch, context: None) -> Floats:
        entries = zip(batch.items, batch.prediction_texts(), batch.reference_texts(), strict=True)
        with redirect_stdout(sys.stderr):  # What it prints must not end up inside the results.
            return mean_rows([self._call(item.id, text, others) if text else 0.0 for item, text, others in entries])

    def _call(self, item_id: str, prediction: str, references: list[str]) -> float:
        try:
            value = float(self.function(prediction, references))
        except Exception as error:
            raise InputError(f"the metric {self.label} failed on id {item_id}: {error!r}") from error
        if not math.isfinite(value):
            raise InputError(f"the metric {self.label} gave {value} for id {item_id}")
        return value


def _describe(function: Any) -> str:
    """Its source, and the plain values that are bound to it or that it closes over."""
    if isinstance(function, partial):
        return _describe(function.func) + _plain_values([*function.args, *function.keywords.values()])
    is_routine = inspect.isroutine(function)
    cells = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    bound = _plain_values(cells if is_routine else list(getattr(function, "__dict__", {}).values()))
    try:
        return inspect.getsource(function if is_routine else type(function)) + bound
    except (OSError, TypeError):  # Typed at a prompt, or compiled.
        return bound


def _plain_values(values: list[Any]) -> str:
    return repr([value for value in values if isinstance(value, str | int | float)])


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
        with redirect_stdout(sys.stderr):
            namespace = runpy.run_path(home) if home.endswith(".py") else vars(import_module(home))
    except Exception as error:
        raise InputError(f"cannot load {home}: {error!r}") from error
    if not callable(namespace.get(name)):
        raise InputError(f"{home} has no function {name!r}")
    return namespace[name]
