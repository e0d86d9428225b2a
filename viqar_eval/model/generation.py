"""A checkpoint's predictions, from stored features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import torch

from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.device import in_batches, pick_device
from viqar_eval.errors import InputError
from viqar_eval.evaluation.results import Tabular
from viqar_eval.files import StrPath
from viqar_eval.model.checkpoint import load_model
from viqar_eval.model.features.folder import Features, image_name
from viqar_eval.model.network.base import ReferenceModel
from viqar_eval.model.network.batches import read_batch
from viqar_eval.model.responses import Response

MAX_BEAM = 64

_HYPOTHESES_AT_ONCE = 256


@dataclass(frozen=True, eq=False, repr=False)
class Generated(Tabular):
    responses: dict[str, Response]
    """By the question's id."""
    notes: list[str] = field(default_factory=list)

    def to_records(self, drafts: bool = False, attention: bool = False) -> list[dict[str, Any]]:
        """Predictions, as `score` takes them."""
        return [{"id": key, **each.to_record(drafts, attention)} for key, each in self.responses.items()]


def generate_with_checkpoint(
    questions: Sequence[Item],
    model: StrPath,
    features: StrPath,
    beam: int,
    rendering: Rendering,
    shuffle_images: bool,
    device: str,
) -> Generated:
    check_beam(beam)
    loaded, stored = load_model(model, pick_device(device)), Features(features)
    if shuffle_images and not loaded.card.config.image:
        raise InputError(f"{model} reads no image, so shuffling the images would change nothing")
    stored.require(questions, loaded.card.config)
    notes = loaded.card.check_fit(stored)
    responses = respond(loaded, stored, questions, beam, rendering, other_images(questions) if shuffle_images else None)
    return Generated({item.id: each for item, each in zip(questions, responses, strict=True)}, notes)


def check_beam(beam: int) -> None:
    if not 1 <= beam <= MAX_BEAM:
        raise InputError(f"beam must be from 1 to {MAX_BEAM}, not {beam}")


@torch.inference_mode()
def respond(
    model: ReferenceModel,
    features: Features,
    questions: Sequence[Item],
    beam: int = 1,
    rendering: Rendering | None = None,
    shown: Mapping[str, str] | None = None,
) -> list[Response]:
    """`shown` maps each image's name to the one to show in its place."""

    def work(batch: Sequence[Item]) -> list[Response]:
        images = [shown[image_name(question)] for question in batch] if shown else None
        responses = model.respond(
            read_batch(features, batch, model.card.config, images), beam, rendering or Rendering()
        )
        advance(len(batch))
        return responses

    with progress.task("Generating", len(questions)) as advance:
        return list(chain.from_iterable(in_batches(work, questions, _HYPOTHESES_AT_ONCE // beam)))


def other_images(questions: Sequence[Item]) -> dict[str, str]:
    """One random cycle through the images, so that none keeps its own."""
    names = np.random.default_rng(0).permutation(sorted({image_name(question) for question in questions})).tolist()
    if len(names) < 2:
        raise InputError("shuffling needs at least two images")
    return dict(zip(names, [*names[1:], names[0]], strict=True))
