"""e-ViL's and NLX-GPT's protocol: a rationale counts only where the answer is right."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from viqar_eval.data.records import System
from viqar_eval.errors import InputError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.evaluation.option_matching import DEFAULT_SIMILARITY, match_options, right_options
from viqar_eval.evaluation.run import ACCURACY, FILTERED, IS_RIGHT, TASK
from viqar_eval.metrics.base import Metric, Settings, mean_rows
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.stats.tally import Measurement, Tally

_OPTIONS = re.compile(r"options(?::metric=(?P<metric>.+))?")
_THRESHOLD = re.compile(r"(?P<metric>.+):threshold=(?P<threshold>-?\d*\.?\d+)")
_ROUNDING = 1e-6
"""A perfect BLEU or cosine can fall just short of 1."""
_ACCURACIES = ("exact-match", "vqa-accuracy")


@dataclass(frozen=True)
class Rule:
    """What makes an answer right."""

    metric: Metric
    threshold: float | None = None
    by_options: bool = False

    @classmethod
    def parse(cls, spelling: str, settings: Settings) -> "Rule":
        if match := _OPTIONS.fullmatch(spelling):
            return cls(parse_metric(match["metric"] or DEFAULT_SIMILARITY, settings), by_options=True)
        if match := _THRESHOLD.fullmatch(spelling):
            metric, threshold = parse_metric(match["metric"], settings), float(match["threshold"])
            if not metric.bounds[0] <= threshold <= metric.bounds[1]:
                raise InputError(f"{spelling}: the metric runs from {metric.bounds[0]:g} to {metric.bounds[1]:g}")
            return cls(metric, threshold)
        if spelling.partition(":")[0] not in _ACCURACIES:
            raise InputError(
                f"{spelling!r} is no rule for --correct: use exact-match, vqa-accuracy, "
                "options:metric=METRIC, or METRIC:threshold=NUMBER"
            )
        return cls(parse_metric(spelling, settings))

    def signature(self, of_metric: str) -> str:
        kind = "options" if self.by_options else "score" if self.threshold is None else f"threshold={self.threshold}"
        return f"correct={kind}({of_metric})"

    def judge(self, system: System, executor: Executor) -> Measurement:
        """Rows of (1, credit towards task accuracy, whether the answer is right)."""
        metrics, answers = {ACCURACY: self.metric}, system.predictions["answer"]
        credit = None
        if self.by_options:
            matching = match_options(metrics, "answer", system.items, answers, executor)[0][ACCURACY]
            measurement, labels = matching.measurement, right_options(system.items, "answer")
            if labels is None:
                raise InputError("--correct options needs references that say which option is right")
            if matching.similarities is not None:
                credit = matching.credit(labels)
        else:
            (measurement,) = measure_systems(metrics, "answer", system.items, [answers], executor)[0].measurements
            if measurement.rows is not None:
                credit = Tally.of(measurement).item_values
                credit = credit if self.threshold is None else (credit >= self.threshold - _ROUNDING).astype(np.float64)

        task = Measurement(TASK, ACCURACY, self.signature(measurement.signature))
        if credit is None:
            return replace(task, reason=measurement.reason, is_missing=measurement.is_missing)
        # A tie earns part of a point, but chooses nothing; one human who agrees makes an answer right.
        return replace(task, rows=mean_rows(credit, credit == 1 if self.by_options else credit > 0))


def measure_filtered(
    rule: Rule, system: System, metrics: Mapping[str, Metric], unfiltered: list[Measurement], executor: Executor
) -> list[Measurement]:
    """The task's measurement, then each rationale metric's with zero rows for the wrongly answered items.

    A metric that reads the whole corpus is measured afresh, because its IDF comes from the right items alone.
    """
    if len(system.predictions) < 2:
        raise InputError("--correct needs an answer and a rationale in both files")
    task = rule.judge(system, executor)
    right = np.flatnonzero(task.rows[:, IS_RIGHT]) if task.rows is not None else np.arange(0)
    items = [system.items[index] for index in right]
    rationales = [system.predictions["rationale"][index] for index in right]

    filtered = []
    for whole in (each for each in unfiltered if each.field == "rationale"):
        part = whole if whole.rows is None else replace(whole, rows=whole.rows[right])
        if items and whole.rows is not None and whole.metric in metrics and metrics[whole.metric].reads_corpus:
            again = {whole.metric: metrics[whole.metric]}
            (part,) = measure_systems(again, "rationale", items, [rationales], executor)[0].measurements
        rows = None
        if part.rows is not None:
            rows = np.zeros((len(system.items), part.rows.shape[1]))
            rows[right] = part.rows
        filtered.append(replace(part, field=FILTERED, signature=f"{whole.signature}|{task.signature}", rows=rows))
    return [task, *filtered]
