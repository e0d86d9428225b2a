"""A vector for each token of a text: from our own BERT where the model is one, and else from transformers."""

from typing import NamedTuple

import msgspec

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.bert import Bert, LayerFactory, Shape, shape_of
from viqar_eval.encoders.device import pick_device, pick_dtype
from viqar_eval.encoders.loading import kept_plan, loaded_once, reading_model
from viqar_eval.encoders.network import Network
from viqar_eval.encoders.subwords import SavedTokeniser, SubwordTokeniser
from viqar_eval.encoders.weights import read_weights
from viqar_eval.errors import InputError


class TextModel(NamedTuple):
    """What is known of a model before its weights are read."""

    model_type: str
    depth: int
    tokeniser: SubwordTokeniser
    bert: Shape | None = None


class TokenPlan(msgspec.Struct):
    shape: Shape
    tokeniser: SavedTokeniser


@loaded_once
def load_text_model(source: HubModel) -> TextModel:
    if plan := kept_plan(source, TokenPlan, lambda: _plan(source), "transformers"):
        return TextModel(plan.shape.family, plan.shape.layers, plan.tokeniser.open(), plan.shape)

    from viqar_eval.encoders import pretrained, transformer

    config = pretrained.load_config(source)
    if not (hasattr(config, "num_hidden_layers") and hasattr(config, "vocab_size")):
        raise InputError(f"a model of text like BERT is needed, and {source.name} is a {config.model_type}")
    return TextModel(config.model_type, config.num_hidden_layers, transformer.load_subwords(source))


@loaded_once
def load_token_encoder(source: HubModel, layers: int, device: str = "auto", precision: str = "fp32") -> Network:
    """For each text, a matrix with a row for each token. Only the first `layers` are loaded and run."""
    chosen = pick_device(device)
    dtype = pick_dtype(precision, chosen)
    if shape := load_text_model(source).bert:
        with reading_model(source):
            factory = LayerFactory(read_weights(source.folder), chosen, dtype)
            return Network(Bert(msgspec.structs.replace(shape, layers=layers), factory), chosen, mixes_lengths=True)

    from viqar_eval.encoders.transformer import load_encoder

    return load_encoder(source, layers, chosen, dtype)


def _plan(source: HubModel) -> TokenPlan | None:
    from viqar_eval.encoders import pretrained

    config = pretrained.load_config(source)
    if (shape := shape_of(config)) and (tokeniser := pretrained.load_tokeniser(source)).is_fast:
        return TokenPlan(shape, SavedTokeniser.of(tokeniser, pretrained.length_limit(tokeniser, config)))
    return None
