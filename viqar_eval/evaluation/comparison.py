"""`compare`: several systems on every metric, with paired significance."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from viqar_eval.data.datasets import dataset_named
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.correctness import Rule
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.pairing import align_runs, merge_notes, name_systems, on_common_items, require_same_signature
from viqar_eval.evaluation.results import JSON_FORMAT, Score, Scores, Tabular, plain_scores
from viqar_eval.evaluation.run import ACCURACY, FILTERED, IS_RIGHT, TASK, Key, Run, load_run
from viqar_eval.evaluation.run_file import is_saved_run
from viqar_eval.evaluation.scoring import score_systems
from viqar_eval.evaluation.slices import slice_items
from viqar_eval.files import StrPath
from viqar_eval.metrics.registry import MetricsLike, spell_out
from viqar_eval.stats.resampling import Indices, Resampling
from viqar_eval.stats.significance import ALPHA, RESAMPLES, PairedTests, holm, note_if_powerless
from viqar_eval.stats.tally import Tally

BOTH_RIGHT = "both-right"
"""The rationale scores on the items that every system answered rightly."""


@dataclass(frozen=True)
class Difference:
    """`system` minus `baseline`."""

    field: str
    metric: str
    system: str
    baseline: str
    difference: float
    low: float | None
    high: float | None
    p: float
    p_holm: float
    """Corrected over all the tests of the whole run, or over all those of one key's slices."""
    significant: bool


@dataclass(frozen=True)
class Contrast:
    """The systems on one set of items."""

    items: int
    scores: dict[str, Scores]
    """By system."""
    differences: list[Difference]

    def to_dict(self) -> dict[str, Any]:
        scores = {system: plain_scores(each) for system, each in self.scores.items()}
        return {"items": self.items, "scores": scores, "differences": list(map(asdict, self.differences))}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """What `compare` gives: each system's scores, and the tests of their differences."""

    runs: list[Run]
    """With their items in one order. The first is the baseline."""
    overall: Contrast
    slices: dict[str, dict[str, Contrast]]
    notes: list[str]

    @property
    def differences(self) -> list[Difference]:
        return self.overall.differences

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        slices = {key: {value: part.to_dict() for value, part in each.items()} for key, each in self.slices.items()}
        body = self.overall.to_dict() | ({"slices": slices} if slices else {})
        return {"format": JSON_FORMAT, "systems": [run.name for run in self.runs], **body, "notes": self.notes}

    def to_records(self) -> list[dict[str, Any]]:
        parts = [("", "", self.overall)]
        parts += [(key, value, part) for key, each in self.slices.items() for value, part in each.items()]
        return [
            {
                **({"by": key, "slice": value} if self.slices else {}),
                **asdict(each),
                "system_value": part.scores[each.system][each.field][each.metric].value,
                "baseline_value": part.scores[each.baseline][each.field][each.metric].value,
            }
            for key, value, part in parts
            for each in part.differences
        ]


