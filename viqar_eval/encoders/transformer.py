"""Any model of text, run by transformers' own code: for its tokens' vectors, or to classify a text or a pair."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import pick_device, pick_dtype
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.loading import loaded_once
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.pretrained import length_limit, load_config, load_model, load_tokeniser, loading, quietly
from viqar_eval.encoders.subwords import Columns, Subwords, SubwordTokeniser, boundaries
from viqar_eval.encoders.word_table import Vectors

_DEPTHS = ("num_hidden_layers", "encoder_layers")
_LISTS_BY_LAYER = ("attention_window", "layer_types")


class Classified(NamedTuple):
    logits: Vectors
    """A row for each text or pair, and a column for each of the classifier's `labels`."""
    truncated: NDArray[np.bool_]


class Classifier(NamedTuple):
    tokeniser: SubwordTokeniser
    network: Network
    labels: list[str]

    def classify(self, *columns: Sequence[str]) -> Classified:
        """Classify each text, or each pair of a text and a second one."""
        tokens = self.tokeniser(*columns)
        logits = np.array(self.network.encode(tokens), np.float32).reshape(len(tokens), len(self.labels))
        return Classified(logits, np.array([each.truncated for each in tokens], np.bool_))


def load_subwords(source: HubModel, **options: Any) -> SubwordTokeniser:
    """A model's tokeniser, within its length limit. `options` go to each call of it."""
    tokeniser = load_tokeniser(source)
    return subwords_of(tokeniser, length_limit(tokeniser, load_config(source)), **options)


def subwords_of(tokeniser: Any, limit: int, **options: Any) -> SubwordTokeniser:
    def split(columns: Columns, limit: int) -> list[Subwords]:
        with quietly():
            encoded = tokeniser(
                *map(list, columns), truncation=True, max_length=limit, return_attention_mask=False, **options
            )
        types = (len(columns) > 1 and encoded.get("token_type_ids")) or [()] * len(columns[0])
        return [Subwords(tuple(ids), tuple(each)) for ids, each in zip(encoded["input_ids"], types, strict=True)]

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


@loaded_once
def load_classifier(source: HubModel, device: str = "auto", precision: str = "fp32") -> Classifier:
    """To it, a `</s>` inside a text is only text."""
    chosen = pick_device(device)
    model = load_model(source, transformers.AutoModelForSequenceClassification, chosen, unused=())
    labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
    network = _first_output(model, chosen, pick_dtype(precision, chosen))
    return Classifier(load_subwords(source, split_special_tokens=True), network, labels)


def _first_output(model: Any, device: torch.device, dtype: torch.dtype) -> Network:
    takes_types = "token_type_ids" in signature(model.forward).parameters
    with_fast_linears(model, dtype)

    def run(batch: Sequence[Subwords]) -> list[Tensor]:
        ids = torch.tensor([tokens.ids for tokens in batch], device=device)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if takes_types and batch[0].types:
            inputs["token_type_ids"] = torch.tensor([tokens.types for tokens in batch], device=device)
        with quietly():
            return [model(**inputs)[0]]

    return Network(run, device, mixes_lengths=False)


def _shorten(config: Any, layers: int) -> None:
    for name in _DEPTHS:
        if hasattr(config, name):
            setattr(config, name, layers)
    for name in _LISTS_BY_LAYER:
        if isinstance(values := getattr(config, name, None), list):
            setattr(config, name, values[:layers])
