import sys

import pytest

from tests.text.corpora import CASES, fuzzed_texts
from viqar_eval.text.ptb import Scanner, stands_alone, tokenise

WHITE_SPACE = [character for character in map(chr, range(sys.maxunicode + 1)) if character.isspace()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_tokens_are_the_originals(case):
    assert " ".join(tokenise(case["text"])) == case["ptb"]


@pytest.mark.parametrize("text", ["", "  ", "...", "?", '" - "', "😀", "👩\u200d🚀\ufe0f"])
def test_texts_without_tokens(text):
    assert tokenise(text) == []


def test_every_white_space_is_a_plain_space():
    text = "See no. 5 or plan B. The 1 1/2 <a b> cups"
    for space in WHITE_SPACE:
        assert tokenise(text.replace(" ", space)) == tokenise(text)


def test_a_final_capital_is_an_initial_and_a_final_small_letter_is_not():
    assert (tokenise("It is plan B."), tokenise("Solve for x. ")) == (["it", "is", "plan", "b."], ["solve", "for", "x"])


def test_no_letter_vanishes():
    letters = "".join(filter(str.isalpha, map(chr, range(sys.maxunicode + 1))))
    assert tokenise(f"({letters})") == ["-lrb-", letters.lower(), "-rrb-"]


def test_letters_newer_than_python_do_not_vanish():
    kawi = "\U00011f04\U00011f05"
    assert tokenise(kawi) == [kawi]


@pytest.mark.parametrize(
    "word", ["dog", "dog.", "dog,", "piano.", "man's", "man's.", "isn't", "3", "42.", ".", "Mr.", "U.S.", "T-shirt."]
)
def test_ordinary_words_stand_alone(word):
    assert stands_alone(word)


@pytest.mark.parametrize("word", ["no.", "(fig.", "B.", "PTY.", "1/2", "555", "20-555-1234", ".5", "<a"])
def test_words_that_depend_on_neighbours_do_not(word):
    assert not stands_alone(word)


def test_words_that_stand_alone_give_the_tokens_of_their_text():
    texts = [text for text in fuzzed_texts(10_000, seed=1) if all(map(stands_alone, text.split()))]
    assert sum(len(text.split()) > 1 for text in texts) > 2_000
    for text in texts:
        assert tokenise(text) == [token for word in text.split() for token in tokenise(word)], text


def test_the_shortcut_agrees_with_the_rules():
    for text in fuzzed_texts(5_000, seed=2):
        text = " ".join([*text.split(), "end"])
        scanner, tokens, position = Scanner(text), [], 0
        while position < len(text):
            position = scanner.read_to_space(position, tokens) + 1
        assert tokenise(text) == tokens, text


@pytest.mark.parametrize(
    ("unit", "tokens"),
    [
        ("a,", ["a"]),
        ("%.", ["%"]),
        ("<!a ", ["<", "a"]),
        ("B. <!a ", ["b.", "<", "a"]),
        ("www.%", ["www", "%"]),
        ("é.1_", ["é", ".1", "_"]),
        ("<a b ", ["<", "a", "b"]),
        ("...", []),
    ],
)
def test_long_texts_that_keep_almost_matching(unit, tokens):
    repeats = 30_000 // len(unit)
    assert tokenise(unit * repeats) == tokens * repeats
