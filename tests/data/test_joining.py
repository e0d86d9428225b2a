"""Which prediction meets which reference, and which key is which text."""

import json

import pandas as pd
import pytest

from tests.data.samples import COCO, PREDICTIONS, REFERENCES, VCR, refusal, renamed, values
from viqar_eval import score


def test_lines_of_text_pair_by_position(write):
    references = write("refs.txt", "a dog runs by\nit is raining now\n[person1] waves at us\n")
    run = score(write("preds.txt", "a dog runs by\r\n\r\n[person1] waves at us"), references, "rouge-l")
    assert [item["rationale.rouge-l"] for item in run.item_scores()] == [1, 0, 1]
    assert "has 2 texts" in refusal(write("short.txt", "a dog runs by\nit is raining now\n"), references)


def test_unknown_ids_never_fall_back_to_position():
    predictions, references = renamed(PREDICTIONS[::-1], id="key"), renamed(REFERENCES, id="key")
    assert "--pred-key id=key --ref-key id=key" in refusal(predictions, references)
    assert "--pred-key id=key --ref-key id=id" in refusal(predictions, REFERENCES)
    assert values(predictions, references, pred_keys={"id": "key"}, ref_keys={"id": "key"}) == values(PREDICTIONS)


def test_duplicate_ids_name_both_places(write):
    path = write("p.jsonl", [*PREDICTIONS, PREDICTIONS[0] | {"id": "1"}])
    assert (
        refusal(path)
        == f"{path}, line 4: duplicate id 1, also at line 1; if it holds several systems, pick one with --where"
    )
    assert "'1', at entry 1 and entry 3" in refusal(write("p.json", '{"1": "a", "2": "b", "1": "c"}'))


def test_missing_and_surplus_ids():
    assert "lacks 2 ids of references: 2, 3; --missing empty" in refusal(PREDICTIONS[:1])
    assert values(PREDICTIONS[:1], missing="empty")["answer", "exact-match"] == pytest.approx(1 / 3)
    assert "has 1 id that references lacks: 3" in refusal(PREDICTIONS, REFERENCES[:2], missing="empty")


def test_competing_keys_name_the_option():
    both = [each | {"reason": "unrelated"} for each in renamed(PREDICTIONS, rationale="explanation")]
    assert "--pred-key rationale=explanation" in refusal(both)
    assert values(both, pred_keys={"rationale": "explanation"}) == values(PREDICTIONS)


def test_one_file_can_hold_both_sides_and_several_systems():
    rows = [
        {"id": 1, "model": model, "answer": "yes", "prediction": text, "reference": "a dog runs by"}
        for model, text in (("good", "a dog runs by"), ("bad", "no idea"))
    ]
    for model, expected in (("good", 1), ("bad", 0)):
        assert values(rows, rows, "rouge-l", where={"model": model}) == {("rationale", "rouge-l"): expected}


def test_because_splits_one_text_in_two():
    joined = [{"id": each["id"], "caption": f"{each['answer']} because {each['rationale']}"} for each in PREDICTIONS]
    assert values(joined) == values(PREDICTIONS)
    assert list(score(joined, REFERENCES, "rouge-l", split_because=False).scores) == ["rationale"]
    joined[0]["caption"] += " because it can"
    joined[2]["caption"] = "007"
    run = score(joined, REFERENCES, "rouge-l")
    assert run.predictions["answer"] == ["NA", "None", "007"]
    assert run.predictions["rationale"][::2] == ["the dog is running on the beach because it can", ""]
    assert "the rationale in 'caption' against 'rationale'" in run.reading.summary


def test_a_lone_text_of_unknown_field_is_not_guessed():
    texts = {each["id"]: each["rationale"] for each in PREDICTIONS}
    assert "--field answer or --field rationale" in refusal(texts)
    assert values(texts, field="rationale") == values(PREDICTIONS, field="rationale")


