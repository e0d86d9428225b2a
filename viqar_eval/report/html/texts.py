"""The items' texts for the report's browser, with METEOR's matches word by word."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from viqar_eval import progress
from viqar_eval.data.records import Field
from viqar_eval.data.replies.reader import letter_of
from viqar_eval.errors import InputError
from viqar_eval.evaluation.run import Run
from viqar_eval.metrics.base import Protocol, Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.meteor import Meteor, best_pairs, statistics
from viqar_eval.metrics.meteor.alignment import align
from viqar_eval.report.html.document import without_folders
from viqar_eval.text.language import language_of
from viqar_eval.text.ragged import Offsets, Ragged
from viqar_eval.text.tokens import numbering

Flat = TypeVar("Flat", str, list[int])

_CHARACTERS_AT_ONCE = 8_000_000


def describe_texts(runs: Sequence[Run], field: Field, notes: list[str]) -> dict[str, Any]:
    """Each distinct text once, and for each item the numbers of its texts.

    The entries of `predictions` and of `matches` run through all systems for the first item, then for the next.
    """
    items = runs[0].items
    entries = [item for item in items for _ in runs]
    batch = Batch.of(
        list(chain(*zip(*(run.predictions[field] for run in runs), strict=True))),
        [item.references(field) or ("",) for item in entries],  # A VCR test file has no references.
        entries,
        field,
        keep_blanks=True,
    )
    references = batch.references.take(np.arange(0, len(batch), len(runs)))
    try:
        matches = _matches(batch, _meteor_of(runs[0]))
    except InputError as error:
        matches = None
        notes.append(f"the {field}s are not highlighted: {error}")
    return {
        "texts": batch.texts.strings,
        "references": _split(references.values.tolist(), references.offsets),
        "predictions": batch.predictions.tolist(),
        "matches": matches,
        "choices": _choices(runs, field),
    }


def as_accuracy(similarity: str) -> str:
    """What the page calls the score of option matching, which runs keep under the similarity's name."""
    return f"accuracy by {without_folders(similarity)}"


def _matches(batch: Batch, meteor: Meteor) -> dict[str, Any]:
    """METEOR's words of each text; for each entry the place of its best reference, and a digit for each matcher."""
    lengths = np.fromiter(map(len, batch.texts.strings), np.intp)
    characters = sum(int(lengths[texts].sum()) for texts in batch.pairs())
    size = max(1, len(batch) * _CHARACTERS_AT_ONCE // max(1, characters))

    words: dict[str, int] = numbering()
    sentences: dict[str, list[int]] = {}
    by_entry: dict[str, list[Any]] = {"reference": [], "predicted": [], "referenced": []}
    with progress.task(f"Highlighting the {batch.field}s", len(batch)) as advance:
        for shard in (batch.shard(start, start + size) for start in range(0, len(batch), size)):
            alignments = align(shard, meteor.tokenisation, meteor.is_english)
            tokens, best = alignments.tokens, best_pairs(shard, statistics(alignments))
            numbers = np.array([words[word] for word in tokens.words], np.object_)  # Each is then one int, shared.
            numbered = _split(numbers[tokens.sentences.values].tolist(), tokens.sentences.offsets)
            sentences.update(zip(shard.texts.strings, numbered, strict=True))
            by_entry["reference"] += (best - shard.references.offsets[:-1]).tolist()
            by_entry["predicted"] += _digits(alignments.prediction.matchers.take(best))
            by_entry["referenced"] += _digits(alignments.reference.matchers.take(best))
            advance(len(shard))
    # A shard holds no blank prediction.
    return {"words": list(words), "sentences": [sentences.get(text, []) for text in batch.texts.strings], **by_entry}


def _choices(runs: Sequence[Run], field: Field) -> dict[str, Any] | None:
    """The options, and those chosen for each entry: by each metric of option matching, or by the reply itself."""
    prefix, suffix = f"{field}.", ".choice"
    keys = [key for key in runs[0].details if key.startswith(prefix) and key.endswith(suffix)]
    items = range(len(runs[0].items))
    chosen = {
        as_accuracy(key.removeprefix(prefix).removesuffix(suffix)): [
            run.details[key.removesuffix(suffix) + ".tied"][item] or [run.details[key][item]]
            for item in items
            for run in runs
        ]
        for key in keys
        if all(key in run.details for run in runs)
    }
    if field == "answer" and not chosen and any("option" in run.details for run in runs):
        letters = (run.details["option"][item] if "option" in run.details else None for item in items for run in runs)
        most = max((len(each.options) for item in runs[0].items for each in item.choices.values()), default=0)
        places = {letter_of(index): [index] for index in range(most)}
        chosen["reply"] = [places[letter] if letter else [] for letter in letters]
    return {"items": [item.choices.get(field) for item in runs[0].items], "chosen": chosen} if chosen else None


def _meteor_of(run: Run) -> Meteor:
    """As it scored the run, or else as it would have. A run keeps its settings only in its signatures."""
    signatures = [each.signature for each in run.measurements]
    protocol: Protocol = "nlg-eval" if any("|protocol=nlg-eval" in each for each in signatures) else "coco"
    language = language_of([text for item in run.items for text in item.answer + item.rationale])
    meteor = Meteor(settings=Settings(protocol=protocol, language=language))
    if own := next((each for each in signatures if each.startswith("meteor|")), None):
        return replace(meteor, language="other" if "|language=other" in own else "en")
    return meteor


def _digits(matchers: Ragged) -> list[str]:
    return _split((matchers.values + ord("0")).astype(np.uint8).tobytes().decode(), matchers.offsets)


def _split(flat: Flat, offsets: Offsets) -> list[Flat]:
    return [flat[start:stop] for start, stop in pairwise(offsets.tolist())]
