"""The datasets' own shapes: COCO, VCR, VQA-X and e-SNLI-VE."""

import json
import pickle

import pytest

from tests.data.samples import COCO, VCR, refusal
from viqar_eval import InputError, load_run, score, vcr_classify
from viqar_eval.data.references import read_questions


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


def accuracies(run):
    return {name: each.value for name, each in run["answer"].items() if "accuracy" in name or name == "exact-match"}


AOKVQA = [
    {
        "question_id": f"q{n}",
        "image_id": 461751,
        "question": "What is it?",
        "choices": ["food", "toothpick", "cigarette", "straw"],
        "correct_choice_idx": 2,
        "direct_answers": ["cigar"] * 8 + ["cigarette"] * 2,
        "difficult_direct_answer": n == 1,
        "rationales": ["He is smoking it."],
    }
    for n in range(2)
]


def test_aokvqas_own_prediction_file():
    official = {each["question_id"]: {"multiple_choice": "cigarette", "direct_answer": "cigar"} for each in AOKVQA}
    assert accuracies(score(official, AOKVQA)) == {"aokvqa-accuracy": 1, "choice-accuracy": 1}
    assert vcr_classify(official, AOKVQA, "rouge-l")["answer"]["rouge-l"].value == 1


def test_naming_metrics_keeps_the_datasets_accuracy():
    run = score({"q0": "cigarette because he smokes", "q1": "B because he eats"}, AOKVQA, "rouge-l")
    assert accuracies(run) == {"aokvqa-accuracy": pytest.approx(2 / 3), "choice-accuracy": 0.5}
    assert list(run["rationale"]) == ["rouge-l"]


def test_letters_are_no_direct_answers():
    run = score({"q0": "C", "q1": "(B) toothpick"}, AOKVQA)
    assert accuracies(run) == {"aokvqa-accuracy": None, "choice-accuracy": 0.5}
    assert "no direct answers" in run["answer"]["aokvqa-accuracy"].reason
    assert accuracies(score({"q0": "cigar", "q1": "x"}, AOKVQA, ref_keys={"choices": ""})) == {"aokvqa-accuracy": 1}


def test_a_dataset_can_be_named_or_passed_over(command):
    predictions = {"q0": "cigar", "q1": "cigar"}
    assert "vqa-accuracy" in score(predictions, AOKVQA, dataset="general")["answer"]
    assert "is not VCR" in refusal(predictions, AOKVQA, dataset="vcr")
    assert "did you mean a-okvqa" in refusal(predictions, AOKVQA, dataset="a-okvq")
    assert "scienceqa" in command("datasets").stdout


@pytest.mark.parametrize("answers", [["b", "a"], ["B", "A"], ["dog", "1"], ["Dog.", "A"], [1, 0]])
def test_the_right_option_by_text_letter_or_index(answers):
    choices = [["cat", "dog", "cow"], ["1", "7", "9"]]
    references = [{"id": n, "choices": choices[n], "answer": answers[n]} for n in range(2)]
    assert accuracies(score({0: "(B)", 1: "It is 7."}, references)) == {"choice-accuracy": 0.5}


def test_an_index_that_might_count_from_one_is_refused():
    references = [{"id": 1, "choices": ["cat", "dog", "cow"], "answer": 2}]
    assert "right_choice=KEY" in refusal({1: "C"}, references)
    assert accuracies(score({1: "C"}, references, ref_keys={"right_choice": "answer"})) == {"choice-accuracy": 1}


def test_scienceqa(write):
    problem = {"question": "Which?", "choices": ["0", "1"], "answer": 0, "lecture": "", "split": "test"}
    problems = {
        "4": problem | {"image": "image.png", "solution": "It is small."},
        "5": problem | {"image": None, "solution": "", "answer": 1},
        "6": problem | {"image": None, "solution": "", "split": "train"},
    }
    outputs = {"4": "The answer is A. BECAUSE: It is small.", "5": "The answer is A."}
    results = {"acc": 50, "shot_qids": ["1"], "args": {"model": "x"}, "results": {"4": 0, "5": 0}, "outputs": outputs}
    files = write("results.json", json.dumps(results)), write("problems.json", json.dumps(problems))
    run = score(*files, "rouge-l", where={"split": "test"})
    assert (accuracies(run), run["rationale"]["rouge-l"].value) == ({"choice-accuracy": 0.5}, 1)
    assert [item.image for item in run.items] == ["test/4/image.png", None]


def test_pope():
    pope = [{"question_id": n, "text": "Is there a bench in the image?", "label": "yes"} for n in range(4)]
    replies = ["Yes, there is one.", "There is a bench in the image.", "There is no bench.", "yes"]
    run = score([{"question_id": n, "text": reply} for n, reply in enumerate(replies)], pope)
    assert accuracies(run) == {"choice-accuracy": 0.75, "exact-match": 0.5}


def test_vqa_takes_its_questions_from_the_file_beside_it(write):
    annotation = {"question_id": 7, "image_id": 1, "question_type": "what", "answer_type": "other"}
    annotations = {"info": {"year": 2017}, "annotations": [annotation | {"answers": [{"answer": "red"}] * 10}]}
    questions = {"info": {"year": 2017}, "questions": [{"question_id": 7, "image_id": 1, "question": "What colour?"}]}
    write("v2_OpenEnded_mscoco_val2014_questions.json", json.dumps(questions))
    run = score(
        [{"question_id": 7, "answer": "Red."}], write("v2_mscoco_val2014_annotations.json", json.dumps(annotations))
    )
    assert (accuracies(run), run.items[0].question) == ({"vqa-accuracy": 1}, "What colour?")


