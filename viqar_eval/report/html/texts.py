"""The items' texts for the report's browser, with METEOR's matches word by word."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from viqar_eval.data.records import Field
from viqar_eval.errors import InputError
from viqar_eval.evaluation.run import Run
from viqar_eval.metrics.base import Protocol
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.meteor import best_pairs, statistics
from viqar_eval.metrics.meteor.alignment import align
from viqar_eval.text.ragged import Offsets, Ragged

Flat = TypeVar("Flat", str, list[int])


def describe_texts(runs: Sequence[Run], field: Field, notes: list[str]) -> dict[str, Any]:
    """Each distinct text once, and for each item the numbers of its texts.

    The entries of `predictions` and of `matches` run through all items of the first system, then of the next.
    """
    items = runs[0].items
    batch = Batch.of(
        [text for run in runs for text in run.predictions[field]],
        [item.references(field) or ("",) for item in items] * len(runs),  # A VCR test file has no references.
        items * len(runs),
        field,
    )
    try:
        matches = _matches(batch, _protocol(runs[0]))
    except InputError as error:
        matches = None
        notes.append(f"the {field}s are not highlighted: {error}")
    return {
        "texts": batch.texts.strings,
        "references": _split(batch.references.values.tolist(), batch.references.offsets[: len(items) + 1]),
        "predictions": batch.predictions.tolist(),
        "matches": matches,
        "choices": _choices(runs, field),
    }


def _matches(batch: Batch, protocol: Protocol) -> dict[str, Any]:
    """METEOR's words of each text; for each entry its best reference, and a digit for each word's matcher."""
    alignments = align(batch, protocol)
    best = best_pairs(batch, statistics(alignments))
    sentences = alignments.tokens.sentences
    return {
        "words": alignments.tokens.words,
        "sentences": _split(sentences.values.tolist(), sentences.offsets),
        "reference": alignments.reference.texts[best].tolist(),
        "predicted": _digits(alignments.prediction.matchers.take(best)),
        "referenced": _digits(alignments.reference.matchers.take(best)),
    }


def _choices(runs: Sequence[Run], field: Field) -> dict[str, Any] | None:
    """For runs of option matching: the options, and which of them each metric chose for each entry."""
    prefix, suffix = f"{field}.", ".choice"
    keys = [key for key in runs[0].details if key.startswith(prefix) and key.endswith(suffix)]
    chosen = {
        key.removeprefix(prefix).removesuffix(suffix): [
            tied or [choice]
            for run in runs
            for choice, tied in zip(run.details[key], run.details[key.removesuffix(suffix) + ".tied"], strict=True)
        ]
        for key in keys
        if all(key in run.details for run in runs)
    }
    return {"items": [item.choices[field] for item in runs[0].items], "chosen": chosen} if chosen else None


def _protocol(run: Run) -> Protocol:
    return "nlg-eval" if any("|protocol=nlg-eval" in each.signature for each in run.measurements) else "coco"


def _digits(matchers: Ragged) -> list[str]:
    return _split((matchers.values + ord("0")).astype(np.uint8).tobytes().decode(), matchers.offsets)


def _split(flat: Flat, offsets: Offsets) -> list[Flat]:
    return [flat[start:stop] for start, stop in pairwise(offsets.tolist())]
