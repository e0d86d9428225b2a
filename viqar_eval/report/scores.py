"""A run's scores as tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from viqar_eval.data.values import one_line
from viqar_eval.errors import counted
from viqar_eval.evaluation.results import Score, Scores
from viqar_eval.evaluation.run import ACCURACY, FILTERED, SCALED, TASK, Run, Slice
from viqar_eval.report.grid import Cell, Grid

UNAVAILABLE = "n/a"

_SHOWN = 200


def run_grids(run: Run) -> list[Grid]:
    """The whole run, then each slice."""
    unit = "image" if any(item.image_id for item in run.items) else "item"
    caption = f"In brackets: 95% bootstrap interval, resampled by {unit}." * bool(run.resampling.resamples)
    covered = counted(len(run.items), "item")
    if run.reading and run.reading.available > len(run.items):
        covered = f"{len(run.items):,} of {counted(run.reading.available, 'item')}"
    grids = _score_grids(run.whole, f"{run.name}: {covered}", caption)
    if run.chance:
        levels = (run.chance.get(str(name)) for name in grids[0].header[1:])
        chance = [Cell("chance"), *(Cell("" if level is None else f"{level:.4g}") for level in levels)]
        grids[0] = replace(grids[0], rows=[*grids[0].rows, chance])
    if run.reading:
        grids[0] = replace(grids[0], footnotes=[*grids[0].footnotes, run.reading.summary])
    for key, slices in run.slices.items():
        for value, part in slices.items():
            grids += _score_grids(part, f"{key} = {value}: {counted(part.items, 'item')}")
    return grids if run.measurements else []


def unread_grid(run: Run) -> Grid:
    """The end of each reply, where its answer should have been."""
    ends = ((str(key), one_line(reply)) for key, reply in run.unread.items())
    rows = [[key, reply if len(reply) <= _SHOWN else f"... {reply[-_SHOWN:]}"] for key, reply in ends]
    return Grid(["id", "reply"], rows, f"{counted(len(rows), 'reply', 'replies')} could not be read", text_columns=2)


def score_cell(score: Score | None) -> Cell:
    if score is None:
        return Cell("")
    details = [f"[{score.low:.3f}, {score.high:.3f}]"] if score.low is not None else []
    details += [f"({score.unscored:,} unscored)"] if score.unscored else []
    return Cell(UNAVAILABLE if score.value is None else f"{score.value:.3f}", " ".join(details))


def by_reason(reasons: Iterable[tuple[str, str | None]]) -> list[str]:
    """A line for each reason, naming the metrics that it leaves without a score."""
    metrics = defaultdict(list)
    for metric, reason in dict.fromkeys(reasons):
        if reason:
            metrics[reason].append(metric)
    return [f"{', '.join(names)}: {reason}" for reason, names in metrics.items()]


def _score_grids(part: Slice, title: str, caption: str = "") -> list[Grid]:
    scores = part.scores
    plain = [name for name in scores if name not in (TASK, FILTERED, SCALED)]
    grids = [_grid(scores, plain, plain, title, caption)]
    if TASK in scores:
        task = scores[TASK][ACCURACY]
        title = f"Task accuracy {' '.join(score_cell(task)[:2]).strip()}"
        verdict = "the commonest human answer" if "correct=nlx-gpt" in task.signature else "right"
        title += f": {part.right:,} of {task.count:,} answers are {verdict}" if task.count else f": {task.reason}"
        if FILTERED not in scores:  # None of the metrics applies to rationales.
            return [replace(grids[0], footnotes=[title, *grids[0].footnotes])]
        caption = "Filtered: the rationales of the right answers. Scaled: that times task accuracy." * bool(caption)
        grids.append(_grid(scores, ["rationale", FILTERED, SCALED], ["unfiltered", FILTERED, SCALED], title, caption))
    return grids


def _grid(scores: Scores, fields: Sequence[str], header: Sequence[str], title: str, caption: str) -> Grid:
    metrics = dict.fromkeys(metric for name in fields for metric in scores[name])
    rows = [[Cell(metric), *(score_cell(scores[name].get(metric)) for name in fields)] for metric in metrics]
    reasons = by_reason((metric, score.reason) for name in fields for metric, score in scores[name].items())
    return Grid(["metric", *header], rows, title, [*reasons, caption] if caption else reasons)
