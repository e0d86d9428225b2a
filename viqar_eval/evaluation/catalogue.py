"""`list_metrics`: what can follow `-m`."""

from dataclasses import asdict, dataclass
from typing import Any

from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.metrics.plugins import installed_plugins
from viqar_eval.metrics.registry import SETS, find_metric, metric_names


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    extra: str | None = None
    options: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Catalogue(Tabular):
    metrics: list[Entry]
    sets: dict[str, list[str]]

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **asdict(self)}

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(entry) | {"options": " ".join(entry.options)} for entry in self.metrics]


def list_metrics() -> Catalogue:
    kinds = map(find_metric, metric_names())
    ours = [Entry(kind.name, kind.summary, kind.extra, tuple(kind.option_names())) for kind in kinds]
    return Catalogue([*ours, *(Entry(name, "A plug-in") for name in installed_plugins())], SETS)
