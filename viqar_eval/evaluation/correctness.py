"""e-ViL's and NLX-GPT's protocol: a rationale counts only where the answer is right."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.join import System
from viqar_eval.data.records import commonest
from viqar_eval.errors import InputError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.measuring import Measured, measure_field, measure_some
from viqar_eval.evaluation.option_matching import DEFAULT_SIMILARITY, match_options, right_options
from viqar_eval.evaluation.run import ACCURACY, FILTERED, IS_RIGHT, TASK
from viqar_eval.metrics.base import Floats, Metric, Protocol, Settings, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.stats.tally import Measurement, Tally
from viqar_eval.text.answers import normalise_answer

_OPTIONS = re.compile(r"options(?::metric=(?P<metric>.+))?")
_THRESHOLD = re.compile(r"(?P<metric>.+):threshold=(?P<threshold>-?\d*\.?\d+)")
_ROUNDING = 1e-6
"""A perfect BLEU or cosine can fall just short of 1."""
_ACCURACIES = ("exact-match", "contains", "vqa-accuracy", "aokvqa-accuracy", "choice-accuracy")


@dataclass(frozen=True)
class _HumanAnswer(Metric):
    """1 if any human gave this answer, or only if most did, after VQA's normalisation."""

    name = "human-answer"
    summary = "The rule of NLX-GPT and e-ViL"

    commonest: bool = False

    def measure(self, batch: Batch, context: None) -> Floats:
        form = dict(zip(batch.texts.strings, map(normalise_answer, batch.texts.strings), strict=True))
        humans = ([form[text] for text in texts] for texts in batch.reference_texts())
        accepted = ([commonest(each)] if self.commonest else each for each in humans)
        pairs = zip(batch.prediction_texts(), accepted, strict=True)
        return mean_rows([bool(text) and form[text] in answers for text, answers in pairs])


@dataclass(frozen=True)
class Rule:
    """What makes an answer right."""

    kind: str
    metric: Metric
    threshold: float | None = None
    stricter: Metric | None = None
    """What an answer must pass for its rationale to count, where that is more than accuracy asks."""
    protocol: Protocol | None = None
    """That of its paper's rationale scores, where it does not follow the run's."""

    @classmethod
    def parse(cls, spelling: str, settings: Settings, dataset: Dataset) -> "Rule":
        rule = cls._spelt(dataset.rules.get(spelling.lower(), spelling), settings)
        return replace(rule, protocol="nlg-eval") if spelling.lower() == "e-vil" else rule  # It does not tokenise.

    @classmethod
    def _spelt(cls, spelling: str, settings: Settings) -> "Rule":
        if (paper := spelling.lower()) in ("nlx-gpt", "e-vil"):
            return cls(paper, _HumanAnswer(), stricter=_HumanAnswer(commonest=True) if paper == "nlx-gpt" else None)
        if match := _OPTIONS.fullmatch(spelling):
            return cls("options", parse_metric(match["metric"] or DEFAULT_SIMILARITY, settings))
        if match := _THRESHOLD.fullmatch(spelling):
            metric, threshold = parse_metric(match["metric"], settings), float(match["threshold"])
            if not metric.bounds[0] <= threshold <= metric.bounds[1]:
                raise InputError(f"{spelling}: the metric runs from {metric.bounds[0]:g} to {metric.bounds[1]:g}")
            return cls(f"threshold={threshold}", metric, threshold)
        if spelling.partition(":")[0] not in _ACCURACIES:
            raise InputError(
                f"{spelling!r} is no rule for --correct: use nlx-gpt, e-vil, {', '.join(_ACCURACIES)}, "
                "options:metric=METRIC, or METRIC:threshold=NUMBER"
            )
        return cls("score", parse_metric(spelling, settings))

    def signature(self, of_metric: str) -> str:
        return f"correct={self.kind}({of_metric})"

    def gave(self, signature: str) -> bool:
        """Whether a saved task was judged by this rule. What its metric observed cannot be known without measuring."""
        return re.sub(r"\|observed=\w+", "", signature) == self.signature(self.metric.signature())

    def adapt(self, metric: Metric) -> Metric:
        """A metric as it scores the rationales of the right answers."""
        if metric.uses_protocol and self.protocol and self.protocol != metric.settings.protocol:
            return replace(metric, settings=replace(metric.settings, protocol=self.protocol))
        return metric

    def judge(self, system: System, executor: Executor) -> Measured:
        """The task, in rows of (1, credit towards task accuracy, whether the answer is right)."""
        if self.kind == "options":
            matchings, notes = match_options({ACCURACY: self.metric}, "answer", system, executor)
            if (labels := right_options(system.items, "answer")) is None:
                raise InputError("--correct options needs references that say which option is right")
            matching = matchings[ACCURACY]
            measured = Measured([replace(matching.accuracy(labels), signature=matching.measurement.signature)], notes)
        else:
            metrics = {ACCURACY: self.metric} | ({FILTERED: self.stricter} if self.stricter else {})
            (measured,) = measure_field(metrics, "answer", [system], executor)
        return Measured([self._as_task(measured.measurements)], measured.notes)

    def _as_task(self, scored: list[Measurement]) -> Measurement:
        first, tally = scored[0], Tally.of(scored[0])
        task = Measurement(TASK, ACCURACY, self.signature(first.signature), item_reasons=first.item_reasons)
        if first.rows is None:
            return replace(task, reason=first.reason, is_missing=first.is_missing)
        credit = tally.item_values if self.threshold is None else tally.item_values >= self.threshold - _ROUNDING
        passed = Tally.of(scored[-1]).item_values if self.stricter else credit
        # A tie earns part of a point, but chooses nothing; one human who agrees makes an answer right.
        return replace(task, rows=tally.derived_rows(credit, passed == 1 if self.kind == "options" else passed > 0))


def measure_filtered(
    rule: Rule, system: System, metrics: Mapping[str, Metric], unfiltered: list[Measurement], executor: Executor
) -> Measured:
    """The task's measurement, then each rationale metric's with zero rows for the wrongly answered items.

    A metric that reads the whole corpus is measured afresh, because its IDF comes from the right items alone. So is
    one that the rule gives another protocol.
    """
    if len(system.predictions) < 2:
        raise InputError("--correct needs an answer and a rationale in both files")
    judged = rule.judge(system, executor)
    (task,) = judged.measurements
    is_right = np.zeros(len(system.items), np.bool_) if task.rows is None else task.rows[:, IS_RIGHT] > 0
    is_right &= [bool(item.rationale) for item in system.items]

    filtered = []
    for whole in (each for each in unfiltered if each.field == "rationale"):
        part = whole if whole.rows is None else replace(whole, rows=np.where(is_right[:, None], whole.rows, 0))
        signature = whole.signature
        if whole.rows is not None and (own := metrics.get(whole.metric)):
            metric = rule.adapt(own)
            signature = signature if metric is own else metric.signature()
            if is_right.any() and (metric.reads_corpus or metric is not own):
                again, texts = {whole.metric: metric}, [system.predictions["rationale"]]
                (part,) = measure_some(again, "rationale", system.items, texts, executor, is_right)[0].measurements
        filtered.append(replace(part, field=FILTERED, signature=f"{signature}|{task.signature}"))
    return Measured([task, *filtered], judged.notes)
