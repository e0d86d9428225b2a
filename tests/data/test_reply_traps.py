"""Replies and files that read as something else at first sight."""

import json

import pytest

from tests.data.samples import VCR, refusal, values
from viqar_eval import Reward, Scorer, check, read_reply, score, vcr_classify
from viqar_eval.data.records import Choices, Item

WHY = "there is a shower head"
SHOWER = {"id": 1, "answer": ["shower"] * 10, "rationale": WHY}
VEHICLES = ("a car", "a bus", "a small boat", "a train")
MOORED = Item("1", (VEHICLES[2],), choices={"answer": Choices(VEHICLES, 2)})
FLOATS = "It floats and has a hull."
LATE = "He wants to catch the train."


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure, here is my answer:\n\nshower. {WHY}",
        f"Sure! shower, because {WHY}",
        f"Label: shower\nExplanation: {WHY}",
        f"Answer: shower | Explanation: {WHY}",
        f"{WHY}\n\n**shower**",
        f"{WHY}\n\nFinal value: shower",
        f'{WHY}, so the answer to the question "What is it?" is shower.',
        f"<think>Okay, the user asks what it is.</think>shower. {WHY}",
        f"user\n\nWhat is this?\nmodel\nshower because {WHY}",
        f"user\n\nWhat is this?assistant\n\nshower because {WHY}",
        f"A chat between a curious human and an assistant. USER: What is it? ASSISTANT: shower because {WHY}",
        *(
            json.dumps(record)
            for record in [
                {"answer": "shower", "reason_for_answer": WHY},
                {"answer": "shower", "long_answer": WHY},
                {"question": "what is on the wall", "answer": "shower", "evidence": WHY},
                {"answer": "shower", "confidence_in_answer": 0.9, "reasoning_steps": [WHY]},
                {"answer_text": "shower", "explanation": WHY},
                {"steps": [{"explanation": WHY, "output": "wet"}], "final_answer": "shower"},
                {"response": {"answer": {"text": "shower", "confidence": 0.9}, "explanation": WHY}},
            ]
        ),
    ],
)
def test_both_parts_are_found(reply):
    assert read_reply(reply, Item("1", ("bath",)))[:2] == ("shower", WHY)


@pytest.mark.parametrize("opening", ["Answer: shower\n\n", "shower. ", "The answer is shower. "])
@pytest.mark.parametrize(
    "prose",
    [
        "Evidence supporting this answer: a head",
        "Here is why this is the correct answer: a head",
        "The answer is evident from the head.",
        "The answer is obvious from the tiles.",
        "The answer is not bath.",
        "I hope the answer is helpful!",
    ],
)
def test_speaking_of_the_answer_does_not_replace_it(opening, prose):
    assert read_reply(opening + prose, Item("1", ("bath",)))[:2] == ("shower", prose)


@pytest.mark.parametrize(
    "form",
    [
        "{}\n\nC",
        "{}\n\n**C. a small boat**",
        "The correct option is:\n\n**C. a small boat**\n\n{}",
        "{} So the best choice is (C).",
        "I would choose C. {}",
        "C. A Small Boat - {}",
        "(C) a small boat: {}",
    ],
)
def test_the_rationale_is_kept_beside_a_letter(form):
    assert read_reply(form.format(FLOATS), MOORED)[:3] == ("a small boat", FLOATS, 2)


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ("Correct option: C\nOption D is a distractor.", 2),
        ("The best option is C. Option B is a close second.", 2),
        ("It is a small boat, unlike option A.", 2),
        ("The options:\n\nA. a car: no wheels.\nB. a bus: too big.\n\nIt is a small boat.", 2),
        ("A small boat is moored at the pier. In the background there is a train.", 2),
        ("A train stands by the water. Therefore it is a small boat.", 2),
        ("Let's look at each:\n\nOption A: a car. Cars have wheels and", None),
        ("The options:\n\nA. a car\n\nB. a bus", None),
        ("It is a small boat.\n\nWhy not the others:\nA. Cars sink.\nB. Buses sink.\nD. Trains need rails.", 2),
        ("Here's why the answer is C:\n\nIt floats on water.", 2),
        ("The image shows a car next to a lake. The best fit is a small boat.", 2),
        ("It floats, unlike a car or a bus.", None),
        ("It must be a small boat rather than a car, a bus, or a train.", 2),
    ],
)
def test_an_option_that_is_only_mentioned_is_not_chosen(reply, option):
    assert read_reply(reply, MOORED).option == option


