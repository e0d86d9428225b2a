"""A transformer as BERTScore uses it: how a text becomes vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import in_batches
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.token_vectors import load_text_model, load_token_encoder
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.bertscore.matching import Text

_TAKE_A_LEADING_SPACE = {"roberta", "gpt2", "data2vec-text", "ibert", "roberta-prelayernorm", "gpt_neo", "gptj", "opt"}
"""The types of model to which transformers 4 gives RoBERTa's or GPT-2's tokeniser."""
_TEXTS_AT_ONCE = 4096
_TOKENS_AT_ONCE = 32_768
"""How many tokens' vectors are held while their pairs are matched."""


@dataclass(frozen=True)
class TokenEncoder:
    source: HubModel
    layer: int
    opening: str
    """What goes before each text."""
    settings: Settings

    @property
    def boundary_ids(self) -> set[int]:
        return load_text_model(self.source).tokeniser.boundary_ids

    def tokenise(self, texts: Sequence[str]) -> Iterator[Subwords]:
        tokeniser = load_text_model(self.source).tokeniser
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            block = [self.opening + text.strip() for text in texts[start : start + _TEXTS_AT_ONCE]]
            yield from tokeniser(block)

    def encode_pairs(self, pairs: Sequence[tuple[Subwords, Subwords]]) -> Iterator[tuple[Text, Text]]:
        """The vectors of each pair, a block at a time."""
        blocks = in_batches(self._encode_block, pairs, _TOKENS_AT_ONCE, lambda pair: len(pair[0].ids + pair[1].ids))
        for texts in blocks:
            yield from zip(texts[::2], texts[1::2], strict=True)

    def _encode_block(self, pairs: Sequence[tuple[Subwords, Subwords]]) -> list[Text]:
        return RECENT.encode(self, [tokens for pair in pairs for tokens in pair], self._encode)

    def _encode(self, texts: list[Subwords]) -> Iterator[Text]:
        encoder = load_token_encoder(self.source, self.layer, self.settings.device, self.settings.precision)
        for tokens, vectors in zip(texts, encoder.encode(texts), strict=True):
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            yield Text(tokens.ids, vectors)


@cache
def token_encoder(source: HubModel, layer: int, settings: Settings) -> TokenEncoder:
    model_type, depth, _, bert = load_text_model(source)
    lowest = 0 if bert else 1  # Not all of transformers' own models run without layers.
    if not lowest <= layer <= depth:
        raise InputError(f"{source.name} has no layer {layer}: give layer= a number from {lowest} to {depth}")
    return TokenEncoder(source, layer, " " if model_type in _TAKE_A_LEADING_SPACE else "", settings)
