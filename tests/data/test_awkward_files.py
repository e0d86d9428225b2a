"""An awkward file gives the clean file's scores, or is refused with the option that then gives them."""

import datetime
import gzip
import json
import random
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.data.samples import as_csv, as_lines, refusal, renamed, values
from viqar_eval import InputError, check, score
from viqar_eval.data import tables

COLOURS = ["red", "blue", "green", "white", "black"]
THINGS = ["bus", "kite", "door", "boat", "shirt", "sign", "cup"]


def sample(count=12, ids=lambda number: 100 + 7 * number):
    """Predictions, of which about half are right, and their references."""
    references = [
        {
            "id": ids(n),
            "image_id": f"photo{n // 3}",
            "question": f"What colour is {THINGS[n % 7]} number {n}?",
            "answer": COLOURS[n % 5],
            "rationale": f"the {THINGS[n % 7]} is painted {COLOURS[n % 5]} all over",
        }
        for n in range(count)
    ]
    predictions = [
        {"id": ids(n), "answer": COLOURS[n * n % 5], "rationale": f"a {THINGS[n * n % 7]} is {COLOURS[n % 5]} here"}
        for n in range(count)
    ]
    return predictions, references


OURS, THEIRS = sample()
CLEAN = values(OURS, THEIRS)


def shuffled(records, seed=0):
    return random.Random(seed).sample(records, len(records))


def without(records, *keys):
    return [{key: value for key, value in each.items() if key not in keys} for each in records]


def after_the_hint(predictions, references, **options):
    """The scores with the first remedy that the refusal names."""
    message = refusal(predictions, references, **options)
    remedy = re.search(r"(--(?:pred|ref)-key \w+=[^\s,;]* ?)+", message)[0]
    for side, meaning, key in re.findall(r"--(\w+)-key (\w+)=(\S*)", remedy):
        options.setdefault(f"{side}_keys", {})[meaning] = key
    return values(predictions, references, **options)


@pytest.mark.parametrize("ids", [lambda n: n, lambda n: f"q{n}", lambda n: 100 + n])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("is_indexed", [False, True])
def test_pandas_json(orient, ids, is_indexed, write):
    frames = [pd.DataFrame(shuffled(side, seed)) for seed, side in enumerate(sample(ids=ids))]
    frames = [frame.set_index("id") if is_indexed and orient != "records" else frame for frame in frames]
    paths = [write(f"{number}.json", frame.to_json(orient=orient)) for number, frame in enumerate(frames)]
    assert values(*paths) == pytest.approx(CLEAN)
    assert values(paths[0], sample(ids=ids)[1]) == pytest.approx(CLEAN)


def test_an_index_that_only_counts_rows_pairs_by_position(write):
    assert values(write("p.json", pd.DataFrame(without(OURS, "id")).to_json()), THEIRS) == CLEAN


def test_rows_without_names_are_refused(write):
    assert "several texts" in refusal(write("p.json", pd.DataFrame(OURS).to_json(orient="values")), THEIRS)


def save(records, path):
    frame = pd.DataFrame(records)
    writers = {
        ".parquet": lambda: frame.to_parquet(path),
        ".arrow": lambda: frame.to_feather(path),
        ".xlsx": lambda: frame.to_excel(path, index=False, startrow=2),
        ".csv": lambda: frame.to_csv(path),
        ".json": lambda: frame.to_json(path, orient="index"),
        ".jsonl": lambda: path.write_text(as_lines(records)),
    }
    writers[path.suffix]()
    return path


@pytest.mark.parametrize("suffix", [".parquet", ".arrow", ".xlsx"])
def test_binary_containers(suffix, tmp_path):
    several = [each | {"rationale": [each["rationale"], "one more reason"]} for each in THEIRS]
    paths = save(shuffled(OURS), tmp_path / f"p{suffix}"), save(several, tmp_path / f"r{suffix}")
    assert values(*paths) == values(OURS, several)
    paths[0].write_bytes(paths[0].read_bytes()[:200])
    assert str(paths[0]) in refusal(*paths)


def test_a_hugging_face_dataset_with_its_images(tmp_path):
    datasets = pytest.importorskip("datasets")
    pictures = [each | {"image": {"bytes": each["image_id"].encode(), "path": None}} for each in THEIRS]
    dataset = datasets.Dataset.from_list(without(pictures, "image_id")).cast_column("image", datasets.Image())
    run = score(datasets.Dataset.from_list(OURS), dataset.shuffle(seed=0), "rouge-l")
    assert len({item.image_id for item in run.items}) == 4
    dataset.save_to_disk(tmp_path)
    assert values(OURS, next(tmp_path.glob("*.arrow"))) == CLEAN
    assert "several splits" in refusal(OURS, datasets.DatasetDict(test=dataset))


