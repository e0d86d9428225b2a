"""DeBERTa-v3, run from its weights with the tokens of a batch packed together.

Its attention adds two terms to BERT's: each query against the key of a distance, and each key against the query of
a distance. transformers projects all 512 distances again for every batch. Here that is done once, and a batch meets
only the distances that it holds.
"""

import math
from collections.abc import Iterator

import msgspec
import torch
from torch import Tensor
from torch.nn import functional

from viqar_eval.encoders.bert import LayerFactory
from viqar_eval.encoders.network import Packing


class DebertaConfig(msgspec.Struct):
    """What is read of config.json."""

    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float
    position_buckets: int
    max_position_embeddings: int


class Deberta:
    def __init__(self, config: DebertaConfig, factory: LayerFactory) -> None:
        self._config, self.device = config, factory.device
        self._words = factory.tensor("embeddings.word_embeddings")
        self._norm = factory.norm("embeddings.LayerNorm", config.layer_norm_eps)
        distances = factory.norm("encoder.LayerNorm", config.layer_norm_eps)(factory.tensor("encoder.rel_embeddings"))
        self._layers = [_DebertaLayer(config, factory, index, distances) for index in range(config.num_hidden_layers)]

    def states(self, packing: Packing) -> Iterator[Tensor]:
        """A row for each token: its embedding, and then its output from each layer."""
        rows = self._distance_rows(packing.longest)
        tokens = self._norm(self._words[packing.pack(self.device)])
        yield tokens
        for layer in self._layers:
            tokens = layer(tokens, packing, rows)
            yield tokens

    def _distance_rows(self, length: int) -> Tensor:
        """By the positions of query and key. Near distances have a row each, and far ones share rows by logarithm."""
        buckets, farthest = self._config.position_buckets, self._config.max_position_embeddings - 1
        exact = buckets // 2
        behind = torch.arange(length)[:, None] - torch.arange(length)
        coarse = exact + ((behind.abs() / exact).log() / math.log(farthest / exact) * (exact - 1)).ceil()
        rows = torch.where(behind.abs() <= exact, behind, coarse * behind.sign()).long() + buckets
        return rows.clamp(0, 2 * buckets - 1).to(self.device)


class _DebertaLayer:
    def __init__(self, config: DebertaConfig, factory: LayerFactory, index: int, distances: Tensor) -> None:
        own = f"encoder.layer.{index}."
        self._heads = config.num_attention_heads
        self._projections = [factory.linear(f"{own}attention.self.{name}_proj") for name in ("query", "key", "value")]
        self._attention_output = factory.linear(f"{own}attention.output.dense")
        self._widen, self._narrow = factory.linear(f"{own}intermediate.dense"), factory.linear(f"{own}output.dense")
        self._norms = [factory.norm(f"{own}{at}output.LayerNorm", config.layer_norm_eps) for at in ("attention.", "")]
        self._distances = [self._by_head(project(distances)).permute(1, 2, 0) for project in self._projections[:2]]

    def __call__(self, tokens: Tensor, packing: Packing, rows: Tensor) -> Tensor:
        projected = (packing.unpack(self._by_head(project(tokens))) for project in self._projections)
        attended = torch.cat([self._attend(*blocks, rows=rows) for blocks in zip(*projected, strict=True)])
        tokens = self._norms[0](tokens + self._attention_output.multiply(attended))
        return self._norms[1](tokens.add_(self._narrow.multiply(functional.gelu(self._widen.multiply(tokens)))))

    def _by_head(self, vectors: Tensor) -> Tensor:
        return torch.unflatten(vectors, 1, (self._heads, -1))

    def _attend(self, *blocks: Tensor, rows: Tensor) -> Tensor:
        """Queries, keys and values for the texts of one length, each by text, position and head."""
        query, key, value = (block.transpose(1, 2) for block in blocks)
        texts, heads, length, width = query.shape
        rows = rows[:length, :length]
        first, last = int(rows[0, -1]), int(rows[-1, 0])
        rows = (rows - first).expand(texts, heads, -1, -1)
        distance_queries, distance_keys = (each[..., first : last + 1] for each in self._distances)
        from_queries = torch.einsum("bhtd,hdr->bhtr", query, distance_keys).gather(3, rows)
        from_keys = torch.einsum("bhtd,hdr->bhrt", key, distance_queries).gather(2, rows)
        scale = (3 * width) ** -0.5
        bias = from_queries.add_(from_keys).mul_(scale)
        attended = functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
        return attended.transpose(1, 2).flatten(0, 1).flatten(1)
