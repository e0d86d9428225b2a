"""e-ViL's automatic explanation score (Kayser et al., 2021). With H for the harmonic mean,

    e-vil-auto = H(BERTScore F1, H(METEOR, ROUGE-L, CIDEr, SPICE))

of the five corpus scores, each on its own scale. e-ViL's script gives them the text without the PTB tokeniser.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viqar_eval.metrics.base import COUNT, Floats, Metric, Reads, Rows, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.bertscore import BertScore
from viqar_eval.metrics.cider import Cider
from viqar_eval.metrics.meteor import Meteor
from viqar_eval.metrics.rouge import RougeL
from viqar_eval.metrics.spice import Spice

DEFAULT_MODEL = "distilbert/distilbert-base-uncased"

# The columns of a row, after the ones. METEOR's statistics fill the rest.
ROUGE_L, CIDER, SPICE, BERTSCORE, METEOR = range(1, 6)


@dataclass(frozen=True)
class EVilAuto(Metric):
    name = "e-vil-auto"
    summary = "e-ViL's harmonic mean of BERTScore, METEOR, ROUGE-L, CIDEr and SPICE"
    bounds = (0.0, 1.13)  # Above 1, since CIDEr runs to 10.
    extra = "neural,spice"
    shard_size = Spice.shard_size

    model: str = DEFAULT_MODEL
    """BERTScore's model. Name a folder to use your own copy of it."""
    corenlp: str | None = None
    """As for `spice`."""

    @property
    def reads(self) -> Reads:
        return "texts"

    @property
    def parts(self) -> list[Metric]:
        """In the order of the columns."""
        settings = replace(self.settings, protocol="nlg-eval")
        return [
            RougeL(settings=settings),
            Cider(settings=settings),
            Spice(corenlp=self.corenlp, settings=settings),
            BertScore(self.model, settings=settings),
            Meteor(settings=settings),
        ]

    def signature(self) -> str:
        return "|".join([self.name, f"revision={self.revision}", *(f"({part.signature()})" for part in self.parts)])

    def prepare(self, corpus: Batch) -> list[Any]:
        return [part.prepare(corpus) for part in self.parts]

    def measure(self, batch: Batch, context: list[Any]) -> Rows:
        measured = [Rows.of(part.measure(batch, own)) for part, own in zip(self.parts, context, strict=True)]
        *means, meteor = (rows.values for rows in measured)
        values = mean_rows(*(part.finalize(rows) for part, rows in zip(self.parts, means, strict=False)), meteor)
        failures = {entry: rows.reasons[entry] for rows in measured for entry in np.flatnonzero(rows.unscored).tolist()}
        return Rows(values, list(map(failures.get, range(len(batch)))))

    @classmethod
    def finalize(cls, totals: Floats) -> Floats:
        rouge_l, cider, spice, bertscore = (
            totals[..., column] / totals[..., COUNT] for column in (ROUGE_L, CIDER, SPICE, BERTSCORE)
        )
        overlap = harmonic_mean(Meteor.finalize(totals[..., METEOR:]), rouge_l, cider, spice)
        return harmonic_mean(overlap, bertscore)


def harmonic_mean(*scores: Floats) -> Floats:
    """0 where any of them is 0 or below.

    >>> harmonic_mean(np.array([0.25, 0.0]), np.array([1.0, 1.0])).tolist()
    [0.4, 0.0]
    """
    with np.errstate(divide="ignore"):
        return np.asarray(len(scores) / np.sum(1 / np.maximum(scores, 0), axis=0))
