import json
import re
import shutil
from functools import partial

import pandas as pd
import pytest

import viqar_eval
from viqar_eval import InputError
from viqar_eval.xqa.attention import Look
from viqar_eval.xqa.explainer import Explainer


class Recorder:
    name = "recorder"

    def __init__(self):
        self.asked = []

    def look(self, asked):
        self.asked.append(asked)
        return Look(asked.answer or "my own", [[1, 0]])


@pytest.fixture
def explain_batch(tiny_language_model):
    return partial(viqar_eval.explain_batch, language_model=tiny_language_model)


@pytest.fixture
def visual_genome(tmp_path, room, write):
    """Image 1 has a file, 2 has none, and 3 has no regions."""
    (tmp_path / "VG_100K").mkdir()
    for number in (1, 3):
        (tmp_path / f"VG_100K/{number}.png").write_bytes(room.read_bytes())
    regions = [{"phrase": "a sofa", "x": 0, "y": 0, "width": 9, "height": 9}]
    write("region_descriptions.json", json.dumps([{"id": n, "regions": regions * (n < 3)} for n in (1, 2, 3)]))
    questions = [{"id": n, "qas": [{"qa_id": 10 * n, "question": "Where?", "answer": "Home."}]} for n in (2, 1, 3)]
    write("question_answers.json", json.dumps(questions))
    return tmp_path


def test_predictions_are_written_for_score(command, room, room_graph, write, tiny_language_model, tmp_path):
    write("left.json", "[[1, 0]]"), write("right.json", "[[0, 1]]"), write("graph.json", json.dumps(room_graph))
    common = {"image": room.name, "question": "What is there?"}
    records = [
        {"id": 7, **common, "answer": ["sofa", "couch", "couch"], "heatmap": "left.json", "scene_graph": "graph.json"},
        {"id": "b", **common, "answer": "door", "heatmap": "right.json", "scene_graph": room_graph},
    ]
    predictions, page = tmp_path / "preds.jsonl", tmp_path / "all.html"
    arguments = ["explain", "--batch", write("questions.jsonl", records), "--language-model", tiny_language_model]
    assert "2 answers are copied" in command(*arguments, "-o", predictions, "-o", page).stderr

    first, _ = map(json.loads, predictions.read_text().splitlines())
    assert (first["id"], first["answer"], first["image"]) == (7, "couch", str(room))
    assert list(first["evidence"][0]) == ["text", "box", "score", "attention", "language", "length", "tightness"]
    references = [
        {"id": key, "rationale": f"the picture shows a {text}"} for key, text in [(7, "red sofa"), ("b", "blue door")]
    ]
    assert viqar_eval.score(predictions, references, "rouge-l")["rationale"]["rouge-l"].value == pytest.approx(1)
    assert page.read_text().count("data:image/jpeg") == 1

    assert "will not write" in command(*arguments, "-o", arguments[2], exit_code=2).stderr
    assert "-o preds.jsonl" in command(*arguments, exit_code=2).stderr


def test_a_visual_genome_folder(explain_batch, visual_genome):
    explanations = explain_batch(visual_genome, attention=Recorder())
    assert [(each.query.id, each.attention, each.description) for each in explanations] == [
        (20, None, "a sofa"),
        (10, "recorder", "a sofa"),
        (30, "recorder", ""),
    ]
    assert "1 question: there is no image, so the language model ranks alone" in explanations.notes
    assert "1 question: no evidence, as the scene graph is empty" in explanations.notes
    assert list(explain_batch(visual_genome, attention="none", limit=1).to_frame().id) == [20]


def test_own_answers_never_see_the_given_ones(explain_batch, visual_genome):
    model = Recorder()
    explanations = explain_batch(visual_genome, attention=model, own_answers=True)
    assert [asked.answer for asked in model.asked] == [None, None]
    assert [(each.query.id, each.answer) for each in explanations] == [(10, "my own"), (30, "my own")]
    assert [(each.ids, each.cause[:19]) for each in explanations.failures] == [([20], "image 2 has no file")]


def test_predictions_can_be_explained_again_as_the_baseline(explain_batch, visual_genome):
    explain_batch(visual_genome, attention=Recorder()).save(visual_genome / "preds.jsonl")
    again = explain_batch(visual_genome / "preds.jsonl", attention="none")
    assert [(each.query.id, each.attention) for each in again] == [(20, None), (10, None), (30, None)]
    assert again[1].description == "a sofa"


def test_a_spreadsheet_may_name_images_by_id(explain_batch, visual_genome, write):
    path = write("questions.csv", "image,question,answer\n1.0,Where?,Home\n2,Where?,Home\n")
    explanations = explain_batch(path, scene_graph=visual_genome, attention="none")
    assert [each.query.path for each in explanations] == [visual_genome / "VG_100K/1.png", None]


def test_a_frame_with_a_gap_among_its_image_ids(explain_batch, visual_genome):
    frame = pd.DataFrame({"image": [1, None], "question": "Where?", "answer": "Home"})
    explanations = explain_batch(frame, scene_graph=visual_genome, attention="none")
    assert explanations[0].query.path == visual_genome / "VG_100K/1.png"
    assert repr(explanations) == "Explanations(1 explained, 1 left out: see .failures)"
    assert all(text in explanations._repr_html_() for text in ("1 left out", "a sofa"))


