"""`list_metrics` and `list_datasets`: what can follow `-m` and `--dataset`."""

from dataclasses import asdict, dataclass
from typing import Any

from viqar_eval.data.datasets import known_datasets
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
    """Every metric with its options and the extra that it needs, and the sets of metrics."""
    kinds = map(find_metric, metric_names())
    ours = [Entry(kind.name, kind.summary, kind.extra, tuple(kind.option_names())) for kind in kinds]
    return Catalogue([*ours, *(Entry(name, "A plug-in") for name in installed_plugins())], SETS)


class Datasets(Tabular):
    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, "datasets": self.to_records()}

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"name": each.name, "accuracy": ", ".join(each.accuracies or ()), "summary": each.summary}
            for each in known_datasets().values()
        ]


def list_datasets() -> Datasets:
    """The datasets whose files are recognised by their keys."""
    return Datasets()
