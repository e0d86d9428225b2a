"""A file that cannot be read gets one line that names the cause, never a traceback."""

import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.samples import PREDICTIONS, REFERENCES, VCR, as_lines, refusal
from viqar_eval import InputError, score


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
        ("p.jsonl.gz", gzip.compress(b"x" * 100, mtime=0)[:-9], "p.jsonl.gz: Compressed file ended"),
        ("p.jsonl", '{"id": 1, "colour": "red"}\n' * 2, "pick one with --pred-key"),
        ("p.jsonl", '{"id": 1, "answer": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
        ("p.jsonl", as_lines([each | {"answer": [[["a"]]]} for each in PREDICTIONS]), "id 1 is nested too deeply"),
        ("p.jsonl", as_lines([each | {"answer": "a" * 1_000_001} for each in PREDICTIONS]), "has 1,000,001 char"),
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