def test_ids_under_other_names_in_other_orders():
    ours, theirs = renamed(shuffled(OURS), id="idx"), renamed(THEIRS, id="key")
    assert after_the_hint(ours, theirs) == CLEAN
    assert values(renamed(OURS, id="idx"), theirs) == CLEAN
    assert "could be ids" in refusal([each | {"idx": f"q{each['idx']}"} for each in ours], theirs)


@pytest.mark.parametrize("key", ["question", "image_id"])
def test_row_numbers_that_belong_to_other_items(key):
    ours, theirs = sample(ids=int)
    described = [each | {key: other[key]} for each, other in zip(ours, theirs, strict=True)]
    assert values(described, theirs) == CLEAN
    assert f"its {key!r} is not that of" in refusal([e | {"id": n} for n, e in enumerate(shuffled(described))], theirs)


def test_row_numbers_beside_real_ids_of_unknown_name():
    ours, theirs = (
        [each | {"id": n} for n, each in enumerate(renamed(side, id="key"))] for side in (shuffled(OURS), THEIRS)
    )
    assert after_the_hint(ours, theirs) == CLEAN


def test_a_row_number_is_the_id_where_the_questions_confirm_it():
    ours = [each | {"position": n, "question": THEIRS[n]["question"]} for n, each in enumerate(without(OURS, "id"))]
    assert values(shuffled(ours), THEIRS) == CLEAN
    assert values(ours[3:], THEIRS, missing="skip") == values(OURS[3:], THEIRS[3:])
    picked = {"pred_keys": {"id": "position"}, "ref_keys": {"id": "#"}}
    assert values(shuffled(without(ours, "question")), THEIRS, **picked) == CLEAN


@pytest.mark.parametrize("count", [1, 3, 60])
@pytest.mark.parametrize(
    ("gold", "output"),
    [
        ("gold_label", "pred_label"),
        ("answer", "model_answer"),
        ("answer", "predict"),
        ("answer", "gpt"),
        ("answer", "model"),
    ],
)
def test_a_gold_column_beside_the_prediction(gold, output, count):
    references = without(sample(count)[1], "rationale")
    predictions = [{"id": each["id"], gold: each["answer"].title(), output: "mauve"} for each in references]
    try:
        found = values(predictions, references, "exact-match")
    except InputError:
        assert f"={output}" in refusal(predictions, references)
        found = values(predictions, references, "exact-match", pred_keys={"text": output})
    assert found == {("answer", "exact-match"): 0}


def test_a_gold_rationale_beside_a_predicted_answer():
    ours = [
        {"id": r["id"], "pred_answer": p["answer"], "rationale": r["rationale"]}
        for p, r in zip(OURS, THEIRS, strict=True)
    ]
    assert after_the_hint(ours, THEIRS) == values(OURS, THEIRS, field="answer")


def test_one_file_given_twice(write):
    expected = values(OURS, THEIRS, field="answer")
    both = [
        {"id": p["id"], "answer": p["answer"], "ground_truth": r["answer"]} for p, r in zip(OURS, THEIRS, strict=True)
    ]
    path = write("both.jsonl", both)
    assert values(path, path) == expected
    path = write("other.jsonl", renamed(both, ground_truth="zzz"))
    assert "given twice" in refusal(path, path)
    assert "against itself" in refusal(path, path, pred_keys={"answer": "answer"})
    assert values(path, path, pred_keys={"answer": "answer"}, ref_keys={"answer": "zzz"}) == expected
    assert values(OURS, OURS)["answer", "exact-match"] == 1
    assert values(both, both) == expected
    path = write("one.jsonl", without(OURS, "answer"))
    assert "given twice" in refusal(path, path)