def test_karpathys_split_is_joined_by_cocos_ids(write):
    images = [
        {"imgid": n, "cocoid": 1 - n, "filename": f"{n}.jpg", "split": "test", "sentences": [{"raw": text}]}
        for n, text in enumerate(["A dog runs.", "Two birds fly."])
    ]
    path = write("dataset_coco.json", json.dumps({"images": images, "dataset": "coco"}))
    assert score([{"image_id": 0, "caption": "two birds fly"}], path, "rouge-l")["rationale"]["rouge-l"].value == 1
    assert "lacks 1 id" in refusal([{"image_id": 0, "caption": "two birds fly"}], path, missing="error")


VISUAL7W = {
    "dataset": "visual7w",
    "images": [
        {
            "image_id": 1,
            "filename": "v7w_1.jpg",
            "qa_pairs": [{"qa_id": 9, "question": "Who?", "answer": "Zoe.", "multiple_choices": ["Ann.", "Bob."]}],
        }
    ],
}


def test_questions_that_are_listed_under_their_images():
    assert accuracies(score({9: "zoe"}, VISUAL7W)) == {"choice-accuracy": 1}
    assert "gives its options no order" in refusal({9: "C"}, VISUAL7W)
    genome = [{"id": 1, "qas": [{"qa_id": 9, "image_id": 1, "question": "Who?", "answer": "Zoe."}]}]
    assert accuracies(score({9: "zoe"}, genome)) == {"exact-match": 1}


@pytest.mark.parametrize("source", [[VCR | {"answer_orig": "secret"}], AOKVQA, VISUAL7W])
def test_questions_hold_nothing_that_tells_the_answer(source):
    for item in read_questions(source).items:
        assert (item.answer, item.rationale, item.extra, list(item.choices)) == ((), (), {}, ["answer"])
        assert item.question
        assert item.choices["answer"].right is None


def test_vcr_from_a_file_equals_vcr_from_memory(write, tmp_path):
    lines = [VCR | {"img_fn": "a.jpg", "metadata_fn": "a.json", "annot_id": f"val-{n}"} for n in range(2)]
    predictions = [{"annot_id": each["annot_id"], "answer": "No."} for each in lines]
    run = score(predictions, write("val.jsonl", lines), "rouge-l")
    run.save(tmp_path / "run")
    assert run.items == score(predictions, lines, "rouge-l").items == load_run(tmp_path / "run").items
    assert run.items == pickle.loads(pickle.dumps(run.items))
    assert (run.items[0].image, run.items[0].boxes) == ("a.jpg", "a.json")


def test_a_datasets_question_is_no_prediction(write):
    path = write("test.csv", "pairID,hypothesis,gold_label,explanation\n1,A dog runs.,neutral,It may walk.\n")
    with pytest.raises(InputError, match="do not tell the two sides apart"):
        score(path, path, "rouge-l", field="rationale")


def test_the_papers_rules_of_correctness():
    humans = ["red"] * 6 + ["pink"] * 3 + ["2"]
    references = [{"id": n, "answer": humans, "rationale": f"it looks like thing {n}"} for n in range(4)]
    predictions = {n: f"{answer} because it looks so" for n, answer in enumerate(["Red", "pink", "two", "blue"])}
    for rule, kept in (("nlx-gpt", 1), ("e-vil", 3)):
        run = score(predictions, references, "rouge-l", correct=rule)
        filtered = run["filtered"]["rouge-l"]
        assert (run["task"]["accuracy"].value, filtered.count) == (0.75, kept)
        assert run["scaled"]["rouge-l"].value == pytest.approx(0.75 * filtered.value)


def test_e_vils_rationales_are_not_tokenised_as_in_its_script():
    from pycocoevalcap.rouge.rouge import Rouge

    references = [{"id": n, "answer": "red", "rationale": f"It isn't blue, thing {n}."} for n in range(2)]
    predictions = [
        {"id": n, "answer": each, "rationale": "it is blue thing 0."} for n, each in enumerate(["red", "no"])
    ]
    run, plain = (score(predictions, references, "rouge-l", correct=rule) for rule in ("e-vil", "exact-match"))
    expected = Rouge().calc_score([predictions[0]["rationale"]], [references[0]["rationale"]])
    assert run["filtered"]["rouge-l"].value == pytest.approx(expected) != plain["filtered"]["rouge-l"].value
    assert "protocol=nlg-eval" in run["filtered"]["rouge-l"].signature
    assert run["rationale"]["rouge-l"].value == plain["rationale"]["rouge-l"].value


def test_published_figures(shared):
    files = shared / "data/vqax/nlxgpt_full.json", shared / "data/vqax/vqaX_test.json"
    run = score(*files, "bleu-4,cider", correct="nlx-gpt", resamples=0)
    found = run["task"]["accuracy"].value, run["filtered"]["bleu-4"].value, run["filtered"]["cider"].value
    assert (found, run["filtered"]["cider"].count) == (pytest.approx((0.8308, 0.2850, 1.1060), abs=5e-5), 1477)
    path = shared / "data/aokvqa/aokvqa_v1p0_val.json"
    right = {each["question_id"]: each["choices"][each["correct_choice_idx"]] for each in json.loads(path.read_text())}
    assert accuracies(score(right, path)) == {
        "aokvqa-accuracy": pytest.approx(0.782636, abs=1e-6),
        "choice-accuracy": 1,
    }
