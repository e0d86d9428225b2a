import json
import os
import shutil
import subprocess
import sys
import zlib
from base64 import b64encode
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import viqar_eval
from viqar_eval import InputError
from viqar_eval.model.features import extraction
from viqar_eval.model.features.extraction import extract_features
from viqar_eval.model.features.folder import Features

BOXES = np.array([[0, 0, 100, 50], [50, 25, 250, 100]], np.float32)
FRACTIONS = [[0, 0, 0.5, 0.5], [0.25, 0.25, 1, 1]]


@pytest.fixture
def questions(tmp_path, demo, write):
    """Five images beside a file of plain records."""
    for number in range(1, 6):
        for suffix in ("png", "json"):
            shutil.copy(demo.images / "synthetic" / f"{number}.{suffix}", tmp_path)
    return write("q.jsonl", [{"id": n, "image": f"{n}.png", "question": f"Why {n % 2}?"} for n in range(1, 6)])


@pytest.fixture
def extract(tmp_path, questions, tiny_extraction):
    def run(**options):
        settings = {"text_encoder": tiny_extraction["text_encoder"]} if "bottom_up" in options else tiny_extraction
        return extract_features(questions, tmp_path / "features", **settings | options)

    return run


def values(number, width=6):
    return np.arange(2 * width, dtype=np.float32).reshape(2, width) + number


def tsv_line(number, width=6):
    return f"{number}\t200\t100\t2\t{b64encode(BOXES).decode()}\t{b64encode(values(number, width)).decode()}\r\n"


def test_a_box_is_the_mean_of_the_grid_cells_that_it_covers(tmp_path, questions, extract, tiny_extraction):
    (tmp_path / "1.json").write_text(json.dumps({"boxes": [[0, 0, 2, 1, 0.9], [9, 9, 9, 9]], "width": 7, "height": 7}))
    grid = extract().regions["1.png"].astype(float)
    whole, pair, outside = extract_features(questions, tmp_path / "boxes", regions="boxes", **tiny_extraction).regions[
        "1.png"
    ]
    assert grid.shape == (49, 16 + 4)
    np.testing.assert_allclose(whole[:-4], grid[:, :-4].mean(0), rtol=5e-3, atol=1e-4)
    np.testing.assert_allclose(pair[:-4], grid[:2, :-4].mean(0), rtol=5e-3, atol=1e-4)
    assert np.isfinite(outside).all()


def test_bad_images_are_all_named_before_any_work(tmp_path, extract):
    (tmp_path / "2.png").rename(tmp_path / "2.gif")  # Another file, which must not stand in for it.
    (tmp_path / "5.png").write_bytes((tmp_path / "5.png").read_bytes()[:300])
    with pytest.raises(InputError, match=r"2 images cannot be used: .*2.png: No such file.*5.png: .*damaged"):
        extract()
    assert not Features(tmp_path / "features").regions.digests


def test_an_interrupted_run_keeps_its_work_and_a_changed_image_is_redone(tmp_path, extract, monkeypatch):
    load, loaded = extraction.load_image, []

    def load_or_stop(path):
        loaded.append(path.name)
        if loaded == ["1.png", "2.png", "3.png"]:
            raise KeyboardInterrupt
        return load(path)

    for batch in ("_CPU_BATCH", "_GPU_BATCH"):
        monkeypatch.setattr(f"viqar_eval.model.features.encoders.{batch}", 1)
    monkeypatch.setattr(extraction, "load_image", load_or_stop)
    with pytest.raises(KeyboardInterrupt):
        extract()
    before = extract().regions["1.png"]
    assert loaded[3:] == ["3.png", "4.png", "5.png"]
    Image.new("RGB", (9, 9)).save(tmp_path / "1.png")
    assert (extract().regions["1.png"] != before).any()
    assert loaded[6:] == ["1.png"]


def test_a_folder_holds_one_kind_of_features(extract):
    with pytest.raises(InputError, match="has 2 stages"):
        extract(stage=3)
    extract()
    with pytest.raises(InputError, match="made with stage=2, not 1"):
        extract(stage=1)


