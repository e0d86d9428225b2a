"""What `correlate --plot` draws: a panel for each group, a row for each metric."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viqar_eval.errors import InputError
from viqar_eval.files import PLOT_FILE, StrPath, atomic_write, check_outputs
from viqar_eval.report.grid import printable
from viqar_eval.stats.intervals import Estimate

_SUFFIXES = (".png", ".svg", ".pdf")
_PANELS_ACROSS = 4
_MAX_PANELS = 40
_BEST, _OTHER, _CEILING = "#2f5fd0", "#667085", "#b54708"


class Panel(NamedTuple):
    texts: int
    coefficients: dict[str, Estimate]
    """By metric."""
    best: str | None
    ceiling: float | None


def require_drawable(path: StrPath, groups: int) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot draw {path}: its name must end in .png, .svg or .pdf")
    if groups > _MAX_PANELS:
        raise InputError(f"cannot draw {groups - 1:,} groups and their mean; the limit is {_MAX_PANELS} panels")


def save_plot(groups: Mapping[str, Panel], statistic: str, path: StrPath) -> None:
    metrics = list(next(iter(groups.values())).coefficients)
    require_drawable(path, len(groups))
    check_outputs([(path, PLOT_FILE)])
    across = min(len(groups), _PANELS_ACROSS)
    down = -(-len(groups) // across)
    figure = Figure(figsize=(1.6 + 2.6 * across, 0.5 + down * (0.8 + 0.32 * len(metrics))), layout="constrained")
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for panel, (name, group) in zip(panels, groups.items(), strict=False):
        _draw_group(panel, group)
        panel.set_title(f"{_label(name)} (n = {group.texts:,})", loc="left", fontsize=10)
    for panel in panels[len(groups) :]:
        panel.remove()
    panels[0].set_yticks(range(len(metrics)), map(_label, metrics))
    panels[0].set(ylim=(len(metrics) - 0.4, -0.9), xlim=(panels[0].get_xlim()[0], 1))
    figure.supxlabel(f"{statistic.capitalize()} with the mean rating, and its 95% interval", fontsize=10)
    with atomic_write(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        figure.savefig(stream, format=Path(path).suffix[1:], dpi=160)


def _draw_group(panel: Axes, group: Panel) -> None:
    for row, (metric, estimate) in enumerate(group.coefficients.items()):
        colour = _BEST if metric == group.best else _OTHER
        if estimate.value is not None:
            panel.plot(estimate.value, row, "o", color=colour, markersize=5)
        if estimate.low is not None and estimate.high is not None:
            panel.hlines(row, estimate.low, estimate.high, color=colour, linewidth=1.5)
    if group.ceiling is not None:
        panel.axvline(group.ceiling, color=_CEILING, linestyle="--", linewidth=1)
        panel.text(group.ceiling, -0.45, "raters' ceiling ", color=_CEILING, fontsize=8, ha="right")
    panel.axvline(0, color="#98a2b3", linewidth=0.8)
    panel.grid(axis="x", color="#eaecf0")
    panel.set_axisbelow(True)
    panel.tick_params(length=0, labelsize=9, labelbottom=True)
    panel.spines[:].set_visible(False)


def _label(text: str) -> str:
    """Dollar signs would start matplotlib's mathematics."""
    return fill(printable(text), 32, max_lines=2, placeholder="…").replace("$", r"\$")
