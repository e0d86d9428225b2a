"""`score`: from predictions and references to a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from viqar_eval.data.records import Field, Item, System, are_labels, is_blank
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.correctness import Rule, measure_filtered
from viqar_eval.evaluation.executors import Executor, open_executor
from viqar_eval.evaluation.imported import import_scores
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.evaluation.slices import slice_items
from viqar_eval.metrics.base import Metric
from viqar_eval.metrics.registry import MetricsLike, resolve_metrics

_VQA_ANSWERS = 10
_NOTABLE_LENGTH_RATIO = 2


def score(
    predictions: Source,
    references: Source,
    metrics: MetricsLike | None = None,
    *,
    correct: str | None = None,
    item_scores: Mapping[str, Source] | None = None,
    **options: Unpack[Options],
) -> Run:
    """Score one system. Nothing is printed; what the user should know is in the run's `notes`.

    Args:
        predictions: A path, a list of texts or of dicts, a dict by id, or a DataFrame.
        references: The same; an item may have a list of texts.
        metrics: Names or sets such as `"meteor,cider"`, or functions of (prediction, references). By default,
            sentences get the lexical metrics and short answers an accuracy.
        correct: What makes an answer right, for the task, filtered and scaled scores.
        item_scores: Scores from other tools, each under the name that it is to have.
        options: See `Options`.

    >>> run = score({"q1": "a red bus", "q2": "two dogs"}, {"q2": ["2 dogs"], "q1": ["a bus"]}, "exact-match")
    >>> run["answer"]["exact-match"].value
    0.5
    """
    plan = Plan.of(options)
    system = plan.reader.system(predictions, plan.reader.references_for(predictions, references))
    return score_systems([system], metrics, plan, correct, item_scores)[0]


def score_systems(
    systems: Sequence[System],
    metrics: MetricsLike | None,
    plan: Plan,
    correct: str | None = None,
    item_scores: Mapping[str, Source] | None = None,
) -> list[Run]:
    """Score systems that have the same items and fields, preparing and encoding the references once."""
    items, fields = systems[0].items, list(systems[0].predictions)
    chosen, choice_notes = choose_metrics(metrics, items, fields, plan)
    rule = Rule.parse(correct, plan.settings) if correct else None
    for key in plan.by:
        slice_items(items, key)  # A wrong key is refused before the long work.
    if clash := [name for name in item_scores or {} if any(name in each for each in chosen.values())]:
        raise InputError(f"{clash[0]} is already a metric of this run; import its scores under another name")
    imported = [
        [each for name, source in (item_scores or {}).items() for each in import_scores(name, source, system)]
        for system in systems
    ]

    runs = []
    with open_executor(plan.scheduler) as executor:
        for system, theirs, run in zip(systems, imported, measure_runs(systems, chosen, plan, executor), strict=True):
            measurements = run.measurements + theirs
            if rule:
                measurements += measure_filtered(rule, system, chosen.get("rationale", {}), measurements, executor)
            runs.append(replace(run, measurements=measurements, notes=run.notes + choice_notes))
    return runs


def measure_runs(
    systems: Sequence[System], metrics: Mapping[Field, Mapping[str, Metric]], plan: Plan, executor: Executor
) -> list[Run]:
    items = systems[0].items
    by_field = [
        measure_systems(metrics[name], name, items, [system.predictions[name] for system in systems], executor)
        for name in systems[0].predictions
    ]
    runs = []
    for system, *parts in zip(systems, *by_field, strict=True):
        measurements = [each for part in parts for each in part.measurements]
        notes = [*system.notes, *note_blanks(system, "scored 0"), *_note_references(system, metrics)]
        notes += [note for part in parts for note in part.notes]
        runs.append(Run(system.name, items, system.predictions, measurements, notes, plan.by, plan.resampling))
    return runs


def choose_metrics(
    metrics: MetricsLike | None, items: Sequence[Item], fields: Sequence[Field], plan: Plan
) -> tuple[dict[Field, dict[str, Metric]], list[str]]:
    """The metrics of each field, and a note where the default is not the usual one."""
    chosen = dict.fromkeys(fields, resolve_metrics("lexical" if metrics is None else metrics, plan.settings))
    if metrics is not None or "answer" not in fields or not are_labels([item.answer for item in items]):
        return chosen, []
    has_ten_answers = 2 * sum(len(item.answer) >= _VQA_ANSWERS for item in items) > len(items)
    accuracy = "vqa-accuracy" if has_ten_answers else "exact-match"
    chosen["answer"] = resolve_metrics(accuracy, plan.settings)
    return chosen, [f"the reference answers are a word or two, so answers get {accuracy}, not BLEU or CIDEr"]


def note_blanks(system: System, consequence: str) -> Iterator[str]:
    for name, texts in system.predictions.items():
        if blank := sum(map(is_blank, texts)):
            yield f"{counted(blank, f'predicted {name} is', f'predicted {name}s are')} empty and {consequence}"


def _note_references(system: System, metrics: Mapping[Field, Mapping[str, Metric]]) -> Iterator[str]:
    for name, texts in system.predictions.items():
        if not any(metric.name == "cider" for metric in metrics[name].values()):
            continue
        references = [text for item in system.items for text in item.references(name)]
        if wordless := sum(map(is_blank, references)):
            yield f"{counted(wordless, f'reference {name} has', f'reference {name}s have')} no word, which lowers CIDEr"
        if (ratio := _mean_words(texts) / _mean_words(references)) >= _NOTABLE_LENGTH_RATIO:
            yield (
                f"predicted {name}s are {ratio:.1f} times as long as the references; "
                "CIDEr's length penalty drives it towards 0"
            )


def _mean_words(texts: Sequence[str]) -> float:
    return 1 + "".join(texts).count(" ") / len(texts)
