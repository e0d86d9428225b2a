"""Files as people have them give the scores of a clean file, or an error that names the cause."""

import csv
import gzip
import io
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval import InputError, score

PREDICTIONS = [
    {"id": 1, "answer": "NA", "rationale": "the dog is running on the beach"},
    {"id": 2, "answer": "None", "rationale": 'a sign says "stop", in red; it is café sized'},
    {"id": 3, "answer": "007", "rationale": "two cats sleep"},
]
REFERENCES = [
    {"id": 1, "answer": "NA", "rationale": "a dog runs along the beach"},
    {"id": 2, "answer": "None", "rationale": "the café sign says stop"},
    {"id": 3, "answer": "7", "rationale": "two cats are asleep"},
]
METRICS = "exact-match,rouge-l,cider"


def values(predictions, references=REFERENCES, metrics=METRICS, **options):
    run = score(predictions, references, metrics, **options)
    return {(field, name): each.value for field, scores in run.scores.items() for name, each in scores.items()}


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(records, **dialect):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return stream.getvalue()


def renamed(records, **names):
    return [{names.get(key, key): value for key, value in record.items()} for record in records]


def refusal(predictions, references=REFERENCES, **options):
    with pytest.raises(InputError) as caught:
        score(predictions, references, "rouge-l", **options)
    return str(caught.value)


