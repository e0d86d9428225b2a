"""A system: its predictions, read and paired with the references, with an account of how."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Literal

from viqar_eval.data import keys
from viqar_eval.data.doubts import (
    doubt_about_labels,
    refuse_if_copied,
    refuse_if_indices,
    refuse_if_labels,
    refuse_if_letters,
    refuse_if_split_differently,
)
from viqar_eval.data.matching import RowOfEach, match
from viqar_eval.data.predictions import Predictions, read_predictions
from viqar_eval.data.records import FIELDS, Field, Item, Reading
from viqar_eval.data.references import References, read_references
from viqar_eval.data.replies import options_of, stated_letter
from viqar_eval.data.replies.options import named_option
from viqar_eval.data.replies.reader import ReadTexts, ReplyReader
from viqar_eval.data.tables import Source
from viqar_eval.data.values import as_lines, as_text, convert, is_list, unpacked
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, counted, first_few

Missing = Literal["error", "empty", "skip"]


@dataclass(frozen=True)
class System:
    """One system's predictions beside the items that they answer, in the order of the reference file."""

    name: str
    references: References
    items: list[Item]
    predictions: dict[Field, list[str]]
    notes: list[str]
    reading: Reading
    details: dict[str, list[Any]]
    """Columns of the item table: the raw reply, the option that was read from it, and whether it was unread."""
    answer_options: list[int | None] | None
    """The option that each reply names, if reading it has told."""
    answers_by_letter: bool

    def named_options(self, field: Field) -> list[int | None]:
        if field == "answer" and self.answer_options is not None:
            return self.answer_options
        pairs = zip(self.predictions[field], self.items, strict=True)
        return [named_option(stated_letter(text), options_of(item, field), not item.objects) for text, item in pairs]


