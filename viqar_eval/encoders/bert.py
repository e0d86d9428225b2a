"""BERT and the models that share its layers, run from their weights with the tokens of a batch packed together.

Importing transformers takes longer than scoring a few hundred texts, so nothing here needs it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from viqar_eval.encoders.device import move
from viqar_eval.encoders.linear import FastLinear
from viqar_eval.encoders.network import Packing
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.weights import Weights

_WORDS = "embeddings.word_embeddings.weight"
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_DISTILBERT_EPSILON = 1e-12
_MPNET_PADDING_ID = 1


class _Names(NamedTuple):
    """What a family of models calls the parts of a layer."""

    layers: str = "encoder.layer"
    query_key_value: tuple[str, str, str] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    widen: str = "intermediate.dense"
    narrow: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    activation: str = "hidden_act"


_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_FAMILIES = {
    **dict.fromkeys(["bert", "electra", *_ROBERTAS], _Names()),
    "mpnet": _Names(
        query_key_value=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attention_output="attention.attn.o",
        attention_norm="attention.LayerNorm",
    ),
    "distilbert": _Names(
        layers="transformer.layer",
        query_key_value=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        attention_output="attention.out_lin",
        attention_norm="sa_layer_norm",
        widen="ffn.lin1",
        narrow="ffn.lin2",
        output_norm="output_layer_norm",
        activation="activation",
    ),
}


class Shape(msgspec.Struct):
    """What the weights do not tell."""

    family: str
    layers: int
    heads: int
    epsilon: float
    padding_id: int | None
    """Where it is set, positions are counted on from it, and a padding token takes none."""
    has_types: bool
    has_narrow_embeddings: bool


def shape_of(config: Any) -> Shape | None:
    """From transformers' configuration of a model, if it is made of BERT's own kind of layer."""
    family = config.model_type
    if (
        family not in _FAMILIES
        or getattr(config, _FAMILIES[family].activation) != "gelu"
        or getattr(config, "position_embedding_type", "absolute") != "absolute"
        or getattr(config, "is_decoder", False)
        or hasattr(config, "quantization_config")
    ):
        return None
    return Shape(
        family,
        config.num_hidden_layers,
        config.num_attention_heads,
        epsilon=_DISTILBERT_EPSILON if family == "distilbert" else config.layer_norm_eps,
        padding_id=config.pad_token_id if family in _ROBERTAS else _MPNET_PADDING_ID if family == "mpnet" else None,
        has_types=family not in ("distilbert", "mpnet"),
        has_narrow_embeddings=family == "electra" and config.embedding_size != config.hidden_size,
    )


class LayerFactory:
    """Makes layers from the weights, whether those were saved with a head on top or without."""

    def __init__(self, weights: Weights, device: torch.device, dtype: torch.dtype) -> None:
        prefix = next((name.removesuffix(_WORDS) for name in weights if name.endswith(_WORDS)), "")
        named = ((name.removeprefix(prefix).rpartition("."), tensor) for name, tensor in weights.items())
        self._weights = {(owner, _OLD_NAMES.get(kind, kind)): tensor for (owner, _, kind), tensor in named}
        self.device, self._dtype = device, dtype

    def tensor(self, name: str, kind: str = "weight") -> Tensor:
        if (name, kind) not in self._weights:
            raise ValueError(f"it lacks weights that it needs: {name}.{kind}")
        return move(self._weights[name, kind].float(), self.device)

    def linear(self, name: str) -> FastLinear:
        return FastLinear(self.tensor(name), self.tensor(name, "bias"), self._dtype)

    def norm(self, name: str, epsilon: float) -> Callable[[Tensor], Tensor]:
        weight, bias = self.tensor(name), self.tensor(name, "bias")
        return partial(functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=epsilon)


class Bert:
    """Its linear layers may multiply in a narrower type; attention, sums and norms stay in float32."""

    def __init__(self, shape: Shape, factory: LayerFactory) -> None:
        self._embeddings = _Embeddings(shape, factory)
        self._layers = [_Layer(shape, factory, index) for index in range(shape.layers)]
        self._by_distance = factory.tensor("encoder.relative_attention_bias") if shape.family == "mpnet" else None

    def __call__(self, batch: Sequence[Subwords]) -> list[Tensor]:
        """For each length of text in the batch, the vectors by text and position."""
        packing = Packing.of(batch)
        bias = None if self._by_distance is None else _relative_bias(self._by_distance, packing.longest)
        tokens = self._embeddings(packing)
        for layer in self._layers:
            tokens = layer(tokens, packing, bias)
        return packing.unpack(tokens)


class _Embeddings:
    def __init__(self, shape: Shape, factory: LayerFactory) -> None:
        self._padding_id, self._device = shape.padding_id, factory.device
        self._words = factory.tensor("embeddings.word_embeddings")
        self._positions = factory.tensor("embeddings.position_embeddings")
        self._first_type = factory.tensor("embeddings.token_type_embeddings")[0] if shape.has_types else 0
        self._norm = factory.norm("embeddings.LayerNorm", shape.epsilon)
        self._widen = factory.linear("embeddings_project") if shape.has_narrow_embeddings else None

    def __call__(self, packing: Packing) -> Tensor:
        ids, positions = packing.pack(self._device), packing.pack(self._device, self._positions_of)
        tokens = self._norm(self._words[ids].add_(self._first_type).add_(self._positions[positions]))
        return self._widen(tokens) if self._widen else tokens

    def _positions_of(self, ids: np.ndarray) -> np.ndarray:
        if self._padding_id is None:
            return np.broadcast_to(np.arange(ids.shape[1]), ids.shape)
        is_counted = ids != self._padding_id
        return np.asarray(self._padding_id + is_counted * is_counted.cumsum(axis=1))


class _Layer:
    def __init__(self, shape: Shape, factory: LayerFactory, index: int) -> None:
        names = _FAMILIES[shape.family]
        own = f"{names.layers}.{index}."
        self._heads = shape.heads
        self._query_key_value = [factory.linear(own + name) for name in names.query_key_value]
        self._attention_output = factory.linear(own + names.attention_output)
        self._attention_norm = factory.norm(own + names.attention_norm, shape.epsilon)
        self._widen, self._narrow = factory.linear(own + names.widen), factory.linear(own + names.narrow)
        self._output_norm = factory.norm(own + names.output_norm, shape.epsilon)

    def __call__(self, tokens: Tensor, packing: Packing, bias: Tensor | None) -> Tensor:
        attended = packing.attend((project(tokens) for project in self._query_key_value), self._heads, bias)
        tokens = self._attention_norm(tokens.add_(self._attention_output.multiply(attended)))
        widened = torch.ops.aten.gelu_(self._widen.multiply(tokens))
        return self._output_norm(tokens.add_(self._narrow.multiply(widened)))


def _relative_bias(table: Tensor, length: int, exact: int = 8, farthest: int = 128) -> Tensor:
    """MPNet's. In each direction, `exact` distances have a row each, and as many rows share the rest by logarithm."""
    positions = torch.arange(length)
    ahead = positions - positions[:, None]
    distance = ahead.abs()
    coarse = exact + (torch.log(distance.clamp(min=exact) / exact) / math.log(farthest / exact) * exact).long()
    rows = torch.where(distance < exact, distance, coarse.clamp(max=2 * exact - 1)) + 2 * exact * (ahead > 0)
    return table[rows.to(table.device)].permute(2, 0, 1)[None]
