"""Any model of text, run by transformers' own code, for its tokens' vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.pretrained import length_limit, load_config, load_model, load_tokeniser, loading, quietly
from viqar_eval.encoders.subwords import Subwords, SubwordTokeniser, boundaries

_DEPTHS = ("num_hidden_layers", "encoder_layers")
_LISTS_BY_LAYER = ("attention_window", "layer_types")


def load_subwords(source: HubModel) -> SubwordTokeniser:
    """A model's tokeniser, within its length limit."""
    tokeniser = load_tokeniser(source)
    return subwords_of(tokeniser, length_limit(tokeniser, load_config(source)))


def subwords_of(tokeniser: Any, limit: int, **options: Any) -> SubwordTokeniser:
    def split(texts: Sequence[str], limit: int) -> list[Subwords]:
        with quietly():
            encoded = tokeniser(list(texts), truncation=True, max_length=limit, return_attention_mask=False, **options)
        return [Subwords(tuple(ids)) for ids in encoded["input_ids"]]

    return SubwordTokeniser(split, limit, boundaries(tokeniser))


def unknown_words(source: HubModel, words: list[str]) -> NDArray[np.bool_]:
    """Which words a model's tokeniser drops, calls unknown, or can only spell byte by byte."""
    tokeniser = load_tokeniser(source)
    with quietly():
        spelt = tokeniser([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    pairs = zip(words, spelt, strict=True)
    # The space before a word can be a token too.
    return np.array([tokeniser.unk_token_id in ids or not 0 < len(ids) <= len(word) + 1 for word, ids in pairs])


def load_encoder(source: HubModel, layers: int, device: torch.device, dtype: torch.dtype) -> Network:
    """The first layers of a model, or of the encoder of an encoder-decoder."""
    config = load_config(source)
    if layers < config.num_hidden_layers:
        with loading(source):
            _shorten(config, layers)
    model = load_model(source, device=device, unused=("pooler.", "decoder."), config=config)
    return _first_output(model.get_encoder() if config.is_encoder_decoder else model, device, dtype)


def _first_output(model: Any, device: torch.device, dtype: torch.dtype) -> Network:
    with_fast_linears(model, dtype)

    def run(batch: Sequence[Subwords]) -> list[Tensor]:
        ids = torch.tensor([tokens.ids for tokens in batch], device=device)
        with quietly():
            return [model(input_ids=ids, attention_mask=torch.ones_like(ids))[0]]

    return Network(run, device, mixes_lengths=False)


def _shorten(config: Any, layers: int) -> None:
    for name in _DEPTHS:
        if hasattr(config, name):
            setattr(config, name, layers)
    for name in _LISTS_BY_LAYER:
        if isinstance(values := getattr(config, name, None), list):
            setattr(config, name, values[:layers])
