"""`model generate` with a language model, against a mock server."""

import json
import subprocess
import sys

import pytest
from mock_chat_server import completion, text_of
from PIL import Image

import viqar_eval
from viqar_eval.errors import InputError, MissingError

QUESTIONS = [
    {"id": 1, "question": "What is it?", "answer": "horse", "rationale": "it has hooves", "image": "a.png"},
    {"id": 2, "question": "Is it wet?", "answer": "no", "rationale": "the sun is out", "image": "a.png"},
]
REPLY = "<think>Hm.</think>\n**Answer:** horse\n**Rationale:** It can't fly."


@pytest.fixture
def questions(write, tmp_path, server):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.png")
    server.reply = lambda _: REPLY
    return write("questions.jsonl", QUESTIONS)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_two_commands_make_a_table_and_need_no_torch(questions, server, command, tmp_path):
    output = tmp_path / "preds.jsonl"
    script = "import sys; sys.modules['torch'] = None; from viqar_eval.cli import main; main()"
    arguments = "model", "generate", questions, "--model", "mock", "--url", server.url, "-o", output
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert "2 requests" in done.stderr and "200 tokens" in done.stderr
    assert lines(output) == [{"id": 1, "reply": REPLY}, {"id": 2, "reply": REPLY}]
    assert server.bodies[0]["messages"][0]["content"][0]["type"] == "image_url"
    assert not any(word in json.dumps(server.bodies) for word in ("horse", "hooves", "sun is out"))

    scores = json.loads(command("score", output, questions, "-m", "exact-match", "--format", "json").stdout)["scores"]
    assert scores["answer"]["exact-match"]["value"] == 0.5 and "rationale" in scores


def test_a_new_checkpoint_under_the_same_name_is_asked_anew(questions, server, command, tmp_path):
    for name in ("old", "new"):
        server.reply = lambda _, name=name: f"Answer: {name}\nRationale: so it seems"
        generated = viqar_eval.generate(questions, "mock", output=tmp_path / f"{name}.jsonl", url=server.url)
        assert generated.responses["1"].answer == name
        assert f"Answer: {name}" in command("model", "generate", questions, "--model=mock", "--url", server.url).stdout


def test_a_finished_output_is_asked_anew_even_if_few_replies_change(server, write, tmp_path):
    questions = write("many.jsonl", [{"id": n, "question": f"Is it {n}?"} for n in range(100)])
    for changed in ("7", "8"):
        server.reply = lambda body, n=changed: f"{'no' if f' {n}?' in text_of(body) else 'yes'} because so it seems"
        generated = viqar_eval.generate(questions, "mock", output=tmp_path / "preds.jsonl", url=server.url)
        assert [each for each, reply in generated.responses.items() if reply.answer == "no"] == [changed]


@pytest.mark.usefixtures("as_a_service")
def test_an_output_that_was_moved_away_is_asked_anew(questions, server, tmp_path):
    output = tmp_path / "preds.jsonl"
    for name in ("old", "new"):
        server.reply = lambda _, name=name: f"Answer: {name}\nRationale: so it seems"
        first, again = (viqar_eval.generate(questions, "mock", output=output, url=server.url) for _ in range(2))
        assert first.responses["1"].answer == again.responses["1"].answer == name
        output.rename(tmp_path / f"{name}.jsonl")
    assert len(server.bodies) == 4


def test_a_run_that_stopped_before_its_output_carries_on(questions, server, tmp_path):
    options = {"output": tmp_path / "preds.jsonl", "url": server.url}
    server.reply = lambda body: (401, {}) if "wet" in text_of(body) else REPLY
    with pytest.raises(InputError, match="401"):
        viqar_eval.generate(questions, "mock", **options)
    server.reply = lambda _: REPLY
    viqar_eval.generate(questions, "mock", **options)
    assert (len(lines(options["output"])), len(server.bodies)) == (2, 3 + 1)  # One checks the weights.


def test_a_model_that_gives_no_reason_is_asked_for_one(questions, server):
    server.reply = lambda body: "Horse." if len(body["messages"]) == 1 else "It has hooves."
    generated = viqar_eval.generate(questions, "mock", url=server.url)
    assert [each["role"] for each in server.bodies[-1]["messages"]] == ["user", "assistant", "user"]
    run = viqar_eval.score(generated.to_records(), questions, "exact-match")
    assert (run["answer"]["exact-match"].value, run["rationale"]["exact-match"].value) == (0.5, 0.5)