def test_prose_that_names_an_option_is_its_own_rationale():
    assert read_reply(prose := f"It is a small boat. {FLOATS}", MOORED)[:3] == (prose, prose, 2)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("To determine if there is a dog in the image, let's look. It shows a cat.\n\n**No**, there isn't one.", "B"),
        ("To determine if there is a dog in the image, I looked. It shows only cats.", None),
        ("I'm not able to view images.", None),
        ("I can't see any image. Please upload it.", None),
        ("I cannot see a dog in the image.", "B"),
        ("Based on the image, yes, although it is not fully visible.", "A"),
    ],
)
def test_a_restated_question_is_no_yes_and_a_refusal_is_no_no(reply, letter):
    reference = {"id": 1, "question": "Is there a dog in the image?", "choices": ["yes", "no"], "answer": "no"}
    assert score({1: reply}, [reference]).details["option"] == [letter]


@pytest.mark.parametrize("key", ["ground_truth", "caption"])
@pytest.mark.parametrize(
    "reply",
    [
        f"<think>Let me look closely.</think><answer>{LATE}</answer>",
        f"Answer: yes\nExplanation: {LATE}",
        f"Here is a short caption:\n\n{LATE}",
    ],
)
def test_sentences_of_no_known_field_get_the_part_that_is_meant(key, reply):
    references = [{"id": 1, key: LATE}]
    assert values({1: reply}, references, "rouge-l") == {("rationale", "rouge-l"): 1}
    assert Scorer(references, "rouge-l")([reply], [1])["rouge-l"] == 1


def test_a_sentence_is_an_answer_for_ground_truth_but_gives_way_to_an_explanation_for_a_caption():
    reply, other = {1: f"Answer: {LATE}\nExplanation: {WHY}"}, "wet tiles"
    for references in ({"ground_truth": [LATE, other]}, {"caption": [WHY, other]}):
        assert values(reply, [{"id": 1, **references}], "rouge-l") == {("rationale", "rouge-l"): 1}
    assert values({1: f"Answer: yes\nExplanation: {WHY}"}, {1: [WHY, other]}, "rouge-l")["rationale", "rouge-l"] == 1


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('{"answer": "shower", "steps": [{"question": "Is it wet?", "answer": "yes"}]}', "shower"),
        ('{"prediction": "shower", "answer_type": "other", "answerable": true}', "shower"),
        ("Based on this the answer is shower.", "shower"),
        ("The answer is as follows:\n\nshower", "shower"),
        ("### Final Answer\n\n---\n**shower**", "shower"),
        ("**Answer:** ✅ shower", "shower"),
        ("**Observations**\n\nThere is a head.\n\n**shower**", "shower"),
        ("shower because it has a head.\n\nGood luck!", "shower"),
        ("I think the answer is bath. No, the answer is a walk-in glass shower stall.", "a walk-in glass shower stall"),
        ("It is a shower.\n\nConfidence: high", "It is a shower. Confidence: high"),
        ("It is a shower.\n1. Tiled walls.\n2. Shower head.", "It is a shower. 1. Tiled walls. 2. Shower head."),
    ],
)
def test_the_answer_among_other_short_texts(reply, answer):
    assert read_reply(reply, Item("1", ("bath",))).answer == answer


