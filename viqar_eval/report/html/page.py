"""`write_report`: saved runs as one page to read, search and send to a colleague."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from viqar_eval.chat.images import tagged_boxes
from viqar_eval.data.image_folder import Box, ImageFolder, describe_lacking
from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.evaluation.comparison import compare
from viqar_eval.evaluation.pairing import align_runs, name_systems
from viqar_eval.evaluation.results import Tabular
from viqar_eval.evaluation.run import ACCURACY, Run, load_run
from viqar_eval.files import PAGE_FILE, StrPath, check_outputs
from viqar_eval.metrics.base import Floats
from viqar_eval.report.comparisons import difference_grids
from viqar_eval.report.grid import printable
from viqar_eval.report.html.columns import (
    MAX_SLICES,
    Disagreement,
    choose_slices,
    describe_column,
    describe_slices,
    disagreements,
    headline,
    item_columns,
    rightly_answered,
    score_slices,
)
from viqar_eval.report.html.document import without_folders, write_page
from viqar_eval.report.html.pictures import Picture, embed, rendering_of
from viqar_eval.report.html.tables import MEANINGS, score_grids, slice_grid, verdicts
from viqar_eval.report.html.texts import as_accuracy, describe_texts
from viqar_eval.report.scores import run_grids

MAX_SYSTEMS = 12
MAX_MEGABYTES = 400
"""Of the page. Its data is one string, and Chromium's longest has 537 million characters."""

_THUMBNAIL_SIDE, _THUMBNAIL_MEGABYTES = 640, 0.05
_PAGE_SIZE = 20
_LONG_NAME = 24
_SCRIPTS = ("picture.js", "search.js", "view.js", "highlight.js", "charts.js", "cards.js", "report.js")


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
    labels = [printable(name) for name in names or _names_without_folders(runs)] if runs else []
    if not 1 <= len(runs) <= MAX_SYSTEMS:
        raise InputError(f"a report takes from 1 to {MAX_SYSTEMS} runs, not {len(runs)}")
    if not len(runs) == len(labels) == len(set(labels)):
        raise InputError(f"give {counted(len(runs), 'different name')}, one for each run")
    if not image_budget >= 0:
        raise InputError("the image budget is a number of megabytes, and cannot be negative")
    check_outputs([(output, PAGE_FILE)], runs)
    folder = None if images is None else ImageFolder(images)

    loaded = [replace(load_run(run), name=label) for run, label in zip(runs, labels, strict=True)]
    _require_small_enough(loaded, image_budget if folder else 0)
    loaded = list(map(_for_readers, align_runs(loaded)))
    first = loaded[0]
    keys = ((by,) if isinstance(by, str) else tuple(by)) or [key for run in loaded for key in run.by]
    groups = choose_slices(first.items, keys)
    tested = [key for key, each in groups.items() if len(each) <= MAX_SLICES]
    comparison = compare(*loaded, names=labels, by=tested) if len(loaded) > 1 and first.measurements else None
    columns = item_columns(loaded)
    slices = {
        key: comparison.slices[key] if comparison and key in tested else score_slices(loaded, each)
        for key, each in groups.items()
        if columns
    }
    disagreeing = disagreements(columns)
    fields = [field for field in FIELDS if all(field in run.predictions for run in loaded)]
    opening = headline(columns, fields[-1]) if columns else None

    notes: list[str] = []
    order = _by_interest(len(first.items), columns[opening] if opening else None, disagreeing)
    pictures, picture_of = _thumbnails(first.items, folder, order, image_budget, notes) if folder else ([], [])
    data = {
        "systems": labels,
        "short_names": _short_names(labels),
        "ids": [item.id for item in first.items],
        "questions": [item.question for item in first.items],
        "fields": {field: describe_texts(loaded, field, notes) for field in fields},
        "replies": [run.details.get("reply", []) for run in loaded],
        "unread": [np.flatnonzero(run.details.get("unread", [])).tolist() for run in loaded],
        "columns": [describe_column(loaded, key, values) for key, values in columns.items()],
        "opening": list(columns).index(opening) if opening else None,
        "meanings": MEANINGS,
        "page_size": _PAGE_SIZE,
        "is_right": rightly_answered(loaded),
        "disagreements": {
            field: [{name: part.tolist() for name, part in each._asdict().items()} for each in systems]
            for field, systems in disagreeing.items()
        },
        "slicings": [describe_slices(key, groups[key], each, list(columns)) for key, each in slices.items()],
        "pictures": pictures,
        "picture_of": picture_of,
        "tags": _tags(loaded, folder, picture_of, notes) if folder else {},
    }
    available = max(len(first.items), first.reading.available if first.reading else 0)
    compared = comparison.overall.scores[labels[0]] if comparison else {}
    write_page(
        output,
        "report",
        _SCRIPTS,
        data,
        title=title or " against ".join([", ".join(labels[1:]), labels[0]] if labels[1:] else labels),
        systems=labels,
        size=f"{len(first.items):,} of " * (available > len(first.items)) + counted(available, "item"),
        verdicts=verdicts(comparison) if comparison else [],
        readings=_readings(loaded),
        scores=score_grids(loaded) if comparison else run_grids(replace(first, by=(), reading=None)),
        differences=difference_grids(comparison.overall) if comparison else [],
        meanings={field: MEANINGS[field] for field in compared if field in MEANINGS},
        slice_grids=[[slice_grid(by, each, key, labels) for key in columns] for by, each in slices.items()],
        has_columns=bool(columns),
        has_disagreements=bool(disagreeing),
        notes=[*(comparison.notes if comparison else first.notes), *notes],
        signatures=dict.fromkeys((each.metric, each.signature) for run in loaded for each in run.measurements),
    )
    return Report(Path(output), labels, len(first.items), len(pictures), notes)


