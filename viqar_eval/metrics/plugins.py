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

from viqar_eval.data.records import Item
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Metric, Rows, mean_rows
from viqar_eval.metrics.batch import Batch

ENTRY_POINT_GROUP = "viqar_eval.metrics"

ItemFunction = Callable[..., float | tuple[float | None, str | None] | None]


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """The mean of `function(prediction, references)`, where more is better. A blank prediction scores 0.

    It may return a reason after its value. If it raises, or its value is None or not finite, that item is unscored.
    """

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

    def measure(self, batch: Batch, context: None) -> Rows:
        wanted = _extra_parameters(self.function)

        def call(item: Item, prediction: str, references: list[str]) -> tuple[float, str | None]:
            if not prediction:
                return 0.0, None
            extras = {"item": item, "field": batch.field}
            try:
                return _read_result(self.function(prediction, references, **{name: extras[name] for name in wanted}))
            except Exception as error:
                return math.nan, f"it raised {error!r}"

        with redirect_stdout(sys.stderr):  # What it prints must not end up inside the results.
            results = list(map(call, batch.items, batch.prediction_texts(), batch.reference_texts()))
        return Rows(mean_rows([value for value, _ in results]), [reason for _, reason in results])


def _extra_parameters(function: ItemFunction) -> set[str]:
    """A function asks for the item, and then for the field too, by naming a parameter so."""
    try:
        names = set(inspect.signature(function).parameters)
    except ValueError:  # Some compiled functions do not say.
        return set()
    return names & {"item", "field"} if "item" in names else set()


def _read_result(result: Any) -> tuple[float, str | None]:
    given, reason = result if isinstance(result, tuple) else (result, None)
    if not isinstance(reason, str | None):
        raise TypeError(f"the second of two results is a reason in words, not a {type(reason).__name__}")
    value = math.nan if given is None else float(given)
    return value, reason or (None if math.isfinite(value) else f"it gave {given}")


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
