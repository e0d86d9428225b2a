"""A chat model's raw replies give the scores of their clean answers and rationales."""

import json
import random
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.samples import VCR, refusal, values
from viqar_eval import InputError, Scorer, read_reply, score, vcr_classify
from viqar_eval.data.records import Choices, Item

FORMS = [
    "{a} because {r}",
    "{a}, Because: {r}",
    "**{a}**, because {r}",
    "The answer is {a}. BECAUSE: {r}",
    "The answer is {a} because {r}",
    "{r}. The answer is {a}.",
    "{r}, so the final answer is: **{a}**",
    '{r}\n\nTherefore, the correct answer is "{a}".',
    "Answer: {a}\nExplanation: {r}",
    "Answer: {a}. Explanation: {r}",
    "answer: {a} explanation: {r}",
    "Explanation: {r}\r\nAnswer: {a}",
    "**Answer:** {a}\n\n**Rationale:** {r}",
    "- **Reason**: {r}\n- **Final Answer**: {a}",
    "1. ANSWER: {a}\n2. JUSTIFICATION: {r}",
    "### Answer\n{a}\n\n### Explanation\n\n{r}",
    "**Answer - {a}**\n**Reasoning**\n{r}",
    "Sure! Here you go.\n\n**Answer: {a}**\n\nExplanation: {r}",
    "{a}\nExplanation: {r}",
    "Answer: {a}\n{r}",
    "Answer: {a} because {r}",
    "Reasoning: {r}\nThe answer is {a}",
    "Answer: {a}\nExplanation: {r}\n\nQuestion: What is next?\nAnswer: nothing",
    "<think>wet because of this; the answer is mud</think>\n{a} because {r}",
    "it may be mud.\n</think>\n\nAnswer: {a}\nExplanation: {r}",
    "<think>{r}</think><answer>{a}</answer>",
    "<THINKING>{r}</THINKING>\n<answer>\n{a}\n",
    "<explanation>{r}</explanation> <answer>{a}</answer>",
    "<|channel|>analysis<|message|>{r}<|end|><|start|>assistant<|channel|>final<|message|>{a}<|return|>",
    "{r}, so \\boxed{{{a}}}",
    "{r}\n\n**Final answer:** $\\boxed{{\\text{{{a}}}}}$",
    "{r}\n\\[\n\\boxed{{{a}}}\n\\]",
    '{{"answer": {ja}, "explanation": {jr}}}',
    'Here it is:\n```json\n{{\n  "Reasoning": {jr},\n  "final_answer": {ja}\n}}\n```',
    "{{'answer': {a!r}, 'rationale': {r!r}}}",
    "Answer: {a}\nExplanation for the answer: {r}\nConfidence: high",
    "**Reasoning:** {r}\n**Conclusion:** {a}",
    "### ✅ Final Answer\n**{a}**\n### 💡 Reason\n{r}",
    "Answer – {a}\tExplanation – {r}",
    "(1) Answer: {a} (2) Explanation: {r}",
    "[ANSWER]{a}[/ANSWER] [EXPLANATION]{r}[/EXPLANATION]",
    "<seed:think>{r}</seed:think>Based on the image, the answer is <|begin_of_box|>{a}<|end_of_box|>.",
    '{{"answer": "...", "reason": "..."}}\n{{"short_answer": {ja}, "reason": {jr}}}',
    "USER: <image> What is it? ASSISTANT: {a} because {r}",
    "assistant\n{a} because {r}<|endoftext|>Human: write a poem",
    "A: {a} because {r}",
    "<s>{a} because {r}</s><pad>",
    "<|im_start|>assistant\n{a} because {r}<|im_end|>",
]
LABEL_FORMS = ["{a} since {r}", "{a}. {r}", "**{a}**\n\n{r}", "{a} - {r}", "Answer: {a} ({r})"]

SHOWER = {"id": 1, "answer": ["shower"] * 10, "rationale": "there is a shower head"}
BOATS = ("a red car", "a tall tree", "a small boat", "a small boat and a dock")