def test_two_datasets_may_not_share_an_image_name(tmp_path, questions):
    (tmp_path / "other").mkdir()
    with pytest.raises(InputError, match="have one name"):
        extract_features([questions, shutil.copy(questions, tmp_path / "other")], tmp_path / "features")


def test_a_damaged_file_is_named_and_can_be_redone(tmp_path, extract):
    extract()
    (path,) = (tmp_path / "features" / "regions").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"000001.safetensors is damaged"):
        extract()
    path.unlink()
    assert "5.png" in extract().regions


@pytest.mark.parametrize("layout", ["tsv", "npz", "transposed npz"])
def test_bottom_up_features_are_read_as_they_are(tmp_path, extract, write, layout):
    source = write("all.tsv", "".join(map(tsv_line, range(9, 0, -1)))) if layout == "tsv" else tmp_path / "npz"
    for number in range(1, 6) if layout != "tsv" else []:
        source.mkdir(exist_ok=True)
        x = values(number).T if "transposed" in layout else values(number)
        np.savez(source / f"{number}.png.npz", x=x, bbox=BOXES, image_w=200, image_h=100)
    np.testing.assert_array_equal(extract(bottom_up=source).regions["3.png"], np.hstack([values(3), FRACTIONS]))


@pytest.mark.parametrize(
    ("last", "message", "kept"),
    [
        ("", "lacks 1 of the 5 images: 5.png", 0),
        (tsv_line(5, width=8), "5.png has 8 features a region, the others 6", 4),
        (tsv_line(5)[:-12], "line 5: the features are damaged or cut short", 4),
        ("5\t200\n", "line 5: it must have the columns", 0),
    ],
)
def test_bad_bottom_up_features_lose_no_work(tmp_path, extract, write, last, message, kept):
    with pytest.raises(InputError, match=message):
        extract(bottom_up=write("all.tsv", "".join(map(tsv_line, range(1, 5))) + last))
    assert len(Features(tmp_path / "features").regions.digests) == kept


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", json.dumps({f"{n}.png": f"scène {n}" for n in range(1, 6)})),
        ("c.json", json.dumps([{"image_id": n, "caption": f"scène {n}"} for n in range(1, 6)])),
        ("c.csv", "\ufeffImage;Caption\r\n" + "".join(f"{n}.png;scène {n}\r\n" for n in range(1, 6))),
    ],
)
def test_captions_from_a_file(extract, write, name, content):
    features = extract(captions=write(name, content))
    assert features.caption("4.png") == "scène 4" and features.texts["scène 4"].shape == (16,)
    assert extract(captions=write(name, content.replace("ne 4", "ne 7"))).caption("4.png") == "scène 7"


def test_visual7w(tmp_path, questions, write, tiny_extraction):
    images = [
        {
            "image_id": number,
            "filename": f"v7w_{number}.jpg",
            "split": split,
            "qa_pairs": [
                {"qa_id": 10 * number + n, "image_id": number, "question": "Why?", "answer": "So."} for n in (1, 2)
            ],
        }
        for number, split in ((1, "train"), (2, "test"))
    ]
    path = write("telling.json", json.dumps({"images": images, "version": "1.0", "dataset": "telling"}))
    (tmp_path / "2.png").rename(tmp_path / "v7w_2.jpg")
    features = extract_features(path, tmp_path / "f", where={"split": "test"}, **tiny_extraction)
    assert list(features.regions.digests) == ["v7w_2.jpg"]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"id": 1, "question": "Why?"}], "names no image"),
        ([{"id": 1, "image": "a.png"}], "no 'question'"),
        ([{"id": 1, "image": "a.png", "question": "Why?"}, {"id": 2, "question": "Why?"}], "line 2: it names no image"),
        ([{"id": 1, "image": "iVBORw0K" * 999, "question": "Why?"}], "names no image"),
        ([{"id": 1, "image": "a\0.png", "question": "Why?"}], "names no image"),
        ([{"image": "a.png", "qa_pairs": ["Why?"]}] * 2, "must be a list of objects"),
    ],
)
def test_a_file_that_is_not_questions(tmp_path, write, records, message):
    with pytest.raises(InputError, match=message):
        extract_features(write("q.jsonl", records), tmp_path / "features")


