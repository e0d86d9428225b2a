"""The fast encoders against transformers' own models, run one text at a time. All weights are random."""

import errno
import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from viqar_eval.assets.hub import fetch_model
from viqar_eval.encoders import device, linear
from viqar_eval.encoders.pretrained import load_model, load_tokeniser
from viqar_eval.encoders.token_vectors import load_text_model, load_token_encoder
from viqar_eval.errors import MissingError

PACKED = ["bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert", "mpnet"]
PLAIN = ["albert", "deberta-v2", "convbert", "bart", "t5", "mamba"]
TEXTS = ["a dog", "the man rides a brown horse on the beach", "a cat", "red", "Zebras, 42 of them!", "a dog", "x " * 99]
WITH_PADDING = [*TEXTS, "a [PAD] dog"]  # That token takes no position in RoBERTa and MPNet.


def change_settings(folder, **changes):
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def tokeniser_of(folder):
    return load_text_model(fetch_model(folder)).tokeniser


def our_vectors(folder, layers=3, precision="fp32", texts=WITH_PADDING):
    encoder = load_token_encoder.__wrapped__(fetch_model(folder), layers, "cpu", precision)
    return np.concatenate(encoder.encode(tokeniser_of(folder)(texts)))


def their_vectors(folder, layer=None, texts=WITH_PADDING):
    source = fetch_model(folder)
    model, tokeniser = load_model(source), load_tokeniser(source)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    ids = [tokeniser(text, truncation=True, return_tensors="pt")["input_ids"] for text in texts]
    outputs = [encoder(input_ids=each, output_hidden_states=True) for each in ids]
    return np.concatenate([(each[0] if layer is None else each.hidden_states[layer])[0] for each in outputs])


@pytest.mark.parametrize("model_type", PACKED + PLAIN)
def test_token_vectors(model_type, tiny_transformer, either_library):
    folder = tiny_transformer(model_type)
    assert bool(load_text_model(fetch_model(folder)).bert) == (model_type in PACKED)
    np.testing.assert_allclose(our_vectors(folder), their_vectors(folder), atol=5e-5)


def test_mpnet_past_its_farthest_distance(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer("mpnet", max_position_embeddings=160), tmp_path / "model")
    change_settings(folder, model_max_length=158)
    found = our_vectors(folder, texts=["x y " * 99])
    np.testing.assert_allclose(found, their_vectors(folder, texts=["x y " * 99]), atol=5e-5)


def test_an_old_checkpoint_with_a_head_in_half_precision(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer("bert", "AutoModelForMaskedLM"), tmp_path / "model")
    weights = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): each.half()
        for name, each in load_file(folder / "model.safetensors").items()
    }
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    np.testing.assert_allclose(our_vectors(folder), their_vectors(folder), atol=5e-5)


def test_a_change_of_settings_is_followed(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer(), tmp_path / "model")
    assert tokeniser_of(folder).limit == 62
    change_settings(folder, model_max_length=4, truncation_side="left")
    cut, whole = tokeniser_of(folder)(["a red dog plays", "dog plays"])
    assert cut.ids == whole.ids


@pytest.mark.parametrize("setting", [{"hidden_act": "relu"}, {"is_decoder": True}], ids=str)
def test_an_unusual_bert_is_not_packed(setting, tiny_transformer):
    folder = tiny_transformer("bert", **setting)
    np.testing.assert_allclose(our_vectors(folder), their_vectors(folder), atol=5e-5)


@pytest.mark.parametrize(
    ("model_type", "layers"),
    [("bert", 0), ("bert", 2), ("distilbert", 1), ("albert", 2), ("deberta-v2", 1), ("bart", 2), ("longformer", 2)],
)
def test_an_inner_layer(model_type, layers, tiny_transformer):
    folder = tiny_transformer(model_type)
    found = our_vectors(folder, layers)
    np.testing.assert_allclose(found, their_vectors(folder, layers), atol=5e-5)


