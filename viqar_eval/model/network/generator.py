"""The ViQAR network with its vocabulary: from texts to losses, and from features to texts."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.model.config import Config
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.base import Card, ReferenceModel
from viqar_eval.model.network.batches import FeatureBatch
from viqar_eval.model.network.decoding import search, training_drafts
from viqar_eval.model.network.viqar import ViqarNetwork
from viqar_eval.model.network.vocabulary import common_words
from viqar_eval.model.responses import Response


class Generator(ReferenceModel):
    fields = FIELDS

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.network = ViqarNetwork(card.config, self.widths, len(card.words))

    @classmethod
    def for_data(cls, config: Config, features: Features, items: Sequence[Item]) -> "Generator":
        texts = (text for item in items for text in item.answer + item.rationale)
        words = common_words(texts, config.bare_words, config.min_count)
        return cls(Card(config, features.extraction, features.widths(config), words))

    @property
    def loss_names(self) -> list[str]:
        return [f"{field} {number + 1}" for number in range(1 + self.card.config.refinements) for field in FIELDS]

    def forward(self, batch: FeatureBatch, items: Sequence[Item], epoch: int) -> Tensor:
        inputs, network = self.standardised(batch.inputs), self.network
        truths = [self.references(items, field, epoch) for field in FIELDS]
        followed = (truths * len(network.decoders))[: len(network.decoders) - 1] if network.is_chained else []
        write = partial(search, network, inputs, beam=1, decoders=len(followed))
        losses: Tensor = network(inputs, *truths, training_drafts(self, self.card.config, epoch, followed, write))
        return losses

    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]:
        found = search(self.network, self.standardised(batch.inputs), beam)
        by_decoder = [self.sentences(each, batch, rendering) for each in found]
        return [Response(sentences, boxes) for boxes, *sentences in zip(batch.boxes, *by_decoder, strict=True)]
