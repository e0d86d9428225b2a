"""What a dataset must say about itself. The defaults are the general reader, for files of no known shape."""

from collections.abc import Mapping
from typing import ClassVar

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

    def recognises(self, table: Table) -> bool:
        return self.marks.issubset(table.keys)

    def reshape(self, table: Table) -> Table:
        """One record for each item."""
        return table
