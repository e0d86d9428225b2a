"""A metric turns each item into a row of numbers, and its score is a function of the sum of rows.

An item's score, a slice, a bootstrap, a paired test and a shard are then all sums with other weights.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from inspect import getattr_static
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viqar_eval.data.vcr import Rendering
from viqar_eval.metrics.batch import Batch

Floats = NDArray[np.float64]
Protocol = Literal["coco", "nlg-eval"]
Precision = Literal["fp32", "bf16"]
Language = Literal["english", "other", "unspaced"]
"""`unspaced` is written without spaces between words, as Chinese, Japanese and Thai are."""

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


@dataclass(frozen=True)
class Metric(ABC):
    """A small, immutable, picklable value. Its fields are its options; models are loaded elsewhere, once."""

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

    @abstractmethod
    def measure(self, batch: Batch, context: Any) -> Floats:
        """One row for each entry, which depends on that entry and `context` alone."""

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        """The score of each sum of rows, along the last axis. By default, the mean of items."""
        return totals[..., cls.value_column] / totals[..., COUNT]

    @classmethod
    def is_mean(cls) -> bool:
        return getattr_static(cls, "finalize") is getattr_static(Metric, "finalize")

    def notes(self, totals: Floats) -> list[str]:
        """What the user should know about the sum of all rows, such as how many texts were truncated."""
        return []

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


def mean_rows(*columns: ArrayLike) -> Floats:
    """Rows for a mean of items: the column of ones, then the given columns."""
    values = np.column_stack([np.asarray(column, np.float64) for column in columns])
    return np.column_stack([np.ones(len(values)), values])


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, and 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.not_equal(whole, 0))


def _spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
