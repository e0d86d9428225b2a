"""Features as a network reads them: padded tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from viqar_eval.data.records import Item
from viqar_eval.model.config import Config
from viqar_eval.model.features.boxes import BOX, Array
from viqar_eval.model.features.folder import Features, image_name
from viqar_eval.model.network.viqar import Inputs


class FeatureBatch(NamedTuple):
    questions: Sequence[str]
    inputs: Inputs
    boxes: Sequence[Array]


def read_batch(
    features: Features, questions: Sequence[Item], config: Config, images: Sequence[str] | None = None
) -> FeatureBatch:
    """All that a model sees when it generates: no answer gets into it. `images` are shown in place of their own."""
    own, texts = list(map(image_name, questions)), [item.question for item in questions]
    return collate(
        texts,
        [features.texts[text] for text in texts] if config.wiring != "classifier" else [],
        [features.texts[features.caption(name)] for name in own] if config.caption else [],
        [features.regions[name] for name in images or own] if config.image else [],
        config,
    )


def collate(
    texts: Sequence[str], questions: Sequence[Array], captions: Sequence[Array], images: Sequence[Array], config: Config
) -> FeatureBatch:
    """Pad the images to the same number of regions. An input that the model does not read is an empty list."""
    rows = images or [np.zeros((1, 0), np.float16)] * len(texts)
    counts = torch.tensor([len(each) for each in rows])
    padded = np.zeros((len(rows), int(counts.max()), rows[0].shape[1]), np.float16)
    for target, each in zip(padded, rows, strict=True):
        target[: len(each)] = each
    regions = torch.from_numpy(padded if config.box_geometry else padded[..., :-BOX])
    question, caption = (
        torch.from_numpy(np.stack(each)) if each else torch.zeros(len(texts), 0) for each in (questions, captions)
    )
    inputs = Inputs(question, caption, regions, torch.arange(padded.shape[1]) < counts.unsqueeze(1))
    boxes = [each[:, -BOX:].astype(np.float32) for each in images] or [np.zeros((0, BOX), np.float32)] * len(texts)
    return FeatureBatch(texts, inputs, boxes)
