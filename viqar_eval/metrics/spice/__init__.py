"""SPICE (Anderson et al., 2016), computed by the original jars.

A text is parsed into a scene graph, which is a set of tuples: (object), (object, attribute) and (subject, relation,
object). The references are merged into one graph. Two tuples match if their words are equal or WordNet synonyms.

    SPICE = 2PR / (P + R)    with P = matches / the prediction's tuples, and R = matches / the references' tuples

The corpus score is the mean of the items.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from viqar_eval.assets import spice_files
from viqar_eval.errors import UndefinedScoreError, counted
from viqar_eval.metrics.base import Metric, Rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.spice.graphs import REVISION, Kind, Match, Matches, SceneGraphs
from viqar_eval.text import ptb


@dataclass(frozen=True)
class Spice(Metric):
    name = "spice"
    summary = "F-score of the objects, attributes and relations in scene graphs"
    revision = REVISION
    extra = "spice"
    shard_size = 64
    uses_protocol = True

    tuples: Kind = "all"
    """A sub-score counts one kind of tuple, and leaves out the items whose references have none of that kind."""
    corenlp: str | None = None
    """A folder with the two jars of CoreNLP 3.6.0, in place of those that `assets fetch spice` gets."""

    @property
    def reads_corpus(self) -> bool:
        return False

    @property
    def is_stored(self) -> bool:
        return False  # The store has its matches instead, which all the sub-scores share.

    def fingerprint(self) -> Mapping[str, str]:
        return {"corenlp": f"{spice_files.VERSION}@{self.graphs().digest}"}

    def prepare(self, corpus: Batch) -> None:
        if self.settings.language != "english":
            raise UndefinedScoreError("SPICE's parser reads only English, and the references are in another language")

    def measure(self, batch: Batch, context: None) -> Rows:
        rows, reasons = zip(*map(self._row, self.matches(batch)), strict=True)
        return Rows(np.array(rows), reasons)

    def matches(self, batch: Batch) -> list[Matches]:
        """For each entry, the result for every kind of tuple."""
        texts = batch.texts.tokens(ptb).joined() if self.settings.protocol == "coco" else batch.texts.strings
        entries = [
            (texts[prediction], [texts[reference] for reference in batch.references.at(entry).tolist()])
            for entry, prediction in enumerate(batch.predictions.tolist())
        ]
        return self.graphs().match(entries)

    def graphs(self) -> SceneGraphs:
        return SceneGraphs(spice_files.corenlp_jars(self.corenlp))

    def _row(self, matches: Matches) -> tuple[list[float], str]:
        if isinstance(matches, str):
            return [np.nan, np.nan], matches
        match = matches[self.tuples]
        return [0.0, 0.0] if match.f is None else [1.0, match.f], _describe(match)


def _describe(match: Match) -> str:
    matched, unmatched = (
        " ".join(f"({', '.join(each.words)})" for each in match.tuples if each.is_matched == wanted) or "none"
        for wanted in (True, False)
    )
    return f"matched: {matched}; not matched: {unmatched}; the references have {counted(match.tp + match.fn, 'tuple')}"