def compare(
    *systems: Source | Run,
    refs: Source | None = None,
    metrics: MetricsLike | None = None,
    correct: str | None = None,
    names: Sequence[str] | None = None,
    all_pairs: bool = False,
    **options: Unpack[Options],
) -> Comparison:
    """Test each system against the first.

    Args:
        systems: Runs, saved runs, or predictions in any form that `score` takes.
        refs: The references, if any system is still to be scored.
        metrics: As for `score`. Of a run, only these are kept.
        correct: As for `score`.
        names: What to call the systems; by default, after their files.
        all_pairs: Test every pair.
        options: See `Options`.
    """
    if len(systems) < 2:
        raise InputError("compare needs at least two systems")
    labels = list(names or name_systems(systems))
    if not len(systems) == len(labels) == len(set(labels)):
        raise InputError(f"give {len(systems)} different names, one for each system")
    resamples = options.get("resamples")
    plan = Plan.of(cast(Options, {**options, "resamples": RESAMPLES if resamples is None else resamples}))
    found = _as_runs(systems, refs, metrics, correct, plan)
    runs = align_runs([replace(run, name=label) for run, label in zip(found, labels, strict=True)])
    for run in runs:
        _require_scored_as_asked(run, correct, plan)

    keys, notes = _shared_keys(runs, metrics, plan.reader.only_field)
    if refs is not None and all(isinstance(each, Run) or is_saved_run(each) for each in systems):
        notes.append("--refs was not used: saved runs hold the references that they were scored against")
    tallies = {run.name: {key: run.tallies[key] for key in keys} for run in runs}
    notes += _leave_out_unscored(tallies, keys)
    if (TASK, ACCURACY) in keys and all(run.tallies[TASK, ACCURACY].parts for run in runs):
        notes += _add_both_right(tallies, runs)
    pairs = list(combinations(labels, 2)) if all_pairs else [(labels[0], other) for other in labels[1:]]

    def contrast(groups: Sequence[Indices | None]) -> list[Contrast]:
        return _contrast_systems(runs[0], tallies, pairs, plan.resampling, groups)

    groups = {key: slice_items(runs[0].items, key) for key in plan.by}
    slices = {key: dict(zip(each, contrast(list(each.values())), strict=True)) for key, each in groups.items()}
    (overall,) = contrast([None])
    notes += note_if_powerless(runs[0].items, plan.resampling, len(overall.differences))
    for key, parts in slices.items():
        tests = sum(len(part.differences) for part in parts.values())
        notes += [f"by {key}: {note}" for note in note_if_powerless(runs[0].items, plan.resampling, tests)]
    return Comparison(runs, overall, slices, merge_notes(runs) + notes)


def _contrast_systems(
    run: Run,
    tallies: Mapping[str, Mapping[Key, Tally]],
    pairs: Sequence[tuple[str, str]],
    resampling: Resampling,
    groups: Sequence[Indices | None],
) -> list[Contrast]:
    """Scores and tests on each group of the run's items. All the tests are one family for Holm's correction."""
    every_tally = [tally for each in tallies.values() for tally in each.values()]
    contrasts, found = [], []
    for chosen in groups:
        tests = PairedTests(run.items, every_tally, resampling, chosen)
        scores: dict[str, Scores] = {system: {} for system in tallies}
        for system, each in tallies.items():
            for (field, metric), tally in each.items():
                scores[system].setdefault(field, {})[metric] = Score.of(tally, tests.bootstrap)
        contrasts.append(Contrast(len(run.items if chosen is None else chosen), scores, []))
        for baseline, system in pairs:
            for key, tally in tallies[baseline].items():
                if key[0] != FILTERED and (test := tests.test(tally, tallies[system][key])):
                    found.append((contrasts[-1], key, system, baseline, test))

    corrected = holm([test.p for *_, test in found])
    for (contrast, key, system, baseline, test), p_holm in zip(found, corrected, strict=True):
        difference = Difference(*key, system, baseline, **asdict(test), p_holm=p_holm, significant=p_holm < ALPHA)
        contrast.differences.append(difference)
    return contrasts


def chosen_keys(run: Run, metrics: MetricsLike | None) -> list[Key]:
    """The run's scores, or those of some metrics and task accuracy."""
    keys = list(run.tallies)
    if metrics is None:
        return keys
    present = {metric for _, metric in keys}
    wanted = set(spell_out(metrics))
    if absent := sorted(wanted - present):
        raise InputError(f"{run.name} has no {absent[0]}; it has {', '.join(sorted(present))}")
    return [key for key in keys if key[1] in wanted or key[0] == TASK]


