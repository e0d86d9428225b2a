"""Prediction files: which keys hold their ids and texts, and whether they are predictions at all."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.datasets import recognise
from viqar_eval.data.doubts import check_picked, refuse_if_beside_a_reply, refuse_if_vague
from viqar_eval.data.references import References
from viqar_eval.data.result_files import recognise_results
from viqar_eval.data.tables import ROW, Source, Table, read_table
from viqar_eval.data.values import filtered, is_chat, is_list, unpacked
from viqar_eval.errors import InputError, first_few

_SAMPLE = 200


@dataclass(frozen=True)
class Predictions:
    table: Table
    kind: str
    """The tool whose format it has, if any."""
    keys: keys.Keys
    settled: dict[str, str]
    """The keys that the user or the format decided, rather than their names."""
    is_filtered: bool
    """It has every key of `--where` itself."""
    is_references_too: bool
    may_be_one_field: bool
    """Its lone text has a key that does not say whether it is a whole reply, as `response` would."""

    def key(self, meaning: str) -> str | None:
        return self.keys.get(meaning, [None])[0]

    @property
    def text_keys(self) -> dict[str, str]:
        """The key of the answer and of the rationale, or of a lone unnamed text."""
        return {meaning: self.keys[meaning][0] for meaning in keys.TEXTS if meaning in self.keys}


def read_predictions(
    source: Source, picked: Mapping[str, str], where: Mapping[str, object], references: References | None = None
) -> Predictions:
    """`where` keeps only some records. Each of its keys must be in this file or in the references."""
    whole = read_table(source, "predictions", [*picked.values(), *where])
    theirs = references.all_keys if references else []
    is_apart = references is not None and not _holds_both_sides(source, whole, references)
    # The model's own `answer` must not choose the items that it is scored on.
    usable = [key for key in where if whole.has(key) and not (is_apart and _is_text_or_id(key))]
    own = {key: value for key, value in where.items() if key in usable or key not in theirs}
    known = recognise_results(table := filtered(whole, own))
    table = known.table if all(map(known.table.has, filter(None, picked.values()))) else table
    check_picked(table, picked, "predictions")

    settled = {meaning: key for meaning, key in known.keys.items() if not key or table.has(key)}
    if any(map(picked.get, keys.TEXTS)):
        settled = {meaning: key for meaning, key in settled.items() if meaning in ("id", "question")}
    free = _keys_beside_a_dataset(table)
    is_references_too = references is not None and _holds_both_sides(source, table, references)
    if references:
        settled |= _shared_id(table, references)
        free = [key for key in _keys_left_by(references, table, picked) if key in free] if is_references_too else free
    settled |= picked
    chosen = keys.choose(free, "predictions", settled, table.name)
    is_named = keys.TEXT in settled or keys.names(chosen.get(keys.TEXT, [""])[0], keys.TEXT, "predictions", slice(1, 2))
    is_open = keys.TEXT in chosen and not (is_named or _are_samples(source))
    predictions = Predictions(table, known.name, chosen, settled, len(own) == len(where), is_references_too, is_open)
    _require_predictions(predictions)
    accounted_for = chosen | {"theirs": [key for key in table.keys if key not in free]}
    refuse_if_vague(table, accounted_for, settled, "predictions")
    refuse_if_beside_a_reply(table, accounted_for, settled)
    return predictions


def _is_text_or_id(key: str) -> bool:
    return any(keys.names(key, meaning, "predictions") for meaning in ("id", *keys.TEXTS))


def _are_samples(source: Source) -> bool:
    """Texts that a program hands over without keys are replies, so that a `Scorer` reads them alike in any batch."""
    if isinstance(source, Mapping):
        return not isinstance(next(iter(source.values())), dict)
    return isinstance(source, list | tuple) and not isinstance(source[0], dict)


def _keys_beside_a_dataset(table: Table) -> list[str]:
    """Where a model's output was added to a known dataset's records, the dataset's own texts are no predictions."""
    dataset = recognise(table)
    has_output = any(keys.names(key, keys.TEXT, "predictions", slice(2)) for key in table.keys)
    own = {*dataset.marks, *dataset.keys.values()} if has_output else {dataset.keys.get("question")}
    return [
        key
        for key in table.keys
        if key not in own or not any(keys.names(key, each, "predictions") for each in keys.TEXTS)
    ]


