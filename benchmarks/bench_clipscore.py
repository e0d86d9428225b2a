"""`clipscore` beside torchmetrics' CLIPScore, with five texts for each image. It needs `pip install torchmetrics`.

Both run CLIP ViT-B/32 with the same random weights, on the CPU, from image files to scores. Neither loads it in the
time that is measured. The texts are synthetic.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from harness import Result, seconds
from PIL import Image
from random_models import write_clip
from workloads import synthetic_pairs

from viqar_eval.data.records import Item
from viqar_eval.encoders.memo import RECENT
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.clipscore import PREFIX, WEIGHT, ClipScore

IMAGES, TEXTS_PER_IMAGE, PEER_BATCH = 100, 5, 50


class PlainFeatures(transformers.CLIPModel):
    """torchmetrics expects the tensors that transformers 4 returned."""

    def get_image_features(self, *inputs):
        return super().get_image_features(*inputs).pooler_output

    def get_text_features(self, *inputs):
        return super().get_text_features(*inputs).pooler_output


def run(data: Path | None, count: int = IMAGES) -> Iterator[Result]:
    from torchmetrics.multimodal import CLIPScore

    texts, references = synthetic_pairs(count * TEXTS_PER_IMAGE)
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, VIQAR_EVAL_STORE="off"):
        folder = write_clip(Path(name), [PREFIX, *texts])
        images = data / "images" / "vqax" if data else write_noise(folder / "images", count)
        paths = [path for path in sorted(images.glob("*.jpg"))[:count] for _ in range(TEXTS_PER_IMAGE)]
        metric = ClipScore(name, settings=Settings(device="cpu", images=str(images)))
        peer = CLIPScore(
            lambda: (PlainFeatures.from_pretrained(name), transformers.CLIPProcessor.from_pretrained(name))
        )
        found = {}

        def ours(size: int) -> None:
            RECENT.clear()
            batch = Batch.of(texts[:size], references[:size], [Item("", image=path.name) for path in paths[:size]])
            found["ours"] = metric.finalize(metric.measure(batch, None).sum(axis=0))

        @torch.inference_mode()
        def theirs(size: int) -> None:
            peer.reset()
            for start in range(0, size, PEER_BATCH):
                block = slice(start, min(size, start + PEER_BATCH))
                pixels = {path: torch.tensor(np.array(Image.open(path).convert("RGB"))) for path in set(paths[block])}
                peer.update(
                    [pixels[path].permute(2, 0, 1) for path in paths[block]], [PREFIX + t for t in texts[block]]
                )
            found["theirs"] = float(peer.compute()) / 100 * WEIGHT

        ours(1), theirs(1)
        times = seconds(lambda: ours(len(texts))), seconds(lambda: theirs(len(texts)))
    remark = f"{found['ours']:.6f} against {found['theirs']:.6f}"
    yield Result(f"clipscore, {count} images, {len(texts)} texts", times[0], "torchmetrics", times[1], remark)


def write_noise(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        pixels = np.random.default_rng(number).integers(0, 256, (480, 640, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
    return folder
