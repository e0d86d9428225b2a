"""The cosine of two sentence-transformers vectors (Reimers and Gurevych, 2019), for the best reference."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets.hub import HubModel
from viqar_eval.assets.paths import local_path
from viqar_eval.metrics.base import Floats
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.pretrained import lacks_precision, model_files, precision_notes, unknown_to
from viqar_eval.metrics.sentence import Encoded, SentenceMetric

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DISTILLED_USE = "sentence-transformers/distiluse-base-multilingual-cased-v1"

_BARE_NAME = re.compile(r"\w[\w.-]*(@.+)?")
_OWNER = "sentence-transformers"
"""Of a model that is named without one, as that library's own documentation names them."""


@dataclass(frozen=True)
class Sbert(VocabularyMetric, SentenceMetric):
    name = "sbert"
    summary = "Cosine of Sentence-BERT vectors, from any sentence-transformers model"

    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder."""

    def fingerprint(self) -> Mapping[str, str]:
        return {"model": self._source().identity, "precision": self.settings.precision}

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        return unknown_to(words, self._source())

    def encode(self, texts: list[str]) -> Encoded:
        source = self._source()

        from viqar_eval.encoders.sbert import load_sentence_encoder

        return Encoded(*load_sentence_encoder(source, self.settings.device, self.settings.precision)(texts))

    def measure(self, batch: Batch, context: None) -> Floats:
        return np.column_stack([super().measure(batch, context), np.full(len(batch), lacks_precision(self.settings))])

    def notes(self, totals: Floats) -> list[str]:
        return super().notes(totals) + precision_notes(totals[-1])

    def _source(self) -> HubModel:
        is_bare = _BARE_NAME.fullmatch(self.model) and not local_path(self.model).exists()
        return model_files(f"{_OWNER}/{self.model}" if is_bare else self.model, "sentence_transformers")


@dataclass(frozen=True)
class UseDistilled(Sbert):
    name = "use-distilled"
    summary = "Cosine of vectors from a model distilled from multilingual USE; not USE itself"

    model: str = DISTILLED_USE
    """Its name on the hub, or a folder with a copy of it."""
