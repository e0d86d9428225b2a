"""InferSent's network (Conneau et al., 2017), read from the official state dict."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.digests import digest_of
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.recurrent import MaxPooledLstm
from viqar_eval.encoders.weights import read_state
from viqar_eval.encoders.word_table import Vectors
from viqar_eval.text.ragged import Ragged

_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_DIRECTIONS = ("l0", "l0_reverse")
_GATES = 4


class InferSentEncoder(nn.Module):
    """One bidirectional LSTM, and the maximum over time. Each sentence gets the vector that it would get alone."""

    def __init__(self, weights: Arrays, device: torch.device) -> None:
        super().__init__()
        self.word_width = weights["weight_ih_l0"].shape[1]
        self.directions = nn.ModuleList()
        for direction in _DIRECTIONS:
            from_word, from_state, *biases = (
                torch.tensor(weights[f"{part}_{direction}"]).to(device) for part in _PARTS
            )
            self.directions.append(MaxPooledLstm(from_word, from_state, torch.add(*biases), direction != "l0"))

    def forward(self, words: Vectors, sentences: Ragged) -> Vectors:
        return np.hstack([direction(words, sentences) for direction in self.directions])


def load_infersent(path: Path, device: str) -> InferSentEncoder:
    with reading(path, "model= takes the official infersent1.pkl or infersent2.pkl"):
        return _load(path, digest_of(path), pick_device(device))


@lru_cache(2)
def _load(path: Path, digest: str, device: torch.device) -> InferSentEncoder:
    weights = cached_arrays(f"infersent-1/{digest}", lambda: _read(path), f"Converting {path.name} (first use only)")
    return InferSentEncoder(weights, device)


def _read(path: Path) -> Arrays:
    stored = read_state(path)
    names = [f"{part}_{direction}" for direction in _DIRECTIONS for part in _PARTS]
    if absent := [name for name in names if f"enc_lstm.{name}" not in stored]:
        raise ValueError(f"it has no enc_lstm.{absent[0]}")
    weights = {name: stored[f"enc_lstm.{name}"].float().numpy() for name in names}
    word_width, width = weights["weight_ih_l0"].shape[-1], weights["weight_hh_l0"].shape[-1]
    shapes = [(_GATES * width, word_width), (_GATES * width, width), (_GATES * width,), (_GATES * width,)]
    if [weight.shape for weight in weights.values()] != shapes * len(_DIRECTIONS):
        raise ValueError("its weights are not shaped like those of a bidirectional LSTM")
    return weights
