"""Which runs share a row of a table, which scores share a column, and what stands in each cell."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from viqar_eval.errors import InputError, counted, did_you_mean
from viqar_eval.evaluation.pairing import align_runs, merge_notes, on_common_items
from viqar_eval.evaluation.run import FILTERED, Key, Run
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.significance import PairedTests, holm, note_if_powerless
from viqar_eval.stats.tally import Tally

SYSTEM, DATASET, SEED = "system", "dataset", "seed"


class ItemSet(NamedTuple):
    """The items and references of some runs. One dataset's name may stand for several, such as two subsets."""

    name: str
    items: int
    available: int
    """In the references. The runs may cover only some of them."""
    number: int = 1
    """Among those with this name and this many items."""

    @property
    def heading(self) -> str:
        size = counted(self.items, "item")
        if self.available > self.items:
            size = f"{self.items:,} of {counted(self.available, 'item')}"
        size += f", set {self.number}" * (self.number > 1)
        return f"{self.name} ({size})" if self.name else size


class TableColumn(NamedTuple):
    item_set: ItemSet
    field: str
    metric: str
    signature: str | None
    """None if only quoted numbers stand in it."""


@dataclass(frozen=True)
class TableCell:
    value: float | None
    """On the metric's own scale. Of several runs, their mean."""
    sd: float | None = None
    runs: int = 0
    low: float | None = None
    high: float | None = None
    """If intervals were asked for, that of a single run."""
    p_holm: float | None = None
    """Against the baseline."""
    unscored: int = 0
    reason: str | None = None
    """Why `value` is None."""


Cells = dict[tuple[str, TableColumn], TableCell]
"""By system and column."""

_Repeats = dict[str | None, tuple[Run, Tally]]
"""One system's score in one column, by seed."""


class Arrangement:
    """Runs, laid out by their `meta`. Scores share a column only if their items, references and signatures agree."""

    def __init__(self, runs: Sequence[Run], is_shown: Callable[[Key], bool]) -> None:
        self.notes: list[str] = []
        rows = _name_rows(runs)
        self.systems = list(dict.fromkeys(rows))
        self._runs: dict[ItemSet, list[Run]] = {}
        self._scores: dict[tuple[str, TableColumn], _Repeats] = defaultdict(dict)
        self.columns: list[TableColumn] = []

        named_first = sorted(zip(rows, runs, strict=True), key=lambda each: DATASET not in each[1].meta)
        placed = [(system, *self._place(run)) for system, run in named_first]
        scores = [(*each, key) for each in placed for key in each[-1].tallies if is_shown(key)]
        # A metric that could not load has no full signature, so it comes last and joins a column by its name.
        for system, item_set, run, key in sorted(scores, key=lambda each: not each[2].tallies[each[3]].parts):
            self._add(system, self._column(item_set, key, run.tallies[key]), run, run.tallies[key])
        self.item_sets = list(self._runs)
        self.notes += [note for each in self._runs.values() for note in merge_notes(each)]

    def cells(self, baselines: Sequence[str], intervals: bool, resampling: Resampling) -> tuple[Cells, list[str]]:
        """With each item set's systems tested against the first of `baselines` that it has; and notes on the tests."""
        if unknown := [name for name in baselines if name not in self.systems]:
            hint = did_you_mean(unknown[0], self.systems)
            raise InputError(f"no system is called {unknown[0]}{hint}; there are: {', '.join(self.systems)}")
        cells = {place: _summarise(repeats) for place, repeats in self._scores.items()}
        p_values: dict[tuple[str, TableColumn], float] = {}
        notes, tested = [], []
        for item_set, runs in self._runs.items():
            own = {
                place: [tally for _, tally in repeats.values()]
                for place, repeats in self._scores.items()
                if place[1].item_set == item_set and cells[place].value is not None
            }
            baseline = self.baseline_of(item_set, baselines)
            pairs = dict(_pairs(own, baseline))
            if baselines and baseline is None and len({system for system, _ in own}) > 1:
                notes.append(f"{item_set.heading} has no baseline, so nothing is tested there; repeat --baseline")
            if not own or not (pairs or intervals):
                continue
            sides = [*own.values(), *(side for pair in pairs.values() for side in pair)]
            tests = PairedTests(runs[0].items, [tally for side in sides for tally in side], resampling)
            p_values |= {place: p for place, pair in pairs.items() if (p := _p_value(tests, *pair)) is not None}
            tested += [runs[0].items] * bool(pairs)
            for place, (tally, *others) in own.items() if intervals else ():
                if not others:
                    estimate = tests.bootstrap.score(tally)
                    cells[place] = replace(cells[place], low=estimate.low, high=estimate.high)
        for place, p_holm in zip(p_values, holm(list(p_values.values())), strict=True):
            cells[place] = replace(cells[place], p_holm=p_holm)
        return cells, notes + [note for items in tested for note in note_if_powerless(items, resampling, len(p_values))]

    def baseline_of(self, item_set: ItemSet, baselines: Sequence[str]) -> str | None:
        present = {system for system, column in self._scores if column.item_set == item_set}
        return next((name for name in baselines if name in present), None)

    def _place(self, run: Run) -> tuple[ItemSet, Run]:
        """The run's item set, and the run with its items in that set's order. With no dataset, any name will do."""
        item_set = ItemSet(run.meta.get(DATASET, ""), len(run.items), run.reading.available if run.reading else 0)
        namesakes, problem = [each for each in self._runs if each.name == item_set.name], None
        for each in namesakes if item_set.name else self._runs:
            try:
                # References are compared in the fields that two runs share, so one run of each shape is needed.
                shapes = {frozenset(member.predictions): member for member in self._runs[each]}
                aligned = align_runs([self._runs[each][0], run])[1]
                for member in list(shapes.values())[1:]:
                    align_runs([member, aligned])
            except InputError as error:
                problem = error if problem is None or each.items == item_set.items else problem
            else:
                self._runs[each].append(aligned)
                return each, aligned
        item_set = item_set._replace(number=1 + sum(each.items == item_set.items for each in namesakes))
        if problem and namesakes and (item_set.name or item_set.number > 1):
            self.notes.append(f"{item_set.heading} has columns of its own, since {problem}")
        self._runs[item_set] = [run]
        return item_set, run

    def _column(self, item_set: ItemSet, key: Key, tally: Tally) -> TableColumn:
        for column in self.columns:
            is_same = column.signature == tally.signature if tally.parts else column.metric == key[1]
            if is_same and (column.item_set, column.field) == (item_set, key[0]):
                return column
        self.columns.append(TableColumn(item_set, *key, tally.signature))
        return self.columns[-1]

    def _add(self, system: str, column: TableColumn, run: Run, tally: Tally) -> None:
        repeats, seed = self._scores[system, column], run.meta.get(SEED)
        for other_seed, (other, theirs) in repeats.items():
            if other_seed == seed or None in (seed, other_seed):
                # The same texts may be scored twice, as when a slow metric gets a run of its own.
                fields = run.predictions.keys() & other.predictions.keys()
                is_same = all(run.predictions[name] == other.predictions[name] for name in fields)
                if other_seed == seed and is_same and not abs(tally.value - theirs.value) > 1e-6:
                    return
                raise InputError(
                    f"{other.name} and {run.name} are both {system} on {column.item_set.heading}; give each a row with "
                    "--names or `score --meta system=NAME`, or score each with its own --meta seed=N to average them"
                )
        repeats[seed] = run, tally