def test_a_prompt_or_a_context_is_not_the_text_to_score():
    answers = values(OURS, THEIRS, field="answer")
    ours = [
        {"id": p["id"], "text": f"Say: {r['question']}", "completion": p["answer"]}
        for p, r in zip(OURS, THEIRS, strict=True)
    ]
    assert values(ours, THEIRS) == after_the_hint(renamed(ours, completion="said"), THEIRS) == answers
    assert (
        values([{"id": p["id"], "prompt": "Say", "text": p["answer"], "model_id": "x"} for p in OURS], THEIRS)
        == answers
    )
    theirs = [each | {"caption": "a street on a sunny day"} for each in renamed(THEIRS, rationale="justification")]
    assert after_the_hint(OURS, theirs) == CLEAN
    theirs = renamed(without(THEIRS, "rationale"), question="text", answer="truth")
    assert after_the_hint(without(OURS, "rationale"), theirs) == answers


@pytest.mark.parametrize("cell", ["('a b', 'c d')", "[np.str_('a b'), np.str_('c d')]", "['a b' 'c d']"])
def test_several_references_in_one_cell(cell, write):
    references = write("r.csv", as_csv([{"id": 1, "answer": cell}, {"id": 2, "answer": "[2, 3]"}]))
    assert [item.answer for item in score({1: "c d", 2: "3"}, references).items] == [("a b", "c d"), ("2", "3")]
    assert score({1: "[2, 3]"}, {1: "[2, 3]"}, "exact-match").items[0].answer == ("[2, 3]",)


def test_a_title_above_one_column(write):
    assert "could each be the header" in refusal(write("p.csv", "Predictions\n\nanswer\nred\n"), ["red", "red"])


@pytest.mark.parametrize("key", ["image", "image_path", "img", "photo_id", "zzz"])
def test_the_image_is_known_under_any_name(key):
    def interval(references):
        found = score(OURS, references, "rouge-l")["rationale"]["rouge-l"]
        return found.low, found.high

    files = [each | {"image_id": each["image_id"] + ".jpg"} for each in THEIRS]
    assert interval(renamed(files, image_id=key)) == interval(files) != interval(without(files, "image_id"))


@pytest.mark.parametrize(
    ("value", "typed"), [(1.0, "1.0"), (1, "1.0"), (True, "True"), (False, "false"), ("007", "007")]
)
def test_where_matches_json_values_in_either_file(value, typed, write):
    expected = values(OURS[:6], THEIRS[:6])
    ours, theirs = ([each | {"k": value if n < 6 else 7} for n, each in enumerate(side)] for side in (OURS, THEIRS))
    assert (
        values(OURS, theirs, where={"k": typed}) == values(without(OURS, "id"), theirs, where={"k": typed}) == expected
    )
    assert values(write("p.csv", as_csv(ours)), THEIRS, where={"k": typed}, missing="skip") == expected


def test_a_subset_says_so(write, command):
    files = write("p.jsonl", OURS[:5]), write("r.jsonl", THEIRS)
    assert "p: 5 of 12 items" in command("score", *files, "--missing", "skip", "-m", "rouge-l").stdout
    assert values(*files, missing="skip") == values(OURS[:5], THEIRS[:5])


def test_a_dotted_key_reaches_into_a_record():
    ours = [{"doc": {"ids": [each["id"]]}, "out": without([each], "id")[0]} for each in shuffled(OURS)]
    picked = {"id": "doc.ids.0", "answer": "out.answer", "rationale": "out.rationale"}
    assert values(ours, THEIRS, pred_keys=picked) == CLEAN


REPLIES = [f"{each['answer']} because {each['rationale']}" for each in OURS]


def test_lmms_evals_logs(write):
    logged = [
        {"doc_id": n, "target": item["answer"], "filtered_resps": reply, "input": f"{item['question']}\nBe brief."}
        for n, (item, reply) in enumerate(zip(THEIRS, REPLIES, strict=True))
    ]
    path = write("samples.jsonl", shuffled(logged))
    assert values(path, THEIRS) == CLEAN
    assert values(path, path) == values(OURS, THEIRS, field="answer")
    assert "differs" in refusal(write("in_order.jsonl", logged), shuffled(THEIRS))
    older = [
        each | {"doc": item, "filtered_resps": [each["filtered_resps"]]}
        for each, item in zip(logged, THEIRS, strict=True)
    ]
    assert values(
        write("old.json", json.dumps({"args": {"model": "x"}, "logs": older})), shuffled(THEIRS)
    ) == pytest.approx(CLEAN)


