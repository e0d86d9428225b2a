"""A comparison as tables."""

from itertools import groupby

from viqar_eval.errors import counted
from viqar_eval.evaluation.comparison import Comparison, Contrast, Difference
from viqar_eval.evaluation.run import FILTERED
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.report.scores import UNAVAILABLE
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.significance import ALPHA, PairedTest

_MARKS = f"Bold: the best. *: differs from {{}} with p < {ALPHA} after Holm's correction."
_METHOD = "In brackets: 95% paired-bootstrap interval. p: approximate randomisation, two-sided."


def comparison_grids(comparison: Comparison, for_paper: bool = False) -> list[Grid]:
    """The differences of each pair; before them, all systems side by side, if for a paper or more than two."""
    parts = [("", comparison.overall)]
    parts += [(f"{key} = {value}, ", part) for key, each in comparison.slices.items() for value, part in each.items()]
    grids = []
    for label, part in parts:
        title = f"{label}{counted(part.items, 'item')}"
        if for_paper or len(part.scores) > 2 or not part.differences:
            grids.append(summary_grid(part, title))
        grids += difference_grids(part, title)
    return grids


def summary_grid(contrast: Contrast, title: str = "") -> Grid:
    first = next(iter(contrast.scores))
    starred = {(d.system, d.field, d.metric) for d in contrast.differences if d.significant and d.baseline == first}
    rows = []
    for field, metrics in contrast.scores[first].items():
        for number, metric in enumerate(metrics):
            values = {system: scores[field][metric].value for system, scores in contrast.scores.items()}
            comparable = [] if field == FILTERED else values.values()  # Each system has its own right answers.
            best = max((value for value in comparable if value is not None), default=None)
            cells = [
                Cell(
                    _spell(value), bold=value is not None and value == best, starred=(system, field, metric) in starred
                )
                for system, value in values.items()
            ]
            rows.append([Cell("" if number else field), Cell(metric), *cells])
    return Grid(["", "metric", *contrast.scores], rows, title, [_MARKS.format(first)], text_columns=2)


def difference_grids(contrast: Contrast, title: str = "") -> list[Grid]:
    grids = []
    for (baseline, system), differences in groupby(contrast.differences, lambda each: (each.baseline, each.system)):
        tests = {(each.field, each.metric): each for each in differences}
        rows = []
        for field, scores in contrast.scores[baseline].items():
            shown = [metric for metric in scores if field == FILTERED or (field, metric) in tests]
            for number, metric in enumerate(shown):
                values = scores[metric].value, contrast.scores[system][field][metric].value
                cells = _difference_cells(*values, tests.get((field, metric)))
                rows.append([Cell("" if number else field), Cell(metric), *cells])
        header = ["", "metric", "A", "B", "B - A", "p", "Holm"]
        heading = ", ".join(filter(None, [f"A: {baseline}, B: {system}", title]))
        grids.append(Grid(header, rows, heading, [_MARKS.format("A"), _METHOD], text_columns=2))
    return grids


def _difference_cells(first: float | None, second: float | None, test: Difference | None) -> list[Cell]:
    if test is None:
        return [Cell(_spell(first)), Cell(_spell(second)), Cell("not tested"), Cell(""), Cell("")]
    return [
        Cell(_spell(first), bold=test.difference < 0),
        Cell(_spell(second), bold=test.difference > 0),
        difference_cell(test),
        Cell(spell_p(test.p)),
        Cell(spell_p(test.p_holm), starred=test.significant),
    ]


def difference_cell(test: Difference | PairedTest) -> Cell:
    return estimate_cell(Estimate(test.difference, test.low, test.high), "+.3f")


def estimate_cell(estimate: Estimate, spec: str = ".3f") -> Cell:
    if estimate.value is None:
        return Cell(UNAVAILABLE)
    spec = spec.replace(".", "z.")  # Never -0.00.
    interval = "" if estimate.low is None else f"[{estimate.low:{spec}}, {estimate.high:{spec}}]"
    return Cell(f"{estimate.value:{spec}}", interval)


def _spell(value: float | None) -> str:
    return UNAVAILABLE if value is None else f"{value:.3f}"


def spell_p(p: float) -> str:
    """A starred value is never rounded up to the threshold."""
    return "<.001" if p < 0.001 else f"{min(p, ALPHA - 0.001) if p < ALPHA else p:.3f}"
