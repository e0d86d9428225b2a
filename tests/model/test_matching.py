import pytest

from viqar_eval import InputError
from viqar_eval.model.features.images import ImageFile, match_images


def match(ids, known):
    images = [ImageFile(name, image_id) for name, image_id in ids.items()]
    return list(match_images(images, known, "source").values())


@pytest.mark.parametrize(
    ("ids", "theirs", "others"),
    [
        ({"a/1.jpg": "2", "b/1.jpg": "1"}, ["a/1.jpg", "b/1.jpg"], ["1", "2", "1.jpg"]),
        ({"a/1.jpg": "", "b/1.jpg": ""}, ["a/1", "b/1"], []),
        ({"a/x.jpg": "", "b/y.jpg": ""}, ["x.jpg", "y.jpg"], []),
        ({"a/x@1.5.jpg": "", "b/7.jpg": "7"}, ["x@1.5", "7"], []),
        ({"v7w_1.jpg": "2", "v7w_2.jpg": "1"}, ["2", "1"], []),
        ({"val/COCO_val2014_000000000042.jpg": "", "000000000007.jpg": ""}, ["42", "7"], ["2014"]),
    ],
)
def test_what_a_source_may_call_the_images(ids, theirs, others):
    assert match(ids, others + theirs) == theirs


@pytest.mark.parametrize(
    ("ids", "known", "message"),
    [
        ({"film/frame_12.jpg": ""}, ["12"], "lacks 1 of the 1 images"),
        ({"frame_12.jpg": "500"}, ["12"], "lacks 1 of the 1 images"),
        ({"1.jpg": "2", "2.jpg": "1"}, ["1", "2"], "1.jpg could be its 1 or its 2"),
        ({"1.jpg": "101", "2.jpg": "102"}, ["1", "2", "101"], "1.jpg could be its 1 or its 101"),
        ({"a/1.jpg": "", "b/1.jpg": ""}, ["1"], "1 could be a/1.jpg or b/1.jpg"),
        ({"a/1.jpg": "", "b/2.jpg": ""}, ["a/1.jpg", "2.jpg"], "call all of them in one way"),
    ],
)
def test_a_doubtful_match_is_refused(ids, known, message):
    with pytest.raises(InputError, match=message):
        match(ids, known)
