import json
from collections import Counter, defaultdict

import pytest
from PIL import Image

from viqar_eval import InputError, vcr_classify
from viqar_eval.data.references import read_references
from viqar_eval.reproduce.demo import make_demo


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_seed_gives_one_dataset(tmp_path, demo):
    assert contents(make_demo(tmp_path / "same", 8, 4).folder) == contents(demo.folder)
    assert make_demo(tmp_path / "other", 8, 4, seed=1).val.read_bytes() != demo.val.read_bytes()
    with pytest.raises(InputError, match="another dataset"):
        make_demo(tmp_path / "other", 8, 4)


def test_validation_scenes_are_unseen_and_options_differ(demo):
    train, val = (read_references(path).items for path in (demo.train, demo.val))
    assert not {item.image_id for item in train} & {item.image_id for item in val}
    assert all(len(set(choices.options)) == 4 for item in train for choices in item.choices.values())
    assert {item.choices["answer"].right for item in train} == {0, 1, 2, 3}


def test_the_evidence_region_shows_the_answer(demo):
    images = json.loads((demo.folder / "region_descriptions.json").read_text())
    regions = {region["region_id"]: region for image in images for region in image["regions"]}
    paints = {
        "red": 0xDD2222,
        "blue": 0x2244DD,
        "green": 0x11AA33,
        "yellow": 0xF5E010,
        "purple": 0x9922BB,
        "orange": 0xFF8811,
    }
    asked = [line for line in lines(demo.train) if "colour" in line["question"]]
    assert len(asked) == 8 * 3
    for line in asked:
        _, thing, _, colour, _ = line["answer_choices"][line["answer_label"]]
        region = regions[line["evidence_regions"][0]]
        box = region["x"], region["y"], region["x"] + region["width"], region["y"] + region["height"]
        with Image.open(demo.images / line["img_fn"]) as image:
            seen = {int.from_bytes(pixel) for _, pixel in image.crop(box).getcolors(10_000)}
        assert region["phrase"].endswith(f"{colour} {thing}")
        assert seen & set(paints.values()) == {paints[colour]}


@pytest.mark.parametrize("sizes", [(5, 0), (100_000, 1)])
def test_sizes_that_cannot_be_drawn(tmp_path, sizes):
    with pytest.raises(InputError, match="at least one scene"):
        make_demo(tmp_path, *sizes)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The default dataset's texts, without its images."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("viqar_eval.reproduce.demo._write_image", lambda *_: None)
        return make_demo(tmp_path_factory.mktemp("whole"))


def test_unseen_combinations_are_never_in_training(whole):
    train, val = (read_references(path).items for path in (whole.train, whole.val))
    known = {(item.question, item.answer, item.rationale) for item in train}
    unseen = [item for item in val if item.extra["combination"] == "unseen"]
    assert len(unseen) > len(val) / 3
    assert not any((item.question, item.answer, item.rationale) in known for item in unseen)
    assert all(item.extra["combination"] == "seen" for item in train)


def test_question_and_answer_do_not_determine_the_rationale(whole):
    rationales = defaultdict(set)
    for item in (items := read_references(whole.train).items):
        rationales[item.question, item.answer].add(item.rationale)
    assert sum(len(rationales[item.question, item.answer]) == 1 for item in items) < len(items) / 100


def test_a_look_up_by_question_is_near_chance(whole):
    seen = defaultdict(Counter)
    for item in read_references(whole.train).items:
        seen[item.question][item.answer[0], item.rationale[0]] += 1
    predictions = [
        {"id": item.id} | dict(zip(("answer", "rationale"), seen[item.question].most_common(1)[0][0], strict=True))
        for item in read_references(whole.val).items
    ]
    run = vcr_classify(predictions, whole.val, "rouge-l")
    assert [run[field]["rouge-l"].value for field in ("answer", "rationale")] == pytest.approx([0.25] * 2, abs=0.05)