def wrapped(form, answer, rationale):
    return form.format(a=answer, r=rationale, ja=json.dumps(answer), jr=json.dumps(rationale))


def parts(reply):
    return reply.answer.rstrip("."), reply.rationale.rstrip(".")


@pytest.mark.parametrize("form", FORMS + LABEL_FORMS)
@pytest.mark.parametrize("answer", ["shower", "black and white", "3.5", "no", "t-shirt"])
def test_every_form_gives_its_parts(form, answer):
    rationale = "there is a shower head, and it's on"
    item = Item("1", ("shower",))
    assert parts(read_reply(wrapped(form, answer, rationale), item)) == (answer, rationale)
    assert parts(read_reply(wrapped(form, answer, rationale), item, "rationale")) == (answer, rationale)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_sentences(form):
    answer, rationale = "person1 is waiting for a bus", "he stands at a stop because it is late"
    assert parts(read_reply(wrapped(form, answer, rationale), Item("1", ("He is waiting.",)))) == (answer, rationale)


def test_a_marked_sentence_keeps_its_own_because():
    reply = read_reply("Answer: He left because it rained.\nExplanation: He is wet.", Item("1", ("He is cold.",)))
    assert reply[:2] == ("He left because it rained.", "He is wet.")


WORDS = st.sampled_from("dog red two kite running snow 7 isn't well-lit café".split())


@given(
    st.lists(st.tuples(st.sampled_from(FORMS), WORDS, st.lists(WORDS, min_size=3, max_size=8)), min_size=2, max_size=6)
)
def test_wrapping_changes_no_score(rows):
    clean = [{"id": n, "answer": answer, "rationale": " ".join(words)} for n, (_, answer, words) in enumerate(rows)]
    references = [{"id": n, "answer": "dog", "rationale": f"a dog is running {n}"} for n in range(len(rows))]
    replies = {
        n: wrapped(form, each["answer"], each["rationale"])
        for n, ((form, *_), each) in enumerate(zip(rows, clean, strict=True))
    }
    assert values(replies, references, resamples=0) == values(clean, references, resamples=0)


PIECES = st.sampled_from(
    [*re.findall(r"[^ ]+", " ".join(FORMS)), " ", "\n", "(C)", "A", "or", "not", "İ", "a small boat"]
)


