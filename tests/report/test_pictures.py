import io
from base64 import b64decode

import pytest
from PIL import ExifTags, Image

from viqar_eval.data.image_folder import ImageFolder
from viqar_eval.data.records import Item
from viqar_eval.report.html.pictures import embed


def decoded(picture):
    return Image.open(io.BytesIO(b64decode(picture.uri.partition(",")[2])))


@pytest.fixture
def folder(tmp_path):
    for name in ["in/film/a.jpg", "in/val2014/COCO_val2014_000000000042.jpg", "in/x/1.png", "in/y/1.png", "out.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (Item("q", image_id="val-0", image="film/a.jpg"), "film/a.jpg"),
        (Item("q", image_id="a"), "film/a.jpg"),
        (Item("q", image_id="42"), "val2014/COCO_val2014_000000000042.jpg"),
        (Item("q", image_id="y/1.png"), "y/1.png"),
        (Item("q", image_id="1"), None),
        (Item("q", image_id="other/a.jpg"), None),
        (Item("q", image_id="../out.jpg"), None),
        (Item("q", image_id="a" * 5000), None),
        (Item("a"), None),
    ],
)
def test_an_image_is_found_only_where_it_is_certain_and_in_the_folder(folder, item, expected):
    assert ImageFolder(folder).find(item) == (expected and folder / expected)


def test_a_rotated_photograph_is_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "someone"
    Image.new("RGB", (800, 400)).save(tmp_path / "a.jpg", exif=exif, comment="secret")
    [picture] = embed([tmp_path / "a.jpg"], 100)
    assert (picture.width, picture.height, decoded(picture).size) == (400, 800, (50, 100))
    assert not decoded(picture).getexif()
    assert "comment" not in decoded(picture).info


@pytest.mark.parametrize(("mode", "colour", "grey"), [("RGBA", (0, 0, 0, 0), 255), ("L", 90, 90), ("I;16", 32768, 128)])
def test_other_modes_look_as_they_should(tmp_path, mode, colour, grey):
    Image.new(mode, (20, 20), colour).save(tmp_path / "a.png")
    [picture] = embed([tmp_path / "a.png"], 100)
    assert decoded(picture).getpixel((5, 5)) == pytest.approx((grey,) * 3, abs=2)