def _name_rows(runs: Sequence[Run]) -> list[str]:
    """Runs of one system that differ in more than the seed, as in `beam=5`, get rows of their own."""
    variants = defaultdict(list)
    for run in runs:
        variants[run.meta[SYSTEM], run.meta.get(DATASET)].append(run.meta)
    varying: defaultdict[str, set[str]] = defaultdict(set)
    for (system, _), metas in variants.items():
        keys = {key for meta in metas for key in meta} - {SEED}
        varying[system] |= {key for key in keys if len({meta.get(key) for meta in metas}) > 1}

    def name(meta: dict[str, str]) -> str:
        facts = ", ".join(f"{key}={meta[key]}" for key in sorted(varying[meta[SYSTEM]] & meta.keys()))
        return f"{meta[SYSTEM]} ({facts})" if facts else meta[SYSTEM]

    return [name(run.meta) for run in runs]


def _summarise(repeats: _Repeats) -> TableCell:
    tallies = [tally for _, tally in repeats.values()]
    values, unscored = [tally.value for tally in tallies], sum(tally.count_unscored() for tally in tallies)
    if undefined := [tally for tally, value in zip(tallies, values, strict=True) if not np.isfinite(value)]:
        return TableCell(None, runs=len(values), unscored=unscored, reason=undefined[0].reason or "no item counts")
    return TableCell(fmean(values), stdev(values) if values[1:] else None, len(values), unscored=unscored)


def _pairs(
    scores: dict[tuple[str, TableColumn], list[Tally]], baseline: str | None
) -> Iterator[tuple[tuple[str, TableColumn], tuple[list[Tally], list[Tally]]]]:
    """The baseline's runs and the system's, for each cell that can be tested. Filtered scores rest on other items."""
    for (system, column), ours in scores.items():
        if baseline not in (None, system) and column.field != FILTERED and (theirs := scores.get((baseline, column))):
            common, _ = on_common_items([*theirs, *ours])
            yield (system, column), (common[: len(theirs)], common[len(theirs) :])


def _p_value(tests: PairedTests, baselines: list[Tally], systems: list[Tally]) -> float | None:
    if len(baselines) + len(systems) > 2:
        return tests.p_over_seeds(baselines, systems)
    return test.p if (test := tests.test(baselines[0], systems[0])) else None
