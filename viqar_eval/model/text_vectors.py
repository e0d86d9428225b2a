"""A fixed-size BERT vector for a question or a caption: the mean of the last layer over its tokens."""

from collections.abc import Sequence

import torch

from viqar_eval.assets.hub import fetch_model
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.pretrained import load_model, load_tokeniser
from viqar_eval.model.boxes import Array

_MAX_TOKENS = 128


class TextEncoder:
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
