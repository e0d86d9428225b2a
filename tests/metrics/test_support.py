import numpy as np
import pytest
import support_agreement
import support_gaming
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.data.records import Item
from viqar_eval.encoders.pretrained import load_model, load_tokeniser
from viqar_eval.encoders.t5 import load_judge
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.support.claims import Claim
from viqar_eval.metrics.support.verdicts import ClaimVerdict, SupportParts
from viqar_eval.study.rated import RatedText

pytestmark = pytest.mark.usefixtures("no_store")

ITEM = {"question": "why is person1 running", "answer": "to stay dry", "rationale": "it is raining"}


def scored(metric, rationales, item=ITEM):
    run = viqar_eval.score([{"rationale": text} for text in rationales], [item] * len(rationales), metric)
    return [each[f"rationale.{metric}"] for each in run.item_scores()], " ".join(run.notes)


def test_follows_its_definition_on_plain_transformers(small_support):
    metric = parse_metric(small_support)
    tokenise = AutoTokenizer.from_pretrained(metric.judge)
    prompt = (
        "Question: Why is Sam running?\nAnswer: To stay dry.\nExplanation: Sam has no umbrella.\n"
        "Does the explanation justify the answer?"
    )
    first_word = AutoModelForSeq2SeqLM.from_pretrained(metric.judge).generate(
        **tokenise(prompt, return_tensors="pt"), max_new_tokens=1, output_logits=True, return_dict_in_generate=True
    )
    judge = first_word.logits[0][0, tokenise.convert_tokens_to_ids(["▁yes", "▁no"])].softmax(0)[0]

    model = AutoModelForSequenceClassification.from_pretrained(metric.entailment)
    pair = "Why is Sam running? To stay dry. It is raining.", "Sam has no umbrella."
    logits = model(**AutoTokenizer.from_pretrained(metric.entailment)(*pair, return_tensors="pt")).logits[0].detach()
    column = model.config.label2id
    entailment = torch.sigmoid((logits[column["entailment"]] - logits[column["contradiction"]]) / 4)

    texts = ["person1 has no umbrella", "why is person1 running to stay dry it is raining"]
    ours, known = SentenceTransformer(metric.similarity, device="cpu").encode(texts, normalize_embeddings=True)

    expected = 0.30 * judge.item() + 0.35 * entailment.item() + 0.35 * float(ours @ known)
    assert scored(small_support, texts[:1])[0] == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("feed_forward", ["relu", "gated-gelu"])
def test_the_judge_reads_prompts_of_several_lengths_as_t5_does(feed_forward, tiny_transformer):
    """The weights are random."""
    folder = tiny_transformer("t5", "AutoModelForSeq2SeqLM", feed_forward_proj=feed_forward, decoder_start_token_id=1)
    source, prompts = fetch_model(folder), ["a dog", "the man rides a brown horse " * 5, "a cat", "red"]
    model, tokenise = load_model(source, AutoModelForSeq2SeqLM), load_tokeniser(source)
    replies = tokenise.convert_tokens_to_ids(["y", "n"])
    expected = [
        model(torch.tensor([ids]), decoder_input_ids=torch.tensor([[1]])).logits[0, 0, replies]
        for ids in tokenise(prompts).input_ids
    ]
    np.testing.assert_allclose(load_judge(source, "cpu").classify(prompts).logits, np.array(expected), atol=5e-5)


def test_the_best_reference_counts(small_support):
    references = ["it is raining", "a dog is chasing him"]
    alone = [scored(small_support, ["rain is falling"], ITEM | {"rationale": each})[0][0] for each in references]
    (together,), _ = scored(small_support, ["rain is falling"], ITEM | {"rationale": references[::-1]})
    assert together == pytest.approx(alone[0], abs=1e-5)
    assert alone[0] > alone[1]


def test_notes_count_echoes_long_texts_and_absent_questions(small_support):
    (echo, paraphrase, long, longer), notes = scored(
        small_support, ["to stay dry", "rain is falling", "it rains " * 100, "it rains " * 2500]
    )
    assert echo < paraphrase
    assert long == longer
    assert "2 items have a text that was cut" in notes
    assert "1 item has half marks" in notes
    assert "no question" not in notes
    assert "1 item has no question" in scored(small_support, ["rain"], {"rationale": "it is raining"})[1]


def test_an_options_score_does_not_depend_on_which_is_right(small_support):
    options = ["to stay dry", "to catch a bus"]
    rows = [
        parse_metric(small_support).measure(
            Batch.of(
                ["it is wet"] * 2, [[each] for each in options], [Item("q", (right,), (right,), "Why?")] * 2, "answer"
            ),
            None,
        )
        for right in options
    ]
    np.testing.assert_array_equal(*rows)


def test_chooses_options_and_decides_what_is_correct(small_support):
    question = {"annot_id": "q", "objects": [], "question": ["What", "is", "he", "riding", "?"]}
    question |= {"answer_choices": [["A", "bicycle"], ["A", "brown", "horse"]], "answer_label": 1}
    question |= {"rationale_choices": [["It", "has", "hooves"], ["It", "has", "wheels"]], "rationale_label": 0}
    predictions = [{"id": "q", "answer": "a horse", "rationale": "the animal has hooves"}]
    assert viqar_eval.vcr_classify(predictions, [question], small_support)["overall"][small_support].value == 1
    for answer, accuracy in [("a horse", 1), ("a red bicycle", 0)]:
        rule = f"{small_support}:threshold=0.55"
        run = viqar_eval.score([predictions[0] | {"answer": answer}], [question], "rouge-l", correct=rule)
        assert run["task"]["accuracy"].value == accuracy


def test_refuses_a_classifier_of_something_else(small_support, tiny_transformer):
    folder = tiny_transformer("bert", "AutoModelForSequenceClassification")
    with pytest.raises(viqar_eval.InputError, match=r"labels entailment and contradiction; .* has label_0, label_1"):
        scored(f"{small_support.partition(':entailment=')[0]}:entailment={folder}", ["rain"])


def test_refuses_a_judge_of_another_kind(small_support):
    with pytest.raises(viqar_eval.InputError, match="the judge must be a T5 model"):
        scored(small_support.replace("google/flan-t5-small", "sentence-transformers/all-MiniLM-L6-v2"), ["rain"])


def test_fitting_recovers_known_weights_despite_lenient_raters():
    parts = np.random.default_rng(0).random((60, 3))
    is_lenient = parts[:, 0] > 0.5
    ratings = parts @ [0.2, 0.3, 0.5] + is_lenient
    texts = [
        RatedText(
            Item(str(index), question=str(index // 2), extra={"dataset": str(lenient)}), "rationale", "p", (rating,)
        )
        for index, (lenient, rating) in enumerate(zip(is_lenient, ratings, strict=True))
    ]
    scores, weights = support_agreement.cross_validate(
        texts, [[ClaimVerdict(Claim("p", "r"), SupportParts(*row))] for row in parts]
    )
    assert weights == pytest.approx((0.2, 0.3, 0.5))
    assert scores == pytest.approx(ratings - is_lenient)
    folds = support_agreement.folds_of(texts)
    assert folds[::2].tolist() == folds[1::2].tolist()


@pytest.mark.slow
def test_every_trick_but_one_scores_below_a_paraphrase_nine_times_in_ten():
    for trick, scores in support_gaming.trick_scores("support").items():
        assert (np.mean(scores[:, 1] < scores[:, 2]) >= 0.9) != (trick == support_gaming.KNOWN_TO_WORK), trick
