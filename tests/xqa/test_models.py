"""The attention sources, the detector and the demo's table."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import viqar_eval
from viqar_eval import InputError
from viqar_eval.data.references import read_questions
from viqar_eval.model.inference import ask
from viqar_eval.model.responses import DecodedSentence, Response
from viqar_eval.reproduce.evidence import evidence_grid
from viqar_eval.xqa.attention import DEFAULT_ATTENTION, Asked
from viqar_eval.xqa.detector import Detector
from viqar_eval.xqa.explainer import load_attention
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.hub_attention import BRIEFLY


def validation(demo):
    return [json.loads(line) for line in demo.val.read_text().splitlines()]


@pytest.mark.parametrize("checkpoint", ["demo_model", "demo_vqa_model"])
def test_a_checkpoint_gives_its_answer_and_its_attention(request, checkpoint, demo, tiny_language_model):
    folder, image = request.getfixturevalue(checkpoint), demo.images / validation(demo)[0]["img_fn"]
    asked = {"question": "Where is the car?", "caption": "A person."}
    explanation = viqar_eval.explain(
        image, **asked, scene_graph=demo.folder, attention=folder, language_model=tiny_language_model
    )
    response = ask(folder, image, **asked)
    x, y, width, height = map(int, explanation.evidence[0].box)
    assert explanation.answer == response.answer
    inside = response.heat_map(128, 128)[y : y + height, x : x + width].sum()
    assert explanation.evidence[0].attention == pytest.approx(inside, abs=0.02)


def test_the_hub_models_map_moves_with_the_question():
    picture = Image.new("RGB", (384, 256), "white")
    ImageDraw.Draw(picture).ellipse((20, 20, 130, 120), "red")
    ImageDraw.Draw(picture).rectangle((250, 140, 360, 240), "blue")
    model = load_attention(DEFAULT_ATTENTION, "cpu")
    circle, square = (model.look(Asked(picture, f"What color is the {shape}?")) for shape in ("circle", "square"))
    assert "red" in circle.answer.lower()
    assert "blue" in square.answer.lower()
    assert circle.heat[:4, :4].sum() > 2 * circle.heat[4:, 4:].sum()
    assert square.heat[4:, 4:].sum() > 2 * square.heat[:4, :4].sum()

    viewing, _ = model.view(picture)
    turns = [BRIEFLY.format(question="Où est <image>?"), "Là."]
    assert viewing._tokens("Où est <image>?", "Là.").equal(viewing.vlm.inputs([turns], [picture])["input_ids"])
    with pytest.raises(InputError, match="the limit is 1,024"):
        model.look(Asked(picture, "Why" + "🙂" * 900))


def test_the_detector_finds_a_real_person():
    from matplotlib.cbook import get_sample_data

    portrait = Image.open(get_sample_data("grace_hopper.jpg"))
    detector = Detector("facebook/detr-resnet-50")
    detector.processor.size = {"shortest_edge": 320, "longest_edge": 512}
    graph = detector.graph(portrait)
    (person,) = (each for each in graph.objects if each.text == "person")
    assert person.box.area > 0.5 * portrait.width * portrait.height
    assert any(each.text in ("tie on person", "tie in front of person") for each in graph.relations)
    with pytest.raises(InputError, match="too thin"):
        detector.graph(Image.new("RGB", (6000, 2)))


@pytest.mark.parametrize("looks_at_evidence", [True, False])
def test_the_demos_table_rewards_attention_on_the_evidence(demo, tiny_language_model, monkeypatch, looks_at_evidence):
    monkeypatch.setattr("viqar_eval.reproduce.evidence.LANGUAGE_MODEL", str(tiny_language_model))
    graphs, responses = GraphFiles(demo.folder), []
    for line in validation(demo):
        things = {each.id: each for each in graphs.graph(str(line["image_id"])).objects}
        right = things[str(line["evidence_objects"][0])]
        box = (right if looks_at_evidence else next(each for each in things.values() if each.text == "person")).box
        edges = np.array([[box.x, box.y, box.right, box.bottom]]) / 128
        responses.append(Response([DecodedSentence("yes", ["yes"], np.ones((1, 1)))], edges))
    grid = evidence_grid(demo, read_questions(demo.val).items, responses, "cpu")
    assert "stand-in" in grid.title
    name, alone, both, difference, *_ = grid.cells[0]
    assert name.text == "precision at 1"
    assert float(both.text) > 0.8 if looks_at_evidence else float(both.text) < 0.2
    assert float(difference.text) == pytest.approx(float(both.text) - float(alone.text), abs=0.002)


@pytest.mark.slow
def test_the_living_room(shared):
    folder = shared / "data/visual_genome"
    explanation = viqar_eval.explain(folder / "images/4.jpg", "What room is this?", scene_graph=folder)
    assert "living room" in explanation.answer.lower()
    assert any(word in explanation.rationale for word in ("sofa", "couch", "futon"))


@pytest.mark.parametrize(
    ("image", "answer", "as_in_the_paper"),
    [
        (2, "At the intersection", ["crosswalk on road", "car parked on road", "building with window"]),
        (3, "In an office", ["on desk", "filing cabinet"]),
    ],
)
@pytest.mark.slow
def test_the_papers_figures(shared, image, answer, as_in_the_paper):
    folder = shared / "data/visual_genome"
    explanation = viqar_eval.explain(image, "Where was this picture taken?", answer, scene_graph=folder, method="graph")
    assert [each for each in as_in_the_paper if each not in explanation.rationale] == []
