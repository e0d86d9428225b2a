"""The list of metrics as tables."""

from viqar_eval.evaluation.catalogue import Catalogue
from viqar_eval.report.grid import Cell, Grid


def catalogue_grids(catalogue: Catalogue) -> list[Grid]:
    metrics = [
        [Cell(entry.name, bold=True), Cell(entry.summary), Cell(entry.extra or ""), Cell(", ".join(entry.options))]
        for entry in catalogue.metrics
    ]
    sets = [f"-m {name}: {', '.join(members)}" for name, members in catalogue.sets.items()]
    hint = "`viqar-eval assets list` shows which model files are ready."
    return [Grid(["metric", "what it measures", "extra", "options"], metrics, footnotes=[*sets, hint], text_columns=4)]