@given(st.lists(st.lists(PIECES, max_size=8).map(" ".join), min_size=1, max_size=4))
def test_no_other_reply_changes_a_reading(replies):
    references = [{"id": n, "choices": BOATS, "answer": "C"} for n in range(len(replies))]

    def readings(indices):
        run = score({n: replies[n] for n in indices}, references, missing="skip", resamples=0)
        return list(zip(run.predictions["answer"], run.details["option"], strict=True))

    assert readings(range(len(replies))) == [readings([n])[0] for n in range(len(replies))]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[
            (each, "C")
            for each in ["C", "(C)", "c", "C.", "[C]", "**C**", "C. A small boat", "C) a small boat", "Option C"]
        ],
        ("Based on the shadow, the answer is C.", "C"),
        ("A small boat is moored there.", "C"),
        ("The answer is a small boat.", "C"),
        ("It is a small boat and a dock.", "D"),
        ("Not B. The answer is D.", "D"),
        ("It is not a red car but a tall tree.", "B"),
        ("I first thought the answer is A. On reflection, the answer is B.", "B"),
        ("(A) is incorrect. (B) is wrong. That leaves option C.", "C"),
        ("A. a red car - no\nB. a tall tree - no\nC. a small boat - yes\n\nAnswer: C", "C"),
        ("I would choose (B), as it is green.", "B"),
        ("\\[ \\text{Answer: D} \\]", "D"),
        ("Correct answer: C\nWrong answer: A", "C"),
        ("Option A shows a red car, which cannot float. Option C floats.", "C"),
        ("(A) does not fit. It is a small boat.", "C"),
        ("Answer: A\nWait, I made a mistake. The correct answer is C.", "C"),
        ("The answer is C. If it had wheels, the answer would be A.", "C"),
        ("A: a small boat", "C"),
        ("A: it is red and has wheels", "A"),
        *[
            (each, None)
            for each in [
                "I don't see a tall tree.",
                "Answer: (A) (C)",
                "Answer: A; C",
                "A. a red car or C. a small boat",
            ]
        ],
        ("所以，答案是 (B)。", "B"),
        *[(each, None) for each in ["A or C", "The answer is A or C.", "Answer: (A) and (B)", "A, B", "Not B.", "(F)"]],
        ("A. a red car\nB. a tall tree\nC. a small boat\nD. a small boat and a dock", None),
        ("(A) a red car (B) a tall tree (C) a small boat (D) a small boat and a dock", None),
        ("Choose the letter:\n\n(A) a red car\n(B) a tall tree\n(C) a small boat", None),
        ("It may be a red car or a tall tree.", None),
        ("I cannot tell whether it is a red car.", None),
        ("A dog is there.", None),
        ("It looks like (B). Answer: none of them", None),
        ("<think>the answer is C", None),
    ],
)
def test_the_option_that_a_reply_names(reply, letter):
    run = score({1: reply}, [{"id": 1, "choices": BOATS, "answer": letter or "C"}])
    assert (run.details["option"], run["answer"]["choice-accuracy"].value) == ([letter], bool(letter))
    assert (list(run.unread), run.chance) == ([] if letter else [1], {"answer": 0.25})


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Hm.</think> **Answer:** (C) a small boat. **Explanation:** it floats on the lake",
        "C. a small boat because it floats on the lake",
        "The answer is C. a small boat. it floats on the lake",
        "(C) a small boat\nit floats on the lake",
    ],
)
def test_a_letter_stands_for_its_option(reply):
    assert read_reply(reply, Item("1", choices={"answer": Choices(BOATS, 2)}))[:3] == (
        "a small boat",
        "it floats on the lake",
        2,
    )


def test_a_reference_that_is_a_bare_letter():
    run = score(["Based on the shadow, the answer is C.", "(b)", "A dog", "D. a cat"], ["C", "B", "A", "A"])
    assert (run["answer"]["choice-accuracy"].value, list(run.unread)) == (0.5, [2])


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The bed is much larger.", "A"),
        ("The bed is not larger.", "B"),
        ("No, it isn't.", "B"),
        ("It is red.", None),
        ("The bed isn’t larger.", "B"),
        ("I don't know.", None),
    ],
)
def test_yes_or_no_without_either_word(reply, letter):
    reference = {"id": 1, "question": "Is the bed larger?", "choices": ["Yes", "No"], "answer": "Yes"}
    assert score({1: reply}, [reference]).details["option"] == [letter]


def test_a_named_option_is_chosen_whatever_the_similarity():
    run = vcr_classify({"val-0": "Answer: B\nExplanation: No."}, [VCR], "rouge-l")
    assert (run["answer"]["rouge-l"].value, run["rationale"]["rouge-l"].value) == (1, 0)
    run = score({"val-0": "(B) because it is his turn"}, [VCR], "rouge-l", correct="options:metric=rouge-l")
    assert run["task"]["accuracy"].value == 1


def test_named_fields_are_only_cleaned():
    predictions = [
        {"id": 1, "answer": "shower<|im_end|>", "rationale": "<think>x</think>**Answer:** it is wet because</s>"}
    ]
    run = score(predictions, [SHOWER], "rouge-l")
    assert run.predictions == {"answer": ["shower"], "rationale": ["**Answer:** it is wet because"]}
    assert "special tokens were dropped from 2 texts" in run.notes
    assert values(["<start> two girls swing <end>"], ["two girls swing"], "rouge-l") == {("rationale", "rouge-l"): 1}


