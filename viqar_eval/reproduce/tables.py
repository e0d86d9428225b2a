"""The paper's Tables 1, 2 and S1, from runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from viqar_eval.evaluation.arrangement import SEED, SYSTEM
from viqar_eval.evaluation.run import Run
from viqar_eval.report.grid import Grid
from viqar_eval.report.table import SCALE, table
from viqar_eval.reproduce.presets import FULL_MODEL, MOST_FREQUENT, SHUFFLED
from viqar_eval.reproduce.printed import PRINTED

SeedRuns = Mapping[str, Sequence[Run]]
"""By system, a run for each seed."""

_INPUTS = {FULL_MODEL: "Q+I+C", "q+i": "Q+I", "q+c": "Q+C"}
_BASELINES = {"vqa-baseline": "VQA-Baseline", "baseline": "Baseline"}
_CONTROLS = {SHUFFLED: "Shuffled images", MOST_FREQUENT: "Most frequent"}
_REFINEMENTS = {"refine-0": "0 modules", FULL_MODEL: "1 module", "refine-2": "2 modules"}


@dataclass(frozen=True)
class PaperTable:
    grid: Grid
    records: list[dict[str, Any]]
    """Its numbers, unrounded."""


def main_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    known = _BASELINES | _INPUTS | _CONTROLS
    labels = known | {name: name for name in runs if name not in known | _REFINEMENTS}
    title = "Table 1. Generation: the mean of the answer's and the rationale's score"
    return _tabulate("1", title, runs, labels, with_printed)


def refinement_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    return _tabulate("2", "Table 2. The number of refinement modules", runs, _REFINEMENTS, with_printed)


def matching_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    labels = _INPUTS | _CONTROLS | {name: name for name in runs if name not in _INPUTS | _CONTROLS}
    return _tabulate("S1", "Table S1. Accuracy by option matching", runs, labels, with_printed, None)


def has_main_column(system: str) -> bool:
    return system == FULL_MODEL or system not in _REFINEMENTS


def has_matching_column(system: str) -> bool:
    return has_main_column(system) and system not in _BASELINES


def _tabulate(
    number: str, title: str, runs: SeedRuns, labels: Mapping[str, str], with_printed: bool, field: str | None = "mean"
) -> PaperTable:
    """Every system is tested against the full model, or else against the first."""
    systems = {labels[name]: name for name in labels if name in runs}
    labelled = [
        replace(run, meta={SYSTEM: label, SEED: str(seed)}, notes=[])
        for label, name in systems.items()
        for seed, run in enumerate(runs[name])
    ]
    printed = {key: value for key, value in PRINTED.items() if with_printed and key[1:] in labelled[0].tallies}
    quoted = [
        {"system": labels[name], "field": part, metric: SCALE * value}
        for (name, part, metric), value in printed.items()
        if name in systems.values()
    ]
    baseline = labels[FULL_MODEL] if FULL_MODEL in runs else next(iter(systems))
    result = table(*labelled, baseline=baseline, fields=field, quoted=quoted or None, intervals=True)

    grid = result.to_grid()
    grid = replace(
        grid, title=title, groups=[] if field else grid.groups[1:], footnotes=[*result.notes, *grid.footnotes]
    )
    records = [
        {"table": number, "system": systems[cell["system"]]}
        | {key: cell[key] for key in ("field", "metric", "value", "sd", "runs", "low", "high", "p_holm", "signature")}
        | {"printed": printed.get((systems[cell["system"]], cell["field"], cell["metric"]))}
        for cell in result.to_records()
        if not cell["quoted"]
    ]
    return PaperTable(grid, records)
