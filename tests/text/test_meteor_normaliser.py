import pytest

from tests.text.corpora import CASES, fuzzed_texts
from tests.text.originals import meteor_prefix_lines
from viqar_eval.text.meteor_normaliser import Normaliser


@pytest.fixture(scope="module")
def normaliser():
    return Normaliser(meteor_prefix_lines())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_tokens_are_the_originals(normaliser, case):
    assert " ".join(normaliser.tokenise(case["text"])) == case["meteor"]


def test_prefixes_come_from_the_lines_given():
    normaliser = Normaliser(["# Cat\n", "\n", "Dog\n", "Hen #NUMERIC_ONLY#\n"])
    assert " ".join(normaliser.tokenise("Cat. Dog. Hen. 1 Hen. Mr.")) == "cat . dog. hen. 1 hen . mr ."


@pytest.mark.parametrize("text", ["", " ", "\n", "\xa0"])
def test_texts_without_tokens(normaliser, text):
    assert normaliser.tokenise(text) == []


def test_line_breaks_are_spaces(normaliser):
    assert normaliser.tokenise("One.\ntwo\r\nThree") == ["one.", "two", "three"]


@pytest.mark.parametrize("word", ["dog", "dog,", "'s", "n't", "3", ".", ",", "Mr.", "u.s.", "-lrb-", "1\xa01/2"])
def test_ordinary_words_stand_alone(normaliser, word):
    assert normaliser.stands_alone(word)


@pytest.mark.parametrize("word", ["dog.", "No.", ",a", "'90", "\x01"])
def test_words_that_depend_on_neighbours_do_not(normaliser, word):
    assert not normaliser.stands_alone(word)


def test_words_that_stand_alone_give_the_tokens_of_their_text(normaliser):
    texts = [text for text in fuzzed_texts(10_000, seed=1) if all(map(normaliser.stands_alone, text.split(" ")))]
    assert sum(len(text.split()) > 1 for text in texts) > 2_000
    for text in texts:
        word_by_word = [token for word in text.split(" ") for token in normaliser.tokenise(word)]
        assert normaliser.tokenise(text) == word_by_word, text
