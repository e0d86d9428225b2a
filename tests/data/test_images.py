import numpy as np
import pytest
from PIL import Image

from viqar_eval import InputError
from viqar_eval.data import images
from viqar_eval.data.images import check_image, load_image


def test_exif_rotation_is_applied(tmp_path):
    upright = Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(load_image(tmp_path / "a.png"), upright)


@pytest.mark.parametrize(
    ("mode", "colour", "seen"),
    [
        ("L", 90, (90,) * 3),
        ("I;16", 90 * 256, (90,) * 3),
        ("RGBA", (9, 9, 9, 0), (255,) * 3),
        ("LA", (7, 255), (7,) * 3),
    ],
)
def test_other_modes_look_the_same_in_rgb(tmp_path, mode, colour, seen):
    Image.new(mode, (2, 2), colour).save(tmp_path / "a.png")
    assert load_image(tmp_path / "a.png").getpixel((0, 0)) == seen


@pytest.mark.parametrize("read", [load_image, check_image])
def test_bad_files(tmp_path, write, monkeypatch, read):
    Image.effect_noise((64, 64), 50).save(whole := tmp_path / "whole.jpg")
    for path, message in [
        (tmp_path / "absent.jpg", "No such file"),
        (tmp_path, "directory"),
        (write("text.jpg", "words"), "not an image"),
        (write("cut.jpg", whole.read_bytes()[:900]), "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path)
    monkeypatch.setattr(images, "MAX_PIXELS", 4000)
    with pytest.raises(InputError, match="more than 4,000 pixels"):
        read(whole)
