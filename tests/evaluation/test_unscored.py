"""A metric may fail on one item, and may say why an item has its score."""

import json
import math

import pytest

from viqar_eval import InputError, Metric, Rows, Scorer, check, leaderboard, load_run, mean_rows, score, vcr_classify
from viqar_eval.metrics.bleu import Bleu1
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.report.scores import run_grids

REFERENCES = [
    {"id": name, "answer": "yes", "rationale": "a dog runs", "question": f"{name}?", "group": group}
    for name, group in zip("abcd", ["early", "early", "late", "late"], strict=True)
]


def predictions(answers, rationales):
    return [{"id": n, "answer": a, "rationale": r} for n, a, r in zip("abcd", answers, rationales, strict=True)]


def number(prediction, references):
    return float(prediction)


def column(run, name):
    return [item[name] for item in run.item_scores()]


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (lambda: None, "it gave None"),
        (lambda: math.nan, "it gave nan"),
        (lambda: math.inf, "it gave inf"),
        (lambda: 1 / 0, "it raised ZeroDivisionError('division by zero')"),
        (lambda: (None, "no verb\ud83d"), "no verb?"),
    ],
)
def test_a_function_that_fails_on_one_item_leaves_it_unscored(failure, reason):
    def mine(prediction, references):
        return failure() if prediction == "x" else float(prediction)

    run = score(["1", "x", "4"], ["r"] * 3, [mine, "rouge-l"], field="answer")
    found = run.to_dict()["scores"]["answer"]
    assert (found["mine"]["value"], found["mine"]["unscored"]) == (2.5, 1)
    assert "unscored" not in found["rouge-l"]
    assert column(run, "answer.mine") == [1, None, 4]
    assert column(run, "answer.mine.reason") == [None, reason, None]
    assert any("1 item is unscored" in note and reason in note for note in run.notes)


def test_a_blank_prediction_does_not_hide_that_a_function_always_fails():
    with pytest.raises(InputError, match=r"number failed on every answer; on id q, it raised ValueError"):
        score({"p": "", "q": "x"}, {"p": "r", "q": "r"}, number, field="answer")


def test_the_command_shows_and_saves_them(command, write, tmp_path):
    plugin = write("mine.py", "def number(prediction, references):\n    return float(prediction), 'read'\n")
    files = write("p.jsonl", predictions("1x35", "2222")), write("r.jsonl", REFERENCES)
    outputs = "-o", tmp_path / "a.run", "--items", tmp_path / "items.jsonl"
    table = command("score", *files, "-m", f"{plugin}::number", *outputs).stdout
    assert table.count("(1 unscored)") == 2  # The answer and the mean.
    items = list(map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines()))
    assert [item[f"answer.{plugin}::number"] for item in items] == [1, None, 3, 5]
    assert items[0][f"answer.{plugin}::number.reason"] == "read"
    assert list(load_run(tmp_path / "a.run").item_scores()) == items


def test_the_mean_of_two_fields_and_slices():
    run = score(predictions("xx35", "246x"), REFERENCES, number, by="group")
    assert [(run[field]["number"].value, run[field]["number"].unscored) for field in run.scores] == [
        (4, 2),
        (4, 1),
        (4, 3),
    ]
    assert column(run, "mean.number") == [None, None, 4.5, None]
    nothing, whole = (run.slices["group"][value].scores["answer"]["number"] for value in ("early", "late"))
    assert (nothing.value, nothing.unscored, whole.value, whole.unscored) == (None, 2, 4, None)
    assert "failed on all" in nothing.reason


def test_a_pooled_score_is_that_of_the_scored_items():
    class Patchy(Bleu1):
        rows_key = "patchy"

        def measure(self, batch, context):
            rows = super().measure(batch, context)
            rows[[item.id in "ab" for item in batch.items], 0] = math.nan
            return rows

    texts = predictions(["yes"] * 4, ["a dog runs", "a dog runs", "a cat", "the dog runs far away"])
    run = score(texts, REFERENCES, Patchy(), field="rationale", by="question")
    alone = score(texts[2:], REFERENCES[2:], "bleu-1", field="rationale")
    assert run["rationale"]["bleu-1"].value == alone["rationale"]["bleu-1"].value
    assert column(run, "rationale.bleu-1") == [None, None, *column(alone, "rationale.bleu-1")]
    assert run.slices["question"]["a?"].scores["rationale"]["bleu-1"].value is None


def test_filtered_and_scaled_scores():
    texts = predictions(["yes", "yes", "no", "yes"], "2xx4")
    run = score(texts, REFERENCES, {"n": lambda p, r: 0 if p in ("yes", "no") else float(p)}, correct="exact-match")
    names = "rationale", "filtered", "scaled"
    found = {name: (run[name]["n"].value, run[name]["n"].count, run[name]["n"].unscored) for name in names}
    assert found == {"rationale": (3, 2, 2), "filtered": (3, 2, 1), "scaled": (3 * 0.75, 3, 1)}
    assert column(run, "scaled.n") == [2, None, 0, 4]
    assert "3 of 4 answers are right" in run_grids(run)[1].title


