"""What training and generation need of a model, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import msgspec
import torch
from torch import Tensor, nn

from viqar_eval.data.records import Field, Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError
from viqar_eval.model.batches import Batch
from viqar_eval.model.boxes import BOX
from viqar_eval.model.config import IMAGE_SETTINGS, Config, Extraction, Widths, differences
from viqar_eval.model.network import Inputs
from viqar_eval.model.responses import Response
from viqar_eval.model.standardiser import Standardiser
from viqar_eval.model.store import Features
from viqar_eval.model.vocabulary import Vocabulary


class Card(msgspec.Struct, frozen=True):
    """All that a checkpoint holds beside its weights."""

    config: Config
    extraction: Extraction
    widths: Widths
    words: list[str]
    answers: list[str] = []

    def check_fit(self, features: Features) -> list[str]:
        """Refuse features that are not of the kind it learnt from; note those that only cut the image otherwise."""
        config, ours, theirs = self.config, self.extraction, features.extraction
        harmless = ["image_size", *["regions"] * ("bottom-up" not in (ours.regions, theirs.regions))]
        ignored = ("captioner", *IMAGE_SETTINGS * (not config.image), *("text_encoder",) * (not self.widths.text))
        if changed := differences(ours, theirs, (*ignored, *harmless)):
            raise InputError(f"{features.folder} does not fit this model, whose features were made with {changed}")
        if (found := features.widths(config)) != self.widths:
            raise InputError(
                f"{features.folder} has {found.region} features a region and {found.text} a text; "
                f"this model reads {self.widths.region} and {self.widths.text}"
            )
        changed = differences(ours, theirs, ignored)
        return [f"the model learnt from features made with {changed}, so expect worse results"] if changed else []


class Model(nn.Module, ABC):
    fields: ClassVar[tuple[Field, ...]]
    """What it learns to give."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.vocabulary = Vocabulary(card.words, card.config.bare_words)
        config, widths = card.config, card.widths
        self.question_scale = Standardiser(widths.text, config.components)
        self.caption_scale = Standardiser(widths.text * config.caption, config.components)
        self.region_scale = Standardiser(widths.region, config.components, kept=BOX * config.box_geometry)
        self.widths = Widths(self.region_scale.width, self.question_scale.width)
        """Of the standardised inputs."""

    @classmethod
    @abstractmethod
    def for_data(cls, config: Config, features: Features, items: Sequence[Item]) -> "Model":
        """An untrained model with the vocabulary of these items."""

    @property
    @abstractmethod
    def loss_names(self) -> list[str]: ...

    @abstractmethod
    def forward(self, batch: Batch, items: Sequence[Item], epoch: int) -> Tensor:
        """Each loss, summed over the batch."""

    @abstractmethod
    def respond(self, batch: Batch, beam: int, rendering: Rendering) -> list[Response]: ...

    @property
    def device(self) -> torch.device:
        return self.region_scale.mean.device

    def fit_scales(self, sample: Inputs) -> None:
        self.question_scale.fit(sample.question)
        self.caption_scale.fit(sample.caption)
        self.region_scale.fit(sample.regions[sample.present])

    def standardised(self, inputs: Inputs) -> Inputs:
        question, caption = self.question_scale(inputs.question), self.caption_scale(inputs.caption)
        return Inputs(question, caption, self.region_scale(inputs.regions), inputs.present.to(self.device))
