"""The lexical metrics against pycocoevalcap, and on awkward text."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from peer_coco import score_with_peer

from viqar_eval import InputError, score
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import resolve_metrics

# Few words, rich in shared stems, synonyms and paraphrases, so that the search has many ties to break.
WORDS = (
    "a the of to is in man men person people run runs running ran big large car automobile "
    "lot many because since take part participate"
).split()


def assert_equals_peer(predictions, references, meteor, protocol):
    expected = score_with_peer(predictions, references, meteor, tokenise=protocol == "coco")
    run = score(predictions, references, list(expected), protocol=protocol, field="rationale", resamples=0)
    items = run.to_frame(items=True)
    for name, (corpus, each) in expected.items():
        np.testing.assert_allclose(items[f"rationale.{name}"], each, rtol=0, atol=1e-9, err_msg=name)
        assert run["rationale"][name].value == pytest.approx(corpus, abs=1e-9), name


sentences = st.lists(st.sampled_from(WORDS[:6]), min_size=1, max_size=140).map(" ".join)


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2, max_size=4))
def test_bleu_rouge_and_cider_equal_the_peer(entries):
    assert_equals_peer(*map(list, zip(*entries, strict=True)), meteor=None, protocol="nlg-eval")


def test_meteor_equals_the_jar_where_many_alignments_tie(meteor_jar):
    generator = random.Random(0)

    def sentence():
        return " ".join(generator.choices(WORDS, k=generator.choice([1, 3, 8, 15, 30, 80])))

    references = [[sentence() for _ in range(generator.randint(1, 3))] for _ in range(600)]
    assert_equals_peer([sentence() for _ in references], references, meteor_jar, "nlg-eval")


@pytest.mark.parametrize(
    "files",
    [
        ("vqax/nlxgpt_full.json", "vqax/vqaX_test.json"),
        ("coco/captions_val2014_fakecap_results.json", "coco/gts.json"),
        pytest.param(("large/preds.jsonl", "large/refs.jsonl"), marks=pytest.mark.slow),
    ],
    ids=["vqax", "coco", "large"],
)
def test_real_predictions_equal_the_peer(files, shared, meteor_jar):
    run = score(*(shared / "data" / name for name in files), "exact-match", resamples=0)
    for field, predictions in run.predictions.items():
        assert_equals_peer(predictions, [item.references(field) for item in run.items], meteor_jar, "coco")


def test_cocos_published_scores(shared):
    run = score(shared / "data/coco/res.json", shared / "data/coco/gts.json", protocol="nlg-eval")
    published = {"bleu-1": 0.579400, "bleu-4": 0.190829, "meteor": 0.195255, "rouge-l": 0.396253, "cider": 0.599791}
    assert {name: run["rationale"][name].value for name in published} == pytest.approx(published, abs=1e-6)


def test_the_papers_figure_s5(shared):
    folder = shared / "data/figure_s5"
    run = score(folder / "preds.jsonl", folder / "refs.jsonl", "meteor,rouge-l", protocol="nlg-eval")
    printed = map(json.loads, (folder / "printed.jsonl").read_text().splitlines())
    for ours, theirs in zip(run.item_scores(), printed, strict=True):
        expected = pytest.approx((theirs["meteor"], theirs["rouge-l"]), abs=0.03)
        assert (ours["mean.meteor"], ours["mean.rouge-l"]) == expected


@pytest.mark.parametrize(
    ("predictions", "references", "items", "options"),
    [
        ("rated/ofax.jsonl", "rated/ofax.jsonl", 721, {}),
        ("rated/mscoco_THumB-1.0.jsonl", "rated/mscoco_references.json", 500, {"where": {"SYS": "Up-Down"}}),
        ("rated/marco_all.csv", "rated/marco_all.csv", 1000, {}),
        ("vqax/nlxgpt_explanations.json", "vqax/vqaX_test.json", 1968, {}),
    ],
)
def test_public_files_open_as_they_are(predictions, references, items, options, shared):
    run = score(shared / "data" / predictions, shared / "data" / references, "rouge-l", **options)
    assert len(run.items) == items
    assert all(scores["rouge-l"].value > 0.2 for scores in run.scores.values())


@pytest.mark.parametrize("protocol", ["coco", "nlg-eval"])
@pytest.mark.parametrize(
    "text", ["一只 狗 在 海滩", "Собака бежит по пляжу", "कुत्ता दौड़ रहा है", "𐌰𐌱 𐌲𐌳", "a ||| b ||| c"]
)
def test_equal_texts_match_fully_in_any_script(text, protocol):
    run = score([text], [text], "bleu-1,meteor,rouge-l", protocol=protocol, field="answer")
    assert [each.value for each in run["answer"].values()] == pytest.approx([1, 1, 1])


def test_cider_of_one_item_is_undefined_without_another_corpus(examples):
    one = ["She is bending towards an open oven."]
    alone = score(one, one, "cider")["rationale"]["cider"]
    assert alone.value is None
    assert "cider:idf=FILE" in alone.reason
    name = f"cider:idf={examples / 'refs.jsonl'}"
    assert score(one, one, name)["rationale"][name].value == pytest.approx(10)


def test_idf_from_the_whole_file_gives_a_part_its_scores_in_the_whole(examples):
    predictions, references = (examples / name for name in ("preds.jsonl", "refs.jsonl"))
    whole = score(predictions, references, "cider").to_frame(items=True)
    parts = (
        [json.loads(line) for line in path.read_text("utf-8").splitlines()[:3]] for path in (predictions, references)
    )
    part = score(*parts, f"cider:idf={references}").to_frame(items=True)
    np.testing.assert_allclose(part.iloc[:, 1:], whole.iloc[:3, 1:])


def test_long_predictions_are_noted():
    run = score(["a dog runs " * 5, "a cat sits " * 5], ["a dog runs", "a cat sits"], "cider")
    assert "5.0 times as long" in run.notes[0]


def test_a_phrase_repeated_for_5000_words():
    text = "the man is running " * 1250
    run = score([text, text], ["the man is running", text], "bleu-1,meteor,rouge-l")
    short, same = run.item_scores()
    assert short["rationale.bleu-1"] == pytest.approx(4 / 5000)
    assert (same["rationale.meteor"], same["rationale.rouge-l"]) == pytest.approx((1, 1))


@pytest.mark.parametrize("word", ["dog ", "dogs "])
def test_meteor_refuses_too_many_candidates_by_id(word):
    with pytest.raises(InputError, match=r"id q7: .* over 10,000,000 ways"):
        score({"q7": "dog " * 4000}, {"q7": word * 4001}, "meteor")


@pytest.mark.parametrize("options", [{"protocol": "nlg-eval"}, {"tags": "digits"}])
def test_an_idf_file_is_read_as_the_references_are(options, examples):
    name = f"cider:idf={examples / 'vcr.jsonl'}"
    scores = score(examples / "preds.jsonl", examples / "vcr.jsonl", ["cider", name], **options)["mean"]
    assert scores[name].value == pytest.approx(scores["cider"].value)


def test_meteor_equals_the_jar_where_the_search_leaves_out_candidates(meteor_jar):
    generator = random.Random(0)
    phrases = [*WORDS, "of the", "in the", "a lot of", "a large number of", "take part in the", "participate in the"]

    def text():
        return " ".join(generator.choices(generator.sample(phrases, generator.choice([3, 8, 20])), k=150))

    assert_equals_peer([text() for _ in range(40)], [[text()] for _ in range(40)], meteor_jar, "nlg-eval")


@pytest.mark.parametrize("length", [114_000, 1_000_000])
def test_a_stuck_generation_is_scored_against_a_paragraph(length):
    loops = length // len("it is ")
    batch = Batch.of(["it is " * loops, "a cat"], [["it is a kite and it is red " * 20], ["a dog"]])
    found = {
        name: metric.finalize(metric.measure(batch, metric.prepare(batch)))[0]
        for name, metric in resolve_metrics("lexical,vqa-accuracy,exact-match", Settings()).items()
    }
    assert found["bleu-1"] == pytest.approx(80 / (2 * loops))
    assert all(0 < found[name] < 0.01 for name in ("meteor", "rouge-l"))
    assert found["cider"] == found["vqa-accuracy"] == found["exact-match"] == 0