def _as_runs(
    sources: Sequence[Source | Run], refs: Source | None, metrics: MetricsLike | None, correct: str | None, plan: Plan
) -> list[Run]:
    runs = {
        index: load_run(cast(Run | StrPath, source))
        for index, source in enumerate(sources)
        if isinstance(source, Run) or is_saved_run(source) or (refs is None and _is_pipe(source))
    }
    unscored = {index: cast(Source, source) for index, source in enumerate(sources) if index not in runs}
    if unscored:
        if refs is None:
            plan.reader.predictions(unscored[min(unscored)])  # It may be no file at all.
            raise InputError(f"{name_systems(sources)[min(unscored)]} is not a saved run, so it needs --refs REFS")
        references = plan.reader.references(refs)
        systems = [plan.reader.system(source, references) for source in unscored.values()]
        shapes = [([item.id for item in system.items], list(system.predictions)) for system in systems]
        together = [systems] if all(shape == shapes[0] for shape in shapes) else [[system] for system in systems]
        scored = [run for group in together for run in score_systems(group, metrics, plan, correct)]
        runs |= zip(unscored, scored, strict=True)
    return [runs[index] for index in range(len(sources))]


def _is_pipe(source: object) -> bool:
    """It can be read only once, so there is no looking at what it holds."""
    return isinstance(source, str | Path) and (source == "-" or Path(source).is_fifo())


def _require_scored_as_asked(run: Run, correct: str | None, plan: Plan) -> None:
    """A saved run is not scored again, so it cannot follow other options than its own."""
    remedy = "pass the option to `score` when saving the run"
    if plan.settings.protocol != "coco" and any("|protocol=coco" in each.signature for each in run.measurements):
        raise InputError(f"{run.name} was not scored with --protocol {plan.settings.protocol}; {remedy}")
    for option in plan.reader.selections:
        if not run.reading or option not in run.reading.selections:
            raise InputError(f"{run.name} was not scored with {option}; {remedy}")
    if correct:
        dataset = dataset_named(run.reading.rules["dataset"] if run.reading else "general")
        rule, task = Rule.parse(correct, plan.settings, dataset), run.tallies.get((TASK, ACCURACY))
        if task is None or (task.parts and not rule.gave(task.signature)):
            raise InputError(f"{run.name} was not scored with --correct {correct}; {remedy}")


def _shared_keys(runs: Sequence[Run], metrics: MetricsLike | None, field: str | None) -> tuple[list[Key], list[str]]:
    each_run = [[key for key in chosen_keys(run, metrics) if field in (None, key[0])] for run in runs]
    every_key = dict.fromkeys(key for keys in each_run for key in keys)
    shared = [key for key in every_key if all(key in keys for keys in each_run)]
    if not shared:
        raise InputError("the systems have no score in common")
    for key in shared:
        require_same_signature(key, runs)
    left_out = ", ".join(".".join(key) for key in every_key if key not in shared)
    return shared, [f"left out, since not every system has them: {left_out}"] if left_out else []


def _leave_out_unscored(tallies: dict[str, dict[Key, Tally]], keys: Sequence[Key]) -> list[str]:
    """Filtered scores rest on each system's own items in any case."""
    notes = []
    for key in (key for key in keys if key[0] != FILTERED):
        common, lacking = on_common_items([each[key] for each in tallies.values()])
        for each, tally in zip(tallies.values(), common, strict=True):
            each[key] = tally
        if lacking:
            left_out = counted(lacking, "item is", "items are")
            notes.append(f"{'.'.join(key)} is compared on the items that every system has scored: {left_out} left out")
    return notes


def _add_both_right(tallies: dict[str, dict[Key, Tally]], runs: Sequence[Run]) -> list[str]:
    right = np.prod([run.tallies[TASK, ACCURACY].parts[0][:, [IS_RIGHT]] for run in runs], axis=0)
    for each in tallies.values():
        for (field, metric), tally in list(each.items()):
            if field == "rationale":
                each[BOTH_RIGHT, metric] = tally.restricted_to(right)
    return [
        f"{FILTERED} scores rest on each system's own right answers, so they are shown but not tested",
        f"{BOTH_RIGHT} is the rationales of the {right.sum():,.0f} items that every system answered rightly",
    ]
