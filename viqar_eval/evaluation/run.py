"""A run: one system's rows with their texts and signatures. Every score is derived from it, never measured again."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from viqar_eval.data.records import Field, Item, Reading
from viqar_eval.evaluation.results import JSON_FORMAT, Score, Scores, Tabular, plain_scores
from viqar_eval.evaluation.run_file import read_run_file, write_run_file
from viqar_eval.evaluation.slices import slice_items
from viqar_eval.files import StrPath
from viqar_eval.metrics.base import COUNT, Floats
from viqar_eval.stats.intervals import Bootstrap
from viqar_eval.stats.resampling import Clusters, Indices, Resampling
from viqar_eval.stats.tally import Mask, Measurement, Tally, count_among

if TYPE_CHECKING:
    import pandas as pd


TASK, FILTERED, SCALED, OVERALL = "task", "filtered", "scaled", "overall"
ACCURACY = "accuracy"
CREDIT, IS_RIGHT = 1, 2
"""The columns of the task's rows, after COUNT."""

_NONE_SCORED = "the metric failed on all the items that count; --items gives its reasons"

Key = tuple[str, str]
"""A field, and a metric's name as typed."""


@dataclass(frozen=True)
class Slice:
    items: int
    scores: Scores
    right: int | None = None
    """With a correctness rule, the number of answers that it finds right."""


