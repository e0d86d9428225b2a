"""BERTScore (Zhang et al., 2020), as the bert-score package computes it on transformers 4.

Each token is a vector from one layer of a transformer, and is matched with the nearest token of the other text:

    P = Σ weight(p) × max cos(p, r) / Σ weight(p)     over the prediction's tokens p
    R = Σ weight(r) × max cos(p, r) / Σ weight(r)     over the reference's tokens r
    F = 2PR / (P + R)

A token weighs 1, or with IDF ln((M + 1) / (df + 1)), where df of the M reference texts hold it. The start and end
tokens weigh 0, but can be matched. P, R and F each take their best reference.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets.hub import HubModel
from viqar_eval.errors import InputError, UndefinedScoreError, counted
from viqar_eval.metrics.base import Floats, Reads, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.bertscore.defaults import Baseline, default_layer, known_name, read_baseline
from viqar_eval.metrics.bertscore.matching import Weights, count_idf, match_pairs
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.pretrained import lacks_precision, model_files, precision_notes, unknown_to
from viqar_eval.metrics.sentence import spoken_pairs, truncation_notes

if TYPE_CHECKING:
    from viqar_eval.metrics.bertscore.encoding import TokenEncoder

DEFAULT_MODEL = "FacebookAI/roberta-large"

# The columns of a row, after the ones.
PRECISION, RECALL, F1, _EMPTY, _TRUNCATED, _LACKS_PRECISION = range(1, 7)


@dataclass(frozen=True)
class BertScore(VocabularyMetric):
    name = "bertscore"
    summary = "F1 of tokens matched by their contextual vectors"
    bounds = (-1.0, 1.0)
    extra = "neural"
    shard_size = 256
    value_column = F1
    multilingual = "{name}:model=FacebookAI/xlm-roberta-base"

    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder."""
    layer: int | None = None
    """Whose output to match; by default the one that bert-score tuned for the model."""
    idf: bool = False
    rescale: bool = False
    """Give (x − b) / (1 − b), where the baseline b is the score of unrelated texts."""
    baseline: str | None = None
    """For rescaling: one of bert-score's languages (by default `en`), or a file in the form of its baselines."""

    def __post_init__(self) -> None:
        if self.baseline is not None and not self.rescale:
            raise InputError(f"{self.name}: baseline={self.baseline} is only used with rescale=true")

    @property
    def reads_corpus(self) -> bool:
        return self.idf

    @property
    def rows_key(self) -> Hashable:
        return BertScore(**self.options, settings=self.settings)

    @property
    def reads(self) -> Reads:
        return "texts"

    def fingerprint(self) -> Mapping[str, str]:
        parts = {"model": self._source().identity, "layer": str(self._layer()), "precision": self.settings.precision}
        return parts | ({"baseline": ",".join(map(str, self._baseline()))} if self.rescale else {})

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        return unknown_to(words, self._source())

    def prepare(self, corpus: Batch) -> Weights | None:
        super().prepare(corpus)
        if not self.idf:
            return None
        texts, copies = np.unique(corpus.references.values, return_counts=True)
        if len(texts) < 2:
            raise UndefinedScoreError("with a single reference text every token's IDF is 0; leave out idf=true")
        tokenised = self._encoder().tokenise([corpus.texts.strings[text] for text in texts])
        return count_idf((tokens.ids for tokens in tokenised), copies.tolist())

    def measure(self, batch: Batch, context: Weights | None) -> Floats:
        encoder = self._encoder()
        predictions, references = batch.pairs()
        spoken, texts = spoken_pairs(batch)
        tokens = dict(zip(texts, encoder.tokenise([batch.texts.strings[text] for text in texts]), strict=True))
        boundary = encoder.boundary_ids
        unread = {text for text in texts if boundary.issuperset(tokens[text].ids)}  # Its tokeniser dropped it all.
        spoken = [pair for pair in spoken if unread.isdisjoint([predictions[pair], references[pair]])]
        pairs = [(tokens[predictions[pair]], tokens[references[pair]]) for pair in spoken]
        weights = context or Weights(dict.fromkeys(boundary, 0.0), otherwise=1.0)

        scores, truncated = np.zeros((len(predictions), 3)), np.zeros(len(predictions))
        scores[spoken] = match_pairs(encoder.encode_pairs(pairs), weights)
        truncated[spoken] = [ours.truncated or theirs.truncated for ours, theirs in pairs]
        best = batch.best(scores)
        is_empty = ~best.any(axis=1)
        if self.rescale:
            baseline = np.array(self._baseline())
            best = (best - baseline) / (1 - baseline)
        return mean_rows(*best.T, is_empty, batch.best(truncated), np.full(len(batch), lacks_precision(self.settings)))

    def notes(self, totals: Floats) -> list[str]:
        notes = truncation_notes(totals[_TRUNCATED]) + precision_notes(totals[_LACKS_PRECISION])
        if self.rescale and totals[_EMPTY]:
            empty = counted(round(totals[_EMPTY]), "empty prediction scores", "empty predictions score")
            notes.append(f"{empty} 0 before rescaling, and so below 0 after it")
        if self.layer is None and known_name(self._source()) is None:
            notes.append(f"bert-score has tuned no layer for this model, so layer {self._layer()} was used; see layer=")
        return notes

    def _source(self) -> HubModel:
        return model_files(self.model, "bert_score")

    def _layer(self) -> int:
        return default_layer(self._source()) if self.layer is None else self.layer

    def _baseline(self) -> Baseline:
        return read_baseline(self.baseline or "en", self._source(), self._layer())

    def _encoder(self) -> "TokenEncoder":
        """Only this imports torch, so a run that the store answers never does."""
        source = self._source()

        from viqar_eval.metrics.bertscore.encoding import token_encoder

        return token_encoder(source, self._layer(), self.settings)


@dataclass(frozen=True)
class BertScorePrecision(BertScore):
    name = "bertscore-p"
    summary = "BERTScore's precision: how well the reference covers the prediction's tokens"
    value_column = PRECISION


@dataclass(frozen=True)
class BertScoreRecall(BertScore):
    name = "bertscore-r"
    summary = "BERTScore's recall: how well the prediction covers the reference's tokens"
    value_column = RECALL
