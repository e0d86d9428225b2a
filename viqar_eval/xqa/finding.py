"""What the explainer found for one question. Pages, drawings and files are all made from this."""

from dataclasses import dataclass
from typing import Literal

from viqar_eval.metrics.base import Floats
from viqar_eval.xqa.graph import Size
from viqar_eval.xqa.query import Query
from viqar_eval.xqa.ranking import ScoredPhrase

LEAD_IN = "The picture shows"

Method = Literal["regions", "graph"]


@dataclass(frozen=True, repr=False, eq=False)
class Finding:
    query: Query
    answer: str
    method: Method
    evidence: list[ScoredPhrase]
    """Regions best first, or the terms of the description in its order."""
    description: str
    """The best region's phrase, or all the terms."""
    attention: str | None
    """What gave the heat map; None where the language model ranked alone."""
    heat: Floats | None
    size: Size | None
    notes: list[str]

    @property
    def rationale(self) -> str:
        """The paper's slot filling, which has a colon for regions and none for a description."""
        return self.description and f"{LEAD_IN}{':' * (self.method == 'regions')} {self.description}."
