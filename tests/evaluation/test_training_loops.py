"""The prepared scorer, the adapters, and plug-in metrics."""

import json
import math
from functools import partial

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from pycocotools.coco import COCO

from viqar_eval import InputError, Reward, Scorer, compare, interop, load_run, score


@pytest.fixture
def run(examples):
    return score(examples / "preds.jsonl", examples / "refs.jsonl")


@pytest.fixture
def captions(run):
    gts = {item.id: list(item.rationale) for item in run.items}
    res = {item.id: [text] for item, text in zip(run.items, run.predictions["rationale"], strict=True)}
    awkward = {"double": "two  spaces ", "joined": "add 1\xa01/2 cups", "dots": ". . .", "empty": ""}
    return gts | {key: [text or "x", "add two spaces ."] for key, text in awkward.items()}, res | {
        key: [text] for key, text in awkward.items()
    }


def test_a_batch_gets_the_scores_that_it_has_in_the_whole_file(run, examples):
    scorer, chosen = Scorer(examples / "refs.jsonl"), [7, 2, 2, 19]
    texts, ids = [run.predictions["rationale"][i] for i in chosen], [run.items[i].id for i in chosen]
    whole = run.to_frame(items=True)
    for name, rewards in scorer(texts, ids, field="rationale").items():
        np.testing.assert_allclose(rewards, whole[f"rationale.{name}"][chosen], atol=1e-12)
    assert scorer.score(examples / "preds.jsonl").scores == run.scores
    part = scorer.score([{"id": ids[0], "rationale": texts[0]}])
    assert part["rationale"]["cider"].value == pytest.approx(whole["rationale.cider"][7])


def test_a_scorer_refuses_what_it_cannot_place(examples):
    scorer = Scorer(examples / "refs.jsonl", "rouge-l")
    for message, arguments in {
        "field='answer' or field='rationale'": (["a"], ["q1"]),
        "lack these ids: q99": (["a"], ["q99"], "answer"),
        "one id for each text": (["a", "b"], ["q1"], "answer"),
        "list of texts, not a dict": ({"q1": "a"}, ["q1"], "answer"),
        "list of ids, not a str": (["a", "b"], "q1", "answer"),
        "of type list; give a flat list": ([["a", "b"]], ["q1"], "answer"),
        "of type ndarray": (np.array([[101, 7, 102]]), ["q1"], "answer"),
    }.items():
        with pytest.raises(InputError, match=message):
            scorer(*arguments)


def test_a_part_scored_with_the_idf_of_the_whole_does_not_pass_for_the_part_alone():
    predictions, references = {1: "a red bus", 2: "two dogs"}, {1: "a red car", 2: "two small dogs"}
    scorer = Scorer(references | {3: "a red hat"}, "cider,rouge-l")
    runs = scorer.score(predictions), score(predictions, references, "cider,rouge-l")
    assert compare(*runs, metrics="rouge-l").differences[0].difference == 0
    with pytest.raises(InputError, match="cider was computed differently"):
        compare(*runs)


