"""Accuracy on multiple-choice questions."""

from collections.abc import Sequence

import numpy as np

from viqar_eval.data.records import Field, Item
from viqar_eval.data.replies import options_of, right_option_of
from viqar_eval.data.replies.options import named_option
from viqar_eval.metrics.base import Floats, Metric, mean_rows
from viqar_eval.metrics.batch import Batch


class ChoiceAccuracy(Metric):
    """1 if the prediction names the right option, by its letter or its text. Items without options are left out."""

    name = "choice-accuracy"
    summary = "The reply names the right option"

    def measure(self, batch: Batch, context: None) -> Floats:
        rows = mean_rows(np.zeros(len(batch)))
        for row, text, item in zip(rows, batch.prediction_texts(), batch.items, strict=True):
            options, right = options_of(item, batch.field), right_option_of(item, batch.field)
            if right is None:
                row[:] = 0
            elif (chosen := named_option(text, options)) is not None:
                # Some questions list one text twice.
                row[1] = chosen == right or options[chosen] == options[right] != ""
        return rows


def chance_level(items: Sequence[Item], field: Field) -> float | None:
    """What guessing would score; None where only the right letters are known, and not how many there were."""
    counts = [len(choices.options) for item in items if (choices := item.choices.get(field))]
    return float(np.mean(np.reciprocal(counts, dtype=np.float64))) if counts else None
