import json

import pytest
from mock_chat_server import completion, text_of

from viqar_eval.chat import batch_files
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.prompts import ChatPrompt
from viqar_eval.errors import InputError, MissingError


def ask(folder, texts, model="org/model"):
    return ChatModel(model, str(folder)).ask(
        [ChatPrompt((text,)) for text in texts], lambda text: "bad" * (text == "?")
    )


def write_requests(folder, texts, model="org/model"):
    with pytest.raises(MissingError, match="run each file there as a batch"):
        ask(folder, texts, model)


def waiting(folder):
    lines = [line for path in sorted(folder.glob("requests/*")) for line in path.read_text().splitlines()]
    return {text_of(request["body"]): request for request in map(json.loads, lines)}


def output(request, body, status=200):
    return {"custom_id": request["custom_id"], "response": {"status_code": status, "body": body}, "error": None}


def test_requests_are_written_and_replies_read_back_until_none_waits(tmp_path, write):
    write_requests(tmp_path, "abc")
    write_requests(tmp_path, "cde")
    first = waiting(tmp_path)
    assert list(first) == list("abcde")
    assert (first["a"]["method"], first["a"]["url"]) == ("POST", "/v1/chat/completions")

    expired = {"custom_id": first["d"]["custom_id"], "response": None, "error": {"code": "batch_expired"}}
    refusal = output(first["c"], {"error": {"message": "Unsupported value: 'temperature'"}}, 400)
    write("z.jsonl", [expired, refusal, output(first["b"], completion("?")), output(first["a"], completion("A"))])
    problems = [each.problem for each in ask(tmp_path, "abcde")]
    assert not problems[0]
    assert all(map(str.__contains__, problems[1:], ["bad", "temperature", "batch_expired", "no reply"]))

    second = waiting(tmp_path)
    assert list(second) == list("bcde") and "temperature" not in second["c"]["body"]
    write("a.jsonl", [output(request, completion(text.upper())) for text, request in second.items()])
    assert [each.text for each in ask(tmp_path, "abcde")] == list("ABCDE")
    assert not waiting(tmp_path)


def test_one_models_replies_are_not_taken_for_anothers(tmp_path, write):
    write_requests(tmp_path, "a")
    write("out.jsonl", [output(waiting(tmp_path)["a"], completion("A"))])
    write_requests(tmp_path, "a", "org/model-2")
    assert len(list(tmp_path.glob("requests/*"))) == 2


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_BYTES", 500)])
def test_files_keep_within_the_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(batch_files, limit, value)
    write_requests(tmp_path, "abc")
    write_requests(tmp_path, "de")
    assert [path.read_text().count("\n") for path in sorted(tmp_path.glob("requests/*"))] == [2, 2, 1]
    assert list(waiting(tmp_path)) == list("abcde")


def test_other_files_are_refused_and_left_alone(tmp_path, write):
    (tmp_path / "requests").mkdir()
    mine = write("requests/org_model-notes.txt", "mine")
    write_requests(tmp_path, "a")
    assert mine.read_text() == "mine"
    write("preds.jsonl", [{"id": 1, "answer": "red"}])
    with pytest.raises(InputError, match=r"preds\.jsonl, line 1: it is not from a batch's output file"):
        ask(tmp_path, "a")
