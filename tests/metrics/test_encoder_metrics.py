"""What every metric with a model promises. Apart from the named models, the weights are random."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

import viqar_eval
from viqar_eval.encoders.memo import RECENT
from viqar_eval.metrics.base import Rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.sbert import Sbert

ENGLISH = ["a man rides the red horse on the beach", "the dog is in the snow because it is warm"]
THAI = ["ผู้ชายกำลังขี่ม้าอยู่บนชายหาด.", "แมวนอนหลับอยู่ใต้โต๊ะ (2)."]
CHINESE = ["她正在雪山上滑雪。", "桌子下面有一只猫，它在睡觉。"]
VIETNAMESE = ["Người đàn ông đang cưỡi ngựa trên bãi biển.", "Con mèo đang ngủ dưới gầm bàn."]
GERMAN = ["Der Mann reitet auf einem Pferd über den Strand.", "Die Katze schläft, weil sie müde ist."]
NETWORKS = ["bertscore", "bertscore by transformers", "sbert", "sbert by its library", "support"]
NETWORKS += ["infersent", "skipthought"]


@pytest.fixture
def spelling(request, tiny_transformer, random_vectors, random_infersent, random_skipthought):
    bert, albert = tiny_transformer(), tiny_transformer("albert")
    return {
        "bertscore": f"bertscore:model={bert}",
        "bertscore by transformers": f"bertscore:model={albert}",
        "sbert": f"sbert:model={bert}",
        "sbert by its library": f"sbert:model={albert}",
        "support": "support",
        "infersent": f"infersent:model={random_infersent}:vectors={random_vectors}",
        "skipthought": f"skipthought:model={random_skipthought}",
        "word vectors": f"greedy-matching:vectors={random_vectors}",
    }[request.param]


def score(name, predictions, references):
    return viqar_eval.score(predictions, references, [name], field="rationale")["rationale"][name]


@pytest.mark.parametrize("spelling", NETWORKS, indirect=True)
def test_a_callers_autocast_changes_no_score(spelling, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_STORE", "off")
    monkeypatch.setattr("viqar_eval.encoders.linear.prefers_onednn", lambda: False)
    metric, batch = parse_metric(spelling), Batch.of(ENGLISH, [[text] for text in ENGLISH[::-1]])
    RECENT.clear()
    with torch.autocast("cpu"):
        inside = Rows.of(metric.measure(batch, None)).values
        assert torch.is_autocast_enabled("cpu")
    RECENT.clear()
    np.testing.assert_array_equal(inside, Rows.of(metric.measure(batch, None)).values)


@pytest.mark.parametrize("setting", [("fp32_precision", "tf32"), ("allow_tf32", True)], ids=["newer", "older"])
def test_a_callers_tf32_is_off_while_a_network_runs(setting, small_bert, monkeypatch, request):
    matmul, seen = torch.backends.cuda.matmul, set()
    monkeypatch.setenv("VIQAR_EVAL_STORE", "off")
    request.addfinalizer(partial(torch.set_float32_matmul_precision, "highest"))
    setattr(matmul, *setting)
    RECENT.clear()
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(matmul.fp32_precision)):
        score(f"sbert:model={small_bert}", ENGLISH, ENGLISH)
    assert (seen, matmul.fp32_precision) == ({"ieee"}, "tf32")


@pytest.mark.parametrize("spelling", [*NETWORKS, "word vectors"], indirect=True)
def test_references_that_the_model_cannot_read_get_no_score(spelling):
    found = score(spelling, THAI[::-1], THAI)
    assert found.value is None
    assert parse_metric(found.reason.partition("try -m ")[2]).options != parse_metric(spelling).options
    assert score(spelling, THAI, ENGLISH).value is not None
    assert not parse_metric(spelling).reads_corpus


def test_the_whole_corpus_decides_and_not_a_shard(small_bert, monkeypatch):
    monkeypatch.setattr(Sbert, "shard_size", 2)
    mostly_read, mostly_unread = [*THAI[:1], *THAI[:1], *GERMAN], [*GERMAN[:1], *GERMAN[:1], *THAI, *CHINESE]
    assert score(f"sbert:model={small_bert}", mostly_read, mostly_read).value == pytest.approx(1)
    assert score(f"sbert:model={small_bert}", mostly_unread, mostly_unread).value is None


@pytest.mark.parametrize(
    ("name", "reads_them"),
    [
        ("sbert", [False, False, True, True]),
        ("bertscore:model=FacebookAI/roberta-base", [False, False, True, True]),
        pytest.param(Sbert.multilingual, [True] * 4, marks=pytest.mark.slow),
        pytest.param("bertscore:model=FacebookAI/xlm-roberta-base", [True] * 4, marks=pytest.mark.slow),
    ],
)
def test_what_real_models_can_read(name, reads_them):
    assert [score(name, texts, texts).value is not None for texts in (THAI, CHINESE, VIETNAMESE, GERMAN)] == reads_them


@pytest.mark.parametrize("spelling", ["bertscore", "sbert", "support", "infersent", "skipthought"], indirect=True)
def test_a_signature_needs_no_network_library_and_no_torch(spelling):
    expected = parse_metric(spelling).signature()
    script = (
        "import sys; from viqar_eval.metrics.registry import parse_metric;"
        f"print(parse_metric({spelling!r}).signature());"
        "print(sys.modules.keys() & {'torch', 'transformers', 'tokenizers', 'huggingface_hub.hf_api'})"
    )
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True)
    assert done.stdout.splitlines() == [expected, "set()"]


@pytest.mark.parametrize("metric", ["bertscore", "sbert"])
def test_relative_position_embeddings_are_refused(metric, tiny_transformer):
    folder = tiny_transformer(position_embedding_type="relative_key")
    assert "has relative position embeddings" in score(f"{metric}:model={folder}", ENGLISH, ENGLISH).reason
