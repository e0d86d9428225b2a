"""`check`: has any score dropped since the baseline?"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from viqar_eval.data.records import FIELDS
from viqar_eval.errors import InputError, did_you_mean
from viqar_eval.evaluation.comparison import comparable_keys, contrast_systems
from viqar_eval.evaluation.pairing import align_runs, require_same_signature
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.evaluation.run import TASK, Key, Run, load_run
from viqar_eval.files import StrPath
from viqar_eval.metrics.registry import MetricsLike
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.significance import ALPHA, RESAMPLES, note_if_powerless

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
    field: str
    metric: str
    status: Literal["passed", "dropped", "missing"]
    baseline: float | None
    value: float | None
    tolerance: float
    p_holm: float | None = None
    """Only where the gate asks for significance."""
    reason: str | None = None
    moved: tuple[MovedItem, ...] = ()
    """For a score that dropped, the items that lost most."""

    @property
    def name(self) -> str:
        return f"{self.field}.{self.metric}"


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Tabular):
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
    """Fail each score of the baseline that the run lacks, or has lower by more than its tolerance.

    Args:
        metrics: Gate only these, and task accuracy; by default, all that the baseline has.
        tolerance: One number, or numbers by `"cider"`, `"rationale.cider"` or `"*"`; the most specific applies.
        significant: Let a drop pass unless a paired test, with Holm's correction, finds it real.

    Raises:
        InputError: The ids, references or signatures differ, so that the numbers cannot be compared.
    """
    old, new = align_runs([replace(load_run(baseline), name="the baseline"), replace(load_run(run), name="the run")])
    keys = comparable_keys(old, metrics)
    if not keys:
        raise InputError("the baseline has no scores, so it would let anything pass")
    for key in keys:
        require_same_signature(key, [old, new])
    allowed = _tolerances(tolerance if isinstance(tolerance, Mapping) else {EVERY_METRIC: tolerance}, keys)

    p_values = {}
    if significant:
        resampling = Resampling(RESAMPLES, seed)
        for problem in note_if_powerless(old.items, resampling, len(keys)):
            raise InputError(f"{problem}, so this gate could never fail; gate on the tolerance alone")
        tallies = {each.name: {key: each.tallies[key] for key in keys if key in new.tallies} for each in (old, new)}
        (contrast,) = contrast_systems(old, tallies, [(old.name, new.name)], resampling)
        p_values = {(each.field, each.metric): each.p_holm for each in contrast.differences}

    ungated = [".".join(key) for key in comparable_keys(new, None) if key not in old.tallies]
    notes = [f"not in the baseline, so not gated: {', '.join(ungated)}"] if ungated else []
    return Gate([_judge(key, old, new, allowed[key], p_values.get(key)) for key in keys], notes)


def accept(run: Run | StrPath, baseline: StrPath) -> None:
    """Make a run the baseline. It replaces nothing but an earlier run."""
    accepted = load_run(run)
    if accepted.is_incomplete or not accepted.measurements:
        raise InputError("this run lacks scores, so no later run could pass against it")
    accepted.save(baseline)


def _tolerances(given: Mapping[str, float], keys: list[Key]) -> dict[Key, float]:
    names = {key: (".".join(key), key[1], EVERY_METRIC) for key in keys}
    known = {name for each in names.values() for name in each}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"there is a tolerance for {name}, which is not gated{did_you_mean(name, known)}")
        if not 0 <= value < math.inf:
            raise InputError(f"a tolerance must be a number from 0 up, not {value}")
    return {key: next((given[name] for name in names[key] if name in given), DEFAULT_TOLERANCE) for key in keys}


def _judge(key: Key, old: Run, new: Run, tolerance: float, p_holm: float | None) -> Verdict:
    before, after = (_value(run, key) for run in (old, new))
    if before is None or after is None:
        lacking = new if after is None else old
        why = lacking.tallies[key].reason or "it is undefined" if key in lacking.tallies else "it was not scored"
        return Verdict(*key, "missing", before, after, tolerance, reason=f"{lacking.name} lacks it: {why}")
    if before - after <= tolerance or (p_holm is not None and p_holm >= ALPHA):
        return Verdict(*key, "passed", before, after, tolerance, p_holm)
    reason = f"dropped by {before - after:.4g}, from {before:.4f} to {after:.4f}; the tolerance is {tolerance:g}"
    return Verdict(*key, "dropped", before, after, tolerance, p_holm, reason, _lost_most(key, old, new))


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
