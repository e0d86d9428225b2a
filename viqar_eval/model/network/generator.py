"""The ViQAR network with its vocabulary: from texts to losses, and from features to texts."""

from collections.abc import Sequence

from torch import Tensor

from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.model.config import Config
from viqar_eval.model.features.boxes import Array
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.base import Card, ReferenceModel
from viqar_eval.model.network.batches import FeatureBatch
from viqar_eval.model.network.decoding import search
from viqar_eval.model.network.viqar import ViqarNetwork
from viqar_eval.model.network.vocabulary import END, common_words
from viqar_eval.model.responses import DecodedSentence, Response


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
        """Where an item has several references, the epochs take them in turn."""
        references = ([item.references(field) for item in items] for field in FIELDS)
        truths = (
            self.vocabulary.encode([texts[epoch % len(texts)] for texts in each], self.device) for each in references
        )
        losses: Tensor = self.network(self.standardised(batch.inputs), *truths)
        return losses

    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]:
        def sentence(numbers: list[int], attention: Array, boxes: Array) -> DecodedSentence:
            words = [self.vocabulary.words[number] for number in numbers if number != END]
            return DecodedSentence(rendering.text(words), words, attention[: len(words), : len(boxes)].copy())

        by_decoder = [
            map(sentence, found.words.tolist(), found.attention.cpu().numpy(), batch.boxes)
            for found in search(self.network, self.standardised(batch.inputs), beam)
        ]
        return [Response(sentences, boxes) for boxes, *sentences in zip(batch.boxes, *by_decoder, strict=True)]
