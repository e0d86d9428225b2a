"""Both tokenisers against live runs of the originals."""

import pytest

from tests.text import originals
from tests.text.corpora import CASES, disagreements, fuzzed_texts, shared_texts
from viqar_eval.text import ptb
from viqar_eval.text.meteor_normaliser import Normaliser

pytestmark = pytest.mark.usefixtures("java")


def assert_agreement(texts):
    ptb_tokens = originals.ptb_tokens(texts)
    assert disagreements(ptb.tokenise, texts, ptb_tokens) == []

    raw_and_tokenised = list(dict.fromkeys([*texts, *map(" ".join, ptb_tokens)]))
    normalise = Normaliser(originals.meteor_prefix_lines()).tokenise
    assert disagreements(normalise, raw_and_tokenised, originals.meteor_tokens(raw_and_tokenised)) == []


def test_committed_cases_hold_the_originals_output():
    texts = [case["text"] for case in CASES]
    assert list(map(" ".join, originals.ptb_tokens(texts))) == [case["ptb"] for case in CASES]
    assert list(map(" ".join, originals.meteor_tokens(texts))) == [case["meteor"] for case in CASES]


def test_fuzzed_texts():
    assert_agreement(fuzzed_texts(10_000))


def test_public_data(shared):
    assert_agreement(shared_texts(shared))
