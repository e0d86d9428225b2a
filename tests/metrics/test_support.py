import re

import numpy as np
import pytest
import support_examples
import support_gaming
import support_training
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.data.records import Item
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.support import ENCODER, HEAD, Support
from viqar_eval.metrics.support.network import COMPARED_LAYERS, POOLED

pytestmark = pytest.mark.usefixtures("no_store")

ITEM = {"question": "why is person1 running", "answer": "to stay dry", "rationale": "it is raining"}
TRUE, FALSE = "Rain is falling on person1.", "The sun is out and it is not raining."


def scored(rationales, item=ITEM):
    run = viqar_eval.score([{"rationale": text} for text in rationales], [item] * len(rationales), "support")
    return [each["rationale.support"] for each in run.item_scores()], " ".join(run.notes)


def by_plain_transformers(question, answer, reference, sentence):
    """A sentence's score and weight, as the metric's page defines them."""
    folder = fetch_model(ENCODER).folder
    tokenise, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder, dtype=torch.float32)
    ids = torch.tensor(tokenise(" ".join(filter(None, [question, answer, reference])), sentence).input_ids)
    with torch.no_grad():
        states = [each[0] for each in model(ids[None], output_hidden_states=True).hidden_states]
    sizes = [len(tokenise.tokenize(text)) for text in (question, answer, reference, sentence)]
    start, *known, _, own, _ = torch.arange(len(ids)).split([1, *sizes[:3], 1, sizes[3], 1])
    parts = [start, *known, own]
    features = [states[layer][parts[part]].sum(0) / max(1, len(parts[part])) for layer, part in POOLED]
    for layer in COMPARED_LAYERS:
        units = states[layer] / states[layer].norm(dim=1, keepdim=True)
        for part in parts[1:]:
            rarity = (torch.log(1 + ids[part]) - 5.5).clamp(min=0.1)
            for other in [*parts[1:], torch.cat(known[:2]), torch.cat(known)]:
                nearest = torch.tensor([max([0.0, *(units[other] @ units[token])]) for token in part])
                features.append((nearest @ rarity / rarity.sum()).nan_to_num()[None])
    features.append(torch.tensor(sizes).log1p())
    head = {name: tensor.float() for name, tensor in load_file(HEAD).items()}
    standard = (torch.cat(features) - head["centre"]) / head["spread"]
    hidden = torch.nn.functional.gelu(head["hidden.weight"] @ standard + head["hidden.bias"])
    score, weight = head["output.weight"] @ hidden + head["output.bias"]
    return score.sigmoid().item(), weight.exp().item()


def test_follows_its_definition_on_plain_transformers():
    known = "Why is Sam running?", "To stay dry.", "It is raining."
    scores, weights = zip(*(by_plain_transformers(*known, text) for text in ("Sam is wet.", FALSE)), strict=True)
    assert scored([f"person1 is wet. {FALSE}"])[0] == pytest.approx([np.average(scores, weights=weights)], abs=1e-4)


def test_a_long_text_is_read_to_its_end_and_repeating_a_sentence_gains_nothing():
    opening = " ".join(f"Cloud number {letter}{letter} is dropping rain on the street." for letter in "abcdefghijkl")
    (true, false, once, often), notes = scored(
        [f"{opening} {TRUE}", f"{opening} {FALSE}", f"{TRUE} {FALSE}", f"{TRUE} " * 500 + FALSE]
    )
    assert len(opening) > 500 and true > false
    assert often == pytest.approx(once)
    assert "too long" not in notes


def test_why_shows_the_sentence_that_lowered_the_score():
    (record,) = viqar_eval.why([{"rationale": f"{TRUE} {FALSE}"}], [ITEM]).to_records()
    scores, shares, sentences = zip(*re.findall(r"([\d.]+) × +(\d+)% +(.*)", record["reason"]), strict=True)
    scores, shares = np.array(scores, float), np.array(shares, float)
    assert sentences == (TRUE, FALSE)
    assert scores[0] > 0.5 > scores[1]
    assert scores @ shares / 100 == pytest.approx(record["support"], abs=0.02)


def test_the_best_reference_of_an_answer_counts():
    references = [["a horse"], ["a bicycle"], ["a bicycle", "a horse"]]
    batch = Batch.of(["a brown horse"] * 3, references, [Item("q", question="What is he riding?")] * 3, "answer")
    right, wrong, both = Support().measure(batch, None).values[:, 1]
    assert both == right > wrong


def test_notes_count_long_references_and_absent_questions():
    assert (
        "1 item has a question, right answer or references too long"
        in scored(["rain"], ITEM | {"answer": "a " * 401})[1]
    )
    assert "1 item has no question" in scored(["rain"], {"rationale": "it is raining"})[1]
    assert "no question" not in scored(["rain"])[1]


def test_chooses_options_and_decides_what_is_correct():
    question = {"annot_id": "q", "objects": [], "question": ["What", "is", "he", "riding", "?"]}
    question |= {"answer_choices": [["A", "bicycle"], ["A", "brown", "horse"]], "answer_label": 1}
    question |= {"rationale_choices": [["It", "has", "hooves"], ["It", "has", "wheels"]], "rationale_label": 0}
    predictions = [{"id": "q", "answer": "a horse", "rationale": "the animal has hooves"}]
    assert viqar_eval.vcr_classify(predictions, [question], "support")["overall"]["support"].value == 1
    for answer, accuracy in [("a horse", 1), ("a red bicycle", 0)]:
        records = [predictions[0] | {"answer": answer}]
        run = viqar_eval.score(records, [question], "rouge-l", correct="support:threshold=0.5")
        assert run["task"]["accuracy"].value == accuracy


def test_fitting_learns_which_sentence_counts():
    """Synthetic: one feature gives a sentence's score, and another says whether it decides the text's."""
    features = torch.randn(600, 2, generator=torch.Generator().manual_seed(0))
    features[:, 1] = torch.arange(600) % 2
    places, targets = torch.arange(600).view(-1, 1, 2), features[1::2, 0].sigmoid()
    head = support_training.fit(features, places, targets, torch.ones(300), epochs=400)
    assert (support_training.predict(head, features, places) - targets).abs().mean() < 0.05


def test_nothing_that_it_learns_from_shares_a_question_with_a_held_out_rating(shared):
    def questions(labelled):
        return {(each.question, each.references) for each, _ in labelled}

    held_out = questions(support_examples.by_people(held_out=True))
    assert len(held_out) > 500
    assert not held_out & questions(support_training.training_set())


@pytest.mark.slow
def test_every_trick_scores_below_a_paraphrase_nine_times_in_ten():
    for trick, scores in support_gaming.trick_scores("support").items():
        assert np.mean(scores[:, 1] < scores[:, 2]) >= 0.9, trick
