"""Files and values as people have them give the scores of clean ones."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from tests.data.samples import PREDICTIONS, REFERENCES, as_csv, as_lines, refusal, renamed, values
from viqar_eval import score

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


def test_stray_quotes_in_a_tsv_swallow_no_row(write):
    path = write("both.tsv", 'prediction\treference\n"stop\tstop sign\nit is 5"\tfive\na\tb\n')
    assert score(path, path, "rouge-l", field="answer").predictions["answer"] == ['"stop', 'it is 5"', "a"]


def test_several_line_aligned_reference_files(write, command):
    files = [
        write(f"{n}.txt", text) for n, text in enumerate(['["b"] c\nimage, text\n', "x\nimage, text\n", '["b"] c\ny\n'])
    ]
    result = command("score", *files, "-m", "exact-match", "--format", "json", "--no-split-because")
    assert json.loads(result.stdout)["scores"]["answer"]["exact-match"]["value"] == 1
    assert "equally many lines" in refusal(files[0], [files[1], write("short.txt", "y\n")])


@pytest.mark.parametrize("column", [np.array, pd.Series, tuple])
def test_a_dict_of_columns_of_any_kind(column):
    columns = {key: column([each[key] for each in PREDICTIONS]) for key in PREDICTIONS[0]}
    assert values(columns) == values(PREDICTIONS)


def test_what_pipelines_and_pandas_leave_in_a_list():
    texts, references = ["a dog runs", ""], ["a dog sits", "two cats sleep"]
    expected = values(texts, references, "rouge-l")
    assert values([[{"generated_text": text}] for text in texts], references, "rouge-l") == expected
    assert values([texts[0], pd.NA], references, "rouge-l") == expected


def test_objects_that_are_not_texts_are_refused():
    assert "decode the token ids" in refusal(np.array([[101, 7, 102]] * 3), ["a", "b", "c"])
    assert "is a DataFrame" in refusal([pd.DataFrame([each]) for each in PREDICTIONS], ["a", "b", "c"])
    assert "no key 'split' for --where" in refusal(PREDICTIONS, where={"split": "val"})
