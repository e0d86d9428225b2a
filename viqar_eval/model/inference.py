"""One image and one question, with no stored features."""

from dataclasses import replace
from functools import cached_property
from os import fspath
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.chat.answering import answer_questions, built_in_template, fill
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.images import ShownImage
from viqar_eval.data.images import ImageLike, load_image
from viqar_eval.data.records import Item
from viqar_eval.data.replies import read_reply
from viqar_eval.data.values import BadValueError, as_text
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.device import pick_device
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath
from viqar_eval.model.checkpoint import load_model
from viqar_eval.model.features.boxes import Array, grid_boxes, region_boxes
from viqar_eval.model.features.encoders import Backbone, TextEncoder
from viqar_eval.model.generation import check_beam
from viqar_eval.model.network.batches import collate
from viqar_eval.model.responses import DecodedSentence, Response
from viqar_eval.model.vlm import VisionLanguageModel


def ask(
    model: StrPath,
    image: ImageLike,
    question: str,
    caption: str | None = None,
    *,
    beam: int = 1,
    device: str = "auto",
) -> Response:
    """The answer, the rationale and the heat map of a checkpoint of either kind; or the texts of `hf:NAME`."""
    try:
        question, caption = as_text(question), as_text(caption)  # As they would be read from a file.
    except BadValueError as error:
        raise InputError(f"the question or the caption {error}") from error
    if not question:
        raise InputError("the question is empty")
    if not fspath(model).startswith(HUB_PREFIX):
        return Predictor(model, device).ask(image, question, caption, beam=beam)
    if caption or beam != 1:
        raise InputError("a caption and a beam are for a checkpoint, not for a hub model")
    item = Item("", question=question)
    with TemporaryDirectory() as folder:  # The client knows an image by its file.
        load_image(image).save(path := Path(folder, "image.png"))
        text, shown = fill(built_in_template(item), item), ShownImage(path)
        (completion,) = answer_questions(ChatModel(fspath(model)), [item], [text], [shown], True, device)
    if completion.is_lost:
        raise InputError(str(completion.problem))
    sentences = list(map(DecodedSentence, read_reply(completion.text, item)[:2]))
    return Response(sentences, notes=tuple(filter(None, [completion.problem])))


class Predictor:
    """A checkpoint and the hub models that made its features, loaded once."""

    def __init__(self, model: StrPath, device: str = "auto") -> None:
        self._device = pick_device(device)
        self._model = load_model(model, self._device)
        self._config, self._extraction = self._model.card.config, self._model.card.extraction
        if self._config.image and self._extraction.regions == "bottom-up":
            raise InputError(f"{model} reads bottom-up features, which only their detector can make for a new image")

    @torch.inference_mode()
    def ask(self, image: ImageLike, question: str, caption: str | None = None, *, beam: int = 1) -> Response:
        """A model that learnt from boxes takes them from VCR's JSON file beside the image."""
        check_beam(beam)
        config, picture = self._config, load_image(image)
        notes = ["this model reads no caption"] if caption and not config.caption else []
        captions = self._text_encoder.vectors([caption or self._caption(picture, notes)]) if config.caption else []
        questions = self._text_encoder.vectors([question]) if self._model.card.widths.text else []
        regions = []
        if config.image:
            regions = self._backbone.regions([self._backbone.pixels(picture)], [self._boxes(image, notes)])
        (response,) = self._model.respond(collate([question], questions, captions, regions, config), beam, Rendering())
        return replace(response, notes=tuple(notes))

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(self._extraction, self._device)

    @cached_property
    def _text_encoder(self) -> TextEncoder:
        return TextEncoder(self._extraction.text_encoder, self._device)

    @cached_property
    def _captioner(self) -> VisionLanguageModel:
        if not self._extraction.captioner:
            raise InputError("this model reads a caption of the image: give one, or use a model of the variant q+i")
        return VisionLanguageModel(self._extraction.captioner, str(self._device))

    def _caption(self, picture: Image.Image, notes: list[str]) -> str:
        (caption,) = self._captioner.captions([picture])
        notes.append(f"{self._extraction.captioner} wrote the caption: {caption}")
        return caption

    def _boxes(self, image: ImageLike, notes: list[str]) -> Array:
        if self._extraction.regions == "boxes":
            if not isinstance(image, Image.Image) and (path := Path(image).with_suffix(".json")).is_file():
                return region_boxes(path)
            notes.append("this model learnt from boxes; with no JSON file of them beside the image, it got a grid")
        return grid_boxes()
