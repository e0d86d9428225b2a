"""A metric as a reward function, in the shape that TRL's GRPO trainer calls."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from viqar_eval.data import keys
from viqar_eval.data.replies import read_reply
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.scorer import Scorer
from viqar_eval.metrics.registry import MetricLike, resolve_metrics


class Reward:
    """A reward function for TRL. It is called with completions, and with the columns that hold their references.

    A completion is a text or a list of chat messages, and is read as `score` reads a reply. An item that the metric
    could not score gets None, which the trainer passes over.

    Args:
        metric: One metric.
        corpus: The training set, for a metric such as CIDEr that weighs words by all the references.
        options: See `Options`. `field` is needed where the dataset has both answers and rationales.

    Examples:
        >>> reward = Reward("exact-match")
        >>> reward(completions=[[{"role": "assistant", "content": "<answer>two</answer>"}], "3"], answer=["2", "2"])
        [1.0, 0.0]
    """

    def __init__(self, metric: MetricLike, corpus: Source | None = None, **options: Unpack[Options]) -> None:
        plan = Plan.of(options)
        (self._name, resolved), *others = resolve_metrics(metric, plan.settings).items()
        if others:
            raise InputError("a reward is one metric; give the trainer a Reward for each")
        if resolved.reads_corpus and corpus is None:
            raise InputError(f"{self._name} weighs words by all the references; give the training set as corpus=")
        self._metric, self._options, self._reader = metric, options, plan.reader
        self._scorer = None if corpus is None else Scorer(corpus, metric, **options)
        self.__name__ = "_".join(filter(None, [plan.reader.only_field, self._name.partition(":")[0]]))
        """The trainer logs the reward under this name."""

    def __call__(self, completions: Sequence[Any], **columns: Any) -> list[float | None]:
        records = self._records(columns, len(completions))
        scorer = self._scorer or Scorer(records, self._metric, **self._options)
        items = self._reader.references(records).items
        metric, rows = scorer.measure(completions, items, None)[self._name]
        with np.errstate(invalid="ignore"):
            return [None if math.isnan(value) else value for value in metric.finalize(rows.values).tolist()]

    def _records(self, columns: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
        """Each item comes several times, so its id is dropped. The trainer adds values that are no columns."""
        kept = {
            key: column
            for key, column in columns.items()
            if isinstance(column, Sequence) and len(column) == count and not _is_the_trainers(key)
            if not (keys.names_an_id(key) or keys.names(key, "image", "references"))
        }
        has_options = any(keys.names(key, "choices", "references") for key in kept)
        for key in kept:
            is_answer = any(keys.names(key, meaning, "references") for meaning in ("answer", keys.TEXT))
            if has_options and is_answer and type(kept[key][0]) is int and key not in self._reader.ref_keys.values():
                raise InputError(
                    f"if {key!r} is the right option's index from 0, give ref_keys={{'right_choice': {key!r}}}"
                )
        return [{key: _without_markup(column[row]) for key, column in kept.items()} for row in range(count)]


def _without_markup(value: Any) -> Any:
    """Datasets for reinforcement learning often write a solution as the model should: `<answer> 3 </answer>`."""
    is_marked = isinstance(value, str) and ("</answer>" in value or "\\boxed{" in value)
    return (read_reply(value).answer or value) if is_marked else value


def _is_the_trainers(key: str) -> bool:
    return key in ("prompts", "completion_ids", "environments")
