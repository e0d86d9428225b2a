import msgspec
import numpy as np
import pytest
import torch

from viqar_eval.assets.hub import fetch_model
from viqar_eval.encoders.bert import LayerFactory
from viqar_eval.encoders.deberta import Deberta, DebertaConfig
from viqar_eval.encoders.network import Packing
from viqar_eval.encoders.pretrained import load_model
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.weights import read_weights

VERSION_3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": "p2c|c2p", "position_buckets": 16}
VERSION_3 |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False, "type_vocab_size": 0}


@pytest.mark.usefixtures("either_library")
def test_every_layer_is_that_of_transformers_at_near_far_and_clamped_distances(tiny_transformer):
    """The weights are random."""
    folder = tiny_transformer("deberta-v2", **VERSION_3)
    config = msgspec.json.decode((folder / "config.json").read_bytes(), type=DebertaConfig)
    ours = Deberta(config, LayerFactory(read_weights(folder), torch.device("cpu"), torch.float32))
    theirs, draw = load_model(fetch_model(folder)), np.random.default_rng(0)
    texts = [draw.integers(4, 100, length).tolist() for length in (90, 30, 30, 5, 1)]
    expected = [theirs(torch.tensor([ids]), output_hidden_states=True).hidden_states for ids in texts]
    found = list(ours.states(Packing.of([Subwords(tuple(ids)) for ids in texts])))
    for layer, parts in zip(found, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(layer, torch.cat(parts, dim=1)[0], atol=5e-5)