def test_only_a_text_past_the_limit_is_truncated(tiny_transformer):
    fits, cut = tokeniser_of(tiny_transformer())(["a " * 60, "a " * 61])
    assert (len(fits.ids), fits.truncated, cut.truncated) == (62, False, True)
    assert cut.ids == fits.ids


def test_the_positions_limit_a_tokeniser_that_states_no_limit(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer("roberta"), tmp_path / "model")
    change_settings(folder, model_max_length=None)
    assert our_vectors(folder, texts=["a " * 200]).shape == (62, 32)


@pytest.mark.parametrize("model_type", ["bert", "mpnet", "albert", "t5", "mamba"])
def test_bf16_is_close_to_fp32(model_type, tiny_transformer, monkeypatch):
    monkeypatch.setattr(device, "has_bf16", lambda _device: True)
    folder = tiny_transformer(model_type)
    found = our_vectors(folder, precision="bf16")
    assert found.dtype == np.float32
    assert 1e-4 < np.abs(found - their_vectors(folder)).mean() < 2e-2


def test_fast_linears_leave_a_model_its_outputs(either_library):
    torch.manual_seed(0)
    layers = torch.nn.Linear(6, 8), torch.nn.TransformerEncoderLayer(8, 2, 16), torch.nn.Linear(8, 3, bias=False)
    model, inputs = torch.nn.Sequential(*layers).eval(), torch.randn(6, 4, 5).permute(2, 1, 0)
    with torch.inference_mode():
        expected = model(inputs)
        torch.testing.assert_close(linear.with_fast_linears(model)(inputs), expected)
    assert isinstance(model[0], linear.FastLinear)


def test_a_layer_whose_weight_is_read_keeps_one_ordinary_copy(either_library):
    plain, inputs = torch.nn.Linear(70, 130).requires_grad_(False), torch.randn(5, 70)
    fast = linear.FastLinear(plain.weight, plain.bias)
    assert torch.equal(fast.weight, plain.weight)
    torch.testing.assert_close(fast(inputs), plain(inputs))
    assert len({each.data_ptr() for each in vars(fast).values() if torch.is_tensor(each) and each.ndim == 2}) == 1


def without_a_layer(folder):
    weights = {name: each for name, each in load_file(folder / "model.safetensors").items() if ".1." not in name}
    save_file({name: each.clone() for name, each in weights.items()}, folder / "model.safetensors", {"format": "pt"})


def cut_short(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])


def without_a_tokeniser(folder):
    for path in folder.glob("*token*"):
        path.unlink()


def with_its_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))


@pytest.mark.parametrize("metric", ["bertscore", "sbert"])
@pytest.mark.parametrize("spoil", [without_a_layer, cut_short, without_a_tokeniser, with_its_own_code])
def test_a_spoilt_model_gives_no_score(metric, spoil, tiny_transformer, tmp_path, write, command):
    folder = shutil.copytree(tiny_transformer(), tmp_path / "model")
    spoil(folder)
    files = [write(name, [{"id": 1, "rationale": "a dog"}]) for name in ("preds.jsonl", "refs.jsonl")]
    result = command("score", *files, "-m", f"{metric}:model={folder},rouge-l", "--format", "json", exit_code=3)
    spoilt, other = json.loads(result.stdout)["scores"]["rationale"].values()
    assert (spoilt["value"], other["value"]) == (None, 1)
    assert spoilt["reason"].startswith(f"cannot load {folder}")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(MemoryError(), "free some memory"), (OSError(errno.ENOSPC, "No space"), "free some space")],
    ids=["memory", "disk"],
)
def test_a_shortage_is_not_blamed_on_the_model(error, remedy, small_bert, monkeypatch):
    monkeypatch.setattr("viqar_eval.encoders.weights.load_file", Mock(side_effect=error))
    with pytest.raises(MissingError, match=remedy):
        our_vectors(small_bert)
