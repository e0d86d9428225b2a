"""Against the definition, run on transformers' own models one text at a time."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from random_models import write_clip

from viqar_eval.data.records import Item
from viqar_eval.errors import InputError
from viqar_eval.evaluation.executors import Executor
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.clipscore import ClipScore, RefClipScore

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = ["A man rides a horse.", "two dogs", "a red bus " * 40, "the sky is grey", "Two dogs <|endoftext|> play"]
REFERENCES = [["a horse", "a man on a beach"], ["a cat"], ["a bus"], ["the sky is grey"], ["a cat"]]
SIGLIP = "google/siglip-base-patch16-224"


@pytest.fixture(scope="module")
def random_clip(tmp_path_factory):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    return write_clip(tmp_path_factory.mktemp("clip"), ["A photo depicts", *TEXTS[:4]], **sizes)


@pytest.fixture
def items(tmp_path):
    """Five items about three images, two of which have the same content."""
    noise = np.random.default_rng(list(tmp_path.name.encode()))
    for name, shape in {"0.png": (60, 90, 3), "1.png": (300, 250, 3)}.items():
        Image.fromarray(noise.integers(0, 256, shape, np.uint8)).save(tmp_path / name)
    shutil.copy(tmp_path / "0.png", tmp_path / "2.png")
    return [Item(str(index), image=f"{index % 3}.png") for index in range(5)]


def rows(kind, model, folder, texts, references, items):
    metric = kind(str(model), settings=Settings(images=str(folder), device="cpu"))
    batch = Batch.of(texts, references, items)
    return Executor().rows(metric, batch, batch, "").values


@torch.no_grad()
def by_definition(model, processor, path, text, references, **options):
    texts = [f"A photo depicts {each}" for each in [text, *references]]
    pixels = processor.image_processor(Image.open(path), return_tensors="pt")
    options |= {"truncation": True, "split_special_tokens": True, "return_tensors": "pt"}
    outputs = [model(**processor.tokenizer([each], **options), **pixels) for each in texts]
    clip = 2.5 * max(0, float(outputs[0].image_embeds[0] @ outputs[0].text_embeds[0]))
    best = max(0, *(float(outputs[0].text_embeds[0] @ each.text_embeds[0]) for each in outputs[1:]))
    return clip, 2 * clip * best / (clip + best)


def test_equals_the_definition_on_random_weights(random_clip, tmp_path, items):
    model, processor = (
        kind.from_pretrained(random_clip) for kind in (transformers.CLIPModel, transformers.CLIPProcessor)
    )
    entries = zip(items, TEXTS, REFERENCES, strict=True)
    expected = [by_definition(model, processor, tmp_path / item.image, *rest, max_length=77) for item, *rest in entries]
    found = [rows(kind, random_clip, tmp_path, TEXTS, REFERENCES, items) for kind in (ClipScore, RefClipScore)]
    np.testing.assert_allclose(np.column_stack([each[:, 1] for each in found]), expected, atol=1e-5)
    assert np.min(expected) > 0 and np.std(expected, axis=0).min() > 1e-2
    assert ClipScore().notes(found[0].sum(axis=0)) == ["1 item has a text that was cut to the model's length limit"]


def test_each_image_is_encoded_once_for_both_metrics(random_clip, tmp_path, items, monkeypatch):
    encode, seen = transformers.models.clip.modeling_clip.CLIPVisionEmbeddings.forward, []

    def counting(layer, pixel_values, **options):
        seen.extend(pixel_values)
        return encode(layer, pixel_values, **options)

    monkeypatch.setattr(transformers.models.clip.modeling_clip.CLIPVisionEmbeddings, "forward", counting)
    for kind in (ClipScore, RefClipScore):
        rows(kind, random_clip, tmp_path, TEXTS, REFERENCES, items)
    assert len(seen) == 2


@pytest.mark.parametrize("kind", [ClipScore, RefClipScore])
def test_an_item_without_an_image_is_left_out_and_a_lost_image_is_refused(kind, random_clip, tmp_path, items):
    found = rows(kind, random_clip, tmp_path, TEXTS[:2], REFERENCES[:2], [items[0], Item("none")])
    assert found[0, 1] > 0 and not found[1].any()
    with pytest.raises(InputError, match=r"no image in the folder: lost\.png"):
        rows(kind, random_clip, tmp_path, TEXTS[:1], REFERENCES[:1], [Item("1", image="lost.png")])


def test_other_models_are_refused(small_bert, tmp_path, items):
    with pytest.raises(InputError, match="give a CLIP or a SigLIP model"):
        rows(ClipScore, small_bert, tmp_path, TEXTS, REFERENCES, items)


@pytest.mark.slow
def test_siglip_equals_the_definition_and_prefers_an_images_own_rationale(shared):
    folder = shared / "data" / "images"
    records = [json.loads(line) for line in (folder / "items.jsonl").read_text("utf-8").splitlines()]
    records = [each for each in records if each["dataset"] == "vqax"][::25]
    items, own = [Item(each["id"], image=each["image"]) for each in records], [each["rationale"] for each in records]
    others = [[text] for text in np.roll(own, 1).tolist()]
    found = rows(ClipScore, SIGLIP, folder, own, others, items)[:, 1]
    assert np.mean(found > rows(ClipScore, SIGLIP, folder, [text for (text,) in others], others, items)[:, 1]) > 0.7

    model, processor = (kind.from_pretrained(SIGLIP) for kind in (transformers.AutoModel, transformers.AutoProcessor))
    best = int(found.argmax())
    clip, ref = by_definition(
        model, processor, folder / items[best].image, own[best], others[best], padding="max_length"
    )
    assert found[best] == pytest.approx(clip, abs=1e-5)
    assert rows(RefClipScore, SIGLIP, folder, own, others, items)[best, 1] == pytest.approx(ref, abs=1e-5)