def test_an_answer_of_sentences_runs_up_to_the_next_label():
    reply = read_reply(f"Answer: He runs.\n{LATE}\nRationale: {WHY}", Item("1", (LATE,)))
    assert reply[:2] == (f"He runs. {LATE}", WHY)


def test_the_thinking_earns_no_reward_that_is_meant_for_the_answer():
    completions = [f"<think>Hm.</think><answer>{LATE}</answer>", f"<think>{LATE}</think><answer>wrong</answer>"]
    assert Reward("rouge-l")(completions, solution=[f"<answer>{LATE}</answer>"] * 2) == [1, 0]


def test_a_named_field_settles_which_part_is_meant():
    reply = {1: f"Answer: He is running late.\nExplanation: {LATE}"}
    for references, options in (({1: LATE}, {"field": "rationale"}), ([{"id": 1, "explanation": LATE}], {})):
        assert values(reply, references, "rouge-l", **options) == {("rationale", "rouge-l"): 1}


@pytest.mark.parametrize("form", ["Answer: {}", "<think>Hm.</think><answer>{}</answer>", "\\boxed{{{}}}"])
@pytest.mark.parametrize("answer", ["shower", "He runs because he is late."])
def test_an_answer_beside_a_rationale_loses_its_markup(form, answer):
    run = score([SHOWER | {"answer": form.format(answer)}], [SHOWER | {"answer": answer}], "rouge-l")
    assert run.predictions["answer"] == [answer]


@pytest.mark.parametrize("answer", ["She gave an answer: no", "The answer is on the board behind him."])
def test_a_sentence_beside_a_rationale_stays_whole(answer):
    record = SHOWER | {"answer": answer}
    assert score([record], [dict(record)], "rouge-l").predictions["answer"] == [answer]


@pytest.mark.parametrize("form", ["The answer is {}.", "Answer: {}", "<answer>{}</answer>"])
@pytest.mark.parametrize("is_right", [True, False])
def test_a_stated_letter_chooses_among_its_own_fields_options(form, is_right):
    texts = {field: form.format("BA"[VCR[f"{field}_label"] != is_right]) for field in ("answer", "rationale")}
    assert set(vcr_classify([{"id": "val-0", **texts}], [VCR], "rouge-l").to_flat_dict().values()) == {is_right}
    alone = vcr_classify({"val-0": texts["rationale"]}, [VCR], "rouge-l", field="rationale")
    assert alone.to_flat_dict() == {"rationale/rouge-l": is_right}


def test_numbers_that_stand_for_options_are_refused():
    assert "--label 1=A" in refusal([2, 1, 2], [{"choices": VEHICLES, "answer": "C"}] * 3)
    assert values([2, 1, 2], [{"choices": ["one", "two"], "answer": "B"}] * 3)["answer", "choice-accuracy"] == 2 / 3


def test_a_number_that_is_both_an_index_and_an_options_text_is_refused():
    references = [{"choices": ["2", "0", "1"], "answer": 0}, {"choices": ["1", "2", "0"], "answer": 1}]
    assert "--ref-key right_choice=answer --ref-key answer=" in refusal(["A", "B"], references)
    by_index = values(["A", "B"], references, ref_keys={"right_choice": "answer", "answer": ""})
    by_text = values(["B", "A"], [each | {"answer": str(each["answer"])} for each in references])
    assert by_index["answer", "choice-accuracy"] == by_text["answer", "choice-accuracy"] == 1


def test_letters_are_no_direct_answers_for_any_rule_and_fail_no_gate():
    question = {"question_id": "q", "choices": VEHICLES, "correct_choice_idx": 2, "difficult_direct_answer": False}
    references = [question | {"direct_answers": ["a small boat"] * 10, "rationales": [FLOATS]}]
    reply = {"q": f"Answer: C\nExplanation: {FLOATS}"}
    assert score(reply, references, "rouge-l", correct="aokvqa-accuracy")["task"]["accuracy"].value is None
    letters, direct = (
        score(reply, references, "rouge-l"),
        score({"q": f"a small boat. {FLOATS}"}, references, "rouge-l"),
    )
    assert check(letters, letters)
    assert [each.metric for each in check(letters, direct).failures] == ["aokvqa-accuracy"]