def test_vlmevalkits_sheet(tmp_path):
    rows = [
        {
            "index": 5,
            "question": "What?",
            "A": "a bus",
            "B": "a boat",
            "C": None,
            "answer": "B",
            "prediction": "B. a boat",
        },
        {"index": 9, "question": "Who?", "A": "1", "B": "2", "C": "3", "answer": "C", "prediction": "The answer is A."},
        {
            "index": 7,
            "question": "How?",
            "A": "x",
            "B": "y",
            "C": None,
            "answer": "A",
            "prediction": "Failed to obtain answer via API.",
        },
    ]
    sheet = save(rows, tmp_path / "result.xlsx")
    for references in (sheet, save(without(rows, "prediction")[::-1], tmp_path / "data.csv")):
        run = score(sheet, references)
        assert (run["answer"]["choice-accuracy"].value, list(map(str, run.unread))) == (pytest.approx(1 / 3), ["7"])


def test_openais_batch_output(write):
    def line(item_id, body):
        return {"id": f"batch_req_{item_id}", "custom_id": str(item_id), "response": {"status_code": 200, "body": body}}

    chats = [
        line(p["id"], {"choices": [{"message": {"role": "assistant", "content": r}}]})
        for p, r in zip(OURS, REPLIES, strict=True)
    ]
    message = {"type": "message", "content": [{"type": "output_text", "text": REPLIES[0]}]}
    chats[0] = line(OURS[0]["id"], {"output": [{"type": "reasoning", "summary": []}, message]})
    assert values(write("output.jsonl", shuffled(chats)), THEIRS) == CLEAN
    chats[1] |= {"response": None, "error": {"code": "batch_expired"}}
    assert list(score(chats, THEIRS, "rouge-l").unread) == [OURS[1]["id"]]


def test_copied_answers_of_explain_are_not_scored():
    ours = [
        p | {"answer": r["answer"], "evidence": [], "answer_source": "input"} for p, r in zip(OURS, THEIRS, strict=True)
    ]
    assert values(ours, THEIRS) == values(OURS, THEIRS, field="rationale")
    assert "repeats the references" in refusal(without(ours, "answer_source"), THEIRS)


def test_limits(write, monkeypatch):
    assert "the limit is 5,000,000" in refusal(write("p.txt.gz", gzip.compress(b"\n" * 6_000_000)))
    monkeypatch.setattr(tables, "MAX_UNPACKED_BYTES", 1000)
    assert "limit of 1,000 bytes" in refusal(write("p.jsonl.gz", gzip.compress(b" " * 2000)))


def test_a_generation_stuck_in_a_loop_is_scored():
    looping = [OURS[0] | {"rationale": "the bus is red and " * 6000}, *OURS[1:]]
    assert values(looping, THEIRS)["rationale", "rouge-l"] < CLEAN["rationale", "rouge-l"]


def test_every_result_says_how_it_was_read(write, command, tmp_path):
    files = write("p.jsonl", renamed(OURS, answer="pred_label")), write("r.jsonl", THEIRS)
    line = "Read 'pred_label' against 'answer' and 'rationale' against 'rationale'; joined by 'id'."
    for format_name in ("table", "markdown", "csv"):
        assert line.replace("_", "") in command("score", *files, "--format", format_name).output.replace(
            "\\", ""
        ).replace("_", "")
    printed = command("score", *files, "--format", "json", "-o", tmp_path / "run").stdout
    assert json.loads(printed)["reading"]["summary"] == line
    replies = score(dict(zip([each["id"] for each in OURS], REPLIES, strict=True)), files[1])
    with pytest.raises(InputError, match="read differently"):
        check(replies, tmp_path / "run")


NAMES = {
    "id": ["id", "question_id", "idx", "key", "uuid", "index", "n", "Sample"],
    "answer": ["answer", "label", "text", "pred", "gold", "output", "a", "model_answer", "gt_answer", "result"],
    "rationale": ["rationale", "explanation", "caption", "why", "justification", "comment"],
}
EXTRAS = ["text", "caption", "answer", "label", "id", "index", "prompt", "category", "score", "notes", "model"]


def disguised(records, is_predictions, generator):
    """With other names that do not lie about a column, in another order, beside columns that users keep."""
    lies = {"gold", "gt_answer"} if is_predictions else {"pred", "model_answer"}
    names = {key: generator.choice([name for name in each if name not in lies]) for key, each in NAMES.items()}
    names = {key: name if generator.random() < 0.6 else key for key, name in names.items()}
    truths = {each["id"]: each for each in THEIRS}
    contents = {
        "text": lambda record, _: truths[record["id"]]["question"],
        "prompt": lambda record, _: truths[record["id"]]["question"],
        "caption": lambda _, row: f"a street scene with {row} people",
        "answer": lambda record, _: truths[record["id"]]["answer"],
        "label": lambda record, _: truths[record["id"]]["answer"],
        "id": lambda _, row: row,
        "index": lambda _, row: row,
        "score": lambda *_: generator.random(),
    }
    extras = [key for key in generator.sample(EXTRAS, generator.randrange(3)) if key not in names.values()]
    return [
        renamed([record], **names)[0] | {key: contents.get(key, lambda *_: "misc")(record, row) for key in extras}
        for row, record in enumerate(generator.sample(records, len(records)))
    ]