def test_swapped_files_are_noticed(write):
    several = [each | {"rationale": [each["rationale"], "another good reason"]} for each in REFERENCES]
    ten = [{"id": 1, "answer": ["red"] * 7 + ["pink"] * 3}]
    for references in (several, ten, [VCR], write("captions.json", json.dumps(COCO))):
        assert "swapped" in refusal(references, PREDICTIONS)


def test_gold_columns_beside_the_models_output_are_not_scored():
    for key in ("prediction", "output", "response"):
        copied = [each | {key: "no because nothing"} for each in REFERENCES]
        assert f"--pred-key text={key}" in refusal(copied)
        assert set(values(copied, pred_keys={"text": key}).values()) == {0}
    both = [
        theirs | {"pred_answer": ours["answer"], "pred_rationale": ours["rationale"]}
        for ours, theirs in zip(PREDICTIONS, REFERENCES, strict=True)
    ]
    assert values(both) == values([each | {"response": "raw"} for each in PREDICTIONS]) == values(PREDICTIONS)
    assert "--pred-key answer=prediction" in refusal(renamed(PREDICTIONS, answer="prediction", rationale="explanation"))


def test_the_id_is_the_key_that_both_files_have():
    def with_row_numbers(records, start=3):
        return [each | {"id": start - n} for n, each in enumerate(renamed(records, id="question_id"))]

    by_question = [renamed(side, id="question_id") for side in (PREDICTIONS, REFERENCES)]
    assert values(by_question[0], with_row_numbers(REFERENCES)) == pytest.approx(values(PREDICTIONS))
    assert values(with_row_numbers(PREDICTIONS), by_question[1]) == values(PREDICTIONS)
    assert "'question_id' is not that of" in refusal(with_row_numbers(PREDICTIONS[::-1]), with_row_numbers(REFERENCES))


def test_a_pandas_index_is_not_thrown_away(write):
    ours, theirs = (pd.DataFrame(side).set_index("id") for side in (PREDICTIONS, REFERENCES))
    expected = values(PREDICTIONS, field="rationale")
    assert values(ours.rationale[::-1], theirs.rationale) == expected
    assert values(ours.rename_axis(None)[::-1], theirs.rename_axis(None), field="rationale") == expected
    ours, theirs = ours.reset_index(drop=True)[::-1], theirs.reset_index(drop=True)
    assert "out of order" in refusal(ours, theirs)
    assert "out of order" in refusal(ours[::-1], theirs[::-1])
    assert "'Unnamed: 0' differs" in refusal(write("p.csv", ours.to_csv()), write("r.csv", theirs.to_csv()))


def test_the_index_of_a_sorted_frame_is_not_taken_for_its_ids():
    frame = pd.DataFrame({"id": [2, 0, 1], "rationale": ["a red bus", "two small dogs", "it is raining"]})
    frame = frame.sort_values("id")
    assert "shuffled index" in refusal(frame.rationale, frame)
    assert values(frame.rationale[::-1], frame.rationale, "rouge-l") == {("rationale", "rouge-l"): 1}
    assert values(frame.set_index("id").rationale[::-1], frame, "rouge-l") == {("rationale", "rouge-l"): 1}


def test_numbered_options_beside_an_answer_are_not_references():
    assert "--ref-key answer=answer" in refusal({1: "cat"}, [{"id": 1, "answer": "dog", "answer_0": "cat"}])


def test_a_rationale_asked_for_by_name_is_not_split():
    references = [each | {"rationale": "he is sad because it rains"} for each in REFERENCES]
    predictions = [{"id": each["id"], "rationale": each["rationale"]} for each in references]
    assert values(predictions, references, "rouge-l", field="rationale") == {("rationale", "rouge-l"): 1}