def test_the_real_vcr_image_and_its_boxes(shared, tmp_path, write, tiny_extraction):
    images = shared / "data" / "vcr" / "vcr1images"
    name = next(images.rglob("*.jpg")).relative_to(images).as_posix()
    line = {"annot_id": "a", "img_fn": name, "objects": ["person"], "question": ["Why", "is", [0], "here", "?"]}
    features = extract_features(
        write("q.jsonl", [line]), tmp_path / "f", images=images, regions="boxes", **tiny_extraction
    )
    assert "Why is person1 here?" in features.texts and len(features.regions[name]) == 1 + 6
    np.testing.assert_allclose(
        features.regions[name][1, -4:], [956 / 1920, 52 / 797, 1552 / 1920, 789 / 797], atol=1e-3
    )


def test_boxes_that_change_within_the_same_file_size_are_redone(tmp_path, extract):
    for right in (2, 4):
        (tmp_path / "1.json").write_text(json.dumps({"boxes": [[0, 0, right, 8]], "width": 8, "height": 8}))
        assert extract(regions="boxes").regions["1.png"][1, -2] == right / 8
    (tmp_path / "1.png").unlink()
    assert "1.png" in extract(regions="boxes").regions


@pytest.mark.parametrize("layout", ["tsv", "npz"])
def test_other_bottom_up_features_replace_the_stored_ones(tmp_path, extract, write, layout):
    for shift in (0, 10, 10):
        if layout == "tsv":
            lines = (f"{n}\t" + tsv_line(n + shift).partition("\t")[2] for n in range(1, 6))
            write("all.tsv", "".join(lines))
        for number in range(1, 6) if layout == "npz" else []:
            np.savez(tmp_path / f"{number}.npz", x=values(number + shift))
        np.testing.assert_array_equal(extract(bottom_up=tmp_path).regions["3.png"][:, :-4], values(3 + shift))
    assert len(list(tmp_path.glob("features/regions/*"))) == 2


def test_an_image_is_found_by_its_coco_id(command, tmp_path, questions, write, tiny_extraction, demo_vqa_model):
    (tmp_path / "coco").mkdir()
    (tmp_path / "1.png").rename(tmp_path / "coco" / "000000461751.jpg")
    record = {"question_id": "q", "image_id": 461751, "question": "Why?", "choices": ["a", "b"]}
    path = write("aokvqa.json", json.dumps([record | {"difficult_direct_answer": False}]))
    options = [f"--{name.replace('_', '-')}={value}" for name, value in tiny_extraction.items()]
    reading = "--images", tmp_path / "coco", "--dataset=a-okvqa"
    assert "1 image" in command("model", "features", path, "-o", tmp_path / "f", *reading, *options).stdout
    result = command("model", "generate", path, "--model", demo_vqa_model, "--features", tmp_path / "f", *reading)
    assert json.loads(result.stdout)["id"] == "q"


def test_a_model_that_reads_no_image_needs_none(tmp_path, write, tiny_extraction, tiny_settings):
    records = [{"image": f"{n}.png", "question": "Why?", "answer": "so", "rationale": "it is"} for n in range(2)]
    path, captions = write("q.jsonl", records), write("c.json", json.dumps({"0.png": "a dog", "1.png": "a cat"}))
    with pytest.raises(InputError, match="--regions none"):
        extract_features(path, tmp_path / "f", captions=captions, **tiny_extraction)
    extract_features(path, tmp_path / "f", captions=captions, regions="none", **tiny_extraction)
    viqar_eval.train(path, tmp_path / "f", tmp_path / "run", variant="q+c", epochs=1, **tiny_settings)
    assert len(viqar_eval.generate(path, tmp_path / "run", tmp_path / "f").to_records()) == 2
    with pytest.raises(InputError, match=r"lacks 2 images.* and their images"):
        viqar_eval.train(path, tmp_path / "f", tmp_path / "other", variant="q+i")


