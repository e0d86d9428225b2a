"""Answers that name a class otherwise than the references do."""

import json

import pytest

from tests.data.samples import refusal
from viqar_eval import InputError, Reward, Scorer, check, compare, score

WHY, FLOATS = "there is a shower head", "It floats and has a hull."
VEHICLES = ("a car", "a bus", "a small boat", "a train")


@pytest.mark.parametrize("key", ["reply", "answer", "pred_answer"])
@pytest.mark.parametrize(
    "labels",
    [
        {"Yes.": "entailment", "maybe": "neutral", "no": "contradiction"},
        {"yes": True, "no": False},
        {1: "yes", 0: "no"},
    ],
)
def test_other_names_for_the_labels_are_refused_until_they_are_paired(key, labels):
    pairs = list(labels.items()) * 12
    references = [{"id": n, "answer": theirs, "rationale": WHY} for n, (_, theirs) in enumerate(pairs)]
    beside = {} if key == "reply" else {"rationale": FLOATS}
    predictions = [{"id": n, key: ours} | beside for n, (ours, _) in enumerate([pairs[1], *pairs[1:]])]
    assert "--label ANSWER=LABEL" in refusal(predictions, references)
    run = score(predictions, references, "exact-match", labels=labels)
    assert run["answer"]["exact-match"].value == pytest.approx(1 - 1 / len(pairs))


def test_labels_reach_options_rewards_and_gates(command, write):
    references = [{"id": n, "choices": VEHICLES, "answer": "C"} for n in range(4)]
    files = write("p.jsonl", [{"id": n, "reply": min(n, 2)} for n in range(4)]), write("r.jsonl", references)
    printed = command("score", *files, "--label=0=A", "--label=1=B", "--label=2=C", "--format=json").stdout
    assert json.loads(printed)["scores"]["answer"]["choice-accuracy"]["value"] == 0.5
    rewards = Scorer(references, "choice-accuracy", labels={2: "C"})([f"Answer: 2\nReason: {FLOATS}", "1"], [0, 0])
    assert rewards["choice-accuracy"].tolist() == [1, 0]
    with pytest.raises(InputError, match="the rule '--label'"):
        check(*(score(*files, labels={0: "A", 1: "B", 2: letter}) for letter in "CD"))


def test_nonsense_is_wrong_and_not_another_name_for_the_labels():
    assert score(["the", "a a"] * 12, [{"answer": "yes"}, {"answer": "no"}] * 12)["answer"]["exact-match"].value == 0


@pytest.mark.parametrize("key", ["answer", "reference"])
def test_small_letters_as_references_are_options(key):
    replies = ["A. cat", "(B) a dog", "The answer is C.", "a"]
    assert score(replies, [{key: letter} for letter in "abcd"])["answer"]["choice-accuracy"].value == 0.75


def test_labels_that_are_partly_paired_or_mixed_with_strays_are_still_refused():
    references = [{"answer": label} for label in ["entailment", "neutral", "contradiction"] * 10]
    answers = ["unsure", *(["yes", "maybe", "no"] * 10)[1:]]
    whole = {"yes": "entailment", "maybe": "neutral", "no": "contradiction"}
    for labels in {}, {"maybe": "neutral"}, whole | {"no": "contradictoin"}:
        assert "--label ANSWER=LABEL" in refusal(answers, references, labels=labels)
    confirmed = score(answers, references, labels=whole | {"no": "no"})
    assert confirmed["answer"]["exact-match"].value == pytest.approx(19 / 30)
    assert "--label ANSWER=LABEL" in " ".join(Scorer(references).score(answers).notes)
    with pytest.raises(InputError, match="not scored with --label no=contradiction"):
        compare(score(answers, references, labels=whole), confirmed, labels=whole)


def test_a_label_renames_the_letter_and_not_the_options_text():
    references = [{"choices": ["2", "3", "4", "1"], "answer": letter} for letter in "ABCD"]
    labels = dict(zip("1234", "ABCD", strict=True))
    assert score(list("AB34"), references, labels=labels)["answer"]["choice-accuracy"].value == 1


def test_a_reward_reads_a_small_letter_alike_in_any_batch():
    for answers in "bb", "bc":
        assert Reward("choice-accuracy")(["b) dog", "a) cat"], answer=list(answers)) == [1, 0]


@pytest.mark.parametrize("field", ["answer", "rationale"])
def test_small_letters_keep_their_case_for_metrics_that_mind_it(field):
    assert score(["a", "b"], ["a", "b"], "rouge-l", field=field, protocol="nlg-eval")[field]["rouge-l"].value == 1
