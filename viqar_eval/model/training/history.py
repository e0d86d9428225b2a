"""How training went, as a table and as curves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.files import atomic_write


class Epoch(msgspec.Struct, frozen=True):
    losses: dict[str, float]
    """Each decoder's, for the mean sentence."""
    score: float | None
    """On the validation questions, if there are any."""


@dataclass(frozen=True, repr=False)
class History(Tabular):
    epochs: list[Epoch]
    metric: str

    @property
    def best(self) -> int:
        """The epoch whose weights are kept, counted from 1: the last of those with the highest score."""
        return max((epoch.score or 0, number) for number, epoch in enumerate(self.epochs, 1))[1]

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"epoch": number, "loss": sum(epoch.losses.values()), **epoch.losses, self.metric: epoch.score}
            for number, epoch in enumerate(self.epochs, 1)
        ]

    def save(self, path: Path) -> None:
        with atomic_write(path) as stream:
            content = {"format": JSON_FORMAT, "best": self.best, "epochs": self.to_records()}
            stream.write(msgspec.json.format(msgspec.json.encode(content)))

    def draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        numbers, scores = range(1, len(self.epochs) + 1), [epoch.score for epoch in self.epochs]
        figure = Figure(figsize=(9, 3.5), layout="constrained")
        losses, *others = figure.subplots(1, 1 + (None not in scores), squeeze=False)[0]
        for name in self.epochs[0].losses:
            losses.plot(numbers, [epoch.losses[name] for epoch in self.epochs], marker=".", label=name)
        losses.set(ylabel="training loss, for a sentence")
        losses.legend()
        for axes in others:
            axes.plot(numbers, scores, marker=".")
            axes.set(ylabel=f"validation {self.metric}".replace("$", r"\$"))
        for axes in figure.axes:
            axes.set(xlabel="epoch")
            axes.locator_params("x", integer=True)
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png")
