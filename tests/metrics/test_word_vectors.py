import subprocess
import sys

import numpy as np
import pytest
from peer_vectors import nlg_eval_method

import viqar_eval
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.word_vectors import WordVectorMetric

NAMES = ["embedding-average", "vector-extrema", "greedy-matching"]


def all_three(vectors):
    return [f"{name}:vectors={vectors}" for name in NAMES]


def random_texts(words, count, seed):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(words, generator.integers(1, 15))) for _ in range(count)]


@pytest.fixture
def plain_words(random_table):
    return [word for word in random_table if word.isalpha() and word.islower()]


@pytest.mark.parametrize("name", NAMES)
def test_golden(name, check_golden):
    check_golden(name, f"{name}:vectors={{}}/glove-50d-subset.txt")


def test_nlg_eval_protocol_is_its_method(item_scores, random_vectors, random_table, plain_words):
    predictions, references = (random_texts([*plain_words, "Dog", "qzxv", "don't"], 600, seed) for seed in (1, 2))
    expected = nlg_eval_method(predictions, references, random_table, np.mean(list(random_table.values()), axis=0))
    found = item_scores(all_three(random_vectors), predictions, references, protocol="nlg-eval")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_unknown_word_has_a_dimension_to_itself(item_scores, random_vectors, random_table, plain_words):
    unknown = ["qzxv", "wkpj", "猫"]
    length = np.linalg.norm(list(random_table.values()), axis=1).mean()
    widened = {word: np.pad(vector, (0, 3)) for word, vector in random_table.items()}
    widened |= dict(zip(unknown, length * np.eye(15)[12:], strict=True))
    predictions, references = (random_texts([*plain_words[:5], *unknown], 200, seed) for seed in (1, 2))
    found = item_scores(all_three(random_vectors), predictions, references)
    np.testing.assert_allclose(found, nlg_eval_method(predictions, references, widened, None), atol=1e-5)


def test_notes_give_the_coverage_once(tiny_vectors):
    run = viqar_eval.score(["dog qzxv", "cat runs"], [["dog", "wkpj wkpj"], ["cat"]], all_three(tiny_vectors))
    (note,) = (note for note in run.notes if "no vector" in note)
    assert "1 of 4 predicted words (25.0%) and 2 of 4 reference words (50.0%)" in note
    assert not any("no vector" in note for note in viqar_eval.score(["dog"], ["cat"], all_three(tiny_vectors)).notes)


def test_the_three_are_measured_together(item_scores, tiny_vectors, monkeypatch):
    calls, measure = [], WordVectorMetric.measure
    monkeypatch.setattr(WordVectorMetric, "measure", lambda *given: calls.append(given) or measure(*given))
    item_scores(all_three(tiny_vectors), ["dog"], ["cat"])
    assert len(calls) == 1


def test_a_phrase_repeated_for_5000_words(item_scores, tiny_vectors):
    scores = item_scores(all_three(tiny_vectors), ["red dog " * 2500, "red dog"], ["puppy runs"] * 2)
    np.testing.assert_allclose(scores[0], scores[1], atol=1e-6)


def test_the_signature_follows_the_numbers(write, own_cache):
    path = write("vectors.txt", "dog 1 0\ncat 0 1\n")
    before = parse_metric(f"greedy-matching:vectors={path}").signature()
    write("vectors.txt", "dog 1 0\ncat 0 2\n")
    assert parse_metric(f"greedy-matching:vectors={path}").signature() != before


def test_a_text_file_needs_no_heavy_library(tiny_vectors):
    script = (
        "import sys, viqar_eval\n"
        "run = viqar_eval.score(['dog'], ['cat'], sys.argv[1], protocol='nlg-eval')\n"
        "print(run.is_incomplete, *{'torch', 'tensorflow', 'gensim', 'nltk', 'transformers'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, f"greedy-matching:vectors={tiny_vectors}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False\n"
