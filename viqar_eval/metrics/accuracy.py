"""Accuracy of short answers. Both metrics compare answers after VQA's normalisation."""

from dataclasses import dataclass

import numpy as np

from viqar_eval.metrics.base import Floats, Metric, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.text.answers import normalise_answer
from viqar_eval.text.tokens import Tokens

_ENOUGH_VOTES = 3


@dataclass(frozen=True)
class ExactMatch(Metric):
    """1 if the prediction equals any reference."""

    name = "exact-match"
    summary = "The answer equals a reference, after normalising"

    normalise: bool = True

    def measure(self, batch: Batch, context: None) -> Floats:
        return mean_rows(_votes(batch, self.normalise) > 0)


@dataclass(frozen=True)
class VqaAccuracy(Metric):
    """The mean, over each way to leave one human answer out, of min(1, matching answers / 3)."""

    name = "vqa-accuracy"
    summary = "Agreement with ten human answers"

    official: bool = False
    """Like the official script, compare as written where all the human answers agree."""

    def measure(self, batch: Batch, context: None) -> Floats:
        humans, votes = batch.references.lengths, _votes(batch, normalise=True)
        if self.official:
            unanimous = batch.best(batch.references.values) == -batch.best(-batch.references.values)
            votes = np.where(unanimous, _votes(batch, normalise=False), votes)
        one_match_left_out = votes * np.minimum(1, (votes - 1) / _ENOUGH_VOTES)
        another_left_out = (humans - votes) * np.minimum(1, votes / _ENOUGH_VOTES)
        return mean_rows((one_match_left_out + another_left_out) / humans, humans <= _ENOUGH_VOTES)

    def notes(self, totals: Floats) -> list[str]:
        *_, too_few = totals
        note = f"{too_few:,.0f} items have under four human answers and cannot reach 1; exact-match suits them"
        return [note] if too_few else []


def _votes(batch: Batch, normalise: bool) -> Floats:
    """How many references equal each prediction."""
    predictions, references = batch.pairs()
    equal = predictions == references
    if normalise:
        forms = Tokens.of([list(map(normalise_answer, batch.texts.strings))]).sentences.values
        is_written = np.array([text != "" for text in batch.texts.strings])
        equal = (forms[predictions] == forms[references]) & is_written[predictions]
    return np.bincount(batch.references.owners, weights=equal, minlength=len(batch)).astype(np.float64)