def test_unread_replies_are_counted_and_listed(write, command, tmp_path):
    references = write("r.jsonl", [SHOWER, SHOWER | {"id": 2}])
    replies = write("p.jsonl", [{"id": 1, "response": "shower because it is"}, {"id": 2, "response": "<think>It is a"}])
    shown = command(
        "score", replies, references, "-m", "rouge-l", "--unread", "--items", tmp_path / "items.jsonl"
    ).stdout
    assert "1 reply could not be read and scored 0" in shown
    assert re.search(r"2 +<think>It is a", shown)
    first, second = map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines())
    assert (first["reply"], first["answer"], first["rationale"]) == ("shower because it is", "shower", "it is")
    assert (second["unread"], second["answer.vqa-accuracy"]) == (True, 0)


@pytest.mark.parametrize("key", ["caption", "response"])
def test_since_is_read_like_because_at_any_share(key):
    references = [SHOWER | {"id": n} for n in range(100)]
    for share in (19, 21):
        replies = [
            {"id": n, key: f"shower {'since' if n < share else 'because'} there is a shower head"} for n in range(100)
        ]
        assert set(values(replies, references, "rouge-l").values()) == {1}


def test_a_caption_that_could_be_either_is_refused():
    references = [SHOWER | {"id": n} for n in range(10)]
    captions = [{"id": n, "caption": "shower because " * (n % 2) + "there is a shower head"} for n in range(10)]
    assert "--pred-key text=caption" in refusal(captions, references)


@pytest.mark.parametrize("key", ["caption", "prediction", "rationale"])
@pytest.mark.parametrize("answer", ["shower", "He is in the shower."])
def test_true_rationales_are_not_split(key, answer):
    texts = ["he is wet because the water runs", "the floor shines because it is wet"]
    references = [{"id": n, "answer": answer, "rationale": text} for n, text in enumerate(texts)]
    predictions = [{"id": n, key: text} for n, text in enumerate(texts)]
    assert values(predictions, references, "rouge-l", field="rationale") == {("rationale", "rouge-l"): 1}


@pytest.mark.parametrize("field", [None, "answer", "rationale"])
def test_a_scorer_reads_as_score_does(field):
    scorer = Scorer([SHOWER], "rouge-l", field=field)
    for form in FORMS:
        reply = wrapped(form, "shower", "there is a shower head")
        assert (
            scorer([reply], [1], field or "answer")["rouge-l"]
            == scorer([reply], [1], field or "rationale")["rouge-l"]
            == 1
        )
        assert set(scorer.score({1: reply}).to_flat_dict().values()) == {1}


def test_sentences_against_labels_get_a_note():
    run = score({1: "The man is holding a red kite."}, {1: "kite"})
    assert run["answer"]["exact-match"].value == 0
    assert any("100% of the predicted answers are sentences" in note and "contains" in note for note in run.notes)


def test_a_users_own_reader(write):
    reply = {1: "there is a shower head => shower"}
    module = write("mine.py", "def split(reply):\n    return reply.split(' => ')[::-1]\n")
    for method in (r"(?P<rationale>.*) => (?P<answer>.*)", f"{module}::split", lambda text: text.split(" => ")[::-1]):
        assert set(values(reply, [SHOWER], "rouge-l", replies=method).values()) == {1}
    assert list(score(reply, [SHOWER], "rouge-l", replies=r"<(\w+)>").unread) == [1]
    assert score({1: "Answer: a</s>"}, [SHOWER], replies="off", field="answer").predictions == {
        "answer": ["Answer: a</s>"]
    }
    with pytest.raises(InputError, match="--replies takes"):
        score(reply, [SHOWER], replies="none")


def test_unicode_forms_are_equal():
    references = [{"id": 1, "answer": "màu đỏ", "rationale": "chiếc áo có màu đỏ"}]
    predictions = [{key: unicodedata.normalize("NFD", str(value)) for key, value in references[0].items()}]
    assert set(values(predictions, references, "exact-match:normalise=false,rouge-l").values()) == {1}


