"""The paper's Tables 1, 2 and S1, from runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from viqar_eval.data.records import Item
from viqar_eval.evaluation.arrangement import SEED, SYSTEM
from viqar_eval.evaluation.run import Run
from viqar_eval.report.grid import Grid
from viqar_eval.report.table import SCALE, table
from viqar_eval.reproduce.presets import FULL_MODEL, MOST_FREQUENT, SHUFFLED
from viqar_eval.reproduce.printed import PRINTED

SeedRuns = Mapping[str, Sequence[Run]]
"""By system, a run for each seed."""

_INPUTS = {FULL_MODEL: "Q+I+C", "q+i": "Q+I", "q+c": "Q+C", "q": "Q"}
_BASELINES = {"vqa-baseline": "VQA-Baseline", "baseline": "Baseline"}
_CONTROLS = {SHUFFLED: "Shuffled images", MOST_FREQUENT: "Most frequent"}
_REFINEMENTS = {"refine-0": "0 modules", FULL_MODEL: "1 module", "refine-2": "2 modules"}
_ONE_SEED = "Each model was trained once, so its difference from another may be luck, and is not tested; see --seeds."


@dataclass(frozen=True)
class PaperTable:
    grid: Grid
    records: list[dict[str, Any]]
    """Its numbers, unrounded."""


@dataclass(frozen=True)
class Systems:
    """What the tables are made from."""

    predictions: dict[str, list[Path]]
    """By system, a file for each seed."""
    test: Path
    dataset: str
    items: Sequence[Item]
    """All of the dataset, for Table 4."""
    caveats: list[str] = field(default_factory=list)
    """Printed under every table of scores."""
    tables: list[PaperTable] = field(default_factory=list)
    """Those that need more than predictions."""
    seeds: dict[str, list[int]] = field(default_factory=dict)
    """Of the systems that were trained here."""
    are_words_bare: bool = False
    """They write in lower case, without punctuation."""


def label_of(system: str) -> str:
    return (_BASELINES | _INPUTS | _CONTROLS).get(system, system)


def main_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    labels = _in_order(_BASELINES | _INPUTS, filter(has_main_column, runs))
    if not any(part == "mean" for part, _ in next(iter(runs.values()))[0].tallies):  # The answers are labels.
        return _tabulate("1", "Table 1. Generation", runs, labels, with_printed, None)
    title = "Table 1. Generation: the mean of the answer's and the rationale's score"
    return _tabulate("1", title, runs, labels, with_printed)


def refinement_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    return _tabulate("2", "Table 2. The number of refinement modules", runs, _REFINEMENTS, with_printed)


def matching_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    return _tabulate("S1", "Table S1. Accuracy by option matching", runs, _in_order(_INPUTS, runs), with_printed, None)


def _in_order(of_the_paper: dict[str, str], systems: Iterable[str]) -> dict[str, str]:
    """The labels. The controls come last, so that the first system, which may be tested against, is a model."""
    return of_the_paper | {name: label_of(name) for name in systems if name not in _CONTROLS} | _CONTROLS


def has_main_column(system: str) -> bool:
    return system == FULL_MODEL or system not in _REFINEMENTS


def has_matching_column(system: str) -> bool:
    return has_main_column(system) and system not in _BASELINES


def _tabulate(
    number: str, title: str, runs: SeedRuns, labels: Mapping[str, str], with_printed: bool, fields: str | None = "mean"
) -> PaperTable:
    """Every system is tested against the full model, or else against the first."""
    systems = {labels[name]: name for name in labels if name in runs}
    labelled = [
        replace(run, meta=run.meta | {SYSTEM: label}, notes=[]) for label, name in systems.items() for run in runs[name]
    ]
    printed = {key: value for key, value in PRINTED.items() if with_printed and key[1:] in labelled[0].tallies}
    quoted = [
        {"system": labels[name], "field": part, metric: SCALE * value}
        for (name, part, metric), value in printed.items()
        if name in systems.values()
    ]
    baseline = labels[FULL_MODEL] if FULL_MODEL in runs else next(iter(systems))
    result = table(*labelled, baseline=baseline, fields=fields, quoted=quoted or None, intervals=True)
    once = {label for label, name in systems.items() if len(runs[name]) == 1 and SEED in runs[name][0].meta}
    if baseline in once and len(once) > 1:
        cells = {
            place: replace(cell, p_holm=None) if place[0] in once else cell for place, cell in result.cells.items()
        }
        result = replace(result, cells=cells, notes=[*result.notes, _ONE_SEED])

    grid = result.to_grid()
    grid = replace(
        grid, title=title, groups=[] if fields else grid.groups[1:], footnotes=[*result.notes, *grid.footnotes]
    )
    records = [
        {"table": number, "system": systems[cell["system"]]}
        | {key: cell[key] for key in ("field", "metric", "value", "sd", "runs", "low", "high", "p_holm", "signature")}
        | {"printed": printed.get((systems[cell["system"]], cell["field"], cell["metric"]))}
        for cell in result.to_records()
        if not cell["quoted"]
    ]
    return PaperTable(grid, records)
