"""Any sentence-transformers model: that library's own prompts and pooling, around our faster transformer."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from viqar_eval.assets.hub import HubModel, silenced
from viqar_eval.encoders.device import batch_tokens, in_batches, move, pick_device, pick_dtype
from viqar_eval.encoders.packed import speed_up
from viqar_eval.encoders.pretrained import load_model, load_tokeniser, loaded_once, loading, quietly
from viqar_eval.encoders.subwords import Tokeniser, Tokens

_NO_LIMIT = 10**8


class _Module(msgspec.Struct):
    type: str


class SentenceEncoder:
    def __init__(self, model: Any, device: torch.device, precision: str) -> None:
        self._model, self._device = model, device
        self._prompt = model.prompts.get(model.default_prompt_name) or ""
        self._lock = Lock()  # Its tokeniser is not safe to share between threads.
        tokeniser = getattr(model, "tokenizer", None)
        has_limit = isinstance(tokeniser, PreTrainedTokenizerBase)
        self._tokeniser = Tokeniser(tokeniser, min(model.max_seq_length or _NO_LIMIT, _NO_LIMIT)) if has_limit else None
        for transformer in _transformers_in(model):
            speed_up(transformer, pick_dtype(precision, device))

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """A vector for each text, and which texts were truncated. Texts with the same tokens tie exactly."""
        with self._lock, quietly(), silenced("sentence_transformers"):
            tokens = self._tokenise(texts)
            text_of = dict(zip(tokens, texts, strict=True))
            distinct = sorted(text_of, key=lambda each: len(each.ids), reverse=True)
            batches = in_batches(
                lambda batch: self._run([text_of[each] for each in batch]),
                distinct,
                batch_tokens(self._device),
                cost=lambda each: len(each.ids),
            )
            vector_of = dict(zip(distinct, np.concatenate(list(batches)), strict=True))
        return np.array([vector_of[each] for each in tokens]), np.array([each.truncated for each in tokens])

    def _tokenise(self, texts: Sequence[str]) -> list[Tokens]:
        if self._tokeniser is None:  # A table of word vectors, which reads texts of any length.
            return [Tokens(tuple(text.encode()), (), False) for text in texts]
        return self._tokeniser([self._prompt + text for text in texts])

    def _run(self, texts: list[str]) -> NDArray[np.float32]:
        return np.asarray(self._model.encode(texts, batch_size=len(texts), show_progress_bar=False), np.float32)


@loaded_once
def load_sentence_encoder(source: HubModel, device: str = "auto", precision: str = "fp32") -> SentenceEncoder:
    chosen = pick_device(device)
    with loading(source), silenced("sentence_transformers"):
        _check_modules(source)
        model = SentenceTransformer(
            str(source.folder), device="cpu", local_files_only=True, model_kwargs={"dtype": torch.float32}
        )
    if (source.folder / "config.json").is_file() and _transformers_in(model):
        # sentence-transformers would carry on with random weights or an empty vocabulary; these refuse to.
        load_model(source, unused=("pooler.", "decoder."))
        load_tokeniser(source)
    return SentenceEncoder(move(model.eval(), chosen), chosen, precision)


def _check_modules(source: HubModel) -> None:
    """sentence-transformers would import whatever the list of modules names, and without one would guess a pooling."""
    if (listing := source.folder / "modules.json").is_file():
        for module in msgspec.json.decode(listing.read_bytes(), type=list[_Module]):
            if not module.type.startswith("sentence_transformers.") or "--" in module.type:
                raise ValueError(f"it needs code of its own, {module.type}, and that is never run")
    elif source.is_borrowed:
        raise ValueError("the copy in the hub's cache has no modules.json")


def _transformers_in(module: Any) -> list[Any]:
    if isinstance(module, PreTrainedModel):
        return [module]
    return [found for child in module.children() for found in _transformers_in(child)]