def test_chinese_references_are_sentences():
    run = score(["她正在雪山上滑雪", "两只猫在睡觉"], ["她在雪山上滑雪", "两只猫在睡觉"])
    assert next(run.item_scores())["rationale.bleu-4"] == pytest.approx((7 / 8 * 5 / 7 * 4 / 6 * 3 / 5) ** 0.25)


def test_nlx_gpts_outputs_in_every_form(shared):
    references = json.loads((shared / "data/vqax/vqaX_test.json").read_text())
    outputs = json.loads((shared / "data/vqax/nlxgpt_full.json").read_text())
    clean = [(each["image_id"], *map(str.strip, each["caption"].partition("because")[::2])) for each in outputs]
    scorer = Scorer(references, "cider", resamples=0)

    def scores(predictions):
        flat = scorer.score(predictions).to_flat_dict()
        return flat["answer/vqa-accuracy"], flat["rationale/cider"]

    expected = scores([{"id": key, "answer": answer, "rationale": rationale} for key, answer, rationale in clean])
    generator = random.Random(0)
    for forms in (*([form] for form in FORMS), FORMS):
        replies = {key: wrapped(generator.choice(forms), answer, rationale) for key, answer, rationale in clean}
        assert scores(replies) == pytest.approx(expected), forms[0]


def test_scienceqas_own_reading(shared):
    path = shared / "data/chat/scienceqa_gpt3.json"
    recorded = json.loads(path.read_text())
    run = score(path, {key: "ABCDE"[index] for key, index in recorded["results"].items()})
    assert list(run.unread) == [key for key, reply in recorded["outputs"].items() if not reply.strip()]
    assert run["answer"]["choice-accuracy"].value == pytest.approx(1 - 244 / 4241)


def test_mmmu_pros_accuracy(shared):
    path = shared / "data/chat/mmmu_pro_gpt-4o_cot.jsonl"
    assert score(path, path)["answer"]["choice-accuracy"].value == pytest.approx(0.550, abs=0.002)


def test_mathvistas_own_reading(shared):
    folder, are_same = shared / "data/chat/mathvista", []
    questions = json.loads((folder / "testmini.json").read_text())
    for path in folder.glob("output_*.json"):
        for key, output in json.loads(path.read_text()).items():
            options = tuple(questions[key]["choices"] or ())
            item = Item(key, question=questions[key]["question"], choices={"answer": Choices(options)})
            if options and (option := read_reply(output["response"], item).option) is not None:
                are_same.append(options[option] == output["prediction"])
    assert (len(are_same), are_same.count(False)) == (1493, 44)


def test_chinese_that_is_split_on_one_side_only_is_refused():
    assert "split both or neither" in refusal(["她正在雪山上滑雪"], ["她 在 雪山 上 滑雪"])


@pytest.mark.parametrize("rationale", ["it is 11 so the answer would be one", "the best choice is to wash"])
def test_a_rationale_may_speak_of_the_answer(rationale):
    assert read_reply(f"red because {rationale}", Item("1", ("blue",)))[:2] == ("red", rationale)


@pytest.mark.parametrize("field", ["answer", "rationale"])
def test_clean_texts_keep_their_scores(field):
    texts = ["The best option is to run away now", "She thinks the answer is no.", "He waves: the bus has left"]
    assert values(texts, list(texts), "rouge-l", field=field) == {(field, "rouge-l"): 1}
    labels = ["Mission: Impossible Two", "Warner Bros. Home Video", "5 p.m. on the dot", "No. 1 fan club"]
    assert values(labels, list(labels), "exact-match", field="answer") == {("answer", "exact-match"): 1}


def test_a_reply_that_was_parsed_already():
    parsed = [{"id": 1, "response": {"answer": "shower", "explanation": "there is a shower head"}}]
    assert set(values(parsed, [SHOWER], "rouge-l").values()) == {1}


