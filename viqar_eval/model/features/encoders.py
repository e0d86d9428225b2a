"""The pretrained models that turn images and texts into features."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from PIL import Image

from viqar_eval.assets.hub import fetch_model
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.pretrained import load_model, load_processor, load_tokeniser
from viqar_eval.errors import InputError
from viqar_eval.model.config import Extraction
from viqar_eval.model.features.boxes import Array, shares

_CPU_BATCH, _GPU_BATCH = 4, 16
"""On a CPU, four images at once take a sixth less time each than sixteen, whose feature maps outgrow the cache."""


class Backbone:
    """Region features from a convolutional network: its feature map, averaged over boxes or cut into a grid."""

    def __init__(self, extraction: Extraction, device: torch.device) -> None:
        source = fetch_model(extraction.backbone)
        model = load_model(source, device=device)
        if model.config.model_type not in ("resnet", "regnet"):
            raise InputError(f"{source.name} is a {model.config.model_type} model; a backbone is a ResNet or a RegNet")
        if extraction.stage > len(stages := model.encoder.stages):
            raise InputError(f"{source.name} has {len(stages)} stages, so stage cannot be {extraction.stage}")
        self._layers = torch.nn.Sequential(model.embedder, *stages[: extraction.stage])
        self._layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        processor = load_processor(source, transformers.AutoImageProcessor)
        self._mean, self._deviation = 255 * torch.tensor([processor.image_mean, processor.image_std], device=device)
        self._size = extraction.image_size
        self.batch_size = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH

    def pixels(self, image: Image.Image) -> Array:
        """Squeezed to a square rather than cropped, so that every box stays inside."""
        return np.asarray(image.resize((self._size, self._size), Image.Resampling.BICUBIC, reducing_gap=3))

    @torch.inference_mode()
    def regions(self, pixels: Sequence[Array], boxes: Sequence[Array]) -> list[Array]:
        """For each image, a row for each of its boxes: the features, and then the box."""
        images = (torch.from_numpy(np.stack(pixels)).to(self._mean) - self._mean) / self._deviation
        maps = self._layers(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).cpu().numpy()
        return list(map(_pool, maps, boxes))


def _pool(features: Array, boxes: Array) -> Array:
    """Each cell of the map counts by how much of the box it covers."""
    height, width, channels = features.shape
    weights = shares(boxes[:, 1::2], height)[:, :, None] * shares(boxes[:, 0::2], width)[:, None]
    pooled = weights.reshape(len(boxes), -1).astype(np.float32) @ features.reshape(-1, channels)
    return np.hstack([pooled, boxes], dtype=np.float16)


_MAX_TOKENS = 128


class TextEncoder:
    """A fixed-size BERT vector for a question or a caption: the mean of the last layer over its tokens."""

    def __init__(self, name: str, device: torch.device) -> None:
        source = fetch_model(name)
        self._tokeniser, self._device = load_tokeniser(source), device
        self._model = with_fast_linears(load_model(source, device=device))

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str]) -> list[Array]:
        tokens = self._tokeniser(
            list(texts), padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        states = self._model(**tokens.to(self._device)).last_hidden_state
        mask = tokens["attention_mask"].unsqueeze(2)
        return list(((states * mask).sum(1) / mask.sum(1)).half().cpu().numpy())
