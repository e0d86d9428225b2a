"""What training and generation need of a model, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import ClassVar

import msgspec
import torch
from torch import Tensor, nn

from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError
from viqar_eval.model.config import IMAGE_SETTINGS, Config, Extraction, Widths, differences
from viqar_eval.model.features.boxes import BOX
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.batches import FeatureBatch
from viqar_eval.model.network.decoding import Found
from viqar_eval.model.network.viqar import Decoder, Inputs
from viqar_eval.model.network.vocabulary import END, Sentences, Vocabulary
from viqar_eval.model.responses import DecodedSentence, Response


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


class ReferenceModel(nn.Module, ABC):
    fields: ClassVar[tuple[Field, ...]]
    """What it learns to give."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.vocabulary = Vocabulary(card.words, card.config.bare_words or card.config.wiring == "classifier")
        config, widths = card.config, card.widths
        self.question_scale = Standardiser(widths.text, config.components)
        self.caption_scale = Standardiser(widths.text * config.caption, config.components)
        self.region_scale = Standardiser(widths.region, config.components, kept=BOX * config.box_geometry)
        self.widths = Widths(self.region_scale.width, self.question_scale.width)
        """Of the standardised inputs."""

    @classmethod
    @abstractmethod
    def for_data(cls, config: Config, features: Features, items: Sequence[Item]) -> "ReferenceModel":
        """An untrained model with the vocabulary of these items."""

    @property
    @abstractmethod
    def loss_names(self) -> list[str]: ...

    @property
    def loss_weights(self) -> Tensor:
        """One for each of `loss_names`. Every refinement module has the weights of the first."""
        answer, rationale, *refined = self.card.config.loss_weights
        weights = [answer, rationale, *refined * self.card.config.refinements]
        return torch.tensor(weights[: len(self.loss_names)], device=self.device)

    @abstractmethod
    def forward(self, batch: FeatureBatch, items: Sequence[Item], epoch: int) -> Tensor:
        """Each loss, summed over the batch."""

    @abstractmethod
    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]: ...

    @property
    def device(self) -> torch.device:
        return self.region_scale.mean.device

    def references(self, items: Sequence[Item], field: Field, epoch: int) -> Sentences:
        """Where an item has several, the epochs take them in turn."""
        texts = (item.references(field) for item in items)
        return self.vocabulary.encode([each[epoch % len(each)] for each in texts], self.device)

    def sentences(self, found: Found, batch: FeatureBatch, rendering: Rendering) -> Iterator[DecodedSentence]:
        for numbers, attention, boxes in zip(
            found.words.tolist(), found.attention.cpu().numpy(), batch.boxes, strict=True
        ):
            words = [self.vocabulary.words[number] for number in numbers if number != END]
            yield DecodedSentence(rendering.text(words), words, attention[: len(words), : len(boxes)].copy())

    def initialise(self, sample: Inputs, items: Sequence[Item]) -> None:
        """Fit what is not left to gradients on a sample of the training questions."""
        self.question_scale.fit(sample.question)
        self.caption_scale.fit(sample.caption)
        self.region_scale.fit(sample.regions[sample.present])
        decoders = [each for each in self.modules() if isinstance(each, Decoder)]
        for decoder, field in zip(reversed(decoders), cycle(reversed(FIELDS))):  # The last writes a rationale.
            decoder.start_from_frequencies(self.references(items, field, epoch=0))

    def standardised(self, inputs: Inputs) -> Inputs:
        question, caption = self.question_scale(inputs.question), self.caption_scale(inputs.caption)
        return Inputs(question, caption, self.region_scale(inputs.regions), inputs.present.to(self.device))


_LEAST_SPREAD = 0.1
"""Of the mean spread. What barely varies in the sample must not be magnified without limit."""


class Standardiser(nn.Module):
    """Centres and scales each feature, and may then reduce all but the last `kept` to whitened components.

    BERT's vectors and a ResNet's lie in a narrow cone, which slows learning.
    """

    mean: Tensor
    scale: Tensor
    projection: Tensor | None

    def __init__(self, width: int, components: int | None = None, kept: int = 0) -> None:
        super().__init__()
        self._kept, self.width = kept, min(width, components + kept if components else width)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("projection", torch.zeros(width, self.width) if self.width < width else None)

    def fit(self, rows: Tensor) -> None:
        if not rows.numel():
            return
        spread, self.mean = torch.std_mean(rows.float(), 0, correction=0)
        self.scale = _inverse(spread)
        if self.projection is not None:
            reduced = ((rows - self.mean) * self.scale)[:, : len(self.mean) - self._kept]
            variances, directions = torch.linalg.eigh(reduced.T @ reduced / len(rows))
            largest = slice(self._kept - self.width, None)
            whitening = directions[:, largest] * _inverse(variances[largest].clamp(min=0).sqrt())
            self.projection = torch.block_diag(whitening, torch.eye(self._kept))

    def forward(self, values: Tensor) -> Tensor:
        values = (values.to(self.mean.device) - self.mean) * self.scale
        return values if self.projection is None else values @ self.projection


def _inverse(spread: Tensor) -> Tensor:
    return spread.clamp(min=_LEAST_SPREAD * float(spread.mean()) or 1.0).reciprocal()
