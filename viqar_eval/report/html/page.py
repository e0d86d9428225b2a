"""`write_report`: saved runs as one page to read, search and send to a colleague."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from viqar_eval.data.image_folder import ImageFolder, describe_lacking
from viqar_eval.data.records import FIELDS, Item
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.evaluation.comparison import compare
from viqar_eval.evaluation.pairing import align_runs, name_systems
from viqar_eval.evaluation.results import Tabular
from viqar_eval.evaluation.run import Run, load_run
from viqar_eval.files import PAGE_FILE, StrPath, check_outputs
from viqar_eval.report.comparisons import difference_grids
from viqar_eval.report.grid import Cell, Grid, printable
from viqar_eval.report.html.columns import choose_slices, describe_slices, disagreements, item_columns, rightly_answered
from viqar_eval.report.html.document import write_page
from viqar_eval.report.html.pictures import embed
from viqar_eval.report.html.texts import describe_texts
from viqar_eval.report.scores import run_grids, score_cell
from viqar_eval.stats.resampling import Indices

MAX_SYSTEMS = 12
MAX_MEGABYTES = 400
"""Of the page. Its data is one string, and Chromium's longest has 537 million characters."""

_THUMBNAIL_SIDE, _THUMBNAIL_MEGABYTES = 280, 0.015
_SCRIPTS = ("view.js", "highlight.js", "charts.js", "cards.js", "report.js")


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    path: Path
    systems: list[str]
    items: int
    images: int
    """How many are embedded."""
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"path": str(self.path), "systems": len(self.systems), "items": self.items, "images": self.images}]


def write_report(
    *runs: Run | StrPath,
    output: StrPath,
    images: StrPath | None = None,
    image_budget: float = 20,
    by: str | Iterable[str] = (),
    names: Sequence[str] | None = None,
    title: str | None = None,
) -> Report:
    """Write one HTML page that needs no network. Nothing is scored again.

    Args:
        runs: Runs, or saved runs, on the same items. The first is the baseline.
        output: The file to write.
        images: The folder of the items' images, which are embedded as thumbnails.
        image_budget: The megabytes that thumbnails may add to the page.
        by: Keys of the references to slice on. By default the runs' own, or else a few with few values.
        names: What to call the systems; by default, after their files.
        title: The page's heading.
    """
    labels = [printable(name) for name in names or name_systems(runs)] if runs else []
    if not 1 <= len(runs) <= MAX_SYSTEMS:
        raise InputError(f"a report takes from 1 to {MAX_SYSTEMS} runs, not {len(runs)}")
    if not len(runs) == len(labels) == len(set(labels)):
        raise InputError(f"give {counted(len(runs), 'different name')}, one for each run")
    if not image_budget >= 0:
        raise InputError("the image budget is a number of megabytes, and cannot be negative")
    check_outputs([(output, PAGE_FILE)], runs)
    folder = None if images is None else ImageFolder(images)

    loaded = [replace(load_run(run), name=label) for run, label in zip(runs, labels, strict=True)]
    first = loaded[0]
    _require_small_enough(loaded, image_budget if folder else 0)
    keys = ((by,) if isinstance(by, str) else tuple(by)) or [key for run in loaded for key in run.by]
    slices = choose_slices(first.items, keys)
    comparison = compare(*loaded, names=labels) if len(loaded) > 1 and first.measurements else None
    loaded = comparison.runs if comparison else align_runs(loaded)
    columns = item_columns(loaded)
    disagreeing = disagreements(columns)

    notes: list[str] = []
    orders = [np.arange(len(first.items)), *(each.order for systems in disagreeing.values() for each in systems)]
    pictures, picture_of = _thumbnails(first.items, folder, orders, image_budget, notes) if folder else ([], [])
    fields = [field for field in FIELDS if all(field in run.predictions for run in loaded)]
    data = {
        "systems": labels,
        "ids": [item.id for item in first.items],
        "questions": [item.question for item in first.items],
        "fields": {field: describe_texts(loaded, field, notes) for field in fields},
        "columns": [
            {"field": field, "metric": printable(metric), "values": values.tolist()}
            for (field, metric), values in columns.items()
        ],
        "is_right": rightly_answered(loaded),
        "disagreements": {
            field: [{name: part.tolist() for name, part in each._asdict().items()} for each in systems]
            for field, systems in disagreeing.items()
        },
        "slicings": [describe_slices(loaded, key, groups, list(columns)) for key, groups in slices.items() if columns],
        "pictures": pictures,
        "picture_of": picture_of,
    }
    write_page(
        output,
        "report",
        _SCRIPTS,
        data,
        title=title or " against ".join([", ".join(labels[1:]), labels[0]] if labels[1:] else labels),
        systems=labels,
        size=counted(len(first.items), "item"),
        scores=_score_grids(loaded) if comparison else run_grids(replace(first, by=())),
        differences=difference_grids(comparison.overall) if comparison else [],
        has_columns=bool(columns),
        has_slices=bool(data["slicings"]),
        has_disagreements=bool(disagreeing),
        notes=[*(comparison.notes if comparison else first.notes), *notes],
        signatures=dict.fromkeys((each.metric, each.signature) for run in loaded for each in run.measurements),
    )
    return Report(Path(output), labels, len(first.items), len(pictures), notes)