def test_letters_against_references_without_options_are_refused():
    assert "choices=KEY" in refusal(["A", "B", "B"], ["0", "1", "2"])


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        *[(each, 1) for each in ["*A*", "**A**", "*Answer: A*", "**Answer: A**", "A - a star", "A (a star)"]],
        *[(each, 0) for each in ["A*", "Answer: A*", "The answer is A*.", "A-frame", "The answer is A-10", "A(x) = 2"]],
    ],
)
def test_a_letter_inside_a_name_is_no_option(reply, right):
    assert score([reply], ["A"])["answer"]["choice-accuracy"].value == right


def test_a_hyphenated_word_names_an_option_by_its_text():
    reference = {"id": 1, "choices": ["a ring", "a hook", "a bar"], "answer": "a hook"}
    assert score({1: "C-shaped, like a hook."}, [reference]).details["option"] == ["B"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("There is a kite in the image, but it is not flying.", "A"),
        ("yes there is one and no more", "A"),
        ("There is a kite to the north, near a notice, in the image.", "A"),
        ("yes there is", "A"),
        ("yes or perhaps", None),
        ("The image shows a kite with no tail.", None),
        ("The image shows a bird, not a kite.", "B"),
        ("There is a beach without a kite in it.", "B"),
        ("There is a kite shop in the image, but no kite in it.", "B"),
    ],
)
def test_a_denial_of_something_else_is_not_a_no(reply, letter):
    reference = {"id": 1, "question": "Is there a kite in the image?", "choices": ["yes", "no"], "answer": "yes"}
    assert score({1: reply}, [reference]).details["option"] == [letter]


@pytest.mark.parametrize(
    "reply",
    [
        "1. There is a kite on the left.\n2. There is another on the right.",
        "Step 1: we count the kites that are there.",
        "Counting the kites:\n\nThere are two of them.",
        "Just because it is windy, they need not fly.",
    ],
)
def test_an_opening_that_is_no_answer(reply):
    assert read_reply(reply, Item("1", ("1",))).answer == " ".join(reply.split())


@pytest.mark.parametrize("answer", ["shower", "He is in the shower."])
def test_a_short_answer_beside_a_long_one(answer):
    reply = read_reply("Short answer: shower\nLong answer: He stands in a shower.", Item("1", (answer,)))
    assert reply[:2] == ("shower", "He stands in a shower.")


@pytest.mark.parametrize("reply", ["```\nshower\n```", "It is wet, so the answer is indeed shower."])
def test_what_surrounds_an_answer_is_dropped(reply):
    assert read_reply(reply, Item("1", ("shower",))).answer == "shower"


@pytest.mark.parametrize("key", ["text", "prediction"])
def test_rationales_that_state_the_answer_stay_whole(key):
    plain, stating = "there is a shower head", "there is a shower head. Therefore, the answer is shower."
    references = [SHOWER | {"id": n} for n in range(10)]

    def rationales(stated, key=key, **options):
        records = [{"id": n, key: stating if n < stated else plain} for n in range(10)]
        return score(records, references, "rouge-l", field="rationale", **options).predictions["rationale"]

    assert rationales(2) == [stating] * 2 + [plain] * 8
    assert rationales(10) == [f"{plain}."] * 10
    with pytest.raises(InputError, match=f"--pred-key text={key}, and if rationales --pred-key rationale={key}"):
        rationales(5)
    assert rationales(5, pred_keys={"rationale": key})[0] == stating
    assert rationales(5, pred_keys={"text": key})[0] == rationales(5, "response")[0] == f"{plain}."


def test_a_scorer_never_judges_a_batch_of_samples():
    scorer = Scorer([SHOWER | {"id": n} for n in range(2)], "rouge-l", field="rationale")
    run = scorer.score({0: "there is a shower head. The answer is shower.", 1: "there is a shower head"})
    assert run["rationale"]["rouge-l"].value == 1


def test_unread_texts_against_bare_letters_point_to_the_options():
    assert any("--ref-key choices=KEY" in note for note in score(["a kite", "B"], ["A", "B"]).notes)
