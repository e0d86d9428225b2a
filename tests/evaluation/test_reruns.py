"""What the store answers when a command runs again, and what it must never answer."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from workloads import synthetic_pairs

from viqar_eval import Scorer, score, vcr_classify
from viqar_eval.data.records import Item
from viqar_eval.encoders.memo import RECENT
from viqar_eval.errors import UndefinedScoreError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.metrics.base import Metric, Rows, Settings, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.sentence import Encoded, SentenceMetric
from viqar_eval.store import store_contents, store_off

SEEN, FAILING = [], {}


@pytest.fixture(autouse=True)
def forget():
    for each in (SEEN, FAILING, RECENT):
        each.clear()


@dataclass(frozen=True)
class Length(Metric):
    name, shard_size, is_stored = "length", 2, True

    model: str = "small"

    def measure(self, batch, context):
        texts = batch.prediction_texts()
        if any(FAILING.get(text) == "kill" for text in texts):
            raise KeyboardInterrupt
        SEEN.extend(texts)
        return Rows(mean_rows([None if text in FAILING else len(text) for text in texts]), [f"{t}!" for t in texts])


class TextLength(Length):
    reads = "texts"


class CorpusLength(TextLength):
    def prepare(self, corpus):
        SEEN.append("prepared")


class Letters(SentenceMetric):
    name, is_stored = "letters", True

    def encode(self, texts):
        SEEN.extend(texts)
        return Encoded(np.array([[text.count(letter) for letter in "aeiost"] for text in texts], np.float32))


def measured(texts, metric=None, references=None, **options):
    """The texts that reached the metric, in a run that must equal one without the store."""
    arguments = list(texts), list(references or "r" * len(texts)), metric or Length()
    with store_off():
        expected = score(*arguments, **options)
    SEEN.clear()
    run = score(*arguments, **options)
    assert (run.to_dict(), list(run.item_scores())) == (expected.to_dict(), list(expected.item_scores()))
    return "".join(SEEN)


def test_only_new_entries_are_measured():
    assert [measured(texts) for texts in ("abcde", "abcde", "aXcdY")] == ["abcde", "", "XY"]
    assert measured("abcde", references="rrrRr") == "d"


def test_a_killed_run_resumes():
    FAILING["e"] = "kill"
    with pytest.raises(KeyboardInterrupt):
        score(list("abcdefg"), list("r" * 7), Length())
    FAILING.clear()
    assert measured("abcdefg") == "efg"


def test_unscored_entries_are_tried_again():
    FAILING["b"] = "refusal"
    assert [measured("abc"), measured("abc")] == ["abc", "b"]
    FAILING.clear()
    assert [measured("abc"), measured("abc")] == ["b", ""]


def test_another_model_precision_or_device_is_measured_afresh():
    measured("ab")
    assert measured("ab", Length("large")) == measured("ab", precision="bf16") == measured("ab", device="cpu") == "ab"


def test_another_corpus_is_measured_afresh_and_the_same_one_is_not_prepared():
    assert [measured(texts, CorpusLength()) for texts in ("ab", "ab", "aX")] == ["preparedab", "", "preparedX"]
    assert measured("abc", CorpusLength()) == "preparedabc"


@pytest.mark.parametrize(
    ("reads", "again"), [("texts", []), ("item", ["question", "field"]), ("image", ["question", "field", "image"])]
)
def test_the_item_and_its_image_count_where_the_metric_reads_them(reads, again, write, tmp_path):
    metric = type("Reader", (Length,), {"reads": reads})(settings=Settings(images=str(tmp_path)))

    def is_measured(question="Why?", field="answer", image=b"pixels"):
        write("a.jpg", image)
        batch = Batch.of(["a"], [["r"]], [Item("1", question=question, extra={"hash": 2**80}, image="a.jpg")], field)
        SEEN.clear()
        Executor().rows(metric, batch, batch, "")
        return bool(SEEN)

    assert [is_measured(), is_measured()] == [True, False]
    changes = {"question": "How?", "field": "rationale", "image": b"pixelz"}
    assert [name for name, value in changes.items() if is_measured(**{name: value})] == again


def test_a_corpus_that_a_metric_refuses_is_not_answered():
    class Choosy(TextLength):
        reads_corpus = False

        def prepare(self, corpus):
            if len(corpus) < 2:
                raise UndefinedScoreError("too few")

    assert [measured("ab", Choosy()), measured("a", Choosy())] == ["ab", ""]


def test_a_plug_in_is_stored_only_if_it_asks():
    class Mine(Metric):
        name, shard_size, measure = "mine", 2, Length.measure

    class MyLetters(SentenceMetric):
        name, encode = "letters", Letters.encode

    score(["a"], ["a"], [Mine(), MyLetters(), lambda prediction, references: 1])
    assert store_contents().kinds == []


def test_a_second_system_encodes_only_its_own_texts(examples):
    vcr_classify(examples / "preds.jsonl", examples / "vcr.jsonl", Letters())
    first = set(SEEN)
    SEEN.clear()
    RECENT.clear()
    run = vcr_classify(examples / "baseline.jsonl", examples / "vcr.jsonl", Letters())
    own = {text for texts in run.predictions.values() for text in texts} - first
    # The first system named this option, so it was compared with nothing.
    assert set(SEEN) - {"It is autumn."} == own != set()
    RECENT.clear()
    with store_off():
        assert vcr_classify(examples / "baseline.jsonl", examples / "vcr.jsonl", Letters()).scores == run.scores


def test_a_scorer_keeps_nothing():
    scorer = Scorer({"1": "a cat sits"}, [Length(), Letters()])
    scorer.score({"1": "a dog sits"})
    assert scorer(["a sample"], ["1"])["length"].tolist() == [8]
    assert {"a dog sits", "a sample"} <= set(SEEN)
    assert store_contents().kinds == []


def test_bertscore_is_the_same_with_the_store_on_and_off(small_bert):
    predictions, references = synthetic_pairs(30)
    metrics = [f"{name}:model={small_bert}:idf=true" for name in ("bertscore", "bertscore-r")]
    score(predictions, references, metrics[0])
    for pair in [(["something else", *predictions[1:]], references), (predictions[:20], references[:20])]:
        stored = score(*pair, metrics).to_frame(items=True)
        RECENT.clear()
        with store_off():
            np.testing.assert_allclose(stored, score(*pair, metrics).to_frame(items=True), rtol=0, atol=1e-6)
    assert store_contents().kinds[0].entries == 30 + 1 + 20


def test_a_model_that_changed_in_its_folder_is_measured_afresh(small_bert, tmp_path):
    folder = shutil.copytree(small_bert, tmp_path / "model")
    script = f"import viqar_eval; viqar_eval.score(['a dog'], ['a cat'], {f'bertscore:model={folder}'!r})"
    score(["a dog"], ["a cat"], f"bertscore:model={folder}")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80\x3e")
    subprocess.run([sys.executable, "-c", script], check=True)
    assert store_contents().kinds[0].entries == 2


def test_a_run_that_the_store_answers_imports_no_torch(small_bert, examples):
    metrics = f"bertscore:model={small_bert}:idf=true,sbert:model={small_bert}"
    arguments = str(examples / "preds.jsonl"), str(examples / "refs.jsonl"), metrics
    script = (
        f"import json, sys, viqar_eval; run = viqar_eval.score(*{arguments!r}).to_dict();"
        "print(json.dumps([run, sorted({'torch', 'transformers'} & sys.modules.keys())]))"
    )
    expected = score(*arguments).to_dict()
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == [expected, []]
