"""Option matching, and the filtered and scaled scores."""

import csv
import json

import pytest

from viqar_eval import InputError, compare, score, vcr_classify


def accuracies(run, metric="rouge-l"):
    return [scores[metric].value for scores in run.scores.values()]


def choose(lines, offset):
    """For each line, the option that is `offset` after the right one."""
    return [
        {"id": line["annot_id"]}
        | {field: line[f"{field}_choices"][(line[f"{field}_label"] + offset) % 4] for field in ("answer", "rationale")}
        for line in lines
    ]


@pytest.fixture(params=["examples", "shared"])
def vcr(request):
    folder = request.getfixturevalue(request.param)
    path = folder / ("vcr.jsonl" if request.param == "examples" else "data/vcr/val_sample.jsonl")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("metric", ["rouge-l", "meteor", "cider"])
def test_right_wrong_and_empty_predictions(vcr, metric):
    assert accuracies(vcr_classify(choose(vcr, 0), vcr, metric), metric) == [1, 1, 1]
    assert accuracies(vcr_classify(choose(vcr, 1), vcr, metric), metric) == [0, 0, 0]
    empty = vcr_classify([{"id": line["annot_id"], "answer": "", "rationale": None} for line in vcr], vcr, metric)
    assert accuracies(empty, metric) == list(empty.chance.values()) == [1 / 4, 1 / 4, 1 / 16]


LINE = {
    "annot_id": "a",
    "objects": [],
    "answer_choices": [["red", "bus"], ["red", "car"], ["a", "dog"], ["a", "cat"]],
    "rationale_choices": [["one"], ["two"], ["three"], ["four"]],
}
PREDICTION = [{"id": "a", "answer": "red", "rationale": "three"}]


def test_a_tie_shares_the_point():
    run = vcr_classify(PREDICTION, [LINE | {"answer_label": 1, "rationale_label": 2}], "rouge-l")
    assert accuracies(run) == [0.5, 1, 0.5]
    assert run.notes == ["answer, rouge-l: 1 item ties between options"]
    (item,) = run.item_scores()
    assert (item["answer.rouge-l.tied"], item["rationale.rouge-l.choice"]) == ([0, 1], 2)


def test_a_test_file_gives_the_leaderboard_csv(command, write, tmp_path):
    files = write("p.jsonl", PREDICTION), write("test.jsonl", [LINE])
    command("vcr-classify", *files, "-m", "rouge-l", "--leaderboard", tmp_path / "out.csv")
    header, row = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header[:7] == [
        "annot_id",
        *(f"answer_{n}" for n in range(4)),
        *(f"rationale_conditioned_on_a0_{n}" for n in (0, 1)),
    ]
    assert (row[0], list(map(float, row[1:]))) == ("a", [0.5, 0.5, 0, 0] + [0, 0, 1, 0] * 4)


def test_a_okvqa_has_options_for_the_answer_only():
    line = {"question_id": "q", "choices": ["cab", "train", "bus"], "correct_choice_idx": 1}
    line |= {"direct_answers": ["train"] * 10, "rationales": ["It is on rails."]}
    run = vcr_classify({"q": "a train because it is on rails"}, [line], "rouge-l")
    assert (accuracies(run), run.chance) == ([1], {"answer": 1 / 3})


def test_a_file_without_options_is_refused(examples):
    with pytest.raises(InputError, match="no options"):
        vcr_classify(examples / "preds.jsonl", examples / "refs.jsonl", "rouge-l")


RATIONALES = ["it has four wheels", "the sky is dark", "he holds a racket", "there is snow all over"]
REFERENCES = [{"id": n, "answer": ["yes"] * 9 + ["maybe"], "rationale": text} for n, text in enumerate(RATIONALES)]


def system(*answers):
    texts = ["it has wheels", "the sky is very dark", "he has a bat", "snow is all over"]
    return [{"id": n, "answer": answer, "rationale": texts[n]} for n, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("rule", "accuracy"), [("exact-match", 0.75), ("vqa-accuracy", 0.575), ("rouge-l:threshold=0.9", 0.75)]
)
def test_filtered_scores_are_those_of_the_right_items_alone(rule, accuracy):
    predictions = system("yes", "maybe", "no", "yes")
    run = score(predictions, REFERENCES, correct=rule)
    alone = score([predictions[n] for n in (0, 1, 3)], [REFERENCES[n] for n in (0, 1, 3)])
    assert run["task"]["accuracy"].value == pytest.approx(accuracy)
    for name, expected in alone["rationale"].items():
        assert (run["filtered"][name].value, run["filtered"][name].count) == (pytest.approx(expected.value), 3)
        assert (run["scaled"][name].value, run["scaled"][name].count) == (pytest.approx(accuracy * expected.value), 4)
        assert rule.partition(":")[0] in run["scaled"][name].signature.partition("correct=")[2]


def test_with_no_right_answer_filtered_is_undefined_and_scaled_is_zero():
    run = score(system(*["no"] * 4), REFERENCES, correct="exact-match")
    assert {(each.value, each.reason) for each in run["filtered"].values()} == {(None, "no answer is right")}
    assert {each.value for each in run["scaled"].values()} == {0}


def test_the_option_rule_agrees_with_vcr_classify(examples):
    files = examples / "baseline.jsonl", examples / "vcr.jsonl"
    task = score(*files, "rouge-l", correct="options:metric=meteor")["task"]["accuracy"]
    assert task.value == vcr_classify(*files, "meteor")["answer"]["meteor"].value < 1


def test_compare_never_tests_two_different_subsets():
    first, second = system("yes", "yes", "no", "yes"), system("yes", "no", "yes", "yes")
    comparison = compare(first, second, refs=REFERENCES, metrics="meteor", correct="exact-match")
    by_field = {each.field: each for each in comparison.differences}
    assert "filtered" not in by_field
    assert by_field["both-right"].difference == 0 != by_field["scaled"].difference
    alone = score([first[0], first[3]], [REFERENCES[0], REFERENCES[3]], "meteor")["rationale"]["meteor"]
    assert comparison.overall.scores["system 1"]["both-right"]["meteor"].value == pytest.approx(alone.value)


def test_bleus_guard_constants_decide_nothing(vcr):
    nonsense = [{"id": line["annot_id"], "answer": "qzxv"} for line in vcr]
    assert accuracies(vcr_classify(nonsense, vcr, "bleu-1"), "bleu-1") == [1 / 4]
    assert (
        score(system(*["yes"] * 4), REFERENCES, "rouge-l", correct="bleu-1:threshold=1")["task"]["accuracy"].value == 1
    )
    with pytest.raises(InputError, match="from 0 to 1"):
        score(system("yes"), REFERENCES[:1], correct="rouge-l:threshold=92")