def test_an_item_that_the_definition_leaves_out_is_no_failure():
    class Easy(Metric):
        name = "easy"

        def measure(self, batch, context):
            return mean_rows([0.5] * len(batch)) * [[item.id != "b"] for item in batch.items]

    run = score(predictions("1234", "1234"), REFERENCES, Easy())
    assert (run["mean"]["easy"].value, run["mean"]["easy"].unscored, run.notes) == (0.5, None, [])
    assert column(run, "answer.easy") == [0.5, None, 0.5, 0.5]


def aokvqa(difficult=""):
    options = {"choices": ["yes", "no"], "correct_choice_idx": 0, "direct_answers": ["yes"] * 10}
    return [
        {"question_id": name, "rationales": ["a dog runs"], "difficult_direct_answer": name in difficult, **options}
        for name in "abcd"
    ]


@pytest.mark.parametrize("correct", [None, "choice-accuracy"])
def test_an_item_that_is_left_out_is_not_counted(correct):
    run = score(predictions(["yes", "yes", "no", "yes"], "1234"), aokvqa("d"), "rouge-l", correct=correct)
    counts = {(each["field"], each["metric"]): each["count"] for each in run.to_records()}
    assert (counts["answer", "aokvqa-accuracy"], counts["answer", "choice-accuracy"]) == (3, 4)
    assert run["answer"]["aokvqa-accuracy"].count == 3


def test_task_accuracy_is_shown_where_no_metric_applies_to_rationales():
    texts = predictions(["yes", "yes", "no", "yes"], "1234")
    (grid,) = run_grids(score(texts, aokvqa(), "choice-accuracy", correct="choice-accuracy", resamples=0))
    assert "Task accuracy 0.750: 3 of 4 answers are right" in grid.footnotes


def test_a_gate_fails_a_score_that_has_lost_items():
    texts = predictions(["yes", "yes", "no", "yes"], "1234")
    whole, easier = (score(texts, aokvqa(difficult), field="answer") for difficult in ("", "c"))
    (failure,) = check(easier, whole).failures
    assert (failure.metric, failure.baseline, failure.value) == ("aokvqa-accuracy", 0.75, 1)
    assert "leaves out 1 item that the baseline counts (c)" in failure.reason
    assert check(easier, easier)


def test_a_function_can_ask_for_the_item_and_the_field():
    def echo(prediction, references, item, field):
        return 1, f"{field} to {item.question}"

    run = score(predictions("1234", "1234"), REFERENCES, echo)
    assert column(run, "rationale.echo.reason") == [f"rationale to {name}?" for name in "abcd"]


def test_a_class_works_in_batches(write):
    source = """
from viqar_eval import Metric, Rows, mean_rows

class Sizes(Metric):
    name, shard_size = "sizes", 3

    def measure(self, batch, context):
        return Rows(mean_rows([len(batch)] * len(batch)), [item.id for item in batch.items])
"""
    run = score(predictions("1234", "1234"), REFERENCES, {"n": parse_metric(f"{write('mine.py', source)}::Sizes")})
    assert (column(run, "answer.n"), column(run, "answer.n.reason")) == ([3, 3, 3, 1], list("abcd"))


@pytest.mark.parametrize("result", [[1, 2], mean_rows([1]), Rows(mean_rows([1, 2]), ["one reason"])])
def test_rows_of_the_wrong_shape_are_refused(result):
    wrong = type("Wrong", (Metric,), {"name": "wrong", "measure": lambda *_: result})
    with pytest.raises(InputError, match="one row for each of 2 entries"):
        score(["a", "b"], ["r", "r"], wrong())


def test_an_answer_that_cannot_be_judged_is_neither_right_nor_wrong(write):
    plugin = write("mine.py", "def number(prediction, references):\n    return float(prediction)\n")
    run = score(predictions("1x01", "2468"), REFERENCES, number, correct=f"{plugin}::number:threshold=1")
    task, filtered = run["task"]["accuracy"], run["filtered"]["number"]
    assert (task.value, task.count, task.unscored) == (pytest.approx(2 / 3), 3, 1)
    assert (filtered.value, filtered.count, filtered.unscored) == (5, 2, 1)
    assert column(run, "scaled.number") == [2, None, 0, 8]
    assert "ValueError" in column(run, "task.accuracy.reason")[1]
    assert "2 of 3 answers are right" in run_grids(run)[1].title


def test_an_item_with_an_unscored_option_chooses_none(examples):
    def overlap(prediction, references, item, field):
        if (item.id, field, references[0]) == (first.id, "answer", first.choices["answer"].options[0]):
            return None, "unreadable"
        return len(set(prediction.split()) & set(references[0].split())), "counted"

    files = examples / "preds.jsonl", examples / "vcr.jsonl"
    first = vcr_classify(*files, "rouge-l").items[0]
    run = vcr_classify(*files, overlap)
    assert [run[field]["overlap"].unscored for field in ("answer", "rationale", "overall")] == [1, None, 1]
    credits = column(run, "answer.overlap")
    assert run["answer"]["overlap"].value == pytest.approx(sum(credits[1:]) / 19)
    assert (credits[0], column(run, "answer.overlap.choice")[0]) == (None, None)
    assert column(run, "answer.overlap.reason") == ["unreadable", *[None] * 19]
    assert leaderboard(run)[0]["answer_0"] == 0.25


def test_a_scorer_gives_no_reward_of_nan():
    with pytest.raises(InputError, match="number could not score id b: it raised ValueError"):
        Scorer(REFERENCES, number, field="answer")(["1", "x"], ["a", "b"])
