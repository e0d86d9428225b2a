"""`sbert` against sentence-transformers' own `encode`, and what all sentence metrics share."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.sbert import load_sentence_encoder
from viqar_eval.encoders.sbert_library import LibraryEncoder
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.sbert import Sbert
from viqar_eval.metrics.sentence import Encoded, SentenceMetric

pytestmark = pytest.mark.usefixtures("no_store")

PREDICTIONS = ["a man rides a horse", "The dog plays in the snow!", "red", "a " * 80]
REFERENCES = [["a man on a horse", "a brown horse"], ["a dog in snow"], ["a red cat", "zebra"], ["a beach"]]


def pooled(folder, mode="mean", **options):
    return [modules.Transformer(str(folder), max_seq_length=40), modules.Pooling(32, mode, **options)]


def static(folder):
    return [modules.StaticEmbedding(pooled(folder)[0].tokenizer, embedding_dim=8)]


MODELS = {
    "mean": ("bert", pooled, {}),
    "first token": ("mpnet", lambda folder: [*pooled(folder, "cls"), modules.Normalize()], {}),
    "maximum and dense": ("roberta", lambda folder: [*pooled(folder, "max"), modules.Dense(32, 8)], {}),
    "two poolings": ("bert", lambda folder: pooled(folder, ("mean", "max")), {}),
    "dense without tanh": ("bert", lambda folder: [*pooled(folder), modules.Dense(32, 8, True, None)], {}),
    "fewer dimensions": ("bert", pooled, {"truncate_dim": 8}),
    "prompt": (
        "bert",
        lambda folder: pooled(folder, include_prompt=False),
        {"prompts": {"query": "the cat: "}, "default_prompt_name": "query"},
    ),
    "not packed": ("albert", pooled, {}),
    "no transformer": ("bert", static, {}),
}
RUN_WITHOUT_THE_LIBRARY = ["mean", "first token", "maximum and dense"]


@pytest.mark.parametrize("kind", MODELS)
def test_against_sentence_transformers(kind, tiny_transformer, tmp_path, monkeypatch):
    """The weights are random."""
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path / "cache"))
    model_type, build, options = MODELS[kind]
    torch.manual_seed(0)
    theirs = SentenceTransformer(modules=build(tiny_transformer(model_type)), device="cpu", **options)
    theirs.save(str(tmp_path), create_model_card=False)
    expected = [
        theirs.similarity(theirs.encode([prediction]), theirs.encode(references)).max().item()
        for prediction, references in zip(PREDICTIONS, REFERENCES, strict=True)
    ]
    metric = Sbert(model=str(tmp_path))
    rows = metric.measure(Batch.of(PREDICTIONS, REFERENCES), None)
    np.testing.assert_allclose(metric.finalize(rows), expected, atol=1e-5)
    cut = [] if kind == "no transformer" else ["1 item has a text that was cut to the model's length limit"]
    assert metric.notes(rows.sum(axis=0)) == cut
    encoder = load_sentence_encoder(fetch_model(tmp_path), "auto", "fp32")
    assert isinstance(encoder, LibraryEncoder) != (kind in RUN_WITHOUT_THE_LIBRARY)


def test_only_the_first_use_of_a_bert_imports_transformers(small_bert):
    job = ["a dog"], ["a cat"], f"sbert:model={small_bert},bertscore:model={small_bert}"
    (expected,) = viqar_eval.score(*job, field="rationale").item_scores()
    script = (
        f"import json, sys, viqar_eval; run = viqar_eval.score(*{job}, field='rationale');"
        "print(json.dumps(*run.item_scores())); sys.exit('transformers' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert json.loads(done.stdout) == pytest.approx(expected, abs=1e-6)


def test_texts_with_the_same_tokens_tie_exactly(small_bert):
    options = ["A dog plays.", "a dog plays .", "the man on the beach is brown"]
    metric = Sbert(model=str(small_bert))
    first, second, other = metric.finalize(metric.measure(Batch.of(["a cat"] * 3, [[each] for each in options]), None))
    assert first == second != other


@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "hf:sentence-transformers/all-MiniLM-L6-v2"])
def test_other_spellings_of_a_models_name(name):
    assert parse_metric(f"sbert:model={name}").signature() == parse_metric("sbert").signature()


def test_a_models_own_code_is_never_run(small_bert, tmp_path):
    folder = shutil.copytree(small_bert, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    (folder / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    name = f"sbert:model={folder}"
    assert "code of its own" in viqar_eval.score(["a"], [["b"]], name, field="rationale")["rationale"][name].reason
    assert not (folder / "ran").exists()


def test_the_command_prints_only_its_own_words(tiny_transformer, write, command, capfd, caplog):
    folder = tiny_transformer("bert", "AutoModelForMaskedLM")  # Loading it without its head draws a report.
    records = [{"id": n, "rationale": text} for n, text in enumerate(PREDICTIONS)]
    files = write("preds.jsonl", records), write("refs.jsonl", records)
    result = command("score", *files, "-m", f"sbert:model={folder},bertscore:model={folder}", "--format", "json")
    assert [each["value"] for each in json.loads(result.stdout)["scores"]["rationale"].values()] == pytest.approx(
        [1, 1]
    )
    assert all(line.startswith("note: ") or line.endswith(" only) ...") for line in result.stderr.splitlines())
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_a_sentence_metric_encodes_each_text_once_and_no_blank():
    encoded = []

    @dataclass(frozen=True)
    class Letters(SentenceMetric):
        name, summary, shard_size = "letters", "Counts of a and b", 2

        def encode(self, texts):
            encoded.extend(texts)
            return Encoded(np.array([[text.count("a"), -text.count("b")] for text in texts], np.float32))

    RECENT.clear()
    predictions, references = ["a", "ab", "?", "c", "a"], [["b", "aa"], ["a"], ["unread"], ["a"], ["b"]]
    run = viqar_eval.score(predictions, references, Letters(), field="rationale")
    assert [item["rationale.letters"] for item in run.item_scores()] == pytest.approx([1, 0.5**0.5, 0, 0, 0])
    assert sorted(encoded) == ["a", "aa", "ab", "b", "c"]
