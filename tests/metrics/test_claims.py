import pytest
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.support.claims import Claim, claims_of
from viqar_eval.metrics.support.verdicts import ClaimVerdict, SupportParts

WET = Claim("", "The sky is dark.", "Why is person1 running?", "person1 wants to stay dry.")
HALVES = SupportParts(0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        ("the sky is dark", 1),
        ("why is Person1 running", 0.25),
        ("Because person1 wants to stay dry!", 0.25),
        ("person1 wants to stay dry, person1 wants to stay dry", 0.25),
        ("Why is person1 running? person1 wants to stay dry.", 0.25),
        ("person1 wants to stay dry, as the sky is dark", 0.5),
        ("the", 0.5),
    ],
)
def test_the_reference_scores_one_and_an_echo_is_halved(prediction, expected):
    assert ClaimVerdict(WET._replace(prediction=prediction), HALVES).score() == pytest.approx(expected)


def test_an_answer_may_be_made_of_its_questions_words():
    assert not Claim("The cat is awake.", "yes", "Is the cat awake?").is_echo


def test_a_reference_that_repeats_the_answer_can_still_be_matched():
    assert ClaimVerdict(Claim("It is wet.", "It is wet.", "Why?", "It is wet."), HALVES).score() == 1


def test_a_rationale_is_judged_against_the_commonest_answer_and_each_distinct_reference():
    item = Item("q", answer=("crimson", "red", "red"), question="What colour?")
    (claims,) = claims_of(Batch.of(["it glows"], [["a", "b", "a"]], [item]))
    assert claims == [Claim("it glows", reference, "What colour?", "red") for reference in "ab"]


def test_an_answer_is_never_shown_the_items_own_texts():
    item = Item("q", answer=("secret",), rationale=("secret",), question="What colour?")
    assert claims_of(Batch.of(["red"], [["blue"]], [item], "answer")) == [[Claim("red", "blue", "What colour?")]]


def test_unnamed_references_are_not_taken_for_the_right_answer():
    items = read_references([["a cat", "a dog"]]).items
    assert claims_of(Batch.of(["a pet"], [["a dog"]], items)) == [[Claim("a pet", "a dog")]]


@given(st.integers(0, 200), st.integers(0, 200))
def test_different_people_stay_different(one, other):
    assert Claim(f"person{one} waves", f"person{other} waves").is_reference == (one == other)


@given(st.text())
def test_a_text_cannot_add_a_line_to_the_prompt(text):
    assert len(Claim(text, "r", "q", "a").prompt.splitlines()) == 4