def test_the_baseline_passes_over_heat_maps_and_an_unused_graph_is_noted(explain_batch, room, room_graph):
    record = {"image": room, "question": "Where?", "answer": "Home", "heatmap": [[1, 0]], "scene_graph": room_graph}
    explanations = explain_batch([record], scene_graph={"regions": []}, attention="none")
    assert [each.attention for each in explanations[0].evidence] == [1, 1]
    assert "--scene-graph is not used for 1 question" in explanations.notes[0]


def test_a_records_scene_graph_is_not_overwritten(explain_batch, room, room_graph, write):
    graphs = write("graphs.jsonl", [room_graph])
    with pytest.raises(InputError, match="will not write"):
        explain_batch([{"image": room, "question": "Where?", "scene_graph": graphs}], output=graphs)


def test_a_killed_batch_resumes_with_what_is_still_right(explain_batch, room, room_graph, write, tmp_path, monkeypatch):
    heatmaps = [write(f"{number}.json", f"[[{number + 2}, 1]]") for number in range(4)]
    records = [{"image": room, "question": "Where?", "answer": "Home", "heatmap": each} for each in heatmaps]
    explained, explain = [], Explainer.explain

    def killed_at_the_fourth(self, query, inputs):
        explained.append(query.id)
        if len(explained) == 4:
            raise KeyboardInterrupt
        return explain(self, query, inputs)

    def run(name, **options):
        outputs = tmp_path / f"{name}.jsonl", tmp_path / f"{name}.html"
        notes = explain_batch(records, scene_graph=room_graph, output=outputs, **options).notes
        return [path.read_text() for path in outputs], notes

    monkeypatch.setattr(Explainer, "explain", killed_at_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        run("killed")
    run("other", top=1)
    assert explained[4:] == [0, 1, 2, 3]

    heatmaps[1].write_text("[[1, 3]]")
    resumed, notes = run("resumed")
    assert (explained[8:], notes[-1]) == ([1, 3], "2 explanations were kept from an earlier run")
    monkeypatch.setenv("VIQAR_EVAL_STORE", "off")
    assert resumed == run("whole")[0]
    assert explained[10:] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"image": "absent.png"}, "absent.png"),
        ({"image": "questions.jsonl"}, "not an image"),
        ({"question": ""}, "the question is empty"),
        ({"scene_graph": 5}, "the scene graph"),
        ({"scene_graph": "absent.json"}, "absent.json"),
        ({"question": "字" * 400}, "reads at most 1,024"),
    ],
)
def test_a_bad_record_is_named_and_the_rest_are_explained(explain_batch, room, room_graph, write, fault, cause):
    good = {"image": room.name, "question": "Where?"}
    path = write("questions.jsonl", [good, good | fault, good, good | fault])
    explanations = explain_batch(path, scene_graph=room_graph, attention=Recorder())
    assert [each.query.id for each in explanations] == [0, 2]
    (failure,) = explanations.failures
    assert (failure.ids, failure.place) == ([1, 3], f"{path}, line 2")
    assert cause in failure.cause
    assert explanations.notes[0] == "2 of 4 questions could not be explained"


def test_only_the_mended_image_is_explained_again(command, room, room_graph, write, tiny_language_model, tmp_path):
    damaged, predictions, page = tmp_path / "cut.png", tmp_path / "preds.jsonl", tmp_path / "all.html"
    damaged.write_bytes(room.read_bytes()[:70])
    records = [{"id": each.stem, "image": each.name, "question": each.stem, "answer": "In"} for each in (damaged, room)]
    arguments = ["explain", "--batch", write("questions.jsonl", records), "--language-model", tiny_language_model]
    arguments += ["--scene-graph", write("graph.json", json.dumps(room_graph)), "--attention", "none"]

    said = command(*arguments, "-o", predictions, "-o", page, exit_code=2).stderr
    for text in (said, page.read_text()):
        assert re.search(r"line 1: .*cut.png: the image is damaged .*1 id left out: cut", text)
    assert json.loads(predictions.read_text())["id"] == "room"

    damaged.write_bytes(room.read_bytes())
    assert "1 explanation was kept" in command(*arguments, "-o", predictions).stderr
    assert len(predictions.read_text().splitlines()) == 2


def test_deleting_a_bad_line_loses_nothing_finished(explain_batch, room, room_graph):
    records = [{"image": room, "question": text, "answer": "Home"} for text in ("", "Where?", "Why?")]
    explain_batch(records, scene_graph=room_graph, attention="none")
    assert "2 explanations were kept" in explain_batch(records[1:], scene_graph=room_graph, attention="none").notes[-1]