def test_a_failed_request_gives_no_prediction_and_a_cut_reply_stays(questions, server, tmp_path):
    options = {"output": tmp_path / "preds.jsonl", "url": server.url, "retries": 0}
    server.reply = lambda body: (500, {}) if "wet" in text_of(body) else completion("Answer: ho", "length")
    notes = " ".join(viqar_eval.generate(questions, "mock", **options).notes)
    assert "1 question has no reply" in notes and "1 reply was cut" in notes
    assert lines(options["output"]) == [{"id": 1, "reply": "Answer: ho"}]
    server.reply = lambda _: REPLY
    viqar_eval.generate(questions, "mock", **options)
    assert [each["reply"] for each in lines(options["output"])] == [REPLY] * 2


def test_a_run_with_failed_requests_leaves_a_whole_file_alone(questions, server, tmp_path):
    options = {"output": tmp_path / "preds.jsonl", "url": server.url, "retries": 0}
    viqar_eval.generate(questions, "mock", **options)
    server.reply = lambda body: (500, {}) if "wet" in text_of(body) else "Answer: cow\nRationale: It moos."
    with pytest.raises(MissingError, match=r"1 question has no reply.*is left as it was"):
        viqar_eval.generate(questions, "mock", **options)
    assert [each["reply"] for each in lines(options["output"])] == [REPLY] * 2
    server.reply = lambda _: "Answer: cow\nRationale: It moos."
    viqar_eval.generate(questions, "mock", **options)
    assert all("cow" in each["reply"] for each in lines(options["output"]))


@pytest.mark.parametrize(("max_tokens", "is_reused"), [(2048, False), (4096, True)])
def test_a_cut_reply_keeps_an_output_open_only_for_more_tokens(server, write, tmp_path, max_tokens, is_reused):
    questions = write("many.jsonl", [{"id": n, "question": f"Is it {n}?"} for n in range(100)])
    options = {"output": tmp_path / "preds.jsonl", "url": server.url}
    server.reply = lambda body: completion("Answer: ho", "length") if " 7?" in text_of(body) else REPLY
    viqar_eval.generate(questions, "mock", **options)
    server.reply, before = lambda _: REPLY, len(server.bodies)
    viqar_eval.generate(questions, "mock", max_tokens=max_tokens, **options)
    assert len(server.bodies) - before == (8 + 1 if is_reused else 100)
    assert [each["reply"] for each in lines(options["output"])] == [REPLY] * 100


@pytest.mark.parametrize("header", ["A,B,C", "a,b,c", "option_a,option_b,option_c", "Choice A,Choice B,Choice C"])
def test_options_in_columns_are_shown_and_scored(write, server, header):
    questions = write("q.csv", f"id,question,{header},answer\n1,Which?,cat,dog,cow,B\n2,And now?,dog,hen,,A\n")
    server.reply = lambda _: "Answer: dog\nRationale: It barks."
    generated = viqar_eval.generate(questions, "mock", url=server.url)
    shown = sorted(text_of(body).partition("\nAnswer with")[0] for body in server.bodies)
    assert shown == ["And now?\nA. dog\nB. hen", "Which?\nA. cat\nB. dog\nC. cow"]
    assert viqar_eval.score(generated.to_records(), questions)["answer"]["choice-accuracy"].value == 1


def test_options_are_shown_by_letter_and_an_own_prompt_is_used_as_it_is(write, server):
    questions = write(
        "q.jsonl", [{"id": "a", "question": "Which {options}?", "choices": ["cat", "dog"], "answer": "dog"}]
    )
    server.reply = lambda _: "Answer: B\nRationale: It barks."
    generated = viqar_eval.generate(questions, "mock", url=server.url)
    assert text_of(server.bodies[0]).startswith("Which {options}?\nA. cat\nB. dog\n")
    assert "1 item has no image" in " ".join(generated.notes)
    assert viqar_eval.score(generated.to_records(), questions)["answer"]["choice-accuracy"].value == 1

    server.reply = lambda _: "dog"
    viqar_eval.generate(questions, "mock", url=server.url, prompt=write("mine.txt", '{question} As {"a": 1}\n'))
    assert list(map(text_of, server.bodies[1:])) == ['Which {options}? As {"a": 1}']


@pytest.mark.parametrize(
    ("answer", "asks"),
    [("rain", "a word or a short phrase"), ("He wants to stay dry.", "one sentence"), (None, "a word")],
)
def test_the_answer_is_asked_for_in_the_form_of_the_references(write, server, answer, asks):
    server.reply = lambda _: REPLY
    viqar_eval.generate(write("q.jsonl", [{"question": "Why run?", "answer": answer}]), "mock", url=server.url)
    assert text_of(server.bodies[0]).startswith(f"Why run?\nAnswer with {asks}")


