"""`check`: has any score dropped since the baseline?"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, Literal

import numpy as np

from viqar_eval.data.records import FIELDS, is_blank
from viqar_eval.errors import InputError, counted, did_you_mean, first_few
from viqar_eval.evaluation.comparison import chosen_keys
from viqar_eval.evaluation.measuring import NO_DIRECT_ANSWERS
from viqar_eval.evaluation.pairing import align_runs, require_same_signature
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.evaluation.run import FILTERED, SCALED, TASK, Key, Run, load_run
from viqar_eval.files import StrPath
from viqar_eval.metrics.registry import MetricsLike
from viqar_eval.stats.resampling import Resampling, cluster_names
from viqar_eval.stats.significance import ALPHA, RESAMPLES, p_of_drops

DEFAULT_TOLERANCE = 1e-6
"""Rounding differs a little from one processor to another."""

EVERY_METRIC = "*"

_MOVED_ITEMS = 5


@dataclass(frozen=True)
class MovedItem:
    id: str | int
    before: float
    after: float
    text_before: str
    text_after: str


@dataclass(frozen=True)
class Verdict:
    """What the gate found for one score."""

    field: str
    metric: str
    status: Literal["passed", "dropped", "missing", "unscored"]
    baseline: float | None
    value: float | None
    tolerance: float
    p: float | None = None
    """Where the gate asks for significance: one-sided, and corrected for all its scores."""
    reason: str | None = None
    moved: tuple[MovedItem, ...] = ()
    """For a score that dropped, the items that lost most."""

    @property
    def name(self) -> str:
        return f"{self.field}.{self.metric}"


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Tabular):
    """What `check` gives. It is true only if every score passed."""

    verdicts: list[Verdict]
    notes: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status != "passed"]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        """So that `assert check(run, baseline)` can fail."""
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        verdicts = list(map(asdict, self.verdicts))
        return {"format": JSON_FORMAT, "passed": self.passed, "verdicts": verdicts, "notes": self.notes}

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(each) | {"moved": " ".join(str(item.id) for item in each.moved)} for each in self.verdicts]


def check(
    run: Run | StrPath,
    baseline: Run | StrPath,
    metrics: MetricsLike | None = None,
    *,
    tolerance: float | Mapping[str, float] = DEFAULT_TOLERANCE,
    significant: bool = False,
    seed: int = 0,
) -> Gate:
    """Fail each score of the baseline that the run lacks, for any item, or has lower by more than its tolerance.

    Args:
        run: The new run, or its file.
        baseline: The run that it must not fall below, or its file.
        metrics: Gate only these, and task accuracy; by default, all that the baseline has.
        tolerance: One number, or numbers by `"cider"`, `"rationale.cider"` or `"*"`; the most specific applies.
        significant: Let a drop pass unless a one-sided paired test, corrected by max-T, finds it real.
        seed: The seed of that test.

    Raises:
        InputError: The ids, references, signatures or rules of reading differ, so that the numbers cannot be compared.
    """
    old, new = align_runs([replace(load_run(baseline), name="the baseline"), replace(load_run(run), name="the run")])
    _require_same_reading(old, new)
    inapplicable = _inapplicable(old) & _inapplicable(new) if metrics is None else set()
    keys = [key for key in _gated_keys(old, metrics) if key not in inapplicable]
    if not keys:
        raise InputError("the baseline has no scores, so it would let anything pass")
    for key in keys:
        require_same_signature(key, [old, new])
    allowed = _tolerances(tolerance if isinstance(tolerance, Mapping) else {EVERY_METRIC: tolerance}, keys)

    verdicts = [_judge(key, old, new, allowed[key]) for key in keys]
    ungated = [".".join(key) for key in _gated_keys(new, None) if key not in old.tallies]
    notes = [f"not in the baseline, so not gated: {', '.join(ungated)}"] if ungated else []
    return Gate(_excuse_noise(verdicts, old, new, seed) if significant else verdicts, [*new.notes, *notes])


def accept(run: Run | StrPath, baseline: StrPath) -> None:
    """Make a run the baseline. It replaces nothing but an earlier run."""
    accepted = load_run(run)
    has_unscored = any(each.unscored is not None for each in accepted.measurements)
    if accepted.is_incomplete or has_unscored or not accepted.measurements:
        raise InputError("this run lacks scores, so no later run could pass against it")
    accepted.save(baseline)


def _gated_keys(run: Run, metrics: MetricsLike | None) -> list[Key]:
    """Filtered scores rest on other items in each run."""
    return [key for key in chosen_keys(run, metrics) if key[0] != FILTERED]


def _inapplicable(run: Run) -> set[Key]:
    """A dataset's accuracy of direct answers is in every run, also in one whose replies are letters."""
    return {key for key, tally in run.tallies.items() if tally.reason == NO_DIRECT_ANSWERS}


def _require_same_reading(old: Run, new: Run) -> None:
    if old.reading is None or new.reading is None:
        return
    for rule in old.reading.rules | new.reading.rules:
        before, after = (reading.rules.get(rule, "not set") for reading in (old.reading, new.reading))
        if before != after:
            raise InputError(
                f"the files were read differently, so the numbers cannot be compared: the rule '{rule}' is "
                f"'{after}' in the run and '{before}' in the baseline; score both with the same options, "
                "or make the run the new baseline with --accept"
            )


