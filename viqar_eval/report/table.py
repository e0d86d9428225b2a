"""`table`: saved runs as the table of a paper, with systems in rows and datasets side by side."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any

from viqar_eval.data.tables import Source, read_table
from viqar_eval.errors import InputError, counted, did_you_mean
from viqar_eval.evaluation.arrangement import SYSTEM, Arrangement, Cells, ItemSet, TableCell, TableColumn
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.evaluation.run import ACCURACY, FILTERED, OVERALL, SCALED, TASK, Key, Run, load_run
from viqar_eval.files import StrPath
from viqar_eval.metrics.registry import metric_names, spell_out
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.report.scores import UNAVAILABLE, by_reason
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.significance import ALPHA, RESAMPLES

SCALE = 100
FIELD_ORDER = (TASK, "answer", "rationale", FILTERED, SCALED, "mean", OVERALL)

_UNFILTERED = "unfiltered"
_ABSENT, _QUOTED, _INCOMPLETE = "–", "†", "‡"
_TERMINAL_COLUMNS = 12
_MAX_DIGITS = 10
_NAMES = {
    **{f"bleu-{order}": (f"B{order}", f"BLEU-{order}") for order in range(1, 5)},
    "meteor": ("M", "METEOR"),
    "rouge-l": ("R", "ROUGE-L"),
    "cider": ("C", "CIDEr"),
    "spice": ("S", "SPICE"),
    "bertscore": ("BS", "BERTScore"),
    "clipscore": ("CLIP-S", "CLIPScore"),
    "refclipscore": ("RefCLIP-S", "RefCLIPScore"),
    "embedding-average": ("EA", "embedding average"),
    "vector-extrema": ("VE", "vector extrema"),
    "greedy-matching": ("GM", "greedy matching"),
    "skipthought": ("ST", "SkipThought"),
    "use": ("USE", "Universal Sentence Encoder"),
    ACCURACY: ("Acc", "task accuracy"),
    "exact-match": ("EM", "exact match"),
    "vqa-accuracy": ("VQA", "VQA accuracy"),
    "aokvqa-accuracy": ("DA", "direct-answer accuracy"),
    "choice-accuracy": ("MC", "multiple-choice accuracy"),
}
"""The field's short name for each metric, and what it stands for."""
_ACCURACIES = ("exact-match", "vqa-accuracy", "aokvqa-accuracy", "choice-accuracy")
_BY_SHORT_NAME = {short.lower(): metric for metric, (short, _) in _NAMES.items()}


