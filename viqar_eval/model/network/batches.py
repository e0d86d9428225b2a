"""Features as a network reads them: padded tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from viqar_eval.model.config import Config
from viqar_eval.model.features.boxes import BOX, Array
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.viqar import Inputs
from viqar_eval.model.questions import Question


class FeatureBatch(NamedTuple):
    questions: Sequence[str]
    inputs: Inputs
    boxes: Sequence[Array]


def read_batch(
    features: Features, questions: Sequence[Question], config: Config, images: Sequence[str] | None = None
) -> FeatureBatch:
    """`images` names the pictures to show in place of the questions' own."""
    own = [question.picture.name for question in questions]
    return collate(
        [question.text for question in questions],
        [features.texts[question.text] for question in questions] if config.wiring != "classifier" else [],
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