def _shared_id(table: Table, references: References) -> dict[str, str]:
    """The references' id key is the id here too, if there is such a key."""
    candidates = [f"doc.{references.id_key}", references.id_key] if references.id_key not in (None, ROW) else []
    return next(({"id": key} for key in candidates if key and table.has(key)), {})


def _holds_both_sides(source: Source, table: Table, references: References) -> bool:
    """A file that is given twice is taken to. An object with nothing but references is scored against itself."""
    theirs = references.source
    if isinstance(source, str | os.PathLike) and isinstance(theirs, str | os.PathLike):
        return os.path.isfile(source) and os.path.isfile(theirs) and os.path.samefile(source, theirs)  # noqa: PTH121
    return source is theirs and bool(set(table.keys).difference(*references.keys.values()))


def _keys_left_by(references: References, table: Table, picked: Mapping[str, str]) -> list[str]:
    """In one file that holds both sides, no key is on both unless the user puts it there twice."""
    theirs = {key: meaning for meaning in keys.TEXTS for key in references.keys.get(meaning, [])}
    for key in filter(theirs.__contains__, picked.values()):
        if key not in references.picked.values():
            raise InputError(
                f"{table.name}: {key!r} would be scored against itself; name the references with "
                f"--ref-key {theirs[key]}=KEY, where KEY is one of {first_few(table.keys, 12)}"
            )
    return [key for key in table.keys if key not in theirs]


def _require_predictions(predictions: Predictions) -> None:
    table = predictions.table
    if not predictions.text_keys and predictions.is_references_too:
        raise InputError(
            f"{table.name} is given twice, and its keys ({first_few(table.keys, 12)}) do not tell the two sides apart; "
            "name them with --pred-key text=KEY and --ref-key text=KEY"
        )
    dataset = recognise(table)
    if dataset.allows_subset or (dataset.marks and not predictions.text_keys):
        raise _swapped(table, f"is an annotation file of {dataset.title}")
    if not predictions.text_keys:
        raise InputError(
            f"{table.name}: none of its keys ({first_few(table.keys, 12)}) names a prediction; pick one with "
            "--pred-key text=KEY for a whole reply, or with --pred-key answer=KEY or --pred-key rationale=KEY"
        )
    for key in predictions.text_keys.values():
        sample = map(unpacked, table.only(range(min(_SAMPLE, len(table.records)))).column(key))
        lists = [list(value) for value in sample if is_list(value) and len(value) > 1 and not is_chat(value)]
        if 2 * sum(map(_are_references, lists)) > len(lists):
            raise _swapped(table, f"has several texts for an item under {key!r}, as references do")
        if lists and not any(isinstance(entry, str) or is_list(entry) for entries in lists for entry in entries):
            raise InputError(f"{table.name}: {key!r} holds lists of numbers; decode the token ids into text first")


def _are_references(entries: list[Any]) -> bool:
    """Tell references from tokens: they are sentences, records, or one answer many times."""
    texts = [entry for entry in entries if isinstance(entry, str)]
    is_wordy = any(isinstance(entry, dict) for entry in entries) or any(" " in text.strip() for text in texts)
    return is_wordy or (len(texts) == len(entries) and texts.count(texts[0]) >= (4 if len(texts) == 10 else len(texts)))


def _swapped(table: Table, evidence: str) -> InputError:
    return InputError(f"{table.name} {evidence}. Are the two files swapped? Predictions come first")