def test_where_chooses_by_the_references_answer_and_not_by_the_models():
    references = [{"id": number, "answer": answer} for number, answer in enumerate(["yes", "yes", "no"])]
    predictions = [{"id": number, "answer": answer} for number, answer in enumerate(["yes", "no", "yes"])]
    run = score(predictions, references, where={"answer": "yes"})
    assert ([item.id for item in run.items], run["answer"]["exact-match"].value) == (["0", "1"], 0.5)
    assert run.reading.summary.endswith("with --where answer=yes.")


@pytest.mark.parametrize(
    "reply", [f"**Answer:** shower\n\n---\n\n**Explanation:** {WHY}", f"The answer is:\n```\nshower\n```\n{WHY}"]
)
def test_rules_and_fences_are_in_neither_part(reply):
    assert read_reply(reply, Item("1", ("bath",)))[:2] == ("shower", WHY)


@pytest.mark.parametrize("last", ["Not sure", "It works"])
def test_a_closing_remark_is_no_answer(last):
    assert read_reply(f"shower because {WHY}\n\n{last}", Item("1", ("bath",))).answer == "shower"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [("Yes it is wet", "Yes"), ("no there isn't", "no"), ("No people are there", "No people are there")],
)
def test_yes_and_no_need_no_comma_before_a_clause(reply, answer):
    assert read_reply(reply, Item("1", ("yes",))).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The meme is a joke about cats. The answer is not hateful.", "not hateful"),
        ("It is a joke about cats.\n\nNot hateful", "Not hateful"),
        ("Dog\nThe answer is confirmed by the wagging tail.", "Dog"),
        ("Yes, the answer is in the top left corner.", "Yes"),
        ("The short hand is past the three.\n\n3:30", "3:30"),
        ("There are two here and one there.\n\nCount: 3", "3"),
        ('{"result": "success", "data": {"answer": "dog"}}', "dog"),
        ('{"answer_value": "dog", "answer_type": "other"}', "dog"),
    ],
)
def test_an_answer_that_looks_like_a_remark_is_read(reply, answer):
    assert read_reply(reply, Item("1", ("bath",))).answer == answer


@pytest.mark.parametrize(
    ("reply", "rationale"),
    [
        ("Let us go through them:\nA. a car - no\nC. a small boat - yes\nD. a train - no\n\nC. boat", None),
        ("I can see the image clearly and it shows a small boat.", ""),
        ("C) a small boathouse is what it needs", "a small boathouse is what it needs"),
        ("The correct answer is (C) a small boat now.", ""),
    ],
)
def test_the_option_is_found_and_no_word_is_cut(reply, rationale):
    found = read_reply(reply, MOORED)
    assert found.option == 2 and rationale in (None, found.rationale)


@pytest.mark.parametrize(
    "form",
    [
        "<reasoning>I look at the picture first.</reasoning><answer>{}</answer>",
        "Let me look at it with some care.\nFinal answer: {}",
        "Answer: It is a rainy day outside.\nExplanation: {}",
    ],
)
def test_a_caption_is_never_compared_with_the_reasoning_before_it(form):
    caption = "A man holds an umbrella in the rain."
    assert score([form.format(caption)], [{"caption": caption}], "rouge-l").predictions["rationale"] == [caption]


def test_columns_of_systems_are_no_options():
    rows = [{"id": n, "reference": WHY, "A": WHY, "B": FLOATS, "C": LATE} for n in range(2)]
    rows[1]["A"] = "it is wet in there"
    assert list(score(rows, rows, "rouge-l", pred_keys={"text": "A"}).predictions) == ["rationale"]
