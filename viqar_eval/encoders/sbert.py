"""A sentence-transformers model. Most are a BERT, a pooling and perhaps a dense layer, and those we run ourselves."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.bert import Bert, LayerFactory, Shape, shape_of
from viqar_eval.encoders.device import pick_device, pick_dtype
from viqar_eval.encoders.loading import kept_plan, loaded_once, reading_model
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.subwords import SavedTokeniser, Subwords
from viqar_eval.encoders.weights import read_weights
from viqar_eval.encoders.word_table import Vectors

SentenceEncoder = Callable[[Sequence[str]], tuple[Vectors, NDArray[np.bool_]]]
"""Gives a vector for each text, and which texts were truncated. Texts with the same tokens tie exactly."""

_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": partial(torch.mean, dim=1),
    "max": partial(torch.amax, dim=1),
    "cls": partial(torch.select, dim=1, index=0),
}
_TRIAL_TEXTS = [" Why is person1 RUNNING?\n", "Naïve café, 42 犬", "It rains, so she runs. " * 100]
_TRIAL_TOLERANCE = 1e-5


class SentencePlan(msgspec.Struct):
    shape: Shape
    tokeniser: SavedTokeniser
    pooling: str
    dense_folders: list[str]
    """Each holds a linear layer, which tanh follows."""


@loaded_once
def load_sentence_encoder(source: HubModel, device: str = "auto", precision: str = "fp32") -> SentenceEncoder:
    chosen = pick_device(device)
    dtype = pick_dtype(precision, chosen)
    if plan := kept_plan(source, SentencePlan, lambda: _plan(source), "transformers", "sentence-transformers"):
        with reading_model(source):
            return _follow(plan, source, chosen, dtype)

    from viqar_eval.encoders.sbert_library import LibraryEncoder

    return LibraryEncoder(source, chosen, dtype)


def _follow(plan: SentencePlan, source: HubModel, device: torch.device, dtype: torch.dtype) -> SentenceEncoder:
    bert, pool = Bert(plan.shape, LayerFactory(read_weights(source.folder), device, dtype)), _POOLINGS[plan.pooling]
    dense = [
        LayerFactory(read_weights(source.folder / name), device, dtype).linear("linear") for name in plan.dense_folders
    ]

    def run(batch: Sequence[Subwords]) -> list[Tensor]:
        vectors = torch.cat([pool(texts) for texts in bert(batch)])
        for layer in dense:
            vectors = layer(vectors).tanh()
        return [vectors]

    tokenise, network = plan.tokeniser.open(), Network(run, device, mixes_lengths=True)

    def encode(texts: Sequence[str]) -> tuple[Vectors, NDArray[np.bool_]]:
        tokens = tokenise(texts)
        return np.array(network.encode(tokens)), np.array([each.truncated for each in tokens])

    return encode


def _plan(source: HubModel) -> SentencePlan | None:
    """A model has many more settings than these, so a plan stands only if it gives the library's own vectors."""
    from viqar_eval.encoders import sbert_library

    model, modules = sbert_library.load_sentence_transformer(source), sbert_library.listed_modules(source)
    shape = shape_of(model.transformers_model.config) if model.transformers_model else None
    pooling = getattr(model[1], "pooling_mode", None) if len(model) > 1 else None
    if shape is None or pooling not in _POOLINGS or not model.tokenizer.is_fast:
        return None
    dense_folders = [module.path for module in modules if module.type.endswith(".Dense")]
    plan = SentencePlan(shape, SavedTokeniser.of(model.tokenizer, model.max_seq_length), pooling, dense_folders)
    try:
        ours, _ = _follow(plan, source, torch.device("cpu"), torch.float32)(_TRIAL_TEXTS)
    except (ValueError, IndexError):  # Its weights lie elsewhere, or its limit is past its last position.
        return None
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    theirs = sbert_library.encode(model, _TRIAL_TEXTS)
    return plan if ours.shape == theirs.shape and np.allclose(ours, theirs, atol=_TRIAL_TOLERANCE) else None