def _tolerances(given: Mapping[str, float], keys: list[Key]) -> dict[Key, float]:
    known = {EVERY_METRIC, *(metric for _, metric in keys), *map(".".join, keys)}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"there is a tolerance for {name}, which is not gated{did_you_mean(name, known)}")
        if not 0 <= value < math.inf:
            raise InputError(f"a tolerance must be a number from 0 up, not {value}")

    def allowed(field: str, metric: str) -> float:
        if field == "mean" and f"mean.{metric}" not in given:  # Else it would fail a drop that its field is allowed.
            return fmean(allowed(each, metric) for each in FIELDS)
        names = f"{field}.{metric}", metric, EVERY_METRIC
        return next((given[name] for name in names if name in given), DEFAULT_TOLERANCE)

    return {key: allowed(*key) for key in keys}


def _judge(key: Key, old: Run, new: Run, tolerance: float) -> Verdict:
    before, after = (_value(run, key) for run in (old, new))
    if key not in new.tallies:
        return Verdict(*key, "missing", before, after, tolerance, reason=_explain_absence(key, old, new))
    for run in (new, old):
        if (unscored := run.tallies[key].unscored) is not None:
            ids = [run.items[index].id for index in np.flatnonzero(unscored)]
            reason = f"{run.name} has {counted(len(ids), 'unscored item')} ({first_few(ids)}); score it again"
            return Verdict(*key, "unscored", before, after, tolerance, reason=reason)
    if before is None or after is None:
        lacking = new if after is None else old
        reason = f"{lacking.name} lacks it: {lacking.tallies[key].reason or 'it is undefined'}"
        return Verdict(*key, "missing", before, after, tolerance, reason=reason)
    # A score over fewer items may rise only because it has lost the hard ones.
    if ids := [new.items[index].id for index in np.flatnonzero(old.counted(key) & ~new.counted(key))]:
        reason = f"the run leaves out {counted(len(ids), 'item')} that the baseline counts ({first_few(ids)})"
        return Verdict(*key, "missing", before, after, tolerance, reason=reason)
    if before - after <= tolerance:
        return Verdict(*key, "passed", before, after, tolerance)
    reason = f"dropped by {before - after:.4g}, from {before:.4f} to {after:.4f}; the tolerance is {tolerance:g}"
    return Verdict(*key, "dropped", before, after, tolerance, reason=reason, moved=_lost_most(key, old, new))


def _explain_absence(key: Key, old: Run, new: Run) -> str:
    if key[0] in (TASK, SCALED) and not any(field == TASK for field, _ in new.tallies):
        remedy = "Score the run with the baseline's --correct"
    elif old.predictions.keys() - new.predictions.keys():
        remedy = "Score the run's answers and rationales both"
    else:
        names = dict.fromkeys(each.metric for each in old.measurements if each.field in FIELDS)
        remedy = f"The default metrics may have changed: score the run with `-m {','.join(names)}`"
    return f"the run lacks it: it was not scored. {remedy}, or make the run the new baseline with --accept"


def _excuse_noise(verdicts: list[Verdict], old: Run, new: Run, seed: int) -> list[Verdict]:
    """Let the drops pass that chance could explain."""
    if 0.5 ** (images := len(set(cluster_names(new.items)))) >= ALPHA:
        raise InputError(
            f"{counted(images, 'image or item is', 'images or items are')} too few for any significant result, "
            "so this gate could never fail; gate on the tolerance alone"
        )
    keys = [(each.field, each.metric) for each in verdicts if each.status in ("passed", "dropped")]
    pairs = [(old.tallies[key], new.tallies[key]) for key in keys]
    p_values = dict(zip(keys, p_of_drops(new.items, pairs, Resampling(RESAMPLES, seed)) if keys else [], strict=True))
    # A system that says nothing at all is broken, even if the baseline scored too seldom for a test to show it.
    is_silent = any(all(map(is_blank, texts)) for texts in new.predictions.values())

    def excused(verdict: Verdict) -> Verdict:
        p = p_values.get((verdict.field, verdict.metric))
        is_noise = p is not None and p >= ALPHA and not is_silent
        return replace(verdict, p=p, status="passed", reason=None, moved=()) if is_noise else replace(verdict, p=p)

    return list(map(excused, verdicts))


def _value(run: Run, key: Key) -> float | None:
    value = run.tallies[key].value if key in run.tallies else math.nan
    return value if math.isfinite(value) else None


def _lost_most(key: Key, old: Run, new: Run) -> tuple[MovedItem, ...]:
    before, after = old.tallies[key].item_values, new.tallies[key].item_values
    scored = "answer" if key[0] == TASK else key[0]

    def text(run: Run, index: int) -> str:
        fields = [name for name in run.predictions if name == scored or scored not in FIELDS]
        return " because ".join(run.predictions[name][index] for name in fields)

    return tuple(
        MovedItem(
            old.items[index].written_id, float(before[index]), float(after[index]), text(old, index), text(new, index)
        )
        for index in np.argsort(after - before, kind="stable")[:_MOVED_ITEMS].tolist()
        if after[index] < before[index]
    )