def test_random_disguises_give_the_clean_scores_or_a_refusal(tmp_path):
    outcomes = []
    for seed in range(400):
        generator = random.Random(seed)
        sources = [disguised(side, side is OURS, generator) for side in (OURS, THEIRS)]
        if seed % 4 == 0:
            suffixes = generator.choices([".csv", ".json", ".jsonl", ".parquet"], k=2)
            sources = [
                save(each, tmp_path / f"{n}{suffix}")
                for n, (each, suffix) in enumerate(zip(sources, suffixes, strict=True))
            ]
        try:
            found = values(*sources, resamples=0)
        except InputError:
            outcomes.append("refused")
            continue
        assert found == pytest.approx({key: CLEAN[key] for key in found}), seed
        outcomes.append("right")
    assert np.mean([each == "right" for each in outcomes]) > 0.1


def test_other_columns_that_pass_for_the_prediction():
    answers = values(OURS, THEIRS, field="answer")
    pairs = list(zip(OURS, THEIRS, strict=True))
    assert (
        after_the_hint([{"id": p["id"], "output": r["answer"], "vlm": p["answer"]} for p, r in pairs], THEIRS)
        == answers
    )
    for other in ({"reason": "stop"}, {"answer": "The answer is red"}, {"caption": "a street"}):
        replies = [{"id": p["id"], "response": reply, **other} for p, reply in zip(OURS, REPLIES, strict=True)]
        assert after_the_hint(replies, THEIRS) == CLEAN
    assert values([each | {"response": reply} for each, reply in zip(OURS, REPLIES, strict=True)], THEIRS) == CLEAN


def test_options_that_pass_for_references():
    references = [{"id": 1, "answers": ["cat", "dog"], "correct_idx": 1}]
    assert after_the_hint({1: "cat"}, references)["answer", "exact-match"] == 0
    assert values(OURS, [each | {"gold": True} for each in without(THEIRS, "rationale")]) == values(
        OURS, THEIRS, field="answer"
    )


@pytest.mark.parametrize("key", ["prompt", "picture_file", "gt"])
def test_rows_without_ids_that_show_another_order(key):
    theirs = [each | {"image": f"{each['id']}.jpg"} for each in THEIRS]
    shown = {"prompt": "Say: {question}", "picture_file": "val/{image}", "gt": "{answer}"}[key]
    ours = [{"pred_answer": p["answer"], key: shown.format(**r)} for p, r in zip(OURS, theirs, strict=True)]
    assert values(ours, theirs) == values(OURS, THEIRS, field="answer")
    assert repr(key) in refusal(shuffled(ours), theirs)


@pytest.mark.parametrize("key", ["reference", "target", "label"])
def test_one_file_without_ids_given_twice(key, write):
    path = write("both.jsonl", [{"prediction": a, key: b} for a, b in (("red", "red"), ("dog", "cat"), ("cat", "dog"))])
    assert values(path, path, "exact-match") == {("answer", "exact-match"): pytest.approx(1 / 3)}


@pytest.mark.parametrize(
    ("value", "shown_as"),
    [(0.5, "0%"), (0.5, "0.0%"), (5, '"$"#,##0'), (0.5, "# ?/?"), (datetime.time(3, 30), "h:mm")],
)
def test_a_workbook_whose_cells_show_other_texts_than_they_hold_is_refused(value, shown_as, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "refs.xlsx"
    for row in ["id", "answer", "made"], [1, 0.5, datetime.datetime(2020, 1, 2, 3, 4)]:
        book.active.append(row)
    book.active["C2"].number_format = "[$-409]mmmm d, yyyy"
    book.save(path)
    assert values([{"id": 1, "answer": "0.5"}], path, "exact-match") == {("answer", "exact-match"): 1}
    book.active["B2"], book.active["B2"].number_format = value, shown_as
    book.save(path)
    assert "save the sheet as CSV" in refusal([{"id": 1, "answer": "50%"}], path)
