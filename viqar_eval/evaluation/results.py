"""What all results have in common."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from viqar_eval.stats.intervals import Bootstrap
from viqar_eval.stats.tally import Tally

if TYPE_CHECKING:
    import pandas as pd

JSON_FORMAT = 1


@dataclass(frozen=True)
class Score:
    """One metric's score of one field, on the metric's own scale."""

    value: float | None
    low: float | None
    high: float | None
    """The ends of the 95% bootstrap interval."""
    signature: str
    """Everything that can change the number."""
    reason: str | None = None
    """Why `value` is None."""
    count: int | None = None
    """The number of items behind the score, if there is a correctness rule or the metric leaves items out."""
    unscored: int | None = None
    """If there are any, the number of items that the metric failed to score. They are left out of `value`."""

    @classmethod
    def of(cls, tally: Tally, bootstrap: Bootstrap, count: int | None = None) -> "Score":
        found = bootstrap.score(tally)
        no_items = "no answer is right" if "|correct=" in tally.signature else "no item counts towards it"
        reason = tally.reason or no_items if found.value is None else None
        return cls(found.value, found.low, found.high, tally.signature, reason, count)

    def to_dict(self) -> dict[str, Any]:
        optional = ("reason", "count", "unscored")
        return {key: value for key, value in asdict(self).items() if value is not None or key not in optional}


Scores = dict[str, dict[str, Score]]
"""By field, then by metric."""


def plain_scores(scores: Scores) -> dict[str, dict[str, dict[str, Any]]]:
    return {name: {metric: score.to_dict() for metric, score in each.items()} for name, each in scores.items()}


class Tabular(ABC):
    """A result that is a table: in CSV, in pandas and in a notebook."""

    @abstractmethod
    def to_records(self) -> list[dict[str, Any]]: ...

    def to_frame(self) -> "pd.DataFrame":
        """The rows that `--format csv` prints."""
        import pandas as pd

        return pd.DataFrame(self.to_records())

    def __repr__(self) -> str:
        return self._shown().to_string(index=False, float_format="{:.4f}".format, na_rep="")

    def _repr_html_(self) -> str:
        return self._shown().to_html(index=False, float_format="{:.4f}".format, na_rep="")

    def _shown(self) -> "pd.DataFrame":
        return self.to_frame().drop(columns="signature", errors="ignore").dropna(axis="columns", how="all")
