"""`vcr_classify`: the accuracy of generated texts as choices among a dataset's options (ViQAR's Table S1)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from viqar_eval.data.join import System
from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.executors import open_executor
from viqar_eval.evaluation.option_matching import DEFAULT_SIMILARITY, match_options, right_options
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import OVERALL, Run
from viqar_eval.evaluation.scoring import meta_of, new_run, note_blanks
from viqar_eval.evaluation.slices import slice_items
from viqar_eval.metrics.registry import MetricsLike, resolve_metrics
from viqar_eval.stats.tally import Measurement

END_OF_TIE_NOTE = "between options"

_LEADERBOARD_OPTIONS = 4


def vcr_classify(
    predictions: Source,
    vcr: Source,
    metrics: MetricsLike | None = None,
    *,
    meta: Mapping[str, object] | None = None,
    **options: Unpack[Options],
) -> Run:
    """Let each generated answer and rationale choose an option, and score the choices.

    A reply that names an option has chosen it. Any other chooses the option that it is most similar to.
    `overall` needs both to be right. A tie among k options that include the right one earns 1/k. A test file
    has no labels, so its run holds the choices alone, for `leaderboard`.

    Args:
        predictions: As for `score`.
        vcr: A VCR file, or A-OKVQA's, which has options for the answer only.
        metrics: The similarities; by default `use-distilled`.
        meta: As for `score`.
        options: See `Options`.
    """
    plan = Plan.of(options)
    system = _read(predictions, vcr, plan)
    similarities = resolve_metrics(metrics or DEFAULT_SIMILARITY, plan.on(system.references).settings)
    items = system.items
    notes = [*system.notes, *note_blanks(system, "tied on every option")]
    measurements: list[Measurement] = []
    details = dict(system.details)

    with open_executor(plan.scheduler) as executor:
        for field in system.predictions:
            labels = right_options(items, field)
            matchings, metric_notes = match_options(similarities, field, system, executor)
            notes += metric_notes
            for name, matching in matchings.items():
                if labels is not None or matching.similarities is None:
                    measurements.append(matching.accuracy(labels or []))
                if matching.similarities is not None:
                    details[f"{field}.{name}.choice"] = matching.choices()
                    details[f"{field}.{name}.tied"] = tied = matching.ties()
                    if ties := sum(map(bool, tied)):
                        notes.append(f"{field}, {name}: {counted(ties, 'item ties', 'items tie')} {END_OF_TIE_NOTE}")

    by_key = {(each.field, each.metric): each for each in measurements}
    for name in (name for name in similarities if all((field, name) in by_key for field in FIELDS)):
        measurements.append(_overall(by_key["answer", name], by_key["rationale", name]))
    if not measurements:
        notes.append("the file has no labels, so there is no accuracy; --leaderboard and --items give the choices")
    chance = {each.field: _chance(items, each.field) for each in measurements}
    return replace(
        new_run(system, measurements, notes, plan), details=details, chance=chance, meta=meta_of(system, meta)
    )


def leaderboard(run: Run) -> list[dict[str, Any]]:
    """The records of VCR's submission file, by the run's first metric. Tied options share the probability.

    A generated rationale does not depend on which answer is assumed, so its four blocks are the same.
    """
    names = [key.removeprefix("answer.").removesuffix(".choice") for key in run.details if key.startswith("answer.")]
    sizes = {len(choices.options) for item in run.items for choices in item.choices.values()}
    if not names or f"rationale.{names[0]}.choice" not in run.details or sizes != {_LEADERBOARD_OPTIONS}:
        raise InputError("the leaderboard needs both an answer and a rationale, each matched to four options")

    def probabilities(field: Field, index: int) -> list[float]:
        choice, tied = (run.details[f"{field}.{names[0]}.{column}"][index] for column in ("choice", "tied"))
        best = tied or ([choice] if choice is not None else range(_LEADERBOARD_OPTIONS))  # Unscored: no choice.
        return [(option in best) / len(best) for option in range(_LEADERBOARD_OPTIONS)]

    return [
        {
            "annot_id": item.id,
            **{f"answer_{option}": value for option, value in enumerate(probabilities("answer", index))},
            **{
                f"rationale_conditioned_on_a{answer}_{option}": value
                for answer in range(_LEADERBOARD_OPTIONS)
                for option, value in enumerate(probabilities("rationale", index))
            },
        }
        for index, item in enumerate(run.items)
    ]


def _read(predictions: Source, vcr: Source, plan: Plan) -> System:
    references = plan.reader.references_for(predictions, vcr)
    with_options = references.items[0].choices
    if not with_options:
        plan.reader.predictions(predictions)  # Says so if the files are swapped.
        raise InputError(f"{references.name} has no options to choose among; give VCR's or A-OKVQA's own file")
    fields = [field for field in FIELDS if field in with_options or field in references.fields]
    system = plan.reader.system(predictions, references, fields, chooses=True)
    texts = {field: each for field, each in system.predictions.items() if field in with_options}
    if not texts:
        raise InputError(f"{references.name} has options for the answer only, and no answer is predicted")
    for key in plan.by:
        slice_items(system.items, key)
    return replace(system, predictions=texts)


def _overall(answer: Measurement, rationale: Measurement) -> Measurement:
    if answer.rows is None or rationale.rows is None:
        return replace(answer if answer.rows is None else rationale, field=OVERALL)
    return replace(answer, field=OVERALL, rows=answer.rows * rationale.rows, item_reasons={})


def _chance(items: list[Item], scored: str) -> float:
    fields = [field for field in FIELDS if scored in (field, OVERALL)]
    return float(np.mean([1 / math.prod(len(item.choices[field].options) for field in fields) for item in items]))
