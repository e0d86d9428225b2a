import importlib
import json
import sys

import numpy as np
import pytest

from viqar_eval import InputError, MissingError
from viqar_eval.data.references import read_questions
from viqar_eval.generation import generate
from viqar_eval.model.features.extraction import extract_features
from viqar_eval.model.features.folder import Features
from viqar_eval.model.features.images import read_captions
from viqar_eval.model.inference import ask
from viqar_eval.model.responses import DecodedSentence, Response
from viqar_eval.model.vlm import DEFAULT_VLM


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_predictions_can_be_scored_and_show_drafts_and_attention(command, tmp_path, demo, demo_features, demo_model):
    output = tmp_path / "preds.jsonl"
    options = "--model", demo_model, "--features", demo_features, "--beam=2", "--drafts", "--attention"
    command("model", "generate", demo.val, *options, "-o", output)
    assert json.loads(command("score", output, demo.val, "-m", "rouge-l", "--format=json").stdout)["items"] == 32
    first = lines(output)[0]
    assert [list(draft) for draft in first["drafts"]] == [["answer", "rationale"]]
    words, weights = first["attention"]["rationale"].values()
    assert np.shape(weights) == (len(words), 7) and np.shape(first["attention"]["boxes"]) == (7, 4)
    np.testing.assert_allclose(np.sum(weights, axis=1), 1, atol=1e-3)


def test_no_ground_truth_is_needed_or_used(demo, demo_features, demo_model, write):
    bare = [{key: line[key] for key in ("annot_id", "img_fn", "objects", "question")} for line in lines(demo.val)]
    with_truth, without = (generate(path, demo_model, demo_features) for path in (demo.val, write("q.jsonl", bare)))
    assert with_truth.to_records(drafts=True, attention=True) == without.to_records(drafts=True, attention=True)


@pytest.mark.parametrize("kind", ["demo_model", "demo_vqa_model"])
def test_one_image_gets_what_its_stored_features_get(request, demo, demo_features, kind):
    model, question = request.getfixturevalue(kind), read_questions(demo.val).items[7]
    stored = generate(demo.val, model, demo_features).responses[question.id]
    asked = ask(model, demo.images / question.image, question.question, read_captions(demo.captions)[question.image])
    assert (asked.answer, asked.rationale) == (stored.answer, stored.rationale)
    assert (asked.rationale is None) == (kind == "demo_vqa_model")
    np.testing.assert_allclose(asked.heat_map(30, 20), stored.heat_map(30, 20), rtol=0.02)


def test_one_image_from_the_command_line(command, demo, demo_model, write):
    image = write("a.png", (demo.images / "synthetic" / "1.png").read_bytes())
    arguments = "model", "generate", image, "Why?", "--model", demo_model
    assert "reads a caption" in command(*arguments, exit_code=2).stderr
    result = command(*arguments, "--caption", "A person.")
    assert [line.partition(":")[0] for line in result.stdout.splitlines()] == ["answer", "rationale"]
    assert "it got a grid" in result.stderr
    assert "give a QUESTION" in command("model", "generate", image, "--model", demo_model, exit_code=2).stderr
    assert "goes with a file" in command(*arguments, "--protocol=nlg-eval", exit_code=2).stderr
    assert ask(demo_model, image, "Caf\udce9?", "Caf\udce9.").answer  # From a terminal that is not UTF-8.


def test_a_heat_map_spreads_each_weight_over_its_box():
    answer = DecodedSentence("a b", ["a", "b"], np.array([[1.0, 0.0], [0.6, 0.4]]))
    response = Response([answer], np.array([[0, 0, 1, 1], [0.5, 0, 1, 0.5]]))
    np.testing.assert_allclose(response.heat_map(4, 2), [[0.1, 0.1, 0.2, 0.2], [0.1, 0.1, 0.1, 0.1]])


def test_features_of_another_kind(tmp_path, demo, demo_model, tiny_extraction):
    def features(name, **changes):
        return extract_features(demo.val, tmp_path / name, captions=demo.captions, **tiny_extraction | changes).folder

    with pytest.raises(InputError, match="made with stage=2, not 1"):
        generate(demo.val, demo_model, features("narrow", stage=1))
    assert "regions=boxes, not grid" in generate(demo.val, demo_model, features("grid")).notes[0]


def test_a_checkpoint_that_is_not_one(tmp_path, demo, demo_features, demo_model, write):
    whole = (demo_model / "model.safetensors").read_bytes()
    for model, message in [
        (tmp_path, "there is no checkpoint"),
        (write("cut", whole[:-50]), "damaged"),
        (demo_features / "texts" / "000001.safetensors", "not a checkpoint"),
        (write("other", whole.replace(b'hidden\\":16', b'hidden\\":32')), "do not fit its config"),
    ]:
        with pytest.raises(InputError, match=message):
            generate(demo.val, model, demo_features)
    with pytest.raises(InputError, match="will not write"):
        generate(demo.val, demo_model, demo_features, output=demo.val)


@pytest.mark.slow
def test_the_hub_model_answers_and_captions(shared, tmp_path, write, tiny_extraction):
    images = shared / "data" / "visual_genome" / "images"
    questions = write("q.jsonl", [{"id": "a", "image": "4.jpg", "question": "What room is this? <image>"}])
    (response,) = generate(questions, f"hf:{DEFAULT_VLM}", images=images).responses.values()
    assert "living room" in response.answer.lower() and response.rationale
    extract_features(questions, tmp_path / "f", images=images, captions=f"hf:{DEFAULT_VLM}", **tiny_extraction)
    assert "couch" in Features(tmp_path / "f").caption("4.jpg")


def test_predictions_replace_no_file_of_the_model_or_the_features(demo, demo_features, demo_model):
    for output in (demo_model / "training.safetensors", demo_features / "features.json"):
        with pytest.raises(InputError, match="will not write"):
            generate(demo.val, demo_model, demo_features, output)


def test_an_output_that_cannot_be_written_is_refused_before_the_model_is_read(tmp_path, demo, write):
    with pytest.raises(InputError, match="cannot write"):
        generate(demo.val, tmp_path / "absent", tmp_path / "absent", write("file", "") / "preds.jsonl")


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingError, match=r"needs torch: .*\[neural\]"):
        importlib.reload(sys.modules["viqar_eval.model"])