def test_an_image_that_vanishes_during_the_run_is_left_out(explain_batch, visual_genome):
    class Deleting(Recorder):
        def look(self, asked):
            (visual_genome / "VG_100K/3.png").unlink()
            return super().look(asked)

    explanations = explain_batch(visual_genome, attention=Deleting())
    assert ([each.query.id for each in explanations], explanations.failures[0].ids) == ([20, 10], [30])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": "absent.png"}, "no question can be explained; .*entry 1: absent.png"),
        ({"id": 1}, "duplicate id 1"),
        ({"answer": [["nested"]]}, "nested too deeply"),
    ],
)
def test_a_fault_of_the_whole_batch_writes_nothing(explain_batch, room, room_graph, write, changes, message):
    content = '{"format":1,"id":1,"evidence":[]}'
    earlier, model = write("preds.jsonl", content), Recorder()
    with pytest.raises(InputError, match=message):
        records = [{"image": room, "question": "Where?", **changes}] * 2
        explain_batch(records, scene_graph=room_graph, attention=model, output=earlier)
    assert (earlier.read_text(), model.asked) == (content, [])


def test_an_unusable_model_stops_the_batch_at_once(room, room_graph, random_language_model):
    records = [{"image": room, "question": "Where?", "answer": "Home"}] * 2
    with pytest.raises(InputError, match=r"^\S+ is not a causal"):
        options = {"attention": "none", "language_model": random_language_model("bert")}
        viqar_eval.explain_batch(records, scene_graph=room_graph, **options)


def test_an_accent_typed_either_way_names_one_answer_image_and_graph(explain_batch, room, room_graph, write):
    room.rename(room.with_stem("cafe\u0301"))
    graphs = write("graphs.jsonl", [{"image_id": "café", **room_graph}])
    record = {"question": "Where?", "answer": ["bar", "café", "cafe\u0301"]}
    records = [{"image_id": each, **record} for each in ("café", "cafe\u0301")]
    for each in explain_batch(records, scene_graph=graphs, attention="none"):
        assert (each.answer, each.query.path) == ("café", room.with_stem("cafe\u0301"))


def test_a_file_of_something_else(explain_batch):
    with pytest.raises(InputError, match='needs a "question" and an "image"'):
        explain_batch([{"id": 1, "answer": "yes"}])


def test_a_model_that_changes_in_its_folder_is_asked_again(room, room_graph, tiny_language_model, tmp_path):
    model = shutil.copytree(tiny_language_model, tmp_path / "model")

    def is_kept():
        records = [{"image": room, "question": "Where?", "answer": "Home"}]
        notes = viqar_eval.explain_batch(records, scene_graph=room_graph, attention="none", language_model=model).notes
        return "was kept" in notes[-1]

    assert [is_kept(), is_kept()] == [False, True]
    (model / "config.json").write_text((model / "config.json").read_text() + "\n")
    assert not is_kept()


@pytest.mark.parametrize(("id_key", "image_key"), [("annot_id", "img_fn"), ("question_id", "image_name")])
def test_ids_and_images_are_read_as_score_reads_them(explain_batch, room, room_graph, write, id_key, image_key):
    records = [
        {id_key: key, image_key: room.name, "question": "Where?", "answer": "Home"} for key in ("val-7", "val-3")
    ]
    explanations = explain_batch(write("q.jsonl", records), scene_graph=room_graph, attention="none")
    assert [(each.query.id, each.query.path) for each in explanations] == [("val-7", room), ("val-3", room)]


@pytest.mark.parametrize("own_answers", [False, True])
def test_copied_answers_are_never_scored(explain_batch, room, room_graph, write, tmp_path, own_answers):
    record = {"image": room.name, "question": "Where?", "answer": "Home", "explanation": "there is a sofa"}
    path, output = write("q.jsonl", [record, record]), tmp_path / "preds.jsonl"
    explain_batch(path, scene_graph=room_graph, attention=Recorder(), own_answers=own_answers, output=output)
    run = viqar_eval.score(output, path, "exact-match")
    assert run.predictions.get("answer") == (["my own"] * 2 if own_answers else None) and run.predictions["rationale"]


@pytest.mark.parametrize(("folder", "options"), [("val2017", []), ("coco", ["--images"])])
def test_an_image_is_found_by_its_coco_id(command, room, room_graph, write, tiny_language_model, folder, options):
    (images := room.parent / folder).mkdir()
    stored, output = room.rename(images / "000000461751.jpg"), room.with_name("preds.jsonl")
    record = {"question_id": "q", "image_id": 461751, "question": "Where?", "direct_answers": ["in"] * 10}
    path = write("val.json", json.dumps([record | {"choices": ["in", "out"], "difficult_direct_answer": False}]))
    arguments = ["--scene-graph", write("graph.json", json.dumps(room_graph)), "--language-model", tiny_language_model]
    arguments += ["--attention=none", "--dataset=a-okvqa", *(f"{option}={images}" for option in options)]
    command("explain", "--batch", path, *arguments, "-o", output)
    assert json.loads(output.read_text())["image"] == str(stored)


def test_a_heat_map_never_stands_in_for_an_absent_image(explain_batch, room, room_graph, write):
    records = [{"image": name, "question": "Where?", "answer": "Home"} for name in (room.name, f"{room.stem}.jpg")]
    explanations = explain_batch(write("q.jsonl", records), scene_graph=room_graph, attention="none")
    assert [each.ids for each in explanations.failures] == [[1]]
