import json

import pytest
from PIL import Image

import viqar_eval
from viqar_eval.evaluation.reasons import why

REFERENCES = [
    {"id": 1, "question": "Why run?", "answer": "to stay dry", "rationale": ["a dog barks", "it is raining"]},
    {"id": 2, "question": "What is it?", "answer": "a horse", "rationale": ["it has hooves"]},
]
PREDICTIONS = [
    {"id": 1, "answer": "to avoid the rain", "rationale": "rain is falling \x1b[31m<b>"},
    {"id": 2, "answer": "", "rationale": "a horse"},
]


@pytest.fixture
def files(write):
    return write("preds.jsonl", PREDICTIONS), write("refs.jsonl", REFERENCES)


def test_gives_the_scores_that_score_gives():
    items = viqar_eval.score(PREDICTIONS, REFERENCES, "support").item_scores()
    expected = [item[f"{field}.support"] for item in items for field in ["answer", "rationale"]]
    result = why(PREDICTIONS, REFERENCES)
    assert result.to_frame()["support"].tolist() == pytest.approx(expected, abs=1e-5)
    assert "&lt;b&gt;" in result._repr_html_()


def test_the_table_gives_the_reason_and_keeps_text_as_text(command, files):
    shown = command("why", *files).stdout
    assert "2, answer: support 0.000" in shown
    assert "the prediction is empty" in shown
    assert r"× 100%  rain is falling \x1b[31m<b>" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["9"], "no item has the id 9; the ids begin 1, 2"),
        (["-m", "judge"], "name a model"),
        (["-m", "choice-accuracy"], "gives no reasons"),
    ],
)
def test_mistakes_are_refused_before_any_model_loads(command, files, arguments, message):
    assert message in command("why", *files, *arguments, exit_code=2).stderr


def test_any_metric_gives_the_score_that_it_has_in_the_whole_file():
    expected = next(viqar_eval.score(PREDICTIONS, REFERENCES, "cider").item_scores())["answer.cider"]
    assert why(PREDICTIONS, REFERENCES, 1, "cider").to_records()[0]["cider"] == expected > 0


def test_shows_the_judges_reason_and_asks_only_about_the_items_named(command, files, server):
    server.reply = lambda body: "No rating." if "model_answer" in str(body) else "It rains \x1b[31m.\nRating: 4"
    arguments = "why", *files, "1", "-m", f"judge:model=mock:url={server.url}"
    shown = command(*arguments).stdout
    assert "1, rationale: judge 0.750" in shown and r"It rains \x1b[31m." in shown
    assert "1, answer: judge gave no score" in shown
    assert len(server.bodies) == 2
    answer, _ = json.loads(command(*arguments, "--format", "json").stdout)["items"]
    assert answer["judge"] is None and "holds no rating" in answer["reason"]


def test_finds_the_images_where_score_finds_them(write, tmp_path, server):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    references = write("refs.jsonl", [each | {"image": "a.png"} for each in REFERENCES])
    why(PREDICTIONS, references, 1, f"judge:model=mock:url={server.url}:image=true")
    assert [body["messages"][0]["content"][0]["type"] for body in server.bodies] == ["image_url"] * 2


def test_takes_a_folder_of_images(command, write, tmp_path, server):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "photos/a.png")
    files = write("preds.jsonl", PREDICTIONS), write("refs.jsonl", [each | {"image": "a.png"} for each in REFERENCES])
    command("why", *files, "1", "-m", f"judge:model=mock:url={server.url}:image=true", "--images", tmp_path / "photos")
    assert server.bodies[0]["messages"][0]["content"][0]["type"] == "image_url"
