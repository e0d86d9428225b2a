"""The lexical metrics in other languages, against sacreBLEU and METEOR's jar."""

import random
import string

import numpy as np
import pytest
from peer_coco import score_with_peer
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

from tests.text import originals
from viqar_eval import load_run, score
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.text import ptb, unspaced
from viqar_eval.text.tokens import Texts

CHINESE = [*"她他在雪山上滑的了一只狗。，“”…", "iPhone", "2.5", "T-shirt", "1-2", " ", ",", "."]
GERMAN = [f"{word} " for word in "Der der Mann Männer fährt fahren mit dem Rad, Rad. weil STRAẞE ΟΔΟΣ οδος 1/2".split()]


def random_items(pieces, count=200):
    generator = random.Random(0)

    def text():
        return pieces[0] + "".join(generator.choices(pieces, k=generator.choice([0, 2, 8, 20, 70])))

    return [text() for _ in range(count)], [[text(), text()] for _ in range(count)]


def scores(spelling, predictions, references, **settings):
    """The item scores, then the corpus score."""
    metric, batch = parse_metric(spelling, Settings(**settings)), Batch.of(predictions, references)
    rows = metric.measure(batch, metric.prepare(batch))
    return [*metric.finalize(rows), metric.finalize(rows.sum(axis=0))]


def respelt(predictions, references, spell):
    return list(map(spell, predictions)), [list(map(spell, texts)) for texts in references]


def test_chinese_tokens_are_sacrebleus():
    generator = random.Random(0)
    pieces = [*CHINESE, *string.punctuation, *"..,,--00 11  aé€²ｱ５→★·😀㈱︰"]
    texts = ["".join(generator.choices(pieces, k=generator.randint(1, 12))) for _ in range(20_000)]
    assert Texts(texts).tokens(unspaced).joined() == list(map(TokenizerZh(), texts))


@pytest.mark.parametrize("protocol", ["coco", "nlg-eval"])
def test_chinese_bleu_is_sacrebleus(protocol):
    predictions, references = random_items(CHINESE)
    expected = BLEU(tokenize="zh").corpus_score(predictions, list(zip(*references, strict=True))).score / 100
    *_, found = scores("bleu-4", predictions, references, language="unspaced", protocol=protocol)
    assert found == pytest.approx(expected, abs=1e-9)


def test_chinese_scores_are_pycocoevalcaps_on_sacrebleus_tokens():
    items = random_items(CHINESE)
    for name, (corpus, each) in score_with_peer(*respelt(*items, TokenizerZh()), None, tokenise=False).items():
        np.testing.assert_allclose(scores(name, *items, language="unspaced"), [*each, corpus], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("prediction", "reference"), [("ねこがいる", "いぬがいる"), ("แมวดำ", "แมวขา")])
def test_japanese_and_thai_are_scored_by_character(prediction, reference):
    assert scores("bleu-1", [prediction], [[reference]], language="unspaced")[0] == pytest.approx(3 / 5)


@pytest.mark.parametrize(
    ("pieces", "settings", "tokenise"),
    [
        (GERMAN, {"language": "other", "protocol": "nlg-eval"}, str),
        (GERMAN, {"language": "other"}, lambda text: " ".join(ptb.tokenise(text))),
        (CHINESE, {"language": "unspaced"}, TokenizerZh()),
    ],
    ids=["nlg-eval", "coco", "characters"],
)
def test_language_independent_meteor_equals_the_jar(pieces, settings, tokenise, java, tmp_path):
    items = random_items(pieces)
    expected = originals.language_independent_meteor(*respelt(*items, tokenise), tmp_path)
    np.testing.assert_allclose(scores("meteor", *items, **settings), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("spelling", "language", "signature"),
    [
        ("meteor", "english", "data=1.5"),
        ("meteor:language=en", "other", "data=1.5"),
        ("meteor", "other", "language=other"),
        ("meteor:language=other", "english", "language=other"),
        ("meteor", "unspaced", "language=other|tokens=zh-characters"),
        ("cider", "unspaced", "tokens=zh-characters"),
    ],
)
def test_the_signature_says_how_words_were_found_and_matched(spelling, language, signature):
    assert parse_metric(spelling, Settings(language=language)).signature().endswith(f"|protocol=coco|{signature}")


def test_a_saved_run_keeps_meteors_mode(tmp_path):
    name = "meteor:language=other"
    run = score(["c d a b"], ["a b c d"], name, field="answer")
    run.save(tmp_path / "a.run")
    assert load_run(tmp_path / "a.run")["answer"][name].value == pytest.approx(1 - 0.7 * (2 / 4) ** 1.4)
    assert any("language-independent" in note for note in run.notes)
