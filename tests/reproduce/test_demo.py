import json

import pytest
from PIL import Image

from viqar_eval import InputError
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
