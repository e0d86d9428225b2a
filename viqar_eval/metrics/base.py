"""A metric turns each item into a row of numbers, and its score is a function of the sum of rows.

An item's score, a slice, a bootstrap, a paired test and a shard are then all sums with other weights.
"""

import dataclasses
import platform
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import getattr_static
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viqar_eval.data.vcr import Rendering
from viqar_eval.metrics.batch import Batch
from viqar_eval.store import content_digest
from viqar_eval.text.language import Language
from viqar_eval.version import __version__

Floats = NDArray[np.float64]
Protocol = Literal["coco", "nlg-eval"]
Precision = Literal["fp32", "bf16"]
Reads = Literal["texts", "item", "image"]
"""The prediction and its references alone; those and the rest of the item; all that and the item's image."""

COUNT = 0
"""In the rows of a metric that is a mean of items, the column of ones."""


@dataclass(frozen=True)
class Settings:
    """What one command sets for all of its metrics."""

    protocol: Protocol = "coco"
    device: str = "auto"
    precision: Precision = "fp32"
    rendering: Rendering = dataclasses.field(default_factory=Rendering)
    ref_keys: tuple[tuple[str, str], ...] = ()
    """How the references were read, for a metric that reads more of them."""
    images: str | None = None
    """The folder of the items' images, for a metric that looks at them."""
    language: Language = "english"
    """That of the references."""


@dataclass(frozen=True, eq=False)
class Rows:
    """What `measure` returns if it gives reasons. A row that holds NaN leaves its entry unscored.

    Examples:
        >>> rows = Rows(mean_rows([1.0, np.nan]), ["it names the dog", "the server refused"])
        >>> rows.unscored.tolist()
        [False, True]
    """

    values: Floats
    reasons: Sequence[str | None]
    """For each entry, in words: why it has this score, or why it has none."""

    @classmethod
    def of(cls, measured: "Floats | Rows") -> "Rows":
        """Whatever `measure` returned."""
        return measured if isinstance(measured, Rows) else cls(measured, [None] * len(measured))

    @cached_property
    def unscored(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isfinite(self.values).all(axis=1))


@dataclass(frozen=True)
class Metric(ABC):
    """The base of every metric. A metric is a small, immutable value that can be pickled.

    Its dataclass fields are its options. Its models are loaded elsewhere, once in each process.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    """One line for `viqar-eval metrics`."""
    revision: ClassVar[int] = 1
    """Raised whenever a number could change. Saved runs hold rows, so their layout must stay."""
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    extra: ClassVar[str | None] = None
    """The optional install that it needs."""
    shard_size: ClassVar[int | None] = None
    """Set by slow metrics, which are measured in blocks of entries: in bounded memory, and resumably."""
    uses_protocol: ClassVar[bool] = False
    value_column: ClassVar[int] = 1

    settings: Settings = dataclasses.field(default=Settings(), kw_only=True)

    def prepare(self, corpus: Batch) -> Any:
        """Whatever needs all the references at once. It must pickle, and may not read the predictions."""
        return None

    @property
    def reads_corpus(self) -> bool:
        """Whether an item's row depends on the other items, through `prepare`."""
        return type(self).prepare is not Metric.prepare

    @property
    def is_stored(self) -> bool:
        """Whether the store keeps its scored rows, so that `measure` is given only the entries that are new.

        A plug-in's code can change while its signature stays, so a plug-in must ask for this itself.
        """
        return self.shard_size is not None and type(self).__module__.startswith("viqar_eval.")

    @property
    def reads(self) -> Reads:
        """The most that `prepare` and `measure` read. The less it is, the more often the store can answer."""
        return "image"

    @abstractmethod
    def measure(self, batch: Batch, context: Any) -> Floats | Rows:
        """One row for each entry, which depends on that entry and `context` alone.

        - A row that holds NaN is a failure, such as a reply that cannot be read. The item is *unscored*: it is left
          out of the score, counted beside it, fails a gate, and is tried again by the next run.
        - A row of zeros, its count included, leaves out an item that the metric's definition does not cover.
        - To give reasons in words, for any of the entries, return `Rows`.
        - If nothing can be scored, raise `MissingError` or `UndefinedScoreError`.
        """

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        """The score of each sum of rows, along the last axis. By default, the mean of items."""
        return totals[..., cls.value_column] / totals[..., COUNT]

    @classmethod
    def is_mean(cls) -> bool:
        return getattr_static(cls, "finalize") is getattr_static(Metric, "finalize")

    def notes(self, totals: Floats) -> list[str]:
        """What the user should know about the sum of all scored rows, such as how many texts were truncated."""
        return []

    def observed(self, totals: Floats) -> str | None:
        """A word for the signature, where only the sum of all scored rows tells in which way they were made."""
        return None

    def fingerprint(self) -> Mapping[str, str]:
        """The digest or revision of each file behind the numbers, and the precision if it matters.

        A key that is also an option takes its place in the signature, so that a path does not appear there.
        Raises `MissingError` if a file cannot be had.
        """
        return {}

    @property
    def label(self) -> str:
        """Its key in the results when it is passed as an object, rather than typed."""
        return self.name

    @property
    def rows_key(self) -> Hashable:
        """Metrics with equal keys have the same rows, which are then measured once."""
        return self

    @classmethod
    def option_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.name != "settings"]

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.option_names()}

    def signature(self) -> str:
        """Everything that can change a number, and nothing else."""
        parts = {
            "revision": self.revision,
            "protocol": self.settings.protocol if self.uses_protocol else None,
            **self.options,
            **self.fingerprint(),
        }
        spelt = (f"{key}={_spell(value)}" for key, value in parts.items() if value is not None)
        return "|".join([self.name, *spelt])

    def store_key(self) -> bytes:
        """What its stored work rests on, apart from the items."""
        # Whether a lower precision is granted depends on the hardware, and machines may share a home folder.
        machine = None if self.settings.precision == "fp32" else platform.node()
        return content_digest((__version__, self.signature(), dataclasses.replace(self.settings, images=None), machine))


def mean_rows(*columns: ArrayLike) -> Floats:
    """Rows for a mean of items: the column of ones, then the given columns."""
    values = np.column_stack([np.asarray(column, np.float64) for column in columns])
    return np.column_stack([np.ones(len(values)), values])


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, and 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.not_equal(whole, 0))


def _spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