@dataclass(frozen=True, eq=False, repr=False)
class ResultsTable(Tabular):
    """`to_frame()` gives a row for each cell, on the metrics' own scales; `to_latex()` gives the table."""

    systems: list[str]
    columns: list[TableColumn]
    cells: Cells
    quoted: Cells
    sources: list[str]
    """Where the quoted numbers were published, each after its system's name."""
    baselines: dict[ItemSet, str]
    digits: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"format": JSON_FORMAT, "cells": self.to_records(), "notes": self.notes}

    def to_records(self) -> list[dict[str, Any]]:
        namesakes = Counter(each.name for each in {column.item_set for column in self.columns})
        return [
            {
                "system": system,
                "dataset": item_set.heading if namesakes[item_set.name] > 1 else item_set.name,
                "field": field,
                "metric": metric,
                **asdict(cell),
                "quoted": cells is self.quoted,
                "items": None if cells is self.quoted else item_set.items,
                "signature": None if cells is self.quoted else signature,
            }
            for system, cells in self._rows()
            for item_set, field, metric, signature in self.columns
            if (cell := cells.get((system, TableColumn(item_set, field, metric, signature))))
        ]

    def to_latex(self) -> str:
        return self.to_grid().to_latex()

    def to_markdown(self) -> str:
        return self.to_grid().to_markdown()

    def to_html(self) -> str:
        """A whole page."""
        return tables_page("Results", [self.to_grid()])

    def to_grid(self) -> Grid:
        datasets = ["", *(column.item_set.heading for column in self.columns)]
        grid = self._grid(self.columns)
        return replace(grid, groups=[datasets, *grid.groups], legend=self._legend(), footnotes=self._footnotes())

    def to_terminal_grids(self) -> list[Grid]:
        """A terminal is narrow, so each dataset has a grid of its own; with many columns, each field has."""
        grids = []
        for item_set, own in groupby(self.columns, lambda column: column.item_set):
            parts = [list(own)]
            if len(parts[0]) > _TERMINAL_COLUMNS:
                parts = [list(part) for _, part in groupby(parts[0], lambda each: each.field.replace(TASK, "answer"))]
            grids += [replace(self._grid(part), title=item_set.heading) for part in parts]
        return [*grids[:-1], replace(grids[-1], legend=self._legend(), footnotes=self._footnotes())]

    def _rows(self) -> list[tuple[str, Cells]]:
        quoted = dict.fromkeys(system for system, _ in self.quoted)
        return [*((system, self.quoted) for system in quoted), *((system, self.cells) for system in self.systems)]

    def _grid(self, columns: Sequence[TableColumn]) -> Grid:
        rows = self._rows()
        names = [Cell(system + _QUOTED * (cells is self.quoted)) for system, cells in rows]
        numbers = [self._spell([cells.get((system, column)) for system, cells in rows]) for column in columns]
        header, fields = ["", *map(self._label, columns)], ["", *map(self._field_label, columns)]
        return Grid(header, list(zip(names, *numbers, strict=True)), groups=[fields])

    def _spell(self, column: Sequence[TableCell | None]) -> list[Cell]:
        """Numbers that print alike are equally good."""

        def number(value: float) -> str:
            return f"{SCALE * value:z.{self.digits}f}"

        values = [cell.value for cell in column if cell and cell.value is not None]

        def spell(cell: TableCell | None) -> Cell:
            if cell is None or cell.value is None:
                return Cell(UNAVAILABLE if cell else _ABSENT)
            detail = "" if cell.sd is None else f"± {number(cell.sd)}"
            if cell.low is not None and cell.high is not None:
                detail = f"[{number(cell.low)}, {number(cell.high)}]"
            is_best = len(values) > 1 and number(cell.value) == number(max(values))
            is_starred = cell.p_holm is not None and cell.p_holm < ALPHA
            return Cell(number(cell.value) + _INCOMPLETE * bool(cell.unscored), detail, is_best, is_starred)

        return list(map(spell, column))

    def _label(self, column: TableColumn) -> str:
        """A metric that was computed in several ways on one dataset gets a number for each, the same in all fields."""

        def kind(each: TableColumn) -> object:
            return each.item_set, each.field in (FILTERED, SCALED), _short_name(each)

        ways = list(
            dict.fromkeys(each.signature for each in self.columns if each.signature and kind(each) == kind(column))
        )
        name = _short_name(column)
        return f"{name} ({ways.index(column.signature) + 1})" if column.signature and ways[1:] else name

    def _field_label(self, column: TableColumn) -> str:
        is_filtered = any(
            each.item_set == column.item_set and each.field in (FILTERED, SCALED) for each in self.columns
        )
        return _UNFILTERED if is_filtered and column.field == "rationale" else column.field

    def _legend(self) -> str:
        cells, fields = self.cells.values(), {column.field for column in self.columns}
        names = dict(filter(None, (_NAMES.get(_base_name(column.metric)) for column in self.columns)))
        seeds = " or ".join(map(str, sorted({cell.runs for cell in cells if cell.runs > 1})))
        sources, is_tested = "; ".join(self.sources), any(cell.p_holm is not None for cell in cells)
        sentences = {
            f"Scores are ×{SCALE}, and the best is in bold": True,
            ", ".join(f"{short}: {name}" for short, name in names.items()): names,
            "Filtered: the rationales of each system's right answers": FILTERED in fields,
            "Scaled: the filtered score times task accuracy": SCALED in fields,
            f"±: standard deviation over {seeds} seeds": seeds,
            "In brackets: 95% bootstrap interval, by image": any(cell.low is not None for cell in cells),
            f"*: differs from {self._name_baselines()} with p < {ALPHA} after Holm's correction"
            + "; filtered scores are not tested" * (FILTERED in fields): is_tested,
            f"{_QUOTED}: quoted, and not measured here" + f" ({sources})" * bool(sources): self.quoted,
            f"{_INCOMPLETE}: without the items that the metric failed to score": any(cell.unscored for cell in cells),
        }
        return " ".join(f"{sentence}." for sentence, applies in sentences.items() if applies)

    def _name_baselines(self) -> str:
        if len(names := set(self.baselines.values())) == 1:
            return names.pop()
        return ", or ".join(f"{name} on {each.name or each.heading}" for each, name in self.baselines.items())

    def _footnotes(self) -> list[str]:
        """Why a score is unavailable, then the signatures."""
        reasons = by_reason((column.metric, cell.reason) for (_, column), cell in self.cells.items())
        uses: dict[str, dict[str, dict[str, None]]] = {}
        for column in (column for column in self.columns if column.signature):
            label = f"{FILTERED} " * (column.field in (FILTERED, SCALED)) + self._label(column)
            uses.setdefault(label, {}).setdefault(str(column.signature), {})[column.item_set.heading] = None
        return reasons + [
            f"{label}{(' on ' + ' and '.join(headings)) * (len(signatures) > 1)}: {signature}"
            for label, signatures in uses.items()
            for signature, headings in signatures.items()
        ]


