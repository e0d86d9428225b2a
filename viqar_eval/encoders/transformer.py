"""Transformers that give a vector for each token, or classify a text or a pair of texts."""

from collections.abc import Sequence
from inspect import signature
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import batch_tokens, in_batches, pick_device, pick_dtype
from viqar_eval.encoders.packed import can_pack, speed_up
from viqar_eval.encoders.pretrained import load_config, load_model, loaded_once, loading, quietly
from viqar_eval.encoders.subwords import Tokeniser, Tokens, load_subwords

Vectors = NDArray[np.float32]

_DEPTHS = ("num_hidden_layers", "encoder_layers")
_LISTS_BY_LAYER = ("attention_window", "layer_types")


class Classified(NamedTuple):
    logits: Vectors
    """A row for each text or pair, and a column for each of the classifier's `labels`."""
    truncated: NDArray[np.bool_]


class _Network:
    def __init__(self, model: Any, tokeniser: Tokeniser, device: torch.device, precision: str) -> None:
        self.tokeniser = tokeniser
        self.config = model.config
        self._model, self._device = model, device
        self._takes_types = "token_type_ids" in signature(model.forward).parameters
        speed_up(model, pick_dtype(precision, device))

    def _outputs(self, texts: Sequence[Tokens]) -> list[Vectors]:
        """The model's first output for each text. Texts with the same tokens are run once, and so tie exactly."""
        distinct = sorted(dict.fromkeys(texts), key=_length, reverse=True)
        # Unpacked, a model would spend time on padding, and some let it leak into their outputs.
        groups = [distinct] if can_pack(self.config) else [list(group) for _, group in groupby(distinct, _length)]
        size = batch_tokens(self._device)
        outputs = (each for group in groups for done in in_batches(self._run, group, size, _length) for each in done)
        found = dict(zip(distinct, outputs, strict=True))
        return [found[tokens] for tokens in texts]

    def _run(self, batch: Sequence[Tokens]) -> list[Vectors]:
        inputs = {
            "input_ids": self._padded([tokens.ids for tokens in batch], self.tokeniser.padding_id),
            "attention_mask": self._padded([(1,) * _length(tokens) for tokens in batch], 0),
        }
        if self._takes_types and any(any(tokens.types) for tokens in batch):
            inputs["token_type_ids"] = self._padded([tokens.types for tokens in batch], 0)
        with torch.inference_mode(), quietly():
            outputs = self._model(**inputs)[0].cpu().numpy()
        if outputs.ndim == 2:
            return list(outputs)
        return [vectors[: _length(tokens)].copy() for vectors, tokens in zip(outputs, batch, strict=True)]

    def _padded(self, rows: Sequence[tuple[int, ...]], filler: int) -> Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + (filler,) * (width - len(row)) for row in rows], device=self._device)


class TokenEncoder(_Network):
    def encode(self, texts: Sequence[Tokens]) -> list[Vectors]:
        """For each text from `self.tokeniser`, a matrix with a row for each token."""
        return self._outputs(texts)


class Classifier(_Network):
    @property
    def labels(self) -> list[str]:
        return [self.config.id2label[index] for index in range(self.config.num_labels)]

    def classify(self, texts: Sequence[str], seconds: Sequence[str] | None = None) -> Classified:
        """Classify each text, or each pair of a text and a second one. A `</s>` inside a text is only text."""
        tokens = self.tokeniser(texts, seconds, split_special_tokens=True)
        logits = np.array(self._outputs(tokens), np.float32).reshape(len(tokens), len(self.labels))
        return Classified(logits, np.array([each.truncated for each in tokens], np.bool_))


@loaded_once
def load_encoder(
    source: HubModel, device: str = "auto", precision: str = "fp32", layers: int | None = None
) -> TokenEncoder:
    """A model, or the encoder of an encoder-decoder. Given `layers`, only that many are loaded and run."""
    chosen, config = pick_device(device), load_config(source)
    if layers is not None and layers < config.num_hidden_layers:
        with loading(source):
            _shorten(config, layers)
    model = load_model(source, device=chosen, unused=("pooler.", "decoder."), config=config)
    encoder = model.get_encoder() if config.is_encoder_decoder else model
    return TokenEncoder(encoder, load_subwords(source), chosen, precision)


@loaded_once
def load_classifier(source: HubModel, device: str = "auto", precision: str = "fp32") -> Classifier:
    chosen = pick_device(device)
    model = load_model(source, transformers.AutoModelForSequenceClassification, chosen, unused=())
    return Classifier(model, load_subwords(source), chosen, precision)


def _shorten(config: Any, layers: int) -> None:
    for name in _DEPTHS:
        if hasattr(config, name):
            setattr(config, name, layers)
    for name in _LISTS_BY_LAYER:
        if isinstance(values := getattr(config, name, None), list):
            setattr(config, name, values[:layers])


def _length(tokens: Tokens) -> int:
    return len(tokens.ids)
