"""BERT's layers without padding.

Nearly all of the work is in linear layers, which treat each token alone. So the real tokens of a batch are packed
into one matrix, and only attention looks at texts: it takes all those of one length at a time, and needs no mask.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_outputs import BaseModelOutputWithPooling

from viqar_eval.encoders.linear import FastLinear, with_fast_linears


class _Layout(NamedTuple):
    """What a family of models calls the parts of a layer."""

    layers: str = "encoder.layer"
    query_key_value: tuple[str, str, str] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    widen: str = "intermediate.dense"
    narrow: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    activation: str = "hidden_act"


_LAYOUTS = {
    **dict.fromkeys(["bert", "roberta", "xlm-roberta", "camembert", "electra"], _Layout()),
    "mpnet": _Layout(
        query_key_value=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attention_output="attention.attn.o",
        attention_norm="attention.LayerNorm",
    ),
    "distilbert": _Layout(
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


class _Run(NamedTuple):
    """Neighbouring texts of one length."""

    texts: int
    length: int
    bias: Tensor | None
    """Added to the attention scores, in a model with relative positions."""


def can_pack(config: Any) -> bool:
    """Whether a model is made of BERT's own kind of layer."""
    layout = _LAYOUTS.get(config.model_type)
    return (
        layout is not None
        and getattr(config, layout.activation) == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
        and not config.output_hidden_states
    )


def speed_up(model: Any, dtype: torch.dtype = torch.float32) -> None:
    """Make a transformers model faster in place, for inference only. It is then called as before, head and all.

    Its linear layers multiply in `dtype`; attention, sums and norms stay in float32.
    """
    if can_pack(model.config):
        model.base_model.forward = _PackedForward(model.base_model, dtype)
    else:
        with_fast_linears(model, dtype)


class _PackedForward:
    """Takes over the layers of a model without a head, and stands in for its `forward`."""

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        layout = _LAYOUTS[model.config.model_type]
        originals = model.get_submodule(layout.layers)
        heads = model.config.num_attention_heads
        # Each is dropped once taken over, so that the weights are never held twice.
        self._layers = [_Layer(originals.pop(0), layout, heads, dtype) for _ in range(len(originals))]
        self._model = model

    def __call__(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None, **_unused: Any
    ) -> Any:
        lengths, order = attention_mask.sum(dim=1).sort()
        texts, positions = attention_mask[order].nonzero(as_tuple=True)
        real = order[texts], positions

        padded = self._embed(input_ids, token_type_ids)
        distinct, counts = lengths.unique_consecutive(return_counts=True)
        runs = [
            _Run(count, length, self._bias(padded[:1, :length]))
            for count, length in zip(counts.tolist(), distinct.tolist(), strict=True)
        ]
        tokens = padded[real]
        for layer in self._layers:
            tokens = layer(tokens, runs)
        padded[real] = tokens

        pooler = getattr(self._model, "pooler", None)
        return BaseModelOutputWithPooling(last_hidden_state=padded, pooler_output=pooler and pooler(padded))

    def _embed(self, ids: Tensor, types: Tensor | None) -> Tensor:
        if types is None or self._model.config.model_type == "distilbert":
            embedded: Tensor = self._model.embeddings(input_ids=ids)
        else:
            embedded = self._model.embeddings(input_ids=ids, token_type_ids=types)
        project = getattr(self._model, "embeddings_project", None)  # ELECTRA's embeddings may be narrower.
        return project(embedded) if project else embedded

    def _bias(self, text: Tensor) -> Tensor | None:
        return self._model.encoder.compute_position_bias(text) if self._model.config.model_type == "mpnet" else None


class _Layer:
    def __init__(self, original: nn.Module, layout: _Layout, heads: int, dtype: torch.dtype) -> None:
        def linear(name: str) -> FastLinear:
            return FastLinear(original.get_parameter(f"{name}.weight"), original.get_parameter(f"{name}.bias"), dtype)

        def fused(kind: str) -> Tensor:
            return torch.cat([original.get_parameter(f"{name}.{kind}") for name in layout.query_key_value])

        self._heads = heads
        self._query_key_value = FastLinear(fused("weight"), fused("bias"), dtype)
        self._attention_output = linear(layout.attention_output)
        self._attention_norm = original.get_submodule(layout.attention_norm)
        self._widen = linear(layout.widen)
        self._narrow = linear(layout.narrow)
        self._output_norm = original.get_submodule(layout.output_norm)

    def __call__(self, tokens: Tensor, runs: Sequence[_Run]) -> Tensor:
        attended = self._attend(self._query_key_value(tokens), runs)
        tokens = self._attention_norm(tokens.add_(self._attention_output.multiply(attended)))
        widened = torch.ops.aten.gelu_(self._widen.multiply(tokens))
        outputs: Tensor = self._output_norm(tokens.add_(self._narrow.multiply(widened)))
        return outputs

    def _attend(self, projected: Tensor, runs: Sequence[_Run]) -> Tensor:
        attended = []
        for run, rows in zip(runs, projected.split([run.texts * run.length for run in runs]), strict=True):
            query, key, value = rows.view(run.texts, run.length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            by_head = functional.scaled_dot_product_attention(query, key, value, run.bias)
            attended.append(by_head.transpose(1, 2).reshape(len(rows), -1))
        return torch.cat(attended)
