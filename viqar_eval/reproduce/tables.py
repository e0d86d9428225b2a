"""The paper's Tables 1, 2 and S1, from runs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from viqar_eval.data.records import Item
from viqar_eval.evaluation.arrangement import SYSTEM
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
REFINEMENTS = ("refine-0", "refine-2")
_VARIANTS = {*_INPUTS, *_BASELINES, *REFINEMENTS, "vqa-e", "vqa-e-refined"}
_ONE_SEED = "A model that was trained once may differ from another by luck, so that is not tested; see --seeds."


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
    meta: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    """For each seed of the models that were trained here, all that tells its run from another."""
    are_words_bare: bool = False
    """They write in lower case, without punctuation."""


def label_of(system: str) -> str:
    return (_BASELINES | _INPUTS | _CONTROLS).get(system, system)


def is_variant(system: str) -> bool:
    """Each of its files comes from one seed."""
    return system.partition(":")[0].lower() in _VARIANTS


def has_mean(run: Run) -> bool:
    """Answers that are labels share no metric with the rationales."""
    return any(part == "mean" for part, _ in run.tallies)


def tested_against(systems: Collection[str]) -> str | None:
    """In Table 1: the full model, or else the first in the paper's order."""
    return FULL_MODEL if FULL_MODEL in systems else next(iter(_main_labels(systems)), None)


def main_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    title = "Table 1. Generation"
    if has_mean(next(iter(runs.values()))[0]):
        title += ": the mean of the answer's and the rationale's score"
    return _tabulate("1", title, runs, _main_labels(runs), with_printed)


def refinement_table(runs: SeedRuns, with_printed: bool, full: str) -> PaperTable:
    """`full` has one module, and all the inputs that the data has."""
    full = FULL_MODEL if FULL_MODEL in runs else full
    labels = {"refine-0": "0 modules", full: "1 module", "refine-2": "2 modules"}
    return _tabulate("2", "Table 2. The number of refinement modules", runs, labels, with_printed, full)


def matching_table(runs: SeedRuns, with_printed: bool) -> PaperTable:
    return _tabulate("S1", "Table S1. Accuracy by option matching", runs, _in_order(_INPUTS, runs), with_printed)


def _main_labels(systems: Collection[str]) -> dict[str, str]:
    labels = _in_order(_BASELINES | _INPUTS, filter(has_main_column, systems))
    return {name: label for name, label in labels.items() if name in systems}


def _in_order(of_the_paper: dict[str, str], systems: Iterable[str]) -> dict[str, str]:
    """The labels. The controls come last, so that the first system, which may be tested against, is a model."""
    return of_the_paper | {name: label_of(name) for name in systems if name not in _CONTROLS} | _CONTROLS


def has_main_column(system: str) -> bool:
    return system not in REFINEMENTS


def has_matching_column(system: str) -> bool:
    return has_main_column(system) and system not in _BASELINES


def _tabulate(
    number: str, title: str, runs: SeedRuns, labels: Mapping[str, str], with_printed: bool, full: str = FULL_MODEL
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
    baseline = full if full in runs else next(iter(systems.values()))
    fields = "mean" if has_mean(labelled[0]) else None
    result = table(*labelled, baseline=labels[baseline], fields=fields, quoted=quoted or None, intervals=True)
    rivals = [name for name in systems.values() if name != baseline and is_variant(name) and is_variant(baseline)]
    if once := {labels[name] for name in rivals if 1 in (len(runs[name]), len(runs[baseline]))}:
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
