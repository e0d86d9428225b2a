import pytest
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.support.claims import LONGEST_SENTENCE, Claim, cases_of, sentences_of


def case_of(prediction, references, item, field="rationale"):
    (case,) = cases_of(Batch.of([prediction], [references], [item], field))
    return case


@pytest.mark.parametrize(
    "sentences",
    [
        ["It is wet.", "the sky is dark!", 'A sign says "stop."', "Is it late?"],
        ["The flag of the U.S. flies over Dr. Lee at 3.5 metres."],
        ["The clues are: 1. A wet road.", "2. A dark sky."],
        ["No. It is a cat."],
    ],
)
def test_sentences(sentences):
    assert sentences_of(" ".join(sentences)) == sentences


@given(st.lists(st.sampled_from(["a", "dog.", "it", "U.S.", "why?", "horse", "3."]), max_size=400))
def test_no_word_is_lost_and_no_piece_is_too_long(words):
    numbered = [f"{place}{word}" for place, word in enumerate(words)]
    pieces = sentences_of(" ".join(numbered))
    assert " ".join(pieces).split() == numbered
    assert all(len(piece) <= LONGEST_SENTENCE for piece in pieces)


def test_a_rationale_is_read_with_the_commonest_answer_and_all_its_references_in_any_order():
    item = Item("q", answer=("crimson", "red", "red"), question="What colour?")
    assert case_of("it glows", ["b", "a", "b"], item).readings == [[Claim("What colour?", "red", "A. B.", "it glows")]]


def test_an_answer_is_read_with_each_reference_and_never_with_the_items_own_texts():
    item = Item("q", answer=("secret",), rationale=("hidden",), question="What colour?")
    readings = case_of("red", ["blue", "green"], item, "answer").readings
    assert readings == [[Claim("What colour?", "", reference, "red")] for reference in ("Blue.", "Green.")]


def test_unnamed_references_are_not_taken_for_the_right_answer():
    (item,) = read_references([["a cat", "a dog"]]).items
    assert case_of("a pet", ["a dog"], item).readings == [[Claim("", "", "A dog.", "a pet")]]


@given(st.integers(0, 200), st.integers(0, 200))
def test_different_people_stay_different(one, other):
    assert case_of(f"person{one} waves", [f"Person{other} waves."], Item("q")).is_reference == (one == other)
