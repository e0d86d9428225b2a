"""What `correlate` finds: how well each metric agrees with people, in each group of rated texts."""

from dataclasses import asdict, dataclass
from typing import Any

from viqar_eval.errors import counted
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.files import StrPath
from viqar_eval.report.comparisons import spell_p
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.stats.significance import ALPHA
from viqar_eval.study.coefficients import STATISTICS, Statistic
from viqar_eval.study.estimates import Estimate

MEAN = "mean"


@dataclass(frozen=True)
class Difference:
    """By how much one metric's coefficient exceeds another's, on the same texts."""

    better: str
    worse: str
    difference: Estimate
    p: float | None
    """Two-sided, with Holm's correction over all pairs of metrics in the group."""


@dataclass(frozen=True)
class Group:
    items: int
    ceiling: Estimate
    """Undefined where no text has two ratings."""
    metrics: dict[str, dict[Statistic, Estimate]]
    differences: list[Difference]


@dataclass(frozen=True, repr=False)
class Correlation(Tabular):
    """`result["vcr"].metrics["meteor"]["spearman"].value` is a coefficient; `to_frame()` gives them all."""

    groups: dict[str, Group]
    """With several groups, the last is their `mean`."""
    statistic: Statistic
    """The coefficient that is tested and plotted."""
    signatures: dict[str, str]
    missing: dict[str, str]
    """The metrics that could not load, and why."""
    notes: list[str]

    def __getitem__(self, group: str) -> Group:
        return self.groups[group]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"format": JSON_FORMAT, **asdict(self)}

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"group": name, "items": group.items, "metric": metric, "statistic": statistic, **asdict(estimate)}
            for name, group in self.groups.items()
            for metric, estimates in group.metrics.items()
            for statistic, estimate in estimates.items()
        ]

    def to_grids(self) -> list[Grid]:
        last = list(self.groups)[-1]
        return [self._grid(name, group, explained=name == last) for name, group in self.groups.items()]

    def plot(self, path: StrPath) -> None:
        """Draw each metric's coefficient and interval beside the raters' ceiling, as PNG, SVG or PDF."""
        from viqar_eval.study.correlation_plot import save_plot

        save_plot(self, path)

    def _grid(self, name: str, group: Group, explained: bool) -> Grid:
        best = group.differences[0].better if group.differences else None
        gaps = {each.worse: each for each in group.differences if each.better == best}
        rows = []
        for metric, estimates in group.metrics.items():
            cells = [
                estimates[each].cell()._replace(bold=(metric, each) == (best, self.statistic)) for each in STATISTICS
            ]
            rows.append([Cell(metric), *cells, *(_gap_cells(gaps.get(metric)) if gaps else [])])
        title = f"{name}: {counted(group.items, 'rated text')}"
        if group.ceiling.value is not None:
            title += f", raters' ceiling {' '.join(group.ceiling.cell('.2f')[:2]).strip()}"
        footnotes = ["In brackets: 95% bootstrap interval, resampled by image or else by question."]
        if gaps:
            footnotes.append(f"Behind: the gap to the best in {self.statistic}. p: paired, with Holm's correction.")
        return Grid(["metric", *STATISTICS, *["behind", "p"] * bool(gaps)], rows, title, footnotes * explained)


def _gap_cells(gap: Difference | None) -> list[Cell]:
    if gap is None or gap.p is None:
        return [Cell(gap.difference.cell().text if gap else ""), Cell("")]
    return [Cell(gap.difference.cell().text), Cell(spell_p(gap.p), starred=gap.p < ALPHA)]