def test_a_whole_output_saved_as_the_answer_is_split_where_answers_are_labels():
    predictions = [{"id": each["id"], "answer": f"{each['answer']} because it is so"} for each in REFERENCES]
    assert values(predictions, metrics="exact-match", field="answer") == {("answer", "exact-match"): 1}
    sentences = [each | {"rationale": "so it is"} for each in predictions]
    run = score(predictions, sentences, "exact-match", field="answer")
    assert run["answer"]["exact-match"].value == 1


def llava(question_id, question, text):
    prompt = f"{question}\nBe brief."
    return {"question_id": question_id, "prompt": prompt, "text": text, "answer_id": f"x{len(prompt)}{text}"}


SIGNS = [("f00d", "What does the sign say?", "no entry at any time"), ("f00d", "What is its colour?", "red and white")]
TEXTVQA = {
    "data": [
        {"question_id": 700 + n, "image_id": image, "image_classes": [], "question": asked.lower(), "answers": [a] * 10}
        for n, (image, asked, a) in enumerate(SIGNS)
    ]
}


def test_llavas_ids_that_name_the_image():
    run = score([llava(*each) for each in SIGNS], TEXTVQA)
    assert run.to_flat_dict() == {"answer/vqa-accuracy": 1}
    assert score([llava(*each) for each in SIGNS], TEXTVQA, pred_keys={"text": "text"}).predictions == run.predictions
    assert "'prompt' differs" in refusal([llava(*each) for each in SIGNS[::-1]], TEXTVQA)


def test_textcaps_counts_each_image_once():
    captions = {"f00d": ["a sign says stop", "a red stop sign"], "beef": ["a can of cola", "cola on a desk"]}
    records = [
        {"image_id": image, "image_path": f"val/{image}.jpg", "caption_str": text, "reference_strs": texts}
        for image, texts in captions.items()
        for text in texts
    ]
    results = [{"image_id": "beef", "caption": "a can of cola"}, {"image_id": "f00d", "caption": "two dogs"}]
    run = score(results, {"dataset_name": "textcaps", "data": records}, "rouge-l")
    assert {item.id: list(item.rationale) for item in run.items} == captions
    assert run.to_flat_dict() == {"rationale/rouge-l": 0.5}


def test_llavas_answers_to_other_questions():
    references = [
        {"question_id": n, "text": f"Is there a {x}?", "label": "no"} for n, x in enumerate(["cow", "bus"], 1)
    ]
    answers = [llava(1, "Is there a cow?", "No"), llava(2, "Is there a kite?", "No")]
    assert "--pred-key question=" in refusal(answers, references)
    assert score(answers, references, pred_keys={"question": ""})["answer"]["choice-accuracy"].value == 1


@pytest.mark.parametrize(("key", "name"), [("image_id", int), ("image", "COCO_val2014_{:012}.jpg".format)])
def test_items_without_ids_are_joined_by_their_images(key, name):
    captions = {51: "a dog runs by", 62: "two cats sleep here", 73: "a red bus stops"}
    references = [{"image": f"val2014/COCO_val2014_{n:012}.jpg", "caption": [text]} for n, text in captions.items()]
    results = [{key: name(n), "caption": text} for n, text in reversed(captions.items())]
    assert values(results, references, "rouge-l") == {("rationale", "rouge-l"): 1}
    assert values(results[1:], references, "rouge-l", missing="skip") == {("rationale", "rouge-l"): 1}
    assert "1 image that references lacks: 99" in refusal([*results[1:], results[0] | {key: name(99)}], references)


def test_lmms_evals_placeholder_is_no_reference(write):
    records = [
        {"doc_id": n, "doc": {"answers": [text] * 10}, "target": "answer", "filtered_resps": [text]}
        for n, text in enumerate(["red", "two"])
    ]
    log = write("log.jsonl", records)
    assert "--ref-key answer=doc.answers" in refusal(log, log)
    assert score(log, log, ref_keys={"answer": "doc.answers"}).to_flat_dict() == {"answer/vqa-accuracy": 1}
