"""CLIPScore and RefCLIPScore (Hessel et al., 2021): how well a text fits the image.

    clipscore    = 2.5 × max(0, cos(image, "A photo depicts " + prediction))
    refclipscore = the harmonic mean of that and of max(0, the prediction's largest cosine with a reference)

References get the same prefix. An item that has no image is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from viqar_eval.chat.images import find_images
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.word_table import Vectors
from viqar_eval.metrics.base import Floats, Reads, mean_rows, share
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.pretrained import lacks_precision, model_files, precision_notes, unknown_to
from viqar_eval.metrics.sentence import Encoded, SentenceMetric
from viqar_eval.store import Store, file_digest

if TYPE_CHECKING:
    from viqar_eval.encoders.clip import Clip

DEFAULT_MODEL = "openai/clip-vit-base-patch32"
PREFIX = "A photo depicts "
WEIGHT = 2.5

_IMAGES = Store("image-vectors", np.ndarray)


@dataclass(frozen=True)
class ClipScore(VocabularyMetric, SentenceMetric):
    name = "clipscore"
    summary = "Cosine of CLIP's vectors for the text and the image, times 2.5; needs --images"
    bounds = (0.0, WEIGHT)
    multilingual = "{name}:model=google/siglip-base-patch16-256-multilingual"

    model: str = DEFAULT_MODEL
    """A CLIP or SigLIP model: a name on the Hugging Face hub, or a folder."""

    @property
    def reads(self) -> Reads:
        return "image"

    def fingerprint(self) -> Mapping[str, str]:
        return {"model": model_files(self.model).identity, "precision": self.settings.precision}

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        return unknown_to(words, model_files(self.model))

    def encode(self, texts: list[str]) -> Encoded:
        vectors, truncated = self._load().encode_texts([PREFIX + text for text in texts])
        return Encoded(np.array(vectors), np.array(truncated))

    def measure(self, batch: Batch, context: None) -> Floats:
        paths, texts = find_images(batch.items, self.settings.images), batch.prediction_texts()
        pairs = {entry: (path, texts[entry]) for entry, path in enumerate(paths) if path and texts[entry]}
        images = self._images([path for path, _ in pairs.values()])
        sentences = RECENT.encode(self.store_key(), [text for _, text in pairs.values()], self._sentences)

        values = np.zeros((len(batch), 2))
        for entry, image, sentence in zip(pairs, images, sentences, strict=True):
            values[entry] = WEIGHT * np.clip(image.astype(np.float64) @ sentence.direction, 0, 1), sentence.truncated
        rows = mean_rows(*values.T, np.full(len(batch), lacks_precision(self.settings)))
        rows[[path is None for path in paths]] = 0
        return rows

    def notes(self, totals: Floats) -> list[str]:
        return super().notes(totals) + precision_notes(totals[-1])

    def _images(self, paths: Sequence[Path]) -> list[Vectors]:
        """Each image's direction. Files with the same content are encoded once."""
        digests = {path: file_digest(path) for path in dict.fromkeys(paths)}
        files, encoder = {digest: path for path, digest in digests.items()}, (self.store_key(), "images")

        def encode(unseen: list[str]) -> list[Vectors]:
            def make(new: Sequence[int]) -> list[Vectors]:
                vectors = self._load().encode_images([files[unseen[index]] for index in new])
                return [vector / np.linalg.norm(vector) for vector in vectors]

            return _IMAGES.find_or_make([(encoder, digest) for digest in unseen], make)

        return RECENT.encode(encoder, [digests[path] for path in paths], encode)

    def _load(self) -> "Clip":
        from viqar_eval.encoders.clip import load_clip

        return load_clip(model_files(self.model), self.settings.device, self.settings.precision)


@dataclass(frozen=True)
class RefClipScore(ClipScore):
    name = "refclipscore"
    summary = "Harmonic mean of clipscore and of CLIP's cosine with the best reference; needs --images"
    bounds = (0.0, 2 * WEIGHT / (WEIGHT + 1))

    def measure(self, batch: Batch, context: None) -> Floats:
        clip = ClipScore(self.model, settings=self.settings)  # So that both metrics share their vectors.
        count, with_image, _, without_precision = clip.measure(batch, context).T
        _, cosine, truncated = SentenceMetric.measure(clip, batch, context).T
        with_text = cosine.clip(min=0)
        harmonic_mean = share(2 * with_image * with_text, with_image + with_text)
        return np.column_stack([count, harmonic_mean, count * truncated, without_precision])
