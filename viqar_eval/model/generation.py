"""`model generate`: predictions for a file of questions."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from os import fspath
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.images import load_image
from viqar_eval.data.records import Item
from viqar_eval.data.references import References, read_questions
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.device import in_batches, pick_device
from viqar_eval.errors import InputError
from viqar_eval.evaluation.results import Tabular
from viqar_eval.files import PREDICTIONS_FILE, StrPath, atomic_write, check_outputs
from viqar_eval.model.checkpoint import LATEST, best_path, load_model
from viqar_eval.model.features.folder import MANIFEST, Features, image_name
from viqar_eval.model.features.images import check_images, image_files
from viqar_eval.model.network.base import ReferenceModel
from viqar_eval.model.network.batches import read_batch
from viqar_eval.model.network.vocabulary import split
from viqar_eval.model.responses import DecodedSentence, Response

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


def generate(
    questions: StrPath,
    model: StrPath,
    features: StrPath | None = None,
    output: StrPath | None = None,
    *,
    images: StrPath | None = None,
    where: Mapping[str, str] | None = None,
    dataset: str | None = None,
    beam: int = 1,
    protocol: Literal["coco", "nlg-eval"] = "coco",
    drafts: bool = False,
    attention: bool = False,
    shuffle_images: bool = False,
    device: str = "auto",
) -> Generated:
    """Answer each question and say why. Any answers in the file are never read.

    Args:
        questions: A file of VCR, of Visual7W, or of records with a `question` and an `image`.
        model: A folder of `train`, or `hf:NAME` for a vision-language model.
        features: A folder of `extract_features`; a vision-language model reads the images instead.
        output: A predictions file to write.
        images: The folder that the image names start from.
        where: Keep only the questions with these values.
        dataset: The name of their dataset, if it is not to be recognised.
        beam: 1 is greedy search.
        protocol: The one that will score the texts: `nlg-eval` wants a space between all tokens, as VCR has.
        drafts: Also write the texts from before each refinement.
        attention: Also write each word's weights over the regions.
        shuffle_images: A control: give each question the regions of another image.
        device: Where the model runs.
    """
    check_beam(beam)
    if protocol not in ("coco", "nlg-eval"):
        raise InputError(f"protocol must be coco or nlg-eval, not {protocol!r}")
    inputs = [questions, best_path(model), Path(model, LATEST), features and Path(features, MANIFEST)]
    check_outputs([(output, PREDICTIONS_FILE)], inputs)
    read = read_questions(questions, where=where, dataset=dataset)
    asked = read.items
    if fspath(model).startswith(HUB_PREFIX):
        if beam > 1 or drafts or attention or shuffle_images:
            raise InputError("beam, drafts, attention and shuffle_images are for a checkpoint, not for a hub model")
        generated = Generated(_ask_hub_model(fspath(model), read, images, device, is_spaced=protocol == "nlg-eval"))
    elif features is None:
        raise InputError("give --features, the folder that `viqar-eval model features` made for these questions")
    else:
        loaded, stored = load_model(model, pick_device(device)), Features(features)
        stored.require(asked, loaded.card.config)
        notes = loaded.card.check_fit(stored)
        shown = other_images(asked) if shuffle_images else None
        responses = respond(loaded, stored, asked, beam, Rendering(natural=protocol == "coco"), shown)
        generated = Generated({item.id: each for item, each in zip(asked, responses, strict=True)}, notes)
    if output:
        with atomic_write(output) as stream:
            for key, each in generated.responses.items():
                stream.write(msgspec.json.encode({"id": key, **each.to_record(drafts, attention)}) + b"\n")
    return generated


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


def _ask_hub_model(
    name: str, read: References, images: StrPath | None, device: str, is_spaced: bool
) -> dict[str, Response]:
    """Each reply takes seconds, so it is cached: a run that is killed loses one."""
    from viqar_eval.model.vlm import PROMPTS, VisionLanguageModel

    questions, files = read.items, {each.name: each for each in image_files(read, images)}
    check_images(list(files.values()), with_boxes=False)
    model, responses = VisionLanguageModel(name, device), {}
    with progress.task(f"Asking {model.source.name}", len(questions)) as advance:
        for question in questions:
            asked = msgspec.json.encode([model.source.identity, PROMPTS, question.question])
            path = (
                cache_folder("replies-1")
                / hashlib.sha256(asked + files[image_name(question)].path.read_bytes()).hexdigest()
            )
            if not path.exists():
                reply = model.answer_and_reason(load_image(files[image_name(question)].path), question.question)
                with atomic_write(path) as stream:
                    stream.write("\n".join(reply).encode())
            texts = path.read_bytes().decode().split("\n")
            responses[question.id] = Response(
                [DecodedSentence(" ".join(split(each)) if is_spaced else each) for each in texts]
            )
            advance(1)
    return responses
