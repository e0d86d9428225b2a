"""The datasets' own shapes: COCO, VCR, VQA-X and e-SNLI-VE."""

import json

import pytest

from tests.data.samples import COCO, VCR, refusal
from viqar_eval import score


def test_coco_results_may_cover_part_of_the_annotations(write):
    results = [{"id": 1, "image_id": 5, "caption": "a brown puppy"}, {"id": 2, "image_id": 7, "caption": "two birds"}]
    run = score(results, write("captions.json", json.dumps(COCO)), "rouge-l")
    assert (run["rationale"]["rouge-l"].value, run.notes) == (1, ["scored the 2 of 3 items that have a prediction"])


@pytest.mark.parametrize(
    ("options", "answer", "rationale"),
    [
        ({}, "person2 and person1 can't reach diningtable1.", "It is person2's turn."),
        ({"tags": "overall"}, "person3 and person1 can't reach diningtable2.", "It is person3's turn."),
        ({"tags": "digits"}, "3 and 1 can't reach 2.", "It is 3's turn."),
        ({"protocol": "nlg-eval"}, "person2 and person1 can ' t reach diningtable1 .", "It is person2 ' s turn ."),
    ],
)
def test_vcr_sentences_are_rendered(options, answer, rationale):
    tokens = {"annot_id": "val-0", "answer": VCR["answer_choices"][1], "rationale": rationale}
    run = score([tokens], [VCR], "rouge-l", **options)
    assert (run.items[0].answer, run.items[0].rationale) == ((answer,), (rationale,))
    assert run["mean"]["rouge-l"].value == 1


def test_a_tag_outside_the_objects_is_refused():
    assert "tag [3], but the item has 3 objects" in refusal([{"id": "val-0", "answer": [[3], "waves"]}], [VCR])


def test_default_metrics_follow_the_reference_answers():
    humans = [{"answer": "red"}] * 10
    vqa_x = {"9": {"answers": humans, "explanation": ["it is red", "it looks red"], "image_id": "1"}}
    run = score([{"image_id": 9, "caption": "Red because it is red"}], vqa_x)
    assert {name: each.value for name, each in run["answer"].items()} == {"vqa-accuracy": 1}
    assert "meteor" in run["rationale"]
    e_snli = [{"pairID": "p", "hypothesis": "A dog runs.", "gold_label": "neutral", "explanation": "it may walk"}]
    assert list(score([{"id": "p", "answer": "neutral"}], e_snli)["answer"]) == ["exact-match"]


def test_rationales_that_only_repeat_the_answers_are_noted():
    line = VCR | {"rationale_choices": VCR["answer_choices"], "rationale_label": 1}  # As in GD-VCR.
    assert "only repeat its answers" in score({"val-0": "no because no"}, [line], "rouge-l").notes[0]
