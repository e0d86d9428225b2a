"""Telling the references' language."""

import json
import random

import pytest

from viqar_eval import score
from viqar_eval.text.language import language_of, word_count

SAMPLES = {
    "english": [
        [],
        ["entailment", "neutral", "contradiction"],
        ["A", "B", "3", "45°", "π", "Δx", "2πr", "🙂"],
        ["café", "jalapeño", "crème brûlée", "pizza", "piñata"],
        ["São Paulo", "Los Angeles", "Zürich", "Rio de Janeiro", "La Paz", "El Salvador", "Łódź"],
        ["person1 can ' t see person2 .", "person3 and tie1"],
        ["The sign on the door says 出口, which means exit."],
        ["It’s a “déjà vu” for the man, who is eating chili con carne à la carte with his wife."],
        ["qzxv wkpj"],
    ],
    "other": [
        ["Ein Mann fährt mit dem Fahrrad."],
        ["Zwei Hunde spielen im Schnee.", "Die Frau trägt einen Hut."],
        ["Un homme fait du vélo dans la rue."],
        ["Una mujer corre por la playa con su perro."],
        ["Seorang pria sedang duduk di kursi dengan anjing."],
        ["Cô ấy đang trượt tuyết trên núi."],
        ["màu đỏ", "hai", "màu trắng", "bốn"],
        ["Собака бежит по пляжу"],
        ["Ένας σκύλος τρέχει"],
        ["कुत्ता दौड़ रहा है"],
        ["개가 해변에서 달린다"],
        ["她 在 雪山 上 滑雪 。"],
        ["犬 が 海辺 を 走っ て いる"],
        ["สุนัข กำลัง วิ่ง บน ชายหาด"],
    ],
    "unspaced": [
        ["她在雪山上滑雪"],
        ["红色", "是", "2", "狗"],
        ["他拿着一部 iPhone 站在 3 辆车旁边。"],
        ["她在雪山上滑雪 因为她穿着滑雪板"],
        ["犬が海辺を走っている。"],
        ["สุนัขกำลังวิ่งบนชายหาด เพราะมันเห็นลูกบอล"],
    ],
}


@pytest.mark.parametrize(("language", "texts"), [(name, each) for name, group in SAMPLES.items() for each in group])
def test_language(language, texts):
    assert language_of(texts) == language


def test_order_does_not_matter_even_where_the_languages_are_balanced():
    texts = [f"{text} {number}" for number in range(3000) for text in ("one big dog runs", "小狗跑步")]
    assert len({language_of(random.Random(seed).sample(texts, len(texts))) for seed in range(20)}) == 1


def test_every_small_part_of_an_english_dataset_is_english(shared):
    records = json.loads((shared / "data/aokvqa/aokvqa_v1p0_val.json").read_text("utf-8"))
    parts = [each[key] for each in records for key in ("choices", "direct_answers", "rationales")]
    vcr = shared / "data/vcr/gd_vcr_val.jsonl"
    ids = [json.loads(line)["annot_id"] for line in vcr.read_text("utf-8").splitlines()]
    items = score(dict.fromkeys(ids, "yes"), vcr, "rouge-l", field="answer", resamples=0).items
    parts += [texts for item in items for texts in (item.answer, item.rationale)]
    assert {language_of(part) for part in parts} == {"english"}


@pytest.mark.parametrize(
    ("text", "is_short"),
    [("红色。", True), ("一只小狗", True), ("สีแดง", True), ("她在雪山上滑雪", False), ("สุนัขกำลังวิ่งบนชายหาด", False)],
)
def test_a_sentence_without_spaces_is_more_than_a_word_or_two(text, is_short):
    assert (word_count(text) <= 2) == is_short
