"""Lining up runs item by item, and refusing those that cannot be compared."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.evaluation.run import Key, Run
from viqar_eval.stats.tally import Tally


def align_runs(runs: Sequence[Run]) -> list[Run]:
    """The runs with their items in the first one's order. They must have the same ids and references."""
    return [runs[0], *(_aligned(_respelt(run, runs[0]), runs[0]) for run in runs[1:])]


def require_same_signature(key: Key, runs: Sequence[Run]) -> None:
    """Only scores that were computed count: a metric that could not load has no full signature."""
    computed = [run for run in runs if key in run.tallies and run.tallies[key].parts]
    for run in computed[1:]:
        ours, theirs = run.tallies[key].signature, computed[0].tallies[key].signature
        if ours != theirs:
            raise InputError(
                f"{'.'.join(key)} was computed differently, so the numbers cannot be compared: "
                f"{run.name} has {ours} and {computed[0].name} has {theirs}; "
                "score both with the same options and the same version of viqar-eval"
            )


def on_common_items(tallies: Sequence[Tally]) -> tuple[list[Tally], int]:
    """One score of several runs, without the items that any of them leaves unscored; and how many those are."""
    masks = [tally.unscored for tally in tallies if tally.unscored is not None]
    if not masks:
        return list(tallies), 0
    lacking = np.any(masks, axis=0)
    members = np.where(lacking, 0.0, 1.0)[:, None]
    return [tally.restricted_to(members) for tally in tallies], int(lacking.sum())


def merge_notes(runs: Sequence[Run]) -> list[str]:
    """A note that not all the runs have is given with its run's name."""
    common = [note for note in runs[0].notes if all(note in run.notes for run in runs)]
    return common + [f"{run.name}: {note}" for run in runs for note in run.notes if note not in common]


def name_systems(sources: Sequence[object]) -> list[str]:
    """The shortest names that tell the sources apart.

    >>> name_systems(["a/preds.jsonl", "b/preds.jsonl"]), name_systems(["old.run", "new.jsonl.gz", ["a text"]])
    (['a', 'b'], ['old', 'new', 'system 3'])
    """
    candidates = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, str | os.PathLike):
            path = Path(os.fspath(source).removesuffix(".gz"))
            candidates.append([path.stem, path.parent.name or path.stem, str(path), f"{path.stem} ({number})"])
        elif isinstance(source, Run):
            candidates.append([source.name] * 3 + [f"{source.name} ({number})"])
        else:
            candidates.append([f"system {number}"] * 4)
    return next(list(names) for names in zip(*candidates, strict=True) if len(set(names)) == len(names))


def _respelt(run: Run, first: Run) -> Run:
    """With the first run's names for the same metrics: `CIDEr` for `cider`, or another path to the same plug-in."""
    ours, theirs = ({each.metric for each in side.measurements} for side in (run, first))
    names = {each.signature: each.metric for each in first.measurements if each.metric not in ours}
    measurements = [
        each if each.metric in theirs else replace(each, metric=names.get(each.signature, each.metric))
        for each in run.measurements
    ]
    return replace(run, measurements=measurements) if names else run


def _conflict(ours: object, theirs: object) -> bool:
    """What only one run knows is no difference: the other may be older than the reading of that key."""
    return bool(ours and theirs and ours != theirs)


def _aligned(run: Run, first: Run) -> Run:
    places = {item.id: index for index, item in enumerate(run.items)}
    if differing := sorted(places.keys() ^ {item.id for item in first.items}):
        raise InputError(
            f"{run.name} and {first.name} cover different items: {counted(len(differing), 'id is', 'ids are')} "
            f"in only one of them ({first_few(differing)})"
        )
    order = [places[item.id] for item in first.items]
    for index, theirs in zip(order, first.items, strict=True):
        ours = run.items[index]
        if _conflict(ours.image_id, theirs.image_id):
            raise InputError(f"{run.name} and {first.name} have different references: see the image of id {ours.id}")
        for field in run.predictions.keys() & first.predictions.keys():
            is_same = sorted(ours.references(field)) == sorted(theirs.references(field))
            if not is_same or _conflict(ours.choices, theirs.choices):
                raise InputError(
                    f"{run.name} and {first.name} were scored against different references: "
                    f"see the {field} of id {ours.id}"
                )
    if order == sorted(order):
        return run
    rows = np.array(order)
    return replace(
        run,
        items=[run.items[index] for index in order],
        predictions={field: [texts[index] for index in order] for field, texts in run.predictions.items()},
        measurements=[each if each.rows is None else replace(each, rows=each.rows[rows]) for each in run.measurements],
        details={name: [values[index] for index in order] for name, values in run.details.items()},
    )
