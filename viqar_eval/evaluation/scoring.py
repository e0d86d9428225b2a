"""`score`: from predictions and references to a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, repeat
from operator import not_
from typing import Unpack

from viqar_eval.data.join import System
from viqar_eval.data.records import Field, Item, are_labels, is_blank
from viqar_eval.data.references import References
from viqar_eval.data.replies import right_option_of
from viqar_eval.data.replies.forms import is_label
from viqar_eval.data.tables import Source
from viqar_eval.data.values import as_text
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.correctness import Rule, measure_filtered
from viqar_eval.evaluation.executors import Executor, open_executor
from viqar_eval.evaluation.imported import import_scores
from viqar_eval.evaluation.measuring import measure_field
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.evaluation.slices import slice_items
from viqar_eval.metrics.base import Metric
from viqar_eval.metrics.choice import ChoiceAccuracy, chance_level
from viqar_eval.metrics.registry import MetricsLike, resolve_metrics
from viqar_eval.stats.tally import Measurement

_VQA_ANSWERS = 10
_NOTABLE_LENGTH_RATIO, _NOTABLE_SHARE = 2, 0.02
_WHOLE_ANSWER_METRICS = {"exact-match", "vqa-accuracy", "aokvqa-accuracy"}

Chosen = dict[Field, dict[str, Metric]]


def score(
    predictions: Source,
    references: Source,
    metrics: MetricsLike | None = None,
    *,
    correct: str | None = None,
    item_scores: Mapping[str, Source] | None = None,
    meta: Mapping[str, object] | None = None,
    **options: Unpack[Options],
) -> Run:
    """Score one system. Nothing is printed; what the user should know is in the run's `notes`.

    Args:
        predictions: A path, a list of texts or of dicts, a dict by id, or a DataFrame.
        references: The same; an item may have a list of texts.
        metrics: Names or sets such as `"meteor,cider"`, or functions of (prediction, references). By default,
            sentences get the lexical metrics and short answers an accuracy. A dataset's own accuracy is always added.
        correct: What makes an answer right, for the task, filtered and scaled scores.
        item_scores: Scores from other tools, each under the name that it is to have.
        meta: Facts to keep in the run, such as `system`, `dataset` and `seed`, by which `table` arranges it.
        options: See `Options`.

    Examples:
        >>> run = score({"q1": "a red bus", "q2": "two dogs"}, {"q2": ["2 dogs"], "q1": ["a bus"]}, "exact-match")
        >>> run["answer"]["exact-match"].value
        0.5
    """
    plan = Plan.of(options)
    system = plan.reader.system(predictions, plan.reader.references_for(predictions, references))
    return replace(score_systems([system], metrics, plan, correct, item_scores)[0], meta=meta_of(system, meta))


def score_systems(
    systems: Sequence[System],
    metrics: MetricsLike | None,
    plan: Plan,
    correct: str | None = None,
    item_scores: Mapping[str, Source] | None = None,
) -> list[Run]:
    """Score systems that have the same items and fields, preparing and encoding the references once."""
    references, items = systems[0].references, systems[0].items
    plan = plan.on(references)
    chosen, choice_notes = choose_metrics(metrics, references, list(systems[0].predictions), plan)
    rule = Rule.parse(correct, plan.settings, references.dataset) if correct else None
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
            run = replace(run, measurements=run.measurements + theirs, notes=run.notes + choice_notes)
            runs.append(with_filtered(run, system, rule, chosen, executor))
    return runs


def measure_runs(systems: Sequence[System], metrics: Chosen, plan: Plan, executor: Executor) -> list[Run]:
    by_field = [measure_field(metrics[name], name, systems, executor) for name in systems[0].predictions]
    with_options = [name for name in systems[0].predictions if any(map(_is_by_option, metrics[name].values()))]
    chance = {name: level for name in with_options if (level := chance_level(systems[0].items, name))}
    runs = []
    for system, *parts in zip(systems, *by_field, strict=True):
        notes = [*system.notes, *note_blanks(system, "scored 0"), *_note_lengths(system, metrics)]
        notes += [note for part in parts for note in part.notes]
        measurements = [each for part in parts for each in part.measurements]
        run = new_run(system, measurements, notes, plan)
        runs.append(replace(run, chance=dict(chance.items())))
    return runs


def new_run(system: System, measurements: list[Measurement], notes: list[str], plan: Plan) -> Run:
    run = Run(system.name, system.items, system.predictions, measurements, notes, plan.by, plan.resampling)
    return replace(run, details=system.details, reading=system.reading, meta=meta_of(system, None))


def meta_of(system: System, given: Mapping[str, object] | None) -> dict[str, str]:
    facts = {"system": system.name, "dataset": system.reading.dataset, **(given or {})}
    return {str(key): as_text(str(value)) for key, value in facts.items()}


def with_filtered(run: Run, system: System, rule: Rule | None, metrics: Chosen, executor: Executor) -> Run:
    if rule is None:
        return run
    filtered = measure_filtered(rule, system, metrics.get("rationale", {}), run.measurements, executor)
    return replace(run, measurements=run.measurements + filtered.measurements, notes=run.notes + filtered.notes)


def choose_metrics(
    metrics: MetricsLike | None, references: References, fields: Sequence[Field], plan: Plan
) -> tuple[Chosen, list[str]]:
    """The metrics of each field, and a note where the default is not the usual one. The references alone decide."""
    named = resolve_metrics("lexical" if metrics is None else metrics, plan.settings)
    chosen = {field: _that_apply(named, field, references.items) for field in fields}
    if not any(chosen.values()):
        raise InputError(
            f"choice-accuracy needs options or letters, and {references.name} has none for the {fields[0]}"
        )
    official = _accuracies(references) if "answer" in fields else []
    if metrics is None and official:
        chosen["answer"] = resolve_metrics(official, plan.settings)
        return chosen, [f"the reference answers are short, so answers get {' and '.join(official)}, not BLEU or CIDEr"]
    # `exact-match` is ours, so only a known dataset can call it its own.
    own = {metric.name for metric in named.values()} | (set() if references.dataset.marks else {"exact-match"})
    if added := [name for name in official if name not in own]:
        chosen["answer"] = resolve_metrics(added, plan.settings) | chosen["answer"]
    return chosen, []


def _accuracies(references: References) -> list[str]:
    """What the answers are scored by, unless they are sentences."""
    items = references.items
    if references.dataset.accuracies is not None:
        return [
            name for name in references.dataset.accuracies if name != "choice-accuracy" or "choices" in references.keys
        ]
    if all(right_option_of(item) is not None and len(item.answer) == 1 for item in items):
        return ["choice-accuracy"]
    by_option = ["choice-accuracy"] * any(right_option_of(item) is not None for item in items if item.choices)
    if not by_option and not are_labels([item.answer for item in items]):
        return []
    has_ten_answers = 2 * sum(len(item.answer) >= _VQA_ANSWERS for item in items) > len(items)
    return ["vqa-accuracy" if has_ten_answers else "exact-match", *by_option]


def _that_apply(metrics: dict[str, Metric], field: Field, items: Sequence[Item]) -> dict[str, Metric]:
    if any(map(_is_by_option, metrics.values())) and all(right_option_of(item, field) is None for item in items):
        return {name: metric for name, metric in metrics.items() if not _is_by_option(metric)}
    return metrics


def _is_by_option(metric: Metric) -> bool:
    return isinstance(metric, ChoiceAccuracy)


def note_blanks(system: System, consequence: str) -> Iterator[str]:
    """Unread replies have a note of their own."""
    unread = system.details.get("unread") or repeat(False)
    for name, texts in system.predictions.items():
        if blank := sum(map(is_blank, compress(texts, map(not_, unread)))):
            yield f"{counted(blank, f'predicted {name} is', f'predicted {name}s are')} empty and {consequence}"


def _note_lengths(system: System, metrics: Chosen) -> Iterator[str]:
    for name, texts in system.predictions.items():
        names = {metric.name for metric in metrics[name].values()}
        if name == "answer" and names & _WHOLE_ANSWER_METRICS and not names & {"contains", "judge"}:
            yield from _note_sentences(texts, system.items)
        if "cider" not in names:
            continue
        references = [text for item in system.items for text in item.references(name)]
        if wordless := sum(map(is_blank, references)):
            yield f"{counted(wordless, f'reference {name} has', f'reference {name}s have')} no word, which lowers CIDEr"
        if (ratio := _mean_words(texts) / _mean_words(references)) >= _NOTABLE_LENGTH_RATIO:
            yield (
                f"predicted {name}s are {ratio:.1f} times as long as the references; "
                "CIDEr's length penalty drives it towards 0"
            )


def _note_sentences(answers: list[str], items: Sequence[Item]) -> Iterator[str]:
    pairs = zip(answers, items, strict=True)
    longer = (item for text, item in pairs if not is_label(text) and text and text not in item.answer)
    if (sentences := sum(any(map(is_label, item.answer)) for item in longer)) >= _NOTABLE_SHARE * len(answers):
        yield (
            f"{sentences / len(answers):.0%} of the predicted answers are sentences, which accuracy counts as wrong "
            "even if they hold the answer; -m contains and -m judge give such answers credit"
        )


def _mean_words(texts: Sequence[str]) -> float:
    return 1 + "".join(texts).count(" ") / len(texts)
