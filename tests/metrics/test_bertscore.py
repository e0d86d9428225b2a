import json
import shutil
import tracemalloc

import numpy as np
import pytest

import viqar_eval
from viqar_eval.encoders import device
from viqar_eval.encoders.linear import FastLinear
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.network import Network
from viqar_eval.errors import InputError
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.bertscore import BertScore
from viqar_eval.metrics.registry import parse_metric

pytestmark = pytest.mark.usefixtures("no_store")

PREDICTIONS = ["a man rides a horse", "The dog plays in the snow!", "red [SEP] cat", "a " * 80]
REFERENCES = [["a man on a horse", "a brown horse"], ["a dog in snow"], ["a red cat", "a brown horse"], ["a beach"]]


def item_scores(options, predictions=PREDICTIONS, references=REFERENCES, **settings):
    """Rows of precision, recall and F1, and the run's notes."""
    names = [f"{name}:{options}" for name in ["bertscore-p", "bertscore-r", "bertscore"]]
    run = viqar_eval.score(predictions, references, names, field="rationale", replies="off", **settings)
    return np.array([[item[f"rationale.{name}"] for name in names] for item in run.item_scores()]), " ".join(run.notes)


@pytest.fixture
def encoded(monkeypatch):
    """Every text that the encoder is given."""
    texts, encode = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda self, new: texts.extend(new) or encode(self, new))
    RECENT.clear()
    return texts


@pytest.mark.parametrize("model_type", ["bert", "albert", "bart"])
@pytest.mark.parametrize("idf", [False, True])
def test_against_bert_score(model_type, idf, tiny_transformer):
    """It is sound on transformers 5 for any tokeniser but RoBERTa's. The weights are random."""
    import bert_score

    folder = str(tiny_transformer(model_type))
    expected = bert_score.score(
        PREDICTIONS, REFERENCES, folder, 2, idf=idf, nthreads=0, batch_size=1, use_fast_tokenizer=True
    )
    found, notes = item_scores(f"model={folder}:layer=2:idf={idf}")
    np.testing.assert_allclose(found, np.nan_to_num(np.column_stack(expected)), atol=1e-5)
    assert "1 item has a text that was cut" in notes


def golden_difference(shared, key, options, count):
    expected, predictions, references = (
        [json.loads(line) for line in (shared / "golden" / f"{name}.jsonl").read_text().splitlines()]
        for name in ["expected", "preds", "refs"]
    )
    metric = parse_metric(f"bertscore:{options}")
    batch = Batch.of([each["rationale"] for each in predictions], [each["rationale"] for each in references])
    rows = metric.measure(batch.shard(0, count), metric.prepare(batch))
    return np.abs(rows[:, 1:4] - [each[f"bertscore-{key}"] for each in expected[:count]]).max()


GOLDEN = {
    "distilbert": "model=distilbert/distilbert-base-uncased",
    "distilbert-idf": "model=distilbert/distilbert-base-uncased:idf=true",
    "roberta-base": "model=FacebookAI/roberta-base",
    "roberta-large": "idf=false",
}


@pytest.mark.parametrize("key", ["distilbert", "distilbert-idf", "roberta-base"])
def test_the_first_golden_scores(key, shared):
    assert golden_difference(shared, key, GOLDEN[key], count=20) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("key", GOLDEN)
def test_all_golden_scores(key, shared):
    assert golden_difference(shared, key, GOLDEN[key], count=200) < 1e-5


def test_each_text_is_encoded_once_across_metrics_fields_and_shards(small_bert, encoded, monkeypatch):
    monkeypatch.setattr(BertScore, "shard_size", 2)
    predictions = [{"id": n, "answer": "a red cat", "rationale": f"dog {n % 3}"} for n in range(7)]
    references = [{"id": n, "answer": "the brown dog plays", "rationale": "A RED CAT"} for n in range(7)]
    names = [f"{name}:model={small_bert}" for name in ["bertscore", "bertscore-p", "bertscore-r"]]
    viqar_eval.score(predictions, references, names)
    assert len(encoded) == 5
    assert len({parse_metric(name).rows_key for name in names}) == 1


