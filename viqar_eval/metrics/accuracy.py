"""Accuracy of short answers. The metrics differ in when two answers are equal, and in how many humans must agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viqar_eval.metrics.base import Floats, Metric, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.text.answers import bare_form, exact_form, normalise_answer
from viqar_eval.text.tokens import Tokens

ENOUGH_VOTES = 3


@dataclass(frozen=True)
class ExactMatch(Metric):
    """1 if the prediction equals any reference."""

    name = "exact-match"
    summary = "The answer equals a reference, after normalising"
    revision = 2

    normalise: bool = True

    def measure(self, batch: Batch, context: None) -> Floats:
        return mean_rows(_votes(batch, exact_form if self.normalise else str) > 0)


class Contains(Metric):
    """1 if any reference stands in the prediction as whole words, both in the normal form of `exact-match`."""

    name = "contains"
    summary = "A reference stands in the answer as whole words"

    def measure(self, batch: Batch, context: None) -> Floats:
        forms = [f" {exact_form(text)} ".replace("'s ", " 's ") for text in batch.texts.strings]
        pairs = zip(*(texts.tolist() for texts in batch.pairs()), strict=True)
        found = [forms[reference] in forms[prediction] and forms[prediction] != "  " for prediction, reference in pairs]
        return mean_rows(batch.best(np.array(found)))


@dataclass(frozen=True)
class VqaAccuracy(Metric):
    """The mean, over each way to leave one human answer out, of min(1, matching answers / 3)."""

    name = "vqa-accuracy"
    summary = "Agreement with ten human answers"

    official: bool = False
    """Like the official script, compare as written where all the human answers agree."""

    def measure(self, batch: Batch, context: None) -> Floats:
        humans, votes = batch.references.lengths, _votes(batch, normalise_answer)
        if self.official:
            unanimous = batch.best(batch.references.values) == -batch.best(-batch.references.values)
            votes = np.where(unanimous, _votes(batch, str), votes)
        one_match_left_out = votes * np.minimum(1, (votes - 1) / ENOUGH_VOTES)
        another_left_out = (humans - votes) * np.minimum(1, votes / ENOUGH_VOTES)
        return mean_rows((one_match_left_out + another_left_out) / humans, humans <= ENOUGH_VOTES)

    def notes(self, totals: Floats) -> list[str]:
        *_, too_few = totals
        note = f"{too_few:,.0f} items have under four human answers and cannot reach 1; exact-match suits them"
        return [note] if too_few else []


@dataclass(frozen=True)
class AokvqaAccuracy(Metric):
    """min(1, matching answers / 3), over the items that are not marked `difficult_direct_answer`."""

    name = "aokvqa-accuracy"
    summary = "A-OKVQA's accuracy of direct answers"

    official: bool = False
    """Like the official script, compare as written, so that `Red.` is not `red`."""

    def measure(self, batch: Batch, context: None) -> Floats:
        votes = _votes(batch, str if self.official else bare_form)
        marks = [str(item.extra.get("difficult_direct_answer")).lower() for item in batch.items]
        is_difficult = np.isin(marks, ["true", "1", "1.0"])
        counted = mean_rows(np.minimum(1, votes / ENOUGH_VOTES)) * ~is_difficult[:, None]
        return np.column_stack([counted, is_difficult])

    def notes(self, totals: Floats) -> list[str]:
        *_, difficult = totals
        note = f"{difficult:,.0f} items marked difficult_direct_answer are left out, as in the official script"
        return [note] if difficult else []


def _votes(batch: Batch, form: Callable[[str], str]) -> Floats:
    """How many references have the same form as each prediction."""
    predictions, references = batch.pairs()
    forms = Tokens.of([list(map(form, batch.texts.strings))]).sentences.values
    is_written = np.array([text != "" for text in batch.texts.strings])
    equal = (forms[predictions] == forms[references]) & is_written[predictions]
    return np.bincount(batch.references.owners, weights=equal, minlength=len(batch)).astype(np.float64)
