"""What a dataset must say about itself. The defaults are the general reader, for files of no known shape."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from string import ascii_lowercase
from typing import ClassVar

from viqar_eval.data.keys import TEXT, fold, names
from viqar_eval.data.tables import Table


class Dataset:
    name: ClassVar[str] = "general"
    title: ClassVar[str] = "references"
    """As papers write it."""
    summary: ClassVar[str] = "Any other table, read by the names of its keys"
    marks: ClassVar[frozenset[str]] = frozenset()
    """A file that has all these keys is this dataset."""
    keys: ClassVar[Mapping[str, str]] = {}
    """The key of each meaning, or "" for none. A meaning that is not settled here is found by its usual names."""
    context: ClassVar[str] = ""
    """The key of a text that its own prompt shows beside the question."""
    deferred: ClassVar[tuple[str, ...]] = ()
    """Keys of long lists, whose entries are decoded only if they are used."""
    image_folders: ClassVar[tuple[str, ...]] = ()
    """Where its images usually lie, beside the file."""
    accuracies: ClassVar[tuple[str, ...] | None] = None
    """The official metrics of its answers. With None, the answers themselves decide."""
    rules: ClassVar[Mapping[str, str]] = {}
    """What `--correct nlx-gpt` and `--correct e-vil` stand for here, where that is not their usual rule."""
    orders_options: ClassVar[bool] = True
    """Its file gives the options an order, so that a letter names the same one for everybody."""
    has_gaps: ClassVar[bool] = False
    """Some items have no rationale, and are left out of its scores."""
    allows_subset: ClassVar[bool] = False
    """Its own tool scores whichever items have a prediction."""
    has_letter_columns: ClassVar[bool] = False
    """Columns A, B and so on are its options. In another file they might be systems, side by side."""

    def recognises(self, table: Table) -> bool:
        return self.marks.issubset(table.keys)

    def reshape(self, table: Table) -> Table:
        """One record for each item, with its options in one list."""
        if not (columns := self._option_columns(table)):
            return table
        records = []
        for record in table.records:
            options = [record.get(column) for column in columns]
            while options and options[-1] in (None, ""):  # This question has fewer options than others.
                options.pop()
            records.append(record | {"choices": options})
        return replace(table, records=records)

    def _option_columns(self, table: Table) -> list[str]:
        if any(names(key, "choices", "references") for key in table.keys):
            return []
        spelled = {fold(key): key for key in table.keys}
        for prefix in "option", "choice", "":
            folded = takewhile(spelled.__contains__, (prefix + letter for letter in ascii_lowercase))
            columns = [spelled[name] for name in folded]
            if columns[1:] and (prefix or self.has_letter_columns or _answers_fit(table, columns)):
                return columns
        return []


def _answers_fit(table: Table, columns: list[str]) -> bool:
    """Each reference answer is a letter, or what one of these columns holds."""
    answers = [key for key in table.keys if any(names(key, meaning, "references") for meaning in ("answer", TEXT))]
    return all(
        str(record.get(key) or "").strip("() ").lower() in ("", *ascii_lowercase)
        or record[key] in map(record.get, columns)
        for key in answers
        for record in table.records
    )