@pytest.mark.parametrize("peer", [Bleu, Rouge, Cider, Meteor])
def test_adapters_return_the_peers_values(peer, captions, request):
    ours = getattr(interop, peer.__name__)()
    theirs = request.getfixturevalue("meteor_jar") if peer is Meteor else peer()
    assert ours.method() == theirs.method()
    for found, expected in zip(ours.compute_score(*captions), theirs.compute_score(*captions), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
        assert isinstance(expected, type(found))


def test_the_tokeniser_adapter(captions, java):
    wrapped = {key: [{"caption": text} for text in texts] for key, texts in captions[0].items()}
    del wrapped["joined"]
    assert interop.PTBTokenizer().tokenize(wrapped) == PTBTokenizer().tokenize(wrapped)


def test_coco_eval_cap(run, write, without_corenlp):
    annotations = [
        {"id": 2 * image + n, "image_id": image, "caption": text}
        for image, item in enumerate(run.items)
        for n, text in enumerate(item.rationale)
    ]
    dataset = {"info": {}, "images": [{"id": image} for image in range(20)], "annotations": annotations}
    coco = COCO(str(write("captions.json", json.dumps(dataset))))
    results = [{"image_id": image, "caption": text} for image, text in enumerate(run.predictions["rationale"])]
    evaluation = interop.COCOEvalCap(coco, coco.loadRes(results))
    with pytest.warns(UserWarning, match="SPICE is left out.*assets fetch spice"):
        evaluation.evaluate()
    assert list(evaluation.eval) == ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
    assert list(evaluation.eval.values()) == pytest.approx([each.value for each in run["rationale"].values()])
    assert evaluation.evalImgs[3]["CIDEr"] == pytest.approx(run.to_frame(items=True)["rationale.cider"][3])


def test_nlg_evals_compute_metrics(run, write):
    texts, truths = run.predictions["rationale"], [item.rationale for item in run.items]
    files = [
        write(f"{n}.txt", "\n".join(column) + "\n") for n, column in enumerate([texts, *zip(*truths, strict=True)])
    ]
    found = interop.compute_metrics(files[0], files[1:], no_skipthoughts=True, no_glove=True)
    expected = score(texts, truths, protocol="nlg-eval")["rationale"]
    assert list(found.values()) == pytest.approx([each.value for each in expected.values()])

    vectors = write("vectors.txt", "dog 1 0\ncat 0.6 0.8\n")
    evaluator = interop.NLGEval(no_overlap=True, no_skipthoughts=True, vectors=vectors)
    assert evaluator.compute_individual_metrics(["cat"], "dog")["GreedyMatchingScore"] == pytest.approx(0.6)


def brevity(prediction, references):
    return min(1, len(references[0]) / len(prediction))


def test_a_function_gets_intervals_comparisons_and_saving(examples, tmp_path):
    runs = [score(examples / name, examples / "refs.jsonl", [brevity]) for name in ("preds.jsonl", "baseline.jsonl")]
    expected = np.mean(
        [brevity(text, item.answer) for text, item in zip(runs[0].predictions["answer"], runs[0].items, strict=True)]
    )
    found = runs[0]["answer"]["brevity"]
    assert found.low < found.value == pytest.approx(expected)
    runs[0].save(tmp_path / "a.run")
    assert load_run(tmp_path / "a.run").scores == runs[0].scores
    assert compare(tmp_path / "a.run", runs[1]).differences[0].difference > 0


def test_a_function_by_file_and_by_entry_point(command, examples, tmp_path, monkeypatch):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[viqar_eval.metrics]\nrecall = my_metrics:word_recall\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(examples)
    names = ["recall", f"{examples / 'my_metrics.py'}::word_recall"]
    result = command(
        "score", examples / "preds.jsonl", examples / "refs.jsonl", "-m", ",".join(names), "--format", "json"
    )
    scores = json.loads(result.stdout)["scores"]["answer"]
    assert scores[names[0]] == scores[names[1]]
    assert 0 < scores["recall"]["value"] < 1


@pytest.mark.parametrize("function", [lambda *_: math.nan, lambda *_: None, lambda *_: 1 / 0])
def test_a_function_that_fails_names_the_item(function):
    with pytest.raises(InputError, match="failed on every answer; on id q"):
        score({"q": "a dog"}, {"q": "a cat"}, function)


def test_item_scores_from_another_tool(examples, write):
    files = examples / "preds.jsonl", examples / "refs.jsonl"
    rows = [f"q{number},{number / 100}" for number in range(20, 0, -1)]
    run = score(*files, "rouge-l", item_scores={"spice": write("spice.csv", "\n".join(["id,SPICE", *rows]))})
    assert run.to_frame(items=True)["rationale.spice"].tolist() == [number / 100 for number in range(1, 21)]
    assert run["rationale"]["spice"].low < run["rationale"]["spice"].value == pytest.approx(0.105)
    for message, lines in {
        "lacks the scores of 1 id: q20": rows[1:],
        "'n/a', not a number": ["q20,n/a", *rows[1:]],
    }.items():
        with pytest.raises(InputError, match=message):
            score(*files, "rouge-l", item_scores={"spice": write("bad.csv", "\n".join(["id,score", *lines]))})


def test_what_is_bound_to_a_function_is_in_its_signature():
    def scaled(prediction, references, factor):
        return factor

    def closing_over(factor):
        return lambda prediction, references: factor

    functions = [partial(scaled, factor=1), partial(scaled, factor=2), closing_over(1), closing_over(2)]
    scores = score(["cat"], ["dog"], dict(zip("abcd", functions, strict=True)))["answer"]
    assert [each.value for each in scores.values()] == [1, 2, 1, 2]
    assert len({each.signature for each in scores.values()}) == 4
    with pytest.raises(InputError, match="two metrics are called cider"):
        score(["a"], ["b"], [{"cider": brevity}, "cider"])


def test_a_reward_takes_its_references_from_the_batch():
    reward = Reward("choice-accuracy")
    completions = [[{"role": "assistant", "content": text}] for text in ("<think>Hm.</think>B", "a cat", "A or B")]
    columns = {"id": [7] * 3, "choices": [["a cat", "a dog"]] * 3, "solution": ["B"] * 3}
    trainers = {"prompts": ["Which?"] * 3, "completion_ids": [[1]] * 3, "trainer_state": object(), "log_metric": print}
    assert reward(completions=completions, **columns, **trainers) == [1, 0, 0]
    assert reward.__name__ == "choice-accuracy"


def test_a_reward_takes_its_idf_from_the_corpus_alone(examples):
    with pytest.raises(InputError, match="corpus="):
        Reward("cider")
    scorer = Scorer(examples / "refs.jsonl", "cider", field="rationale")
    reference = json.loads((examples / "refs.jsonl").read_text().splitlines()[0])
    reward = Reward("cider", examples / "refs.jsonl", field="rationale")
    rewards = reward(["Answer: baking\nExplanation: the oven door is open"], **{k: [v] for k, v in reference.items()})
    assert rewards == scorer(["the oven door is open"], ["q1"])["cider"].tolist() > [0]


def test_validation_with_a_rule_and_padded_batches(examples):
    files = examples / "preds.jsonl", examples / "refs.jsonl"
    records = [json.loads(line) for line in files[0].read_text().splitlines()]
    scorer = Scorer(files[1], "cider", correct="rouge-l:threshold=0.4")
    flat = scorer.score([*records, records[0] | {"answer": "another sample"}]).to_flat_dict("eval/")
    assert flat == score(*files, "cider", correct="rouge-l:threshold=0.4").to_flat_dict("eval/")
    assert flat["eval/filtered/cider"] > flat["eval/scaled/cider"] > 0