def test_memory_does_not_grow_with_the_items(tiny_transformer, monkeypatch):
    monkeypatch.setattr(RECENT, "limit", 100_000)
    monkeypatch.setattr(BertScore, "shard_size", 16)
    name = f"bertscore:model={tiny_transformer(hidden_size=256)}:layer=0"

    def peak(count):
        texts = [f"{n} " + "a dog " * 25 for n in range(count)]
        tracemalloc.start()
        viqar_eval.score(texts, texts, name, field="rationale")
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(2)
    one_texts_vectors = 50 * 256 * 4
    assert peak(232) - peak(32) < 200 * one_texts_vectors / 10


def test_the_batch_is_halved_when_memory_runs_out(small_bert, monkeypatch):
    options, multiply, refused = f"model={small_bert}", FastLinear.multiply, []
    expected, _ = item_scores(options)

    def in_little_memory(layer, inputs):
        if len(inputs) > 62:
            refused.append(len(inputs))
            raise device.torch.OutOfMemoryError
        return multiply(layer, inputs)

    RECENT.clear()
    monkeypatch.setattr(FastLinear, "multiply", in_little_memory)
    np.testing.assert_allclose(item_scores(options)[0], expected, atol=1e-6)
    assert refused


def test_bf16_without_the_hardware_is_fp32_and_says_so(small_bert, monkeypatch):
    monkeypatch.setattr(device, "has_bf16", lambda _device: False)
    expected, _ = item_scores(f"model={small_bert}")
    found, notes = item_scores(f"model={small_bert}", precision="bf16")
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert "no bf16 arithmetic, so fp32 was used" in notes


def test_a_text_of_which_the_tokeniser_keeps_nothing_scores_zero(small_bert):
    assert item_scores(f"model={small_bert}", ["a dog"], [["\ufffd"]])[0].tolist() == [[0, 0, 0]]


def test_the_default_layer(small_bert, tiny_transformer, tmp_path):
    deep = tiny_transformer("distilbert", n_layers=6)
    named = shutil.copytree(deep, tmp_path / "distilbert-base-uncased-distilled-squad")
    for folder, layer, is_tuned in [(named, 4, True), (deep, 5, False), (small_bert, 3, False)]:
        assert f"|layer={layer}|" in BertScore(model=str(folder)).signature()
        assert (f"so layer {layer} was used" in item_scores(f"model={folder}")[1]) != is_tuned


def test_a_baseline_of_ones_own(small_bert, write):
    baseline = write("baseline.csv", "\ufeffLayer;P;R;F\r\n0;0;0;0\r\n2;0.5;0.6;0.75\r\n")
    options, predictions = f"model={small_bert}:layer=2", ["", *PREDICTIONS[1:]]
    raw, _ = item_scores(options, predictions)
    rescaled, notes = item_scores(f"{options}:rescale=true:baseline={baseline}", predictions)
    np.testing.assert_allclose(rescaled, (raw - [0.5, 0.6, 0.75]) / [0.5, 0.4, 0.25])
    assert "1 empty prediction scores 0 before rescaling" in notes
    assert str(baseline) not in parse_metric(f"bertscore:{options}:rescale=true:baseline={baseline}").signature()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("layer=4", "from 0 to 3"),
        ("layer=-1", "from 0 to 3"),
        ("rescale=true", "no en baseline"),
        ("baseline=de", "only used with rescale=true"),
        ("rescale=true:baseline=absent.tsv", "absent.tsv"),
        (f"rescale=true:baseline={__file__}", "needs the header LAYER,P,R,F"),
    ],
    ids=range(6),
)
def test_a_wrong_option(options, message, small_bert):
    with pytest.raises(InputError, match=message):
        item_scores(f"model={small_bert}:{options}")


def test_idf_needs_two_reference_texts(small_bert):
    name = f"bertscore:model={small_bert}:idf=true"
    score = viqar_eval.score(["a dog"], [["a cat"]], name, field="rationale")["rationale"][name]
    assert score.value is None
    assert "single reference" in score.reason
    assert parse_metric(name).reads_corpus
    assert not parse_metric("bertscore").reads_corpus