def test_a_folder_that_cannot_be_made_or_has_nothing_to_hold(tmp_path, questions):
    with pytest.raises(InputError, match=r"cannot write .*Not a directory"):
        extract_features(questions, tmp_path / "1.png" / "features")
    with pytest.raises(InputError, match="at least one file"):
        extract_features([], tmp_path / "features")


def test_a_rerun_redoes_only_the_files_that_changed(tmp_path, extract):
    image = tmp_path / "1.png"
    Image.new("RGB", (9, 9), "red").save(image, "BMP")
    before, status = extract().regions["1.png"], image.stat()
    Image.new("RGB", (9, 9), "blue").save(image, "BMP")
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))  # The same size and date, as `cp -p` may leave.
    (tmp_path / "2.png").touch()
    assert (extract().regions["1.png"] != before).any()
    assert list(load_file(tmp_path / "features" / "regions" / "000002.safetensors")) == [":1.png"]


def test_a_remembered_tsv_file_is_not_indexed_again(extract, write, monkeypatch):
    source = write("all.tsv", "".join(map(tsv_line, range(1, 6))))
    extract(bottom_up=source, where={"id": 1})
    monkeypatch.delattr("viqar_eval.model.features.bottom_up.zlib")
    np.testing.assert_array_equal(extract(bottom_up=source).regions["3.png"][:, :-4], values(3))


def test_a_rerun_with_nothing_to_do_imports_no_torch(tmp_path, questions, extract, tiny_extraction):
    extract()
    options = [f"--{name.replace('_', '-')}={value}" for name, value in tiny_extraction.items()]
    arguments = ["model", "features", questions, "-o", tmp_path / "features", *options]
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "viqar_eval", *arguments], capture_output=True)
    assert b"5 images" in done.stdout and b" torch\n" not in done.stderr


def test_one_name_with_two_sets_of_features_is_refused(tmp_path, extract, write):
    write("coco.tsv", "".join(map(tsv_line, [1, 2, 3, 4, 5, 5])))
    extract(bottom_up=tmp_path)
    write("genome.tsv", "3\t" + tsv_line(9).partition("\t")[2])
    with pytest.raises(InputError, match=r"coco.tsv, line 3 and .*genome.tsv, line 1 give different features for 3"):
        extract(bottom_up=tmp_path)


def test_a_folder_whose_digests_are_crcs_is_kept_until_an_image_changes(tmp_path, extract):
    extract()
    (path,) = tmp_path.glob("features/regions/*")
    crcs = {
        f"{n}.png": " ".join(str(zlib.crc32((tmp_path / f"{n}.{kind}").read_bytes())) for kind in ("png", "json"))
        for n in range(1, 6)
    }
    save_file(load_file(path), path, crcs)
    Image.new("RGB", (9, 9)).save(tmp_path / "2.png")
    assert [name for name, digest in extract().regions.digests.items() if digest != crcs[name]] == ["2.png"]


def test_lxmerts_ten_columns_give_the_height_first(extract, write):
    rows = (tsv_line(n).split("\t") for n in range(1, 6))
    lines = ("\t".join([name, height, width, *["AAAA"] * 4, *rest]) for name, width, height, *rest in rows)
    regions = extract(bottom_up=write("obj36.tsv", "".join(lines))).regions["3.png"]
    np.testing.assert_array_equal(regions, np.hstack([values(3), FRACTIONS]))


def test_a_hub_model_writes_captions_in_batches(extract, monkeypatch, tmp_path, tiny_extraction):
    sizes = []

    def captions(images):
        sizes.append(len(images))
        return [f"{image.width} wide" for image in images]

    model = SimpleNamespace(device=SimpleNamespace(type="cpu"), captions=captions)
    monkeypatch.setattr("viqar_eval.model.vlm.VisionLanguageModel", lambda *_: model)
    Image.new("RGB", (9, 9)).save(tmp_path / "2.png")
    for _ in range(2):
        features = extract(captions=f"hf:{tiny_extraction['text_encoder']}", regions="none")
    assert sizes == [4, 1] and [features.caption(f"{n}.png") for n in (1, 2)] == ["128 wide", "9 wide"]
