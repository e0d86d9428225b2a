"""Pairing a system's predictions with the references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from viqar_eval.data import keys
from viqar_eval.data.matching import Rows, match
from viqar_eval.data.predictions import Predictions, read_predictions, split_at_because
from viqar_eval.data.records import FIELDS, Field, System, are_labels
from viqar_eval.data.references import References, read_references
from viqar_eval.data.tables import Source
from viqar_eval.data.values import as_text, convert, unpacked
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, counted, first_few

Missing = Literal["error", "empty"]

_TOO_MANY_FOR_LUCK = 50


@dataclass(frozen=True)
class Reader:
    """Reads predictions and references with one set of options."""

    missing: Missing = "error"
    only_field: Field | None = None
    split_because: bool = True
    pred_keys: Mapping[str, str] = field(default_factory=dict)
    ref_keys: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    rendering: Rendering = field(default_factory=Rendering)
    allow_subset: bool = False
    """Score the items that have a prediction, as COCO's annotation files always allow."""

    def references(self, source: Source) -> References:
        return read_references(source, self.ref_keys, self.rendering, self.where)

    def references_for(self, predictions: Source, source: Source) -> References:
        """If the references are at fault because the files are swapped, the predictions will say so."""
        try:
            return self.references(source)
        except InputError:
            self.predictions(predictions)
            raise

    def predictions(self, source: Source, references: References | None = None) -> Predictions:
        return read_predictions(source, self.pred_keys, self.where, references.id_key if references else None)

    def system(self, source: Source, references: References, fields: Sequence[Field] | None = None) -> System:
        """Join a source to the references. `fields` stands in for theirs where options are matched instead."""
        predictions = self.predictions(source, references)
        notes = [*predictions.notes, *references.notes]
        rows = self._settle_missing(match(predictions, references, notes), predictions, references, notes)
        texts = self._texts(predictions, references, rows)
        by_field = self._assign(texts, predictions, references, fields or references.fields, notes)
        if fields is None:
            for name in by_field:
                references.require(name, list(rows))
        aligned = {
            name: ["" if row is None else column[row] for row in rows.values()] for name, column in by_field.items()
        }
        stem = PurePath(predictions.table.name.removesuffix(".gz")).stem
        system = System(stem, [references.items[index] for index in rows], aligned, notes)
        _check_for_copied_references(system, predictions)
        return system

    def _settle_missing(self, rows: Rows, predictions: Predictions, references: References, notes: list[str]) -> Rows:
        absent = [references.items[index].id for index, row in rows.items() if row is None]
        if absent and self.missing == "empty":
            notes.append(f"{counted(len(absent), 'id has', 'ids have')} no prediction and scored as empty")
        elif absent and (references.is_coco or self.allow_subset):
            notes.append(f"scored the {len(rows) - len(absent):,} of {len(rows):,} items that have a prediction")
            return {index: row for index, row in rows.items() if row is not None}
        elif absent:
            raise InputError(
                f"{predictions.table.name} lacks {counted(len(absent), 'id')} of {references.name}: "
                f"{first_few(absent)}; --missing empty scores them 0"
            )
        return rows

    def _texts(self, predictions: Predictions, references: References, rows: Rows) -> dict[str, list[str]]:
        table = predictions.table
        objects: list[tuple[str, ...]] = [()] * len(table.records)
        for index, row in rows.items():
            if row is not None:
                objects[row] = references.items[index].objects
        return {
            meaning: convert(table, predictions.ids, key, self._text, table.column(key), objects)
            for meaning, key in predictions.text_keys.items()
        }

    def _text(self, value: object, objects: tuple[str, ...]) -> str:
        """One prediction, in any form that a record may hold it."""
        if type(value := unpacked(value)) is str:
            return as_text(value)
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str | dict):
            return as_text(value[0])  # pycocoevalcap wraps each prediction in a list.
        return self.rendering.text(value, objects)

    def _assign(
        self,
        texts: dict[str, list[str]],
        predictions: Predictions,
        references: References,
        available: Sequence[Field],
        notes: list[str],
    ) -> dict[Field, list[str]]:
        """Decide which texts are answers and which rationales."""
        ours, theirs = predictions.table.name, references.name
        if not available:
            raise InputError(f"{theirs} has no reference text to score against")
        has_both = len(available) == 2 and not references.is_unnamed
        lone = next(iter(texts.values())) if len(texts) == 1 else None
        parts = split_at_because(lone) if lone and self.split_because else None
        if parts and (reason := self._reason_not_to_split(predictions, references, has_both)):
            notes.append(f"predictions are shaped ANSWER because EXPLANATION but scored whole: {reason}")
            parts = None
        if parts:
            notes.append("predictions were split at the first 'because'; --no-split-because keeps them whole")
            texts = dict(zip(FIELDS, parts, strict=True))
        elif keys.TEXT in texts:
            texts = {self._field_of_lone_text(ours, references, available): texts[keys.TEXT]}
        elif references.is_unnamed and lone is None and not self.only_field:
            raise InputError(f"{theirs} does not say whether it holds answers or rationales; say so with --field")

        wanted = [self.only_field] if self.only_field else FIELDS
        by_field = {name: texts[name] for name in wanted if name in texts and name in available}
        if not by_field:
            raise InputError(
                f"nothing to score: {ours} has {' and '.join(texts)}, {theirs} has {' and '.join(available)}"
                + (f", and --field is {self.only_field}" if self.only_field else "")
                + f"; --pred-key {available[-1]}={next(iter(predictions.text_keys.values()))} pairs them"
            )
        for name in wanted:
            if name in texts and name not in available:
                notes.append(f"{theirs} has no {name}s, so the predicted ones are not scored")
            elif name not in texts and has_both:
                notes.append(f"{ours} has no {name}s, so only the other field is scored")
        return by_field

    def _reason_not_to_split(self, predictions: Predictions, references: References, has_both: bool) -> str | None:
        if not has_both:
            return f"{references.name} has one field"
        is_named = list(predictions.text_keys.values()) == [self.only_field]
        # Some tools save a model's whole output as `answer`, and no label holds a reason.
        if is_named and not (self.only_field == "answer" and are_labels([item.answer for item in references.items])):
            return f"both their key and --field call them {self.only_field}s"
        return None

    def _field_of_lone_text(self, file: str, references: References, available: Sequence[Field]) -> Field:
        if self.only_field:
            return self.only_field
        if references.is_unnamed:
            return references.guess_field()
        if len(available) == 1:
            return available[0]
        raise InputError(
            f"{file} has one text per item, and {references.name} has both answers and rationales; "
            "say which it holds with --field answer or --field rationale"
        )


def _check_for_copied_references(system: System, predictions: Predictions) -> None:
    """People save predictions by adding their model's output to a copy of the reference's record."""
    for name, texts in system.predictions.items():
        if all(text in item.references(name) for text, item in zip(texts, system.items, strict=True)):
            if predictions.rival_key:
                raise InputError(
                    f"{predictions.table.name}: its {name}s are the references themselves; if the predictions are "
                    f"under {predictions.rival_key!r}, say so with --pred-key text={predictions.rival_key}"
                )
            if len(texts) >= _TOO_MANY_FOR_LUCK:
                system.notes.append(f"every predicted {name} is one of its references, word for word")
