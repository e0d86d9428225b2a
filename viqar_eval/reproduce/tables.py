"""The paper's Tables 1, 2 and S1, from runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from viqar_eval.evaluation.comparison import contrast_systems
from viqar_eval.evaluation.run import Run
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.report.scores import UNAVAILABLE
from viqar_eval.reproduce.presets import FULL_MODEL, MOST_FREQUENT, SHUFFLED
from viqar_eval.reproduce.printed import PRINTED
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.significance import ALPHA, RESAMPLES, note_if_powerless

_INPUTS = {FULL_MODEL: "Q+I+C", "q+i": "Q+I", "q+c": "Q+C"}
_BASELINES = {"vqa-baseline": "VQA-Baseline", "baseline": "Baseline"}
_CONTROLS = {SHUFFLED: "Shuffled images", MOST_FREQUENT: "Most frequent"}
_REFINEMENTS = {"refine-0": "0 modules", FULL_MODEL: "1 module", "refine-2": "2 modules"}

_MARKS = "In brackets: 95% bootstrap interval, by image. Bold: the best. *: differs from {} (p < {}, Holm-corrected)."
PRINTED_NOTE = "Columns marked (printed) are copied from the paper, and were not measured."


@dataclass(frozen=True)
class Table:
    grid: Grid
    records: list[dict[str, Any]]
    """Its numbers, unrounded."""


def main_table(runs: Mapping[str, Run], with_printed: bool) -> Table:
    known = _BASELINES | _INPUTS | _CONTROLS
    labels = known | {name: name for name in runs if name not in known | _REFINEMENTS}
    title = "Table 1. Generation: the mean of the answer's and the rationale's score"
    return _contrast("1", title, runs, labels, with_printed)


def refinement_table(runs: Mapping[str, Run], with_printed: bool) -> Table:
    return _contrast("2", "Table 2. The number of refinement modules", runs, _REFINEMENTS, with_printed)


def matching_table(runs: Mapping[str, Run], with_printed: bool) -> Table:
    labels = _INPUTS | _CONTROLS | {name: name for name in runs if name not in _INPUTS | _CONTROLS}
    return _contrast("S1", "Table S1. Accuracy by option matching, in per cent", runs, labels, with_printed, True)


def has_main_column(system: str) -> bool:
    return system == FULL_MODEL or system not in _REFINEMENTS


def has_matching_column(system: str) -> bool:
    return has_main_column(system) and system not in _BASELINES


def _contrast(
    number: str,
    title: str,
    runs: Mapping[str, Run],
    labels: Mapping[str, str],
    with_printed: bool,
    is_accuracy: bool = False,
) -> Table:
    """Every system is tested against the full model, or else against the first."""
    systems = [name for name in labels if name in runs]
    anchor = FULL_MODEL if FULL_MODEL in systems else systems[0]
    keys = [key for key in runs[anchor].tallies if is_accuracy or key[0] == "mean"]
    keys.sort(key=lambda key: [metric for _, metric in runs[anchor].tallies].index(key[1]))
    tallies = {name: {key: runs[name].tallies[key] for key in keys} for name in systems}
    resampling = Resampling(RESAMPLES)
    pairs = [(anchor, name) for name in systems if name != anchor]
    (contrast,) = contrast_systems(runs[anchor], tallies, pairs, resampling)
    tests = {(each.system, each.field, each.metric): each for each in contrast.differences}
    printed = [name for name in systems if with_printed and any((name, *key) in PRINTED for key in keys)]

    def spell(value: float | None) -> str:
        return "" if value is None else f"{100 * value:.1f}" if is_accuracy else f"{value:.3f}"

    rows, records = [], []
    reasons: dict[str, None] = {}
    for field, metric in keys:
        scores = {name: contrast.scores[name][field][metric] for name in systems}
        best = max(score.value or 0 for score in scores.values())
        row: list[Cell | str] = [metric, *[field] * is_accuracy]
        for name, score in scores.items():
            test = tests.get((name, field, metric))
            interval = "" if score.low is None else f"[{spell(score.low)}, {spell(score.high)}]"
            is_best = score.value == best and len(systems) > 1
            row.append(Cell(spell(score.value) or UNAVAILABLE, interval, is_best, bool(test and test.significant)))
            reasons |= {f"{metric}: {score.reason}": None} if score.reason else {}
            records.append(
                {"table": number, "system": name, "field": field, "metric": metric}
                | {"value": score.value, "low": score.low, "high": score.high, "p_holm": test and test.p_holm}
                | {"printed": PRINTED.get((name, field, metric)) if with_printed else None}
                | {"signature": score.signature}
            )
        rows.append([*row, *(spell(PRINTED.get((name, field, metric))) for name in printed)])

    header = ["metric", *[""] * is_accuracy, *map(labels.__getitem__, systems)]
    header += [f"{labels[name]} (printed)" for name in printed]
    footnotes = [*reasons, _MARKS.format(labels[anchor], ALPHA), *[PRINTED_NOTE] * bool(printed)]
    footnotes += note_if_powerless(runs[anchor].items, resampling, len(tests))
    return Table(Grid(header, rows, title, footnotes, text_columns=1 + is_accuracy), records)
