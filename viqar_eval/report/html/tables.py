"""The report's verdict, and its tables of systems side by side."""

from collections.abc import Mapping, Sequence

from viqar_eval.errors import counted
from viqar_eval.evaluation.comparison import BOTH_RIGHT, Comparison, Contrast
from viqar_eval.evaluation.results import Score
from viqar_eval.evaluation.run import FILTERED, OVERALL, SCALED, TASK, Key, Run
from viqar_eval.report.comparisons import difference_cell, spell_p
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.report.scores import by_reason, score_cell
from viqar_eval.stats.significance import ALPHA

MEANINGS = {
    "mean": "The mean of the answer's score and the rationale's.",
    OVERALL: "The share of items on which both the answer and the rationale choose the right option.",
    TASK: "How often the answer is right, under the rule given to --correct.",
    FILTERED: "The rationales of the right answers only. Each system has its own items here, so none is called best.",
    SCALED: "The filtered score times task accuracy, so that a wrong answer earns nothing.",
    BOTH_RIGHT: "The rationales of the items that every system answered rightly.",
}
"""Of the scores that belong to no single text."""


def verdicts(comparison: Comparison) -> list[str]:
    """A sentence on each system against the baseline. It counts every test, so no metric is picked after the fact."""
    baseline, *systems = (run.name for run in comparison.runs)
    sentences = []
    for system in systems:
        tests = [each for each in comparison.differences if each.system == system]
        higher, lower = [each for each in tests if each.difference > 0], [each for each in tests if each.difference < 0]
        wins, losses = (sum(each.significant for each in side) for side in (higher, lower))
        scores = counted(len(tests), "score")
        if wins and losses:
            sentence = (
                f"Neither {system} nor {baseline} is ahead throughout: of {scores}, {system} is significantly "
                f"higher on {wins} and significantly lower on {losses}."
            )
        elif wins or losses:
            ahead, behind = (system, baseline) if wins else (baseline, system)
            sentence = (
                f"{ahead} is ahead of {behind}, by more than chance: it is significantly higher on {wins or losses} "
                f"of {scores}, and significantly lower on none."
            )
        elif higher or lower:
            sentence = (
                f"No difference between {system} and {baseline} is significant: of {scores}, {system} is higher "
                f"on {len(higher)} and lower on {len(lower)}, but that could be chance."
            )
        else:
            sentence = f"{system} and {baseline} {'have the same scores' if tests else 'have no score to compare'}."
        sentences.append(sentence)
    return sentences


def score_grids(runs: Sequence[Run]) -> list[Grid]:
    """A table for each field."""
    grids = []
    for field in dict.fromkeys(field for run in runs for field in run.scores):
        metrics = dict.fromkeys(metric for run in runs for metric in run.scores.get(field, {}))
        scores = {metric: [run.scores.get(field, {}).get(metric) for run in runs] for metric in metrics}
        rows = [[Cell(metric), *_side_by_side(field, each)] for metric, each in scores.items()]
        if field == FILTERED:
            counts = (max((each.count or 0 for each in run.scores.get(field, {}).values()), default=0) for run in runs)
            rows.append([Cell("items"), *(Cell(f"{count:,}") for count in counts)])
        footnotes = by_reason((metric, score.reason) for metric, each in scores.items() for score in each if score)
        footnotes += [MEANINGS[field]] if field in MEANINGS else []
        footnotes += [f"Guessing an option scores {runs[0].chance[field]:.4g}."] if field in runs[0].chance else []
        grids.append(Grid(["metric", *(run.name for run in runs)], rows, field, footnotes))
    return grids


def slice_grid(by: str, slices: Mapping[str, Contrast], key: Key, names: Sequence[str]) -> Grid:
    """One score in each slice, with each system's difference from the baseline where that was tested."""
    field, metric = key
    tests = {
        (value, each.system): each
        for value, part in slices.items()
        for each in part.differences
        if (each.field, each.metric) == key
    }
    rivals = names[1:] if tests else []
    rows = []
    for value, part in slices.items():
        row = [Cell(value), Cell(f"{part.items:,}")]
        row += [score_cell(scores[field][metric]) for scores in part.scores.values()]
        for test in (tests.get((value, name)) for name in rivals):
            is_real = bool(test and test.significant)
            row += [difference_cell(test), Cell(spell_p(test.p_holm), starred=is_real)] if test else [Cell("")] * 2
        rows.append(row)
    header = [by, "items", *names]
    for name in rivals:
        header += [f"{name}, difference" if len(rivals) > 1 else "difference", "Holm"]
    footnotes = [
        f"Differences are from {names[0]}.",
        f"*: p < {ALPHA} after Holm's correction over every score in every slice of {by}.",
    ]
    return Grid(header, rows, f"{field} {metric} by {by}", footnotes if rivals else [])


def _side_by_side(field: str, scores: Sequence[Score | None]) -> list[Cell]:
    """The best is bold only where all rest on the same items."""
    values = [score.value if score else None for score in scores]
    best = max((value for value in values if value is not None), default=None)
    has_best = field != FILTERED and len(set(values)) > 1 and not any(score and score.unscored for score in scores)
    return [
        score_cell(score)._replace(bold=has_best and value == best) for score, value in zip(scores, values, strict=True)
    ]