def _names_without_folders(runs: Sequence[Run | StrPath]) -> list[str]:
    """Where the runs can only be told apart by their paths, the shortest ends of those that differ."""
    paths = [Path(name).parts for name in name_systems(runs)]
    ends = (["/".join(path[-depth:]) for path in paths] for depth in range(1, max(map(len, paths)) + 1))
    return next((names for names in ends if len(set(names)) == len(names)), name_systems(runs))


def _short_names(names: Sequence[str]) -> list[str]:
    """For menus and cards. A long name loses the words that every long name has, so what differs is left.

    >>> _short_names(["old", "llava-1.5-7b-finetuned-seed1-epoch3", "llava-1.5-7b-finetuned-seed2-epoch3"])
    ['old', '…seed1…', '…seed2…']
    """
    words = {name: re.findall(r"[^\W_]+|.", name) for name in names if len(name) > _LONG_NAME}
    if len(words) < 2:
        return list(names)
    common = set.intersection(*map(set, words.values()))
    cut = {
        name: "".join("…" if word.isalnum() and word in common else word for word in own) for name, own in words.items()
    }
    short = [re.sub(r"[\W_]*…[\W_]*", "…", cut.get(name, name)) for name in names]
    return short if len(set(short) - {"…"}) == len(names) else list(names)


def _for_readers(run: Run) -> Run:
    """With metrics named as the page shows them, and no folder in their names or reasons."""
    matching = {each.metric for each in run.measurements if each.signature.startswith("options(")}
    names = {each.metric: without_folders(each.metric) for each in run.measurements}
    names |= {metric: as_accuracy(metric) for metric in matching - {ACCURACY}}
    if len(set(names.values())) < len(names):  # Plug-ins that differ in their folder alone.
        names = {metric: f"{name} ({number})" for number, (metric, name) in enumerate(names.items(), 1)}
    measurements = [
        replace(
            each,
            metric=printable(names[each.metric]),
            reason=each.reason and without_folders(each.reason),
            item_reasons={key: without_folders(reason) for key, reason in each.item_reasons.items()},
        )
        for each in run.measurements
    ]
    return replace(run, measurements=measurements)


