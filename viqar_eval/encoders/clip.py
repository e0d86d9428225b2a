"""CLIP and SigLIP, which give an image and a text vectors in one space."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor

from viqar_eval.assets.hub import HubModel
from viqar_eval.data.images import load_image
from viqar_eval.encoders.device import in_batches, inference, pick_device, pick_dtype
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.loading import loaded_once
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.pretrained import load_config, load_model, load_processor, load_tokeniser
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.transformer import subwords_of
from viqar_eval.encoders.word_table import Vectors
from viqar_eval.errors import InputError

_IMAGES_AT_ONCE = 32
_MAX_ASPECT = 200
"""CLIP resizes the shorter side before it crops, so a thin image would fill the memory."""
_PADS_TEXTS = {"clip": False, "siglip": True}
"""CLIP reads a text's vector at its end token. SigLIP reads it at the last position, and learnt with no mask."""


class Clip:
    def __init__(self, source: HubModel, device: str, precision: str) -> None:
        config = load_config(source)
        if config.model_type not in _PADS_TEXTS:
            raise InputError(f"{source.name} is of type {config.model_type}; give a CLIP or a SigLIP model")
        self._device = pick_device(device)
        # The default way to resize depends on whether torchvision is installed.
        self._pixels = load_processor(source, transformers.AutoImageProcessor, backend="pil")
        tokeniser, limit = load_tokeniser(source), config.text_config.max_position_embeddings
        self._tokeniser = subwords_of(tokeniser, limit, split_special_tokens=True)
        self._padding = (tokeniser.pad_token_id,) * limit if _PADS_TEXTS[config.model_type] else ()
        self._model = with_fast_linears(load_model(source, device=self._device), pick_dtype(precision, self._device))

    def encode_texts(self, texts: Sequence[str]) -> tuple[list[Vectors], list[bool]]:
        """Each text's vector, and whether it was cut."""
        tokens = self._tokeniser(texts)
        padded = [Subwords(each.ids + self._padding[len(each.ids) :]) for each in tokens]
        vectors = Network(self._run_texts, self._device, mixes_lengths=False).encode(padded)
        return vectors, [each.truncated for each in tokens]

    def encode_images(self, paths: Sequence[Path]) -> list[Vectors]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            batches = in_batches(lambda some: self._run_images(pool.map(self._read, some)), paths, _IMAGES_AT_ONCE)
            return [vector for vectors in batches for vector in vectors]

    def _read(self, path: Path) -> Tensor:
        image = load_image(path)
        if max(image.size) > _MAX_ASPECT * min(image.size):
            raise InputError(f"{path}: it is more than {_MAX_ASPECT} times as long as it is wide; crop it")
        pixels: Tensor = self._pixels(image, return_tensors="pt")["pixel_values"]
        return pixels

    def _run_texts(self, batch: Sequence[Subwords]) -> list[Tensor]:
        ids = torch.tensor([tokens.ids for tokens in batch], device=self._device)
        return [self._features("text_model", "text_projection", ids)]

    def _run_images(self, pixels: Iterable[Tensor]) -> Vectors:
        with inference(self._device):
            features = self._features("vision_model", "visual_projection", torch.cat(list(pixels)).to(self._device))
        return np.asarray(features.cpu())

    def _features(self, tower: str, projection: str, inputs: Tensor) -> Tensor:
        """What `get_text_features` and its twin return differs between versions. SigLIP has no projection."""
        project = getattr(self._model, projection, torch.nn.Identity())
        features: Tensor = project(getattr(self._model, tower)(inputs).pooler_output)
        return features


load_clip = loaded_once(Clip)