def _require_small_enough(runs: Sequence[Run], image_budget: float) -> None:
    """From an estimate, so as to refuse before the work: a text takes twice its length, with its highlights."""
    items = runs[0].items
    characters = sum(sum(map(len, texts)) for run in runs for texts in run.predictions.values())
    for item in items:
        options = (text for choices in item.choices.values() for text in choices.options)
        characters += sum(map(len, (item.id, item.question, *item.answer, *item.rationale, *options)))
    scores = len(items) * sum(len(run.tallies) for run in runs)
    pictures = min(image_budget, _THUMBNAIL_MEGABYTES * len(items))
    if (megabytes := (2 * characters + 8 * scores) / 1e6 + pictures) > MAX_MEGABYTES:
        raise InputError(
            f"the page would be about {megabytes:,.0f} MB, and the limit for a browser is {MAX_MEGABYTES}; report on "
            f"fewer runs, or on runs of fewer items{', or lower --image-budget' * bool(pictures)}. "
            "`compare` and `score --items` have no such limit"
        )


def _score_grids(runs: Sequence[Run]) -> list[Grid]:
    """A table for each field, with the systems side by side and the best in bold."""
    grids = []
    for field in dict.fromkeys(field for run in runs for field in run.scores):
        rows, reasons = [], []
        for metric in dict.fromkeys(metric for run in runs for metric in run.scores.get(field, {})):
            scores = [run.scores.get(field, {}).get(metric) for run in runs]
            values = [score.value if score else None for score in scores]
            best = max((value for value in values if value is not None), default=None)
            is_best = [best is not None and value == best and values.count(best) < len(values) for value in values]
            rows.append([Cell(metric), *(score_cell(s)._replace(bold=b) for s, b in zip(scores, is_best, strict=True))])
            reasons += [f"{metric}: {score.reason}" for score in scores if score and score.reason]
        chance = [f"Chance is {runs[0].chance[field]:.4g}."] if field in runs[0].chance else []
        grids.append(Grid(["metric", *(run.name for run in runs)], rows, field, [*dict.fromkeys(reasons), *chance]))
    return grids


def _thumbnails(
    items: Sequence[Item], folder: ImageFolder, orders: Sequence[Indices], megabytes: float, notes: list[str]
) -> tuple[list[str], list[int | None]]:
    """The thumbnails that fit, and each item's number among them. Items near the top of any order come first."""
    paths = [folder.find(item) for item in items]
    wanted = list(filter(None, dict.fromkeys(paths[index] for index in np.column_stack(orders).ravel().tolist())))
    if not all(paths):
        notes.append(describe_lacking(items, paths))

    uris: dict[Path | None, str] = {}
    unreadable, room = [], megabytes * 1e6
    for path, picture in zip(wanted, embed(wanted, _THUMBNAIL_SIDE), strict=True):
        if picture is None:
            unreadable.append(path.name)
        elif (room := room - len(picture.uri)) >= 0:
            uris[path] = picture.uri
        else:
            notes.append(f"{len(uris):,} of {len(wanted):,} images fit in {megabytes:g} MB; --image-budget allows more")
            break
    if unreadable:
        notes.append(f"{counted(len(unreadable), 'image')} could not be read: {first_few(unreadable, 3)}")
    numbers = {path: number for number, path in enumerate(uris)}
    return list(uris.values()), list(map(numbers.get, paths))
