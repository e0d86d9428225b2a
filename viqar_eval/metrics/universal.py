"""The cosine of Universal Sentence Encoder vectors (Cer et al., 2018), on the text as written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets import sources
from viqar_eval.assets.digests import digest_of
from viqar_eval.assets.paths import local_path
from viqar_eval.encoders.universal import load_saved_model
from viqar_eval.errors import MissingError, require_extra
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.sentence import Encoded, SentenceMetric

_GRAPH = "saved_model.pb"


@dataclass(frozen=True)
class Use(VocabularyMetric, SentenceMetric):
    name = "use"
    summary = "Cosine of Universal Sentence Encoder vectors"
    extra = "use"

    model: str = sources.USE_HANDLE
    """A TensorFlow Hub handle that `assets fetch` has downloaded, or the folder of a SavedModel."""

    def fingerprint(self) -> Mapping[str, str]:
        origin = self.model if sources.is_handle(self.model) else "local"
        return {"model": f"{origin}@{_digest(self._folder())}"}

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        """A SavedModel hides its vocabulary. Of the default we know that it is English."""
        return np.array([self.model == sources.USE_HANDLE and not word.isascii() for word in words])

    def encode(self, texts: list[str]) -> Encoded:
        folder = self._folder()
        # The model splits words at spaces alone.
        return Encoded(load_saved_model(folder, _digest(folder))([" ".join(text.split()) for text in texts]))

    def _folder(self) -> Path:
        require_extra("use", "tensorflow_hub", "tensorflow")
        if sources.is_handle(self.model):
            folder = sources.tensorflow_hub_model(self.model).require("use:model=FOLDER") / sources.SAVED_MODEL
        else:
            folder = local_path(self.model)
        if not (folder / _GRAPH).is_file():
            raise MissingError(f"there is no {folder / _GRAPH}: model= takes a SavedModel's folder, or its handle")
        return folder


def _digest(folder: Path) -> str:
    parts = [path for name in ("variables", "assets") for path in sorted((folder / name).glob("[!.]*"))]
    return digest_of(folder / _GRAPH, *filter(Path.is_file, parts))