FORMS = {
    "plain.jsonl": as_lines,
    "bom-crlf.jsonl": lambda records: "\ufeff" + as_lines(records).replace("\n", "\r\n\r\n"),
    "utf16.jsonl": lambda records: as_lines(records).encode("utf-16"),
    "zipped.jsonl.gz": lambda records: gzip.compress(as_lines(records).encode()),
    "array.jsonl": lambda records: json.dumps(records, indent=2),
    "indented.json": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "by-id.json": lambda records: json.dumps({each["id"]: each for each in records}),
    "wrapped.json": lambda records: json.dumps({"version": 1, "data": records}),
    "outputs.json": lambda records: json.dumps({"model": "x", "outputs": records}),
    "wrapped-by-id.json": lambda records: json.dumps({"predictions": {each["id"]: each for each in records}}),
    "pandas.json": lambda records: pd.DataFrame(records).to_json(),
    "json.txt": as_lines,
    "backwards.jsonl": lambda records: as_lines(records[::-1]),
    "text-ids.jsonl": lambda records: as_lines([each | {"id": str(each["id"])} for each in records]),
    "aliases.jsonl": lambda records: as_lines(renamed(records, id="question_id", answer="Answer", rationale="reason")),
    "vcr-names.jsonl": lambda records: as_lines(renamed(records, id="annot_id", rationale="explanation")),
    "plain.csv": as_csv,
    "float-ids.csv": lambda records: as_csv([each | {"id": float(each["id"])} for each in records]),
    "tabs.tsv": lambda records: as_csv(records, delimiter="\t"),
    "tabs.txt": lambda records: as_csv(records, delimiter="\t"),
    "mac.csv": lambda records: as_csv(records, lineterminator="\r"),
    "sheet.CSV": lambda records: "Results, final;;\n;;\n" + as_csv(records, delimiter=";").replace("\n", "\n;;\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_scores_alike(name, write):
    expected = values(PREDICTIONS)
    assert expected["answer", "exact-match"] == pytest.approx(2 / 3)
    assert values(write(name, FORMS[name](PREDICTIONS))) == pytest.approx(expected)
    assert values(PREDICTIONS, write(name, FORMS[name](REFERENCES))) == pytest.approx(expected)


def test_python_objects_score_alike():
    frame = pd.DataFrame(PREDICTIONS)
    for source in (frame, frame.set_index("id"), frame.to_dict("list"), iter(PREDICTIONS), frame.astype({"id": float})):
        assert values(source) == values(PREDICTIONS)
    texts, truths = ([each["rationale"] for each in side] for side in (PREDICTIONS, REFERENCES))
    expected = values(PREDICTIONS, field="rationale")
    for source in (texts, np.array(texts), pd.Series(texts), [text.split() for text in texts]):
        assert values(source, truths) == expected


def test_standard_input(command, write):
    references = write("refs.jsonl", REFERENCES)
    result = command("score", "-", references, "-m", "exact-match", "--format", "json", stdin=as_lines(PREDICTIONS))
    assert json.loads(result.stdout)["scores"]["answer"]["exact-match"]["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("space", ["\n", "\r", "\r\n", "\f", "\t", "\xa0", "\u2028", "\x85"])
@pytest.mark.parametrize("protocol", ["coco", "nlg-eval"])
def test_any_white_space_is_a_space(space, protocol, write):
    spaced = [each | {"rationale": each["rationale"].replace(" ", space)} for each in PREDICTIONS]
    expected = values(PREDICTIONS, metrics="lexical", protocol=protocol)
    for path in (write("p.jsonl", as_lines(spaced)), write("p.csv", as_csv(spaced))):
        assert values(path, metrics="lexical", protocol=protocol) == expected


@pytest.mark.parametrize("blank", ["", None, "   ", "?!...", "🙂", float("nan"), []])
def test_blank_predictions_score_zero_and_count(blank, write):
    predictions = write("p.jsonl", [{"id": 1, "rationale": blank}, {"id": 2, "rationale": "a dog runs"}])
    references = {1: "a cat sleeps ?!...", 2: "a dog runs"}
    run = score(predictions, references, "rouge-l", protocol="nlg-eval")
    assert run["rationale"]["rouge-l"].value == 0.5
    assert run.notes == ["1 predicted rationale is empty and scored 0"]


def test_empty_references_are_ignored_but_one_is_needed(write):
    padded = [each | {"rationale": ["", each["rationale"], None, " "]} for each in REFERENCES]
    assert values(PREDICTIONS, padded) == values(PREDICTIONS)
    padded[1]["rationale"] = ["", None]
    path = write("refs.jsonl", padded)
    assert refusal(PREDICTIONS, path) == f"{path}, line 2: id 2 has no rationale that is not empty"


def test_numbered_columns_are_several_references(write):
    path = write("refs.csv", "id,Reference 1,Reference 2\n1,a dog runs far,the cat sat down\n2,it is red today,\n")
    assert score({1: "the cat sat down", 2: "it is red today"}, path, "rouge-l")["rationale"]["rouge-l"].value == 1


def test_numbers_and_booleans_are_text():
    predictions = [{"id": 1, "answer": 2}, {"id": 2, "answer": True}]
    assert values(predictions, {1: "2", 2: "true"}, "exact-match:normalise=false").popitem()[1] == 1


def test_half_an_emoji_can_be_scored_and_saved(write, tmp_path):
    run = score(write("p.json", r'{"1": "a dog runs \ud83d"}'), {1: "a dog runs"}, "rouge-l")
    run.save(tmp_path / "run")
    assert run["rationale"]["rouge-l"].value == 1


def test_lines_of_text_pair_by_position(write):
    references = write("refs.txt", "a dog runs by\nit is raining now\n[person1] waves at us\n")
    run = score(write("preds.txt", "a dog runs by\r\n\r\n[person1] waves at us"), references, "rouge-l")
    assert [item["rationale.rouge-l"] for item in run.item_scores()] == [1, 0, 1]
    assert "has 2 texts" in refusal(write("short.txt", "a dog runs by\nit is raining now\n"), references)


def test_unknown_ids_never_fall_back_to_position():
    predictions, references = renamed(PREDICTIONS[::-1], id="key"), renamed(REFERENCES, id="key")
    assert "--pred-key id=KEY" in refusal(predictions, references)
    assert "--pred-key id=KEY" in refusal(predictions, REFERENCES)
    assert values(predictions, references, pred_keys={"id": "key"}, ref_keys={"id": "key"}) == values(PREDICTIONS)


def test_duplicate_ids_name_both_places(write):
    path = write("p.jsonl", [*PREDICTIONS, PREDICTIONS[0] | {"id": "1"}])
    assert (
        refusal(path)
        == f"{path}, line 4: duplicate id 1, also at line 1; if it holds several systems, pick one with --where"
    )
    assert "'1', at entry 1 and entry 3" in refusal(write("p.json", '{"1": "a", "2": "b", "1": "c"}'))


def test_missing_and_surplus_ids():
    assert "lacks 2 ids of references: 2, 3; --missing empty" in refusal(PREDICTIONS[:1])
    assert values(PREDICTIONS[:1], missing="empty")["answer", "exact-match"] == pytest.approx(1 / 3)
    assert "has 1 id that references lacks: 3" in refusal(PREDICTIONS, REFERENCES[:2], missing="empty")


def test_competing_keys_name_the_option():
    both = [each | {"reason": "unrelated"} for each in renamed(PREDICTIONS, rationale="explanation")]
    assert "--pred-key rationale=explanation" in refusal(both)
    assert values(both, pred_keys={"rationale": "explanation"}) == values(PREDICTIONS)


def test_one_file_can_hold_both_sides_and_several_systems():
    rows = [
        {"id": 1, "model": model, "answer": "yes", "prediction": text, "reference": "a dog runs by"}
        for model, text in (("good", "a dog runs by"), ("bad", "no idea"))
    ]
    for model, expected in (("good", 1), ("bad", 0)):
        assert values(rows, rows, "rouge-l", where={"model": model}) == {("rationale", "rouge-l"): expected}


def test_because_splits_one_text_in_two():
    joined = [{"id": each["id"], "caption": f"{each['answer']} because {each['rationale']}"} for each in PREDICTIONS]
    assert values(joined) == values(PREDICTIONS)
    assert list(score(joined, REFERENCES, "rouge-l", split_because=False).scores) == ["rationale"]
    joined[0]["caption"] += " because it can"
    joined[2]["caption"] = "007"
    run = score(joined, REFERENCES, "rouge-l")
    assert run.predictions["answer"] == ["NA", "None", "007"]
    assert run.predictions["rationale"][::2] == ["the dog is running on the beach because it can", ""]
    assert "--no-split-because" in run.notes[0]


def test_a_lone_text_of_unknown_field_is_not_guessed():
    texts = {each["id"]: each["rationale"] for each in PREDICTIONS}
    assert "--field answer or --field rationale" in refusal(texts)
    assert values(texts, field="rationale") == values(PREDICTIONS, field="rationale")


COCO = {
    "images": [{"id": 5}, {"id": 6}, {"id": 7}],
    "annotations": [
        {"id": 100, "image_id": 5, "caption": "A dog runs."},
        {"id": 101, "image_id": 6, "caption": "A bus in town."},
        {"id": 102, "image_id": 5, "caption": "A brown puppy."},
        {"id": 103, "image_id": 7, "caption": "Two birds."},
    ],
}
VCR = {
    "annot_id": "val-0",
    "objects": ["person", "dining table", "person"],
    "question": ["Why", "is", [0], "up", "?"],
    "answer_choices": [["No", "."], [[2, 0], "can", "'", "t", "reach", [1], "."]],
    "answer_label": 1,
    "rationale_choices": [["It", "is", [2], "'", "s", "turn", "."], ["No", "."]],
    "rationale_label": 0,
}


def test_coco_results_may_cover_part_of_the_annotations(write):
    results = [{"id": 1, "image_id": 5, "caption": "a brown puppy"}, {"id": 2, "image_id": 7, "caption": "two birds"}]
    run = score(results, write("captions.json", json.dumps(COCO)), "rouge-l")
    assert (run["rationale"]["rouge-l"].value, run.notes) == (1, ["scored the 2 of 3 items that have a prediction"])


@pytest.mark.parametrize(
    ("options", "answer", "rationale"),
    [
        ({}, "person2 and person1 can't reach diningtable1.", "It is person2's turn."),
        ({"tags": "overall"}, "person3 and person1 can't reach diningtable2.", "It is person3's turn."),
        ({"tags": "digits"}, "3 and 1 can't reach 2.", "It is 3's turn."),
        ({"protocol": "nlg-eval"}, "person2 and person1 can ' t reach diningtable1 .", "It is person2 ' s turn ."),
    ],
)
def test_vcr_sentences_are_rendered(options, answer, rationale):
    tokens = {"annot_id": "val-0", "answer": VCR["answer_choices"][1], "rationale": rationale}
    run = score([tokens], [VCR], "rouge-l", **options)
    assert (run.items[0].answer, run.items[0].rationale) == ((answer,), (rationale,))
    assert run["mean"]["rouge-l"].value == 1


def test_a_tag_outside_the_objects_is_refused():
    assert "tag [3], but the item has 3 objects" in refusal([{"id": "val-0", "answer": [[3], "waves"]}], [VCR])


def test_default_metrics_follow_the_reference_answers():
    humans = [{"answer": "red"}] * 10
    vqa_x = {"9": {"answers": humans, "explanation": ["it is red", "it looks red"], "image_id": "1"}}
    run = score([{"image_id": 9, "caption": "Red because it is red"}], vqa_x)
    assert {name: each.value for name, each in run["answer"].items()} == {"vqa-accuracy": 1}
    assert "meteor" in run["rationale"]
    e_snli = [{"pairID": "p", "hypothesis": "A dog runs.", "gold_label": "neutral", "explanation": "it may walk"}]
    assert list(score([{"id": "p", "answer": "neutral"}], e_snli)["answer"]) == ["exact-match"]


def test_swapped_files_are_noticed(write):
    several = [each | {"rationale": [each["rationale"], "another good reason"]} for each in REFERENCES]
    ten = [{"id": 1, "answer": ["red"] * 7 + ["pink"] * 3}]
    for references in (several, ten, [VCR], write("captions.json", json.dumps(COCO))):
        assert "swapped" in refusal(references, PREDICTIONS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", "", "p.jsonl: it is empty"),
        ("p.csv", "id,answer\n", "p.csv: it is empty"),
        ("p.jsonl", '{"id": 1, "answer": "a"}\n{"id": 2, "ans', "line 2: the JSON is cut short"),
        ("p.jsonl", '{"id": 1, "answer": "a\n{"id": 2, "answer": "b"}\n', "line 1: the JSON is cut short"),
        ("p.jsonl", '{"id": 1, "answer": "a"}\n\n{id: 2}\n', "line 3: this is not valid JSON"),
        ("p.jsonl", '{"id": 1, "answer": "a"}\n{"answer": "b"}\n', "line 2: it has no 'id'"),
        ("p.jsonl", '{"id": 1, "answer": "café"}'.encode("latin-1"), "line 1: this is not UTF-8"),
        ("p.jsonl.gz", gzip.compress(b"x" * 100)[:-9], "p.jsonl.gz: Compressed file ended"),
        ("p.jsonl", '{"id": 1, "colour": "red"}\n' * 2, "pick one with --pred-key"),
        ("p.jsonl", '{"id": 1, "answer": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
        ("p.jsonl", as_lines([each | {"answer": [[["a"]]]} for each in PREDICTIONS]), "id 1 is nested too deeply"),
        ("p.jsonl", as_lines([each | {"answer": "a" * 100_001} for each in PREDICTIONS]), "id 1 has 100,001 char"),
        ("p.csv", "id,answer\n1,red, or blue\n", "line 2: 3 cells under 2 columns"),
        ("p.csv", 'id,answer\n1,"red\n2,blue\n', "line 2: a quote is misplaced or never closed"),
        ("p.csv", "id,answer,rationale\n1,a,b\n2,a", "line 3: the row is cut short"),
        ("p.csv", "1,red\n2,blue\n", "no header row"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_files_get_one_line_and_exit_2(name, content, message, write, command):
    result = command("score", write(name, content), write("refs.jsonl", REFERENCES), exit_code=2)
    assert message in result.stderr
    assert (result.stderr.count("\n"), result.stdout) == (1, "")


def test_a_folder_and_a_missing_path(tmp_path):
    assert refusal(tmp_path) == f"{tmp_path}: it is a folder, not a file"
    assert refusal(tmp_path / "absent") == f"{tmp_path / 'absent'}: No such file or directory"


KEYS = st.sampled_from(["id", "answer", "rationale", "caption", "image_id", "question", "text", "data", "x", *VCR])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)


@given(JSON | st.lists(st.dictionaries(KEYS, JSON, min_size=1), min_size=1, max_size=2))
def test_any_json_is_scored_or_refused(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "fuzz.json"
    path.write_text(json.dumps(value))
    for predictions, references in ((path, path), (["a dog"], path), (path, [VCR])):
        with suppress(InputError):
            run = score(predictions, references, "rouge-l", resamples=0)
            assert all(0 <= each["rouge-l"].value <= 1 + 1e-12 for each in run.scores.values())


@given(st.lists(st.sampled_from(["id", "answer", ",", ";", "\t", '"', "\n", "\r", "1", "a b", "\0", " "])))
def test_any_csv_is_scored_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes("".join(["id,answer\n", *pieces]).encode())
    with suppress(InputError):
        run = score(path, path, "exact-match", resamples=0)
        assert run.predictions["answer"] == [item.answer[0] for item in run.items]


def test_gold_columns_beside_the_models_output_are_not_scored():
    for key in ("prediction", "output", "response"):
        copied = [each | {key: "no because nothing"} for each in REFERENCES]
        assert f"--pred-key text={key}" in refusal(copied)
        assert set(values(copied, pred_keys={"text": key}).values()) == {0}
    both = [
        theirs | {"pred_answer": ours["answer"], "pred_rationale": ours["rationale"]}
        for ours, theirs in zip(PREDICTIONS, REFERENCES, strict=True)
    ]
    assert values(both) == values([each | {"response": "raw"} for each in PREDICTIONS]) == values(PREDICTIONS)
    assert "--pred-key answer=prediction" in refusal(renamed(PREDICTIONS, answer="prediction", rationale="explanation"))


def test_the_id_is_the_key_that_both_files_have():
    def with_row_numbers(records, start=3):
        return [each | {"id": start - n} for n, each in enumerate(renamed(records, id="question_id"))]

    by_question = [renamed(side, id="question_id") for side in (PREDICTIONS, REFERENCES)]
    assert values(by_question[0], with_row_numbers(REFERENCES)) == pytest.approx(values(PREDICTIONS))
    assert values(with_row_numbers(PREDICTIONS), by_question[1]) == values(PREDICTIONS)
    assert "'question_id' is not that of" in refusal(with_row_numbers(PREDICTIONS[::-1]), with_row_numbers(REFERENCES))


def test_a_pandas_index_is_not_thrown_away(write):
    ours, theirs = (pd.DataFrame(side).set_index("id") for side in (PREDICTIONS, REFERENCES))
    expected = values(PREDICTIONS, field="rationale")
    assert values(ours.rationale[::-1], theirs.rationale) == expected
    assert values(ours.rename_axis(None)[::-1], theirs.rename_axis(None), field="rationale") == expected
    ours, theirs = ours.reset_index(drop=True)[::-1], theirs.reset_index(drop=True)
    assert "out of order" in refusal(ours, theirs)
    assert "'Unnamed: 0' differs" in refusal(write("p.csv", ours.to_csv()), write("r.csv", theirs.to_csv()))


@pytest.mark.parametrize("container", [list, np.array])
def test_lists_that_pandas_wrote_into_cells(container, write):
    several = [each | {"rationale": [each["rationale"], 'it\'s a "second" one']} for each in REFERENCES]
    frame = pd.DataFrame([each | {"rationale": container(each["rationale"])} for each in several])
    assert values(PREDICTIONS, write("refs.csv", frame.to_csv(index=False))) == values(PREDICTIONS, several)


def test_integers_and_empty_texts_that_pandas_wrote(write):
    path = write("p.csv", pd.DataFrame({"id": [1, 2, 3], "answer": [2, None, 3]}).to_csv(index=False))
    assert score(path, {1: "2", 2: "1", 3: "3"}).predictions["answer"] == ["2", "", "3"]
    path = write("p.csv", pd.DataFrame({"answer": ["a", "", "b"]}).to_csv(index=False))
    assert score(path, ["a", "c", "b"]).predictions["answer"] == ["a", "", "b"]


def test_numpy_values_and_pictures_in_references(tmp_path):
    rich = [each | {"image_id": np.int64(7), "size": np.float64(0.5), "choices": None} for each in REFERENCES]
    rich[0] |= {"choices": ["NA", "no"], "correct_choice_idx": 0}
    run = score(PREDICTIONS, rich, "rouge-l", by="size")
    run.save(tmp_path / "run")
    assert (run.items[0].image_id, list(run.slices["size"])) == ("7", ["0.5"])
    assert values(PREDICTIONS, [each | {"image": "A" * 200_000} for each in REFERENCES]) == values(PREDICTIONS)


def test_numbered_options_beside_an_answer_are_not_references():
    assert "--ref-key answer=answer" in refusal({1: "cat"}, [{"id": 1, "answer": "dog", "answer_0": "cat"}])


def test_stray_quotes_in_a_tsv_swallow_no_row(write):
    path = write("both.tsv", 'prediction\treference\n"stop\tstop sign\nit is 5"\tfive\na\tb\n')
    assert score(path, path, "rouge-l", field="answer").predictions["answer"] == ['"stop', 'it is 5"', "a"]


def test_a_rationale_asked_for_by_name_is_not_split():
    references = [each | {"rationale": "he is sad because it rains"} for each in REFERENCES]
    predictions = [{"id": each["id"], "rationale": each["rationale"]} for each in references]
    assert values(predictions, references, "rouge-l", field="rationale") == {("rationale", "rouge-l"): 1}


def test_several_line_aligned_reference_files(write, command):
    files = [
        write(f"{n}.txt", text) for n, text in enumerate(['["b"] c\nimage, text\n', "x\nimage, text\n", '["b"] c\ny\n'])
    ]
    result = command("score", *files, "-m", "exact-match", "--format", "json", "--no-split-because")
    assert json.loads(result.stdout)["scores"]["answer"]["exact-match"]["value"] == 1
    assert "equally many lines" in refusal(files[0], [files[1], write("short.txt", "y\n")])


def test_rationales_that_only_repeat_the_answers_are_noted():
    line = VCR | {"rationale_choices": VCR["answer_choices"], "rationale_label": 1}  # As in GD-VCR.
    assert "only repeat its answers" in score({"val-0": "no because no"}, [line], "rouge-l").notes[0]