def table(
    *runs: Run | StrPath,
    baseline: str | Sequence[str] = (),
    metrics: str | Iterable[str] | None = None,
    fields: str | Iterable[str] | None = None,
    names: Sequence[str] | None = None,
    quoted: Source | None = None,
    intervals: bool = False,
    digits: int = 1,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> ResultsTable:
    """Lay runs out as a paper does, by the `system`, `dataset` and `seed` of their `meta`. Nothing is scored again.

    Args:
        runs: Runs, or saved runs. Those that differ only in `seed` become a mean and a standard deviation.
        baseline: Test every system against this one. Of several, each dataset uses the first that it has.
        metrics: Show only these, in this order, and task accuracy.
        fields: Show only these, such as `"task,filtered"`.
        names: The system of each run, in place of the one in its `meta`.
        quoted: Published numbers: records with a `system`, a `dataset`, a `field`, and each metric's value times 100.
        intervals: Show the 95% interval of each score that has a single run.
        digits: After the decimal point.
        resamples: For the tests and the intervals.
        seed: Of the resampling.

    Examples:
        >>> from viqar_eval import score
        >>> run = score(["a red bus", "two dogs"], ["a red bus", "two cats"], "rouge-l", field="rationale")
        >>> [(cell["metric"], cell["value"], cell["runs"]) for cell in table(run).to_records()]
        [('rouge-l', 0.75, 1)]
    """
    if not runs:
        raise InputError("table needs at least one run")
    if names is not None and len(names) != len(runs):
        raise InputError(f"give {counted(len(runs), 'name')}, one for each run")
    if digits not in range(_MAX_DIGITS + 1):
        raise InputError(f"digits must be from 0 to {_MAX_DIGITS}, not {digits}")
    resampling = Resampling(resamples, seed)
    baselines = _listed(baseline)
    wanted_metrics = [] if metrics is None else list(map(_long_name, spell_out(metrics)))
    wanted_fields = [_field(name) for text in _listed(fields or ()) for name in text.split(",")]

    def place_among_metrics(metric: str) -> int | None:
        names = (name for name in (metric.lower(), _base_name(metric)) if name in wanted_metrics)
        return next(map(wanted_metrics.index, names), None if wanted_metrics and metric != ACCURACY else 0)

    def is_shown(key: Key) -> bool:
        return place_among_metrics(key[1]) is not None and (not wanted_fields or key[0] in wanted_fields)

    arrangement = Arrangement(list(map(_load, runs, names or [""] * len(runs))), is_shown)
    published, sources = ({}, []) if quoted is None else _read_quoted(quoted, arrangement)
    published = {place: cell for place, cell in published.items() if is_shown(place[1][1:3])}
    columns = list(dict.fromkeys([*arrangement.columns, *(column for _, column in published)]))
    _require_present(
        wanted_metrics, {name for each in columns for name in (each.metric.lower(), _base_name(each.metric))}
    )
    _require_present(wanted_fields, {column.field for column in columns})
    if not columns:
        raise InputError("these runs have no scores")
    columns.sort(
        key=lambda column: (
            arrangement.item_sets.index(column.item_set),
            (wanted_fields or FIELD_ORDER).index(column.field),
            place_among_metrics(column.metric),
        )
    )

    cells, notes = arrangement.cells(baselines, intervals, resampling)
    used = {each: name for each in arrangement.item_sets if (name := arrangement.baseline_of(each, baselines))}
    notes = list(dict.fromkeys([*arrangement.notes, *notes]))
    return ResultsTable(arrangement.systems, columns, cells, published, sources, used, digits, notes)


def tables_page(title: str, grids: Sequence[Grid]) -> str:
    from viqar_eval.report.html.document import render_page

    return render_page("tables", [], None, title=title, grids=grids, styles=["report.css"])


def _load(source: Run | StrPath, system: str) -> Run:
    """A run that names no system is called after its predictions. Messages call it after its own file."""
    run = load_run(source)
    meta = run.meta | {SYSTEM: system or run.meta.get(SYSTEM, run.name)}
    return replace(run, meta=meta, name=run.name if isinstance(source, Run) else os.fspath(source))


def _read_quoted(source: Source, arrangement: Arrangement) -> tuple[Cells, list[str]]:
    """The cells, and their sources."""
    found = read_table(source, "quoted numbers", ["system", "dataset", "field"])
    cells: Cells = {}
    sources: list[str] = []
    for index, record in enumerate(found.records):
        given = {str(key).strip().lower(): value for key, value in record.items() if value not in (None, "", "-", "–")}
        system, dataset, field, cited = (str(given.pop(key, "")) for key in ("system", "dataset", "field", "source"))
        try:
            if not system or not field:
                raise InputError("each row needs a system and a field, such as unfiltered or filtered")
            item_set = _find_item_set(dataset, arrangement.item_sets)
            for name, value in given.items():
                place = system, _find_column(item_set, _field(field), _long_name(name), arrangement.columns)
                if cells.setdefault(place, cell := TableCell(_number(name, value) / SCALE)) != cell:
                    raise InputError(f"{system} already has another value for {name}")
        except InputError as error:
            found.fail(index, str(error))
        sources += [f"{system}: {cited}"] * bool(cited)
    return cells, list(dict.fromkeys(sources))


def _find_item_set(dataset: str, item_sets: Sequence[ItemSet]) -> ItemSet:
    found = [each for each in item_sets if dataset.lower() in ("", each.name.lower(), each.heading.lower())]
    if len(found) != 1:
        known = "; ".join(each.heading for each in found or item_sets)
        raise InputError(f"the dataset must be one of the runs', not {dataset!r}: {known}")
    return found[0]


def _find_column(item_set: ItemSet, field: str, metric: str, columns: Sequence[TableColumn]) -> TableColumn:
    """A metric that no run has gets a column of its own."""
    # Papers print accuracies in the row of their rationales' scores.
    has_own = any((column.field, _base_name(column.metric)) == (field, metric) for column in columns)
    field = TASK if metric == ACCURACY else "answer" if metric in _ACCURACIES and not has_own else field
    own = [column for column in columns if (column.item_set, column.field) == (item_set, field)]
    found = [column for column in own if metric in (column.metric.lower(), _base_name(column.metric))]
    if found[1:]:
        raise InputError(f"the runs have {metric} with several signatures, so its column is not clear")
    known = [*_NAMES, *metric_names(), *(column.metric.lower() for column in columns)]
    if not found and metric not in known:
        raise InputError(f"there is no metric {metric!r}{did_you_mean(metric, known)}")
    return found[0] if found else TableColumn(item_set, field, metric, None)


def _number(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a number as papers print it, times {SCALE}, not {value!r}")


def _require_present(wanted: Iterable[str], present: set[str]) -> None:
    if absent := [name for name in wanted if name not in present]:
        raise InputError(
            f"no run has {absent[0]} among the scores that were asked for{did_you_mean(absent[0], present)}"
        )


def _field(name: str) -> str:
    field = name.strip().lower().replace(_UNFILTERED, "rationale")
    if field not in FIELD_ORDER:
        raise InputError(f"there is no field {name!r}; there are: {', '.join([*FIELD_ORDER, _UNFILTERED])}")
    return field


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _base_name(metric: str) -> str:
    """Without its options, or the file of a plug-in."""
    return metric.rpartition("::")[2].partition(":")[0].lower()


def _long_name(name: str) -> str:
    return _BY_SHORT_NAME.get(name.lower(), name.lower())


def _short_name(column: TableColumn) -> str:
    short, _ = _NAMES.get(name := _base_name(column.metric), (name, ""))
    return f"{short} acc" if (column.signature or "").startswith("options(") else short