@dataclass(frozen=True)
class Reader:
    """Reads predictions and references with one set of options."""

    missing: Missing | None = None
    """By default an error, unless the dataset's own tool skips them."""
    only_field: Field | None = None
    replies: ReplyReader = field(default_factory=ReplyReader)
    pred_keys: Mapping[str, str] = field(default_factory=dict)
    ref_keys: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, object] = field(default_factory=dict)
    rendering: Rendering = field(default_factory=Rendering)
    dataset: str | None = None
    is_in_training: bool = False
    """Distributed evaluation pads its last batch with repeated ids, and an early checkpoint may answer anything."""

    @property
    def selections(self) -> list[str]:
        """The options that chose records or renamed answers, as they are typed."""
        given = {"--where": self.where, "--label": self.replies.labels}
        return [f"{name} {key}={as_text(value)}" for name, pairs in given.items() for key, value in pairs.items()]

    def references(self, source: Source) -> References:
        return read_references(source, self.ref_keys, self.rendering, self.where, self.dataset)

    def references_for(self, predictions: Source, source: Source) -> References:
        """If the references are at fault because the files are swapped, the predictions will say so."""
        try:
            return self.references(source)
        except InputError:
            if predictions is not source:
                self.predictions(predictions)
            raise

    def predictions(self, source: Source, references: References | None = None) -> Predictions:
        return read_predictions(source, self.pred_keys, self.where if references else {}, references)

    def system(
        self, source: Source, references: References, fields: Sequence[Field] | None = None, chooses: bool = False
    ) -> System:
        """Join a source to the references.

        Args:
            fields: Stands in for the references' own, where their texts are not needed.
            chooses: The answers are to choose among options, so a text that is meant for that is the answer.
        """
        predictions = self.predictions(source, references)
        if chooses and "choice" in predictions.keys:
            predictions = replace(predictions, keys=predictions.keys | {"answer": predictions.keys["choice"]})
        rows, method, notes = match(predictions, references, self.is_in_training)
        indices = self._settle_missing(rows, predictions, references, notes)
        items, rows = [references.items[index] for index in indices], [rows[index] for index in indices]

        columns = self._columns(predictions, items, rows)
        refuse_if_copied(predictions.table, predictions.keys, predictions.settled, columns, items)
        available = self._available_fields(predictions, references, fields)
        preferred = references.preferred_part(self.only_field)
        texts = self.replies.read(columns, predictions, items, available, self.only_field, preferred)
        scored = self._scored_fields(texts, predictions, references, available, notes)
        if self.only_field is None and "rationale" in scored and keys.TEXT in columns:
            refuse_if_labels(predictions.table, predictions.keys, predictions.settled, scored["rationale"])
        if "answer" in scored:
            refuse_if_letters(scored["answer"], items, references.name)
            refuse_if_indices(scored["answer"], items)
            if texts.options is None and (doubt := doubt_about_labels(scored["answer"], items, self.replies.labels)):
                if not self.is_in_training:
                    raise InputError(doubt)
                notes.append(doubt)
            if texts.are_letters and not references.dataset.orders_options:
                raise InputError(
                    f"most answers are letters, but {references.dataset.title} gives its options no order; give their "
                    "texts, or references that list each question's `choices` in the order that the model saw"
                )
        if references.language == "other":
            refuse_if_split_differently(scored, items)
        if fields is None:
            for name in scored:
                references.require(name, indices)

        if chooses:  # Similarity decides where a reply names no option.
            texts.details.pop("unread", None)
        if unread := sum(texts.details.get("unread", ())):
            method += f"; {counted(unread, 'reply', 'replies')} could not be read and scored 0"
            if "aokvqa-accuracy" in (references.dataset.accuracies or ()):
                method += " as a choice"
                notes.append("an answer that names no option still counts as a direct answer")
            notes.append(f"{counted(unread, 'reply is', 'replies are')} unread; `score --unread` lists them")
            if texts.options is not None and not any(item.choices for item in items):
                notes.append(
                    f"{references.name} gives only letters, so a reply that gives an option's text is unread; "
                    "if it has the options, name them with --ref-key choices=KEY"
                )
        stem = PurePath(predictions.table.name.removesuffix(".gz")).stem
        reading = self._reading(predictions, references, scored, method, texts)
        notes += texts.notes + _notes_on_copies(scored, items, references)
        return System(stem, references, items, scored, notes, reading, texts.details, texts.options, texts.are_letters)

    def _settle_missing(
        self, rows: RowOfEach, predictions: Predictions, references: References, notes: list[str]
    ) -> list[int]:
        """The indices of the items to score."""
        absent = [item.id for item, row in zip(references.items, rows, strict=True) if row is None]
        missing = self.missing or ("skip" if references.dataset.allows_subset else "error")
        if absent and (missing == "error" or len(absent) == len(rows)):
            raise InputError(
                f"{predictions.table.name} lacks {counted(len(absent), 'id')} of {references.name}: "
                f"{first_few(absent)}; --missing empty scores them 0, and --missing skip leaves them out"
            )
        if absent and missing == "empty":
            notes.append(f"{counted(len(absent), 'id has', 'ids have')} no prediction and scored as empty")
        elif absent:
            notes.append(f"scored the {len(rows) - len(absent):,} of {len(rows):,} items that have a prediction")
        return [index for index, row in enumerate(rows) if row is not None or missing == "empty"]

    def _columns(self, predictions: Predictions, items: list[Item], rows: RowOfEach) -> dict[str, list[str]]:
        """The raw texts of each meaning, in the order of the items."""
        # In the order of the items, but a fault is still named by its own line.
        answered = [index for index, row in enumerate(rows) if row is not None]
        table = predictions.table.only([row for row in rows if row is not None])
        ids, objects = [items[index].id for index in answered], [items[index].objects for index in answered]
        columns = {}
        for meaning in filter(predictions.keys.__contains__, (*keys.TEXTS, "choice")):
            (key,) = predictions.keys[meaning]
            texts = iter(convert(table, ids, key, self._text, table.column(key), objects))
            columns[meaning] = ["" if row is None else next(texts) for row in rows]
        return columns

    def _text(self, value: Any, objects: tuple[str, ...]) -> str:
        """One prediction, in any form that a record may hold it."""
        if (
            isinstance(value, dict)
            and any(keys.names(key, "rationale", "predictions", slice(3)) for key in value)
            and len(value) > 1
        ):
            return json.dumps(value, default=str)  # A reply that was asked for as JSON, and then parsed.
        if (type(value) is str and value[-1:] != "]") or not is_list(value := unpacked(value)):
            return as_lines(value)
        entries = list(value)
        # pycocoevalcap and lmms-eval wrap a prediction in a list, and a chat ends with the model's message.
        if entries and (isinstance(entries[-1], dict) or (len(entries) == 1 and isinstance(entries[0], str))):
            return as_lines(entries[-1])
        return self.rendering.text(entries, objects)

    def _available_fields(
        self, predictions: Predictions, references: References, fields: Sequence[Field] | None
    ) -> Sequence[Field]:
        if not (available := fields or references.fields):
            raise InputError(f"{references.name} has no reference text to score against")
        if not references.is_unnamed or self.only_field:
            return available
        named = [name for name in FIELDS if name in predictions.keys]
        if len(named) == 2:
            raise InputError(
                f"{references.name} does not say whether it holds answers or rationales; say so with --field"
            )
        return ["answer"] if (guess := references.guess_field()) == "answer" else named or [guess]

    def _scored_fields(
        self,
        texts: ReadTexts,
        predictions: Predictions,
        references: References,
        available: Sequence[Field],
        notes: list[str],
    ) -> dict[Field, list[str]]:
        ours, theirs = predictions.table.name, references.name
        wanted = [self.only_field] if self.only_field else FIELDS
        scored = {name: texts.fields[name] for name in wanted if name in texts.fields and name in available}
        if not scored:
            raise InputError(
                f"nothing to score: {ours} has {' and '.join(texts.fields)}, {theirs} has {' and '.join(available)}"
                + (f", and --field is {self.only_field}" if self.only_field else "")
                + f"; if {(key := next(iter(predictions.text_keys.values())))!r} holds whole replies, "
                f"say so with --pred-key text={key}"
            )
        for name in wanted:
            if name in predictions.keys and name in texts.fields and name not in available:
                notes.append(f"{theirs} has no {name}s, so the predicted ones are not scored")
            elif name not in texts.fields and len(available) == 2:
                notes.append(f"{ours} has no {name}s, so only the other field is scored")
        return scored

    def _reading(
        self,
        predictions: Predictions,
        references: References,
        scored: Mapping[Field, object],
        method: str,
        texts: ReadTexts,
    ) -> Reading:
        dataset, pairs = references.dataset, []
        lone = next(iter(predictions.text_keys.values()))
        for name in scored:
            ours = f"the {name} in {lone!r}" if texts.are_replies else repr(predictions.key(name))
            theirs = [repr(key) for key in references.keys.get(name) or references.keys.get(keys.TEXT, [])]
            pairs.append(f"{ours} against {first_few(theirs, 3) or 'the right option'}")
        kinds = " with ".join(filter(None, dict.fromkeys([predictions.kind, dataset.title if dataset.marks else ""])))
        method += f"; with {' '.join(self.selections)}" if self.selections else ""
        summary = f"Read {' and '.join(pairs)}{f' ({kinds})' if kinds else ''}; {method}."
        picked = [f"{meaning}={key}" for meaning, key in sorted(self.pred_keys.items()) if meaning in keys.TEXTS]
        rules = {"dataset": dataset.name, "texts": texts.rule, "--pred-key": " ".join(picked) or "none"}
        if self.replies.labels:
            rules["--label"] = " ".join(map("=".join, sorted(self.replies.labels.items())))
        title = dataset.title if dataset.marks else PurePath(references.name.removesuffix(".gz")).stem
        return Reading(summary, rules, title, len(references.items), self.selections)


_TOO_MANY_FOR_LUCK = 50


def _notes_on_copies(scored: Mapping[Field, list[str]], items: list[Item], references: References) -> list[str]:
    notes = [
        f"every predicted {name} is one of its references, word for word"
        for name, texts in scored.items()
        if len(texts) >= _TOO_MANY_FOR_LUCK
        and all(text in item.references(name) for text, item in zip(texts, items, strict=True))
    ]
    if not references.is_unnamed and all(
        item.choices and item.answer and item.answer == item.rationale for item in items
    ):
        notes.append(f"the rationales of {references.name} only repeat its answers, so their scores mean nothing")
    return notes