@dataclass(frozen=True, eq=False, repr=False)
class Run(Tabular):
    """One system's scores, with the items behind them.

    `run["rationale"]["cider"]` is a `Score`, and `to_frame()` gives them all.
    """

    name: str
    items: list[Item]
    predictions: dict[Field, list[str]]
    measurements: list[Measurement]
    notes: list[str] = field(default_factory=list)
    """What you should know about the scores, such as how many predictions were empty."""
    by: tuple[str, ...] = ()
    resampling: Resampling = field(default_factory=Resampling)
    details: dict[str, list[Any]] = field(default_factory=dict)
    """Further columns of the item table, such as the option that each prediction chose."""
    chance: dict[str, float] = field(default_factory=dict)
    """For option matching, what guessing would score in each field."""
    reading: Reading | None = None
    """How the files were read. Runs of format 1 do not say."""
    meta: dict[str, str] = field(default_factory=dict)
    """The user's own facts, such as `system`, `dataset` and `seed`, by which `table` arranges runs."""

    def __getitem__(self, field: str) -> dict[str, Score]:
        return self.scores[field]

    @property
    def is_incomplete(self) -> bool:
        """Some metric could not load its model."""
        return any(measurement.is_missing for measurement in self.measurements)

    @property
    def unread(self) -> dict[str | int, str]:
        """The raw replies from which no answer could be taken, by id."""
        rows = zip(self.items, self.details.get("unread", ()), self.details.get("reply", ()), strict=False)
        texts = next(iter(self.predictions.values()))
        return {
            item.written_id: texts[index] if reply is None else reply
            for index, (item, is_unread, reply) in enumerate(rows)
            if is_unread
        }

    @cached_property
    def tallies(self) -> dict[Key, Tally]:
        """Every score, measured or derived, in the order of display."""
        stored = {(each.field, each.metric): each for each in self.measurements}
        tallies = {key: Tally.of(each) for key, each in stored.items() if key[0] not in (TASK, FILTERED)}
        for (name, metric), answer in stored.items():
            if name == "answer" and ("rationale", metric) in stored and (OVERALL, metric) not in stored:
                formula = partial(_mean_of_fields, answer, stored["rationale", metric])
                tallies["mean", metric] = Tally.of(answer, stored["rationale", metric], formula=formula)
        if task := stored.get((TASK, ACCURACY)):
            tallies[TASK, ACCURACY] = Tally.of(task)
            for name, combine in ((FILTERED, _filtered), (SCALED, _scaled)):
                for each in (each for each in self.measurements if each.field == FILTERED):
                    tallies[name, each.metric] = Tally.of(each, task, formula=partial(combine, each))
        return tallies

    @cached_property
    def scores(self) -> Scores:
        return self.scores_of()

    @cached_property
    def slices(self) -> dict[str, dict[str, Slice]]:
        """For each key of `by`, the scores of the items with each value."""
        return {key: self.sliced(key) for key in self.by}

    @property
    def whole(self) -> Slice:
        return Slice(len(self.items), self.scores, self._count_right(None))

    def sliced(self, key: str) -> dict[str, Slice]:
        return {
            value: Slice(len(chosen), self.scores_of(chosen), self._count_right(chosen))
            for value, chosen in slice_items(self.items, key).items()
        }

    def scores_of(self, chosen: Indices | None = None) -> Scores:
        """The scores of some items. CIDEr's and BERTScore's IDF stay those of the whole run."""
        bootstrap = Bootstrap(Clusters(self.items, list(self.tallies.values()), chosen), self.resampling)
        scores: Scores = {}
        for (name, metric), tally in self.tallies.items():
            score = Score.of(tally, bootstrap, self._count((name, metric), chosen))
            if unscored := tally.count_unscored(chosen):
                reason = _NONE_SCORED if score.value is None and tally.parts else score.reason
                score = replace(score, unscored=unscored, reason=reason)
            scores.setdefault(name, {})[metric] = score
        return scores

    def counted(self, key: Key) -> Mask:
        """The items behind a score that was computed: those that are neither unscored nor left out."""
        tally = self.tallies[key]
        # A wrong answer has no filtered row, but counts towards the scaled score.
        has_rows = [part.any(axis=1) for part in (tally.parts[1:] if key[0] == SCALED else tally.parts)]
        return np.asarray(np.all(has_rows if tally.unscored is None else [*has_rows, ~tally.unscored], axis=0))

    def _count(self, key: Key, chosen: Indices | None) -> int | None:
        if not self.tallies[key].parts:
            return None
        counted = self.counted(key)
        leaves_out = counted.sum() + self.tallies[key].count_unscored() < len(self.items)
        return count_among(counted, chosen) if leaves_out or (TASK, ACCURACY) in self.tallies else None

    def _count_right(self, chosen: Indices | None) -> int | None:
        task = self.tallies.get((TASK, ACCURACY))
        return count_among(task.parts[0][:, IS_RIGHT] > 0, chosen) if task and task.parts else None

    def item_scores(self) -> Iterator[dict[str, Any]]:
        """`{"id": ..., "answer.meteor": ..., ...}` for each item, and `"answer.judge.reason"` where there are any."""
        reasons = {(each.field, each.metric): each.item_reasons for each in self.measurements if each.field != FILTERED}
        columns: dict[str, list[Any]] = {"id": [item.written_id for item in self.items]}
        for (name, metric), tally in self.tallies.items():
            values = tally.item_values if tally.parts else np.full(len(self.items), np.nan)
            columns[f"{name}.{metric}"] = np.where(np.isnan(values), np.array(None), values).tolist()
            if by_id := reasons.get((name, metric)):
                columns[f"{name}.{metric}.reason"] = [by_id.get(item.id) for item in self.items]
        if "reply" in self.details:
            columns.update(self.predictions.items())
        columns |= self.details
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        result = {"format": JSON_FORMAT, "items": len(self.items), "scores": plain_scores(self.scores)}
        if self.chance:
            result["chance"] = self.chance
        if self.reading:
            counts = {"available": self.reading.available, "unread": len(self.unread)}
            result["reading"] = {"summary": self.reading.summary, **self.reading.rules, **counts}
        if self.meta:
            result["meta"] = self.meta
        if self.by:
            result["slices"] = {
                key: {
                    value: {"items": part.items, "scores": plain_scores(part.scores)} for value, part in parts.items()
                }
                for key, parts in self.slices.items()
            }
        return {**result, "notes": self.notes}

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """`{"rationale/cider": 1.05, ...}`, as loggers and Hugging Face's `compute_metrics` take it."""
        named = ((f"{prefix}{name}/{metric}", tally.value) for (name, metric), tally in self.tallies.items())
        return {name: value for name, value in named if not np.isnan(value)}

    def to_records(self) -> list[dict[str, Any]]:
        """One flat record for each score, with the slices' after the whole run's."""
        parts = [("", "", self.whole)]
        parts += [(key, value, part) for key, each in self.slices.items() for value, part in each.items()]
        return [
            {
                **({"by": key, "slice": value} if self.by else {}),
                "field": name,
                "metric": metric,
                **asdict(score),
                "count": part.items - (score.unscored or 0) if score.count is None else score.count,
            }
            for key, value, part in parts
            for name, scores in part.scores.items()
            for metric, score in scores.items()
        ]

    def to_frame(self, items: bool = False) -> "pd.DataFrame":
        """A row for each score or, with `items`, for each item."""
        import pandas as pd

        return pd.DataFrame(list(self.item_scores()) if items else self.to_records())

    def save(self, path: StrPath) -> None:
        """Write the run for `table`, `compare`, `check` and `report`; `viqar_eval.load_run` reads it back."""
        write_run_file(path, **{each.name: getattr(self, each.name) for each in fields(self)})


def load_run(source: Run | StrPath) -> Run:
    """Open a file written by `score -o` or `Run.save`."""
    return source if isinstance(source, Run) else Run(**read_run_file(source))


def _mean_of_fields(answer: Measurement, rationale: Measurement, *totals: Floats) -> Floats:
    return (answer.score(totals[0]) + rationale.score(totals[1])) / 2


def _filtered(metric: Measurement, totals: Floats, task: Floats) -> Floats:
    """e-ViL's S_E. The rows of wrongly answered items are zero."""
    return np.where(task[..., IS_RIGHT] > 0, metric.score(totals), np.nan)


def _scaled(metric: Measurement, totals: Floats, task: Floats) -> Floats:
    """e-ViL's S_O = S_T × S_E."""
    return np.where(task[..., IS_RIGHT] > 0, metric.score(totals), 0) * task[..., CREDIT] / task[..., COUNT]