def test_scienceqas_hint_is_shown_whole_and_its_solution_is_not(write, server):
    problem = {"question": "Which?", "choices": ["a", "b"], "answer": 1, "lecture": "secret", "solution": "secret"}
    hints = [("train", "Another."), ("test", "Read this.\n" + "Long. " * 500), ("test", "")]
    problems = {n: problem | {"split": split, "hint": hint} for n, (split, hint) in enumerate(hints, 1)}
    server.reply = lambda _: REPLY
    viqar_eval.generate(write("problems.json", json.dumps(problems)), "mock", url=server.url, where={"split": "test"})
    shown = [text_of(body).partition("\nA. a")[0] for body in server.bodies]
    assert shown == [f"Which?\nContext: {hints[1][1]}", "Which?"] and "secret" not in str(server.bodies)


def test_visual7ws_options_have_no_letters(write, server):
    pair = {"qa_id": 9, "question": "Who?", "answer": "Zoe.", "multiple_choices": ["Ann.", "Bob."]}
    path = write("v7w.json", json.dumps({"images": [{"image_id": 1, "filename": "a.jpg", "qa_pairs": [pair]}]}))
    server.reply = lambda _: "Zoe.\nRationale: Her name is on her shirt."
    generated = viqar_eval.generate(path, "mock", url=server.url, blind=True)
    assert text_of(server.bodies[0]).startswith("Who?\n- Ann.\n- Bob.\n- Zoe.\nAnswer with the right option, word")
    assert viqar_eval.score(generated.to_records(), path)["answer"]["choice-accuracy"].value == 1


def test_vcr_has_its_people_marked_and_its_options_hidden(demo, server, tmp_path):
    server.reply = lambda _: "Answer: person1 can't.\nRationale: It is wet."
    output = tmp_path / "preds.jsonl"
    viqar_eval.generate(demo.val, "mock", output=output, url=server.url, protocol="nlg-eval")
    assert "labelled boxes" in text_of(server.bodies[0]) and "\nA. " not in text_of(server.bodies[0])
    run = viqar_eval.score(output, demo.val, "bleu-1", protocol="nlg-eval")
    assert (run.predictions["answer"][0], run.predictions["rationale"][0]) == ("person1 can ' t .", "It is wet .")


def test_batch_files_take_the_place_of_a_server(questions, command, tmp_path, write):
    arguments = "model", "generate", questions, "--model=mock", "--batch", tmp_path / "batch"
    assert "wrote 2 requests" in command(*arguments, exit_code=3).stderr
    requests = lines(tmp_path / "batch/requests/mock-1.jsonl")
    write("batch/out.jsonl", [{"custom_id": r["custom_id"], "response": {"body": completion(REPLY)}} for r in requests])
    assert [json.loads(line)["reply"] for line in command(*arguments).stdout.splitlines()] == [REPLY] * 2


def test_mistakes_are_refused_before_any_request(questions, server, write):
    embedded = write("embedded.jsonl", [{"id": 1, "question": "What?", "image_1": {"bytes": None}}])
    lost = write("lost.jsonl", [QUESTIONS[0] | {"image": "lost.png"}])
    for source, options, message in [
        (lost, {}, r"no image in the folder: lost\.png"),
        (embedded, {}, "'image_1' does not name image files"),
        (questions, {"prompt": write("mine.txt", "Answer.")}, "must have {question}"),
        (questions, {"prompt": write("leak.txt", "{question} {answer}")}, "and not {answer}"),
        (questions, {"beam": 3}, "for a checkpoint"),
        (questions, {"output": questions}, "will not write"),
        (questions, {"url": None, "rate": 5}, "rate is for a language model"),
        (questions, {"url": None}, "the --url of its server"),
    ]:
        with pytest.raises(InputError, match=message):
            viqar_eval.generate(source, "mock", **{"url": server.url} | options)
    assert not server.bodies
    viqar_eval.generate(lost, "mock", url=server.url, blind=True)
    assert isinstance(server.bodies[0]["messages"][0]["content"], str)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "asks", "answer", "metric"),
    [
        ("aokvqa/aokvqa_v1p0_val.json", "\nD. ", "A", "choice-accuracy"),
        ("esnlive/esnlive_test_head.csv", "Statement: ", "contradiction", "exact-match"),
        ("vqax/vqaX_test.json", "a short phrase", "yes", "vqa-accuracy"),
    ],
)
def test_real_datasets(shared, server, file, asks, answer, metric):
    server.reply = lambda _: f"Answer: {answer}\nRationale: It looks so."
    path = shared / "data" / file
    generated = viqar_eval.generate(path, "mock", url=server.url, blind=True)
    assert all(asks in text_of(body) for body in server.bodies)
    assert 0.05 < viqar_eval.score(generated.to_records(), path, metric, field="answer")["answer"][metric].value < 0.6