def _readings(runs: Sequence[Run]) -> list[str]:
    """How the files were read: one line, or one for each system if they differ."""
    lines = {run.name: run.reading.summary for run in runs if run.reading}
    is_common = len(lines) == len(runs) and len(set(lines.values())) == 1
    return [lines[runs[0].name]] if is_common else [f"{name}: {line}" for name, line in lines.items()]


def _require_small_enough(runs: Sequence[Run], image_budget: float) -> None:
    """From an estimate, so as to refuse before the work: a text takes twice its length, with its highlights."""
    items = runs[0].items
    characters = sum(sum(map(len, texts)) for run in runs for texts in run.predictions.values())
    for run in runs:
        characters += sum(len(reply or "") for reply in run.details.get("reply", []))
        characters += sum(len(reason) for each in run.measurements for reason in each.item_reasons.values())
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


def _by_interest(size: int, scores: Floats | None, disagreeing: Mapping[Field, list[Disagreement]]) -> list[int]:
    """The first page of losses, the first page of every other order, and then the rest from the largest loss down.

    A lone system's losses are its worst scores.
    """
    if scores is None:
        return list(range(size))
    changes = scores[1:] - scores[0] if len(scores) > 1 else scores
    losses = np.column_stack([np.argsort(each, kind="stable") for each in changes]).ravel()
    others = [np.argsort(each, kind="stable") for each in (-changes[-1], scores[-1], -scores[-1])]
    others += [np.arange(size), *(systems[-1].order for systems in disagreeing.values())]
    first_pages = np.column_stack([each[:_PAGE_SIZE] for each in others]).ravel()
    return list(dict.fromkeys(np.concatenate([losses[: _PAGE_SIZE * len(changes)], first_pages, losses]).tolist()))


def _thumbnails(
    items: Sequence[Item], folder: ImageFolder, order: Sequence[int], megabytes: float, notes: list[str]
) -> tuple[list[Picture], list[int | None]]:
    """The thumbnails that fit, taken in that order of the items, and each item's number among them."""
    paths = [folder.find(item) for item in items]
    wanted = list(filter(None, dict.fromkeys(paths[index] for index in order)))
    if not all(paths):
        notes.append(describe_lacking(items, paths))

    kept: dict[Path | None, Picture] = {}
    unreadable, room = [], megabytes * 1e6
    for path, picture in zip(wanted, embed(wanted, _THUMBNAIL_SIDE), strict=True):
        if picture is None:
            unreadable.append(path.name)
        elif (room := room - len(picture.uri)) >= 0:
            kept[path] = picture
        else:
            notes.append(f"{len(kept):,} of {len(wanted):,} images fit in {megabytes:g} MB; --image-budget allows more")
            break
    if unreadable:
        notes.append(f"{counted(len(unreadable), 'image')} could not be read: {first_few(unreadable, 3)}")
    numbers = {path: number for number, path in enumerate(kept)}
    return list(kept.values()), list(map(numbers.get, paths))


def _tags(
    runs: Sequence[Run], folder: ImageFolder, picture_of: Sequence[int | None], notes: list[str]
) -> dict[int, dict[str, Box]]:
    """For each item that has its picture, the boxes that its texts name."""
    rendering = rendering_of(runs[0].items)
    found, problems = {}, []
    for index, item in enumerate(runs[0].items):
        if item.objects and picture_of[index] is not None:
            texts = [item.question, *item.answer, *item.rationale]
            texts += [predictions[index] for run in runs for predictions in run.predictions.values()]
            texts += [option for choices in item.choices.values() if runs[0].chance for option in choices.options]
            try:
                found[index] = tagged_boxes(folder, item, texts, rendering)
            except InputError as error:
                problems.append(str(error))
    notes += [f"{counted(len(problems), 'item has', 'items have')} no boxes: {problem}" for problem in problems[:1]]
    return found
