"""Any sentence-transformers model, run by that library with its own prompts, pooling and modules."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedTokenizerBase

from viqar_eval.assets.hub import HubModel, silenced
from viqar_eval.encoders.device import inference, move
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.pretrained import load_model, load_tokeniser, loading, quietly
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.transformer import subwords_of
from viqar_eval.encoders.word_table import Vectors

_NO_LIMIT = 10**8


class Module(msgspec.Struct):
    type: str
    path: str


class LibraryEncoder:
    def __init__(self, source: HubModel, device: torch.device, dtype: torch.dtype) -> None:
        model = move(load_sentence_transformer(source), device)
        if model.transformers_model:
            with_fast_linears(model.transformers_model, dtype)
        self._model, self._device = model, device
        self._prompt = model.prompts.get(model.default_prompt_name) or ""
        self._lock = Lock()  # Its tokeniser is not safe to share between threads.
        tokeniser = getattr(model, "tokenizer", None)
        has_limit = isinstance(tokeniser, PreTrainedTokenizerBase)
        self._tokeniser = subwords_of(tokeniser, min(model.max_seq_length, _NO_LIMIT)) if has_limit else None

    def __call__(self, texts: Sequence[str]) -> tuple[Vectors, NDArray[np.bool_]]:
        with self._lock:
            tokens = self._tokenise(texts)
            text_of = dict(zip(tokens, texts, strict=True))

            def run(batch: Sequence[Subwords]) -> list[torch.Tensor]:
                return [torch.from_numpy(encode(self._model, [text_of[each] for each in batch]))]

            vectors = Network(run, self._device, mixes_lengths=True).encode(tokens)
        return np.array(vectors), np.array([each.truncated for each in tokens])

    def _tokenise(self, texts: Sequence[str]) -> list[Subwords]:
        if self._tokeniser is None:  # A table of word vectors, which reads texts of any length.
            return [Subwords(tuple(text.encode())) for text in texts]
        return self._tokeniser([self._prompt + text for text in texts])


def encode(model: Any, texts: list[str]) -> Vectors:
    """Vectors of length 1."""
    with quietly(), silenced("sentence_transformers"), inference(model.device):
        vectors = model.encode(texts, batch_size=len(texts), show_progress_bar=False, normalize_embeddings=True)
    return np.asarray(vectors, np.float32)


def load_sentence_transformer(source: HubModel) -> Any:
    with loading(source), silenced("sentence_transformers"):
        for module in listed_modules(source):  # The library would import whatever they name.
            if not module.type.startswith("sentence_transformers.") or "--" in module.type:
                raise ValueError(f"it needs code of its own, {module.type}, and that is never run")
        model = SentenceTransformer(
            str(source.folder), device="cpu", local_files_only=True, model_kwargs={"torch_dtype": torch.float32}
        )
    if (source.folder / "config.json").is_file() and model.transformers_model:
        # sentence-transformers would carry on with random weights or an empty vocabulary; these refuse to.
        load_model(source, unused=("pooler.", "decoder."))
        load_tokeniser(source)
    return model.eval()


def listed_modules(source: HubModel) -> list[Module]:
    if (listing := source.folder / "modules.json").is_file():
        return msgspec.json.decode(listing.read_bytes(), type=list[Module])
    if source.may_be_partial:  # The library would guess a pooling.
        raise ValueError("the copy in the hub's cache has no modules.json")
    return []
