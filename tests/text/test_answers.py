"""When two short answers are the same answer."""

import json
import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval import score
from viqar_eval.text.answers import exact_form

SAME = """2.0|2  “yes”|yes  yes:|yes  红色。|红色  **Yes**.|yes  (C)|c  C)|C  'no'|No!  «oui»|oui  ¿sí?|sí  "5"|5
    1,000|1000  .5|0.50  +5|5  −5|-5.0  -0|0  05|5  100.0|100  twelve|12  Twenty-one|21  ５|5  ٣|3  ½|1/2  1–2|1 - 2
    5 %|5%  $2.50|$2.5  5cm|5 cm  < 5|<5  U.S.A.|usa  Dr. Pepper|dr pepper  don’t|dont  STRASSE|straße  ﬁsh|fish
    The "dog"|a dog  - yes|yes  red, white|red white  (1,2)|(1, 2)  4-wheeler|four wheeler  10²|10^2
    हाँ।|हाँ  「猫」|猫"""
DIFFERENT = """5|-5  <5|>5  C|C++  C|C#  A-|A+  A-|A  Z*|Z  1-2|1/2  1-2|1 2  1.2|12  1:2|1/2  .5|5  10|100  10|1  5%|5
    $5|€5  5'|5"  5°|5  10²|102  1½|11/2  x-y|x+y  a-b|b  a + b|+ b  [0, 1)|(0, 1]  (a+b)*c|a+b*c  f'(x)|f(x)  x≤1|x≥1
    vitamin A|vitamin  A|the  007|7  1,5|15  1.2.3|1.20.3  má|ma  कम|काम  12345678901234567890|12345678901234567891"""


def pairs(table):
    return [pair.strip().split("|") for line in table.splitlines() for pair in line.strip().split("  ")]


@pytest.mark.parametrize(("table", "expected"), [(SAME, 1), (DIFFERENT, 0)], ids=["same", "different"])
def test_exact_match(table, expected):
    predictions, references = map(list, zip(*pairs(table), strict=True))
    items = score(predictions, references, "exact-match", field="answer", resamples=0).item_scores()
    assert [
        pair for pair, item in zip(pairs(table), items, strict=True) if item["answer.exact-match"] != expected
    ] == []


numbers = st.decimals(-10_000, 10_000, places=2)


@given(numbers, numbers, st.sampled_from(["{:f}", "{:,.3f}", "{:+.4f}", "({:f}).", "“{:,f}”"]))
def test_numbers_are_compared_by_value(first, second, spelling):
    assert Decimal(exact_form(spelling.format(first))) == first
    assert (exact_form(spelling.format(first)) == exact_form(f"{second:f}")) == (first == second)


@given(st.text())
def test_unicode_forms_are_equal(text):
    assert exact_form(unicodedata.normalize("NFD", text)) == exact_form(text)


def test_aokvqa_leaves_out_difficult_items():
    marks = [False, "False", True, "TRUE"]
    references = [{"id": at, "answer": ["red"] * 10, "difficult_direct_answer": mark} for at, mark in enumerate(marks)]
    run = score(dict(enumerate(["red", "blue", "red", "red"])), references, "aokvqa-accuracy")
    assert run["answer"]["aokvqa-accuracy"].value == 0.5
    assert any("2 items marked difficult_direct_answer" in note for note in run.notes)


@pytest.mark.parametrize(("metric", "spelling"), [("aokvqa-accuracy", "{}."), ("aokvqa-accuracy:official=true", "{}")])
def test_aokvqas_right_options_get_the_official_score(metric, spelling, shared):
    path = shared / "data/aokvqa/aokvqa_v1p0_val.json"
    records = json.loads(path.read_text("utf-8"))
    answers = {each["question_id"]: spelling.format(each["choices"][each["correct_choice_idx"]]) for each in records}
    assert score(answers, path, metric, field="answer")["answer"][metric].value == pytest.approx(0.7826, abs=5e-5)
