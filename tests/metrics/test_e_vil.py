from statistics import harmonic_mean

import pytest

import viqar_eval
from viqar_eval.metrics.e_vil import DEFAULT_MODEL

RATIONALES = [
    ("A man is riding a brown horse.", ["A man rides a horse.", "Someone is riding a brown horse."]),
    ("two dogs play in the snow", ["Two dogs are playing in the snow."]),
    ("The door is red, and it is shut.", ["The red door is closed."]),
    ("a cat is on the sofa", ["a cat sleeps on a laptop", "the cat is asleep"]),
]
PREDICTIONS = [{"id": n, "answer": "yes" if n else "no", "rationale": text} for n, (text, _) in enumerate(RATIONALES)]
REFERENCES = [{"id": n, "answer": "yes", "rationale": texts} for n, (_, texts) in enumerate(RATIONALES)]


@pytest.fixture
def name(corenlp):
    return f"e-vil-auto:corenlp={corenlp}"


def by_its_parts(predictions, references, corenlp):
    metrics = ["meteor", "rouge-l", "cider", f"spice:corenlp={corenlp}", f"bertscore:model={DEFAULT_MODEL}"]
    run = viqar_eval.score(predictions, references, metrics, protocol="nlg-eval", field="rationale")
    *overlap, bertscore = (run["rationale"][each].value for each in metrics)
    return harmonic_mean([harmonic_mean(overlap), bertscore])


def test_it_is_the_harmonic_mean_of_corpus_scores_with_an_interval(name, corenlp, tmp_path):
    run = viqar_eval.score(PREDICTIONS, REFERENCES, name, field="rationale")
    found = run["rationale"][name]
    assert found.value == pytest.approx(by_its_parts(PREDICTIONS, REFERENCES, corenlp))
    assert found.low < found.value < found.high
    run.save(tmp_path / "a.run")
    assert viqar_eval.load_run(tmp_path / "a.run")["rationale"][name] == found


def test_the_filtered_score_takes_its_idf_from_the_right_answers(name, corenlp):
    run = viqar_eval.score(PREDICTIONS, REFERENCES, name, correct="exact-match")
    assert run["filtered"][name].value == pytest.approx(by_its_parts(PREDICTIONS[1:], REFERENCES[1:], corenlp))


def test_an_item_that_spice_cannot_parse_is_unscored(name):
    predictions = [PREDICTIONS[0] | {"rationale": "a horse " * 130}, *PREDICTIONS[1:]]
    run = viqar_eval.score(predictions, REFERENCES, name, field="rationale")
    assert run["rationale"][name].unscored == 1
    assert run["rationale"][name].value > 0
    assert "too long to parse" in run.measurements[0].item_reasons["0"]
