"""The attention VQA model of the XQA paper (Ghosh, Burachas, Ray and Ziskind, 2019), its Figure 3.

An LSTM reads the question; its last state attends to the regions; the attended features and that state give a
sigmoid over the commonest answers. `ExplainingClassifier` adds what section S3 of the ViQAR paper tries.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pack_padded_sequence

from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.word_vectors import load_word_vectors
from viqar_eval.errors import InputError
from viqar_eval.model.config import Config, Widths
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.base import Card, ReferenceModel
from viqar_eval.model.network.batches import FeatureBatch
from viqar_eval.model.network.decoding import Found, search_decoder, training_drafts
from viqar_eval.model.network.viqar import Decoder, EncodedInputs, Inputs, Shared
from viqar_eval.model.network.vocabulary import common_words
from viqar_eval.model.responses import DecodedSentence, Response

QUESTION_WORDS = 15
GLIMPSES = 2

_ENOUGH_VOTES = 3
"""As in VQA's accuracy, an answer that three people gave is wholly right."""


class AnswerClassifier(ReferenceModel):
    fields: ClassVar[tuple[Field, ...]] = ("answer",)

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        config, region = card.config, self.widths.region
        self._numbers = {answer: number for number, answer in enumerate(card.answers)}
        self.embedding = nn.Embedding(len(card.words), config.embedding)
        self.reader = nn.LSTM(config.embedding, config.hidden)
        self.region_keys = nn.Linear(region, config.attention, bias=False)
        self.question_key = nn.Linear(config.hidden, config.attention)
        self.scores = nn.Linear(config.attention, GLIMPSES, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.hidden = nn.Linear(GLIMPSES * region + config.hidden, config.hidden)
        self.output = _answer_layer(config.hidden, len(card.answers))

    @classmethod
    def for_data(cls, config: Config, features: Features, items: Sequence[Item]) -> "AnswerClassifier":
        texts = (text for item in items for text in (item.question, *item.rationale * config.explains))
        words = common_words(texts, True, config.min_count)
        counts = Counter(answer for item in items for answer in item.answer)
        answers = [answer for answer, _ in counts.most_common(config.answers)]
        model = cls(Card(config, features.extraction, features.widths(config), words, answers))
        if config.word_vectors:
            vectors = torch.tensor(load_word_vectors(config.word_vectors).vectors_of(words))
            if (width := vectors.shape[1]) != config.embedding:
                raise InputError(f"{config.word_vectors} has {width} numbers a word; set embedding={width} too")
            is_known = vectors.any(1)
            model.embedding.weight.data[is_known] = vectors[is_known]
        return model

    @property
    def loss_names(self) -> list[str]:
        return ["answer"]

    def forward(self, batch: FeatureBatch, items: Sequence[Item], epoch: int) -> Tensor:
        joint, _ = self._join(batch)
        return self._loss(self.output(joint), items).unsqueeze(0)

    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]:
        joint, weights = self._join(batch)
        answers = self._answers(self.output(joint), weights, batch)
        return [Response([answer], boxes) for answer, boxes in zip(answers, batch.boxes, strict=True)]

    def _loss(self, logits: Tensor, items: Sequence[Item]) -> Tensor:
        targets = torch.zeros(logits.shape)
        for row, item in zip(targets.numpy(), items, strict=True):
            for answer, votes in Counter(item.answer).items():
                if answer in self._numbers:
                    row[self._numbers[answer]] = min(1, votes / min(_ENOUGH_VOTES, len(item.answer)))
        return binary_cross_entropy_with_logits(logits, targets.to(self.device), reduction="sum")

    def _answers(self, logits: Tensor, weights: Tensor, batch: FeatureBatch) -> list[DecodedSentence]:
        answers = [self.card.answers[number] for number in logits.argmax(1).tolist()]
        return [
            DecodedSentence(answer, [answer], attention[:, : len(boxes)])
            for answer, attention, boxes in zip(answers, weights.mean(1, True).cpu().numpy(), batch.boxes, strict=True)
        ]

    def _join(self, batch: FeatureBatch) -> tuple[Tensor, Tensor]:
        """The joint representation of image and question, and each glimpse's weights over the regions."""
        *_, regions, present = self.standardised(batch.inputs)
        words, lengths = self.vocabulary.encode(batch.questions, self.device, QUESTION_WORDS)
        embedded = self.dropout(self.embedding(words)).tanh()
        _, ((question,), _) = self.reader(pack_padded_sequence(embedded, lengths, True, enforce_sorted=False))
        keys = (self.region_keys(regions) + self.question_key(question).unsqueeze(1)).relu()
        weights = self.scores(keys).transpose(1, 2).masked_fill(~present.unsqueeze(1), -torch.inf).softmax(2)
        joint = torch.cat([(weights @ regions).flatten(1), question], 1)
        return self.dropout(self.hidden(self.dropout(joint)).relu()), weights


class ExplainingClassifier(AnswerClassifier):
    """A decoder writes the rationale from the joint representation, as in VQA-E (Li et al., 2018).

    With a refinement module, a second classifier reads that representation and the decoder's last state.
    """

    fields = FIELDS

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        hidden = card.config.hidden
        blind = replace(card.config, image=False, wiring="chained", explains=False, word_vectors=None)
        self.shared = Shared(blind, Widths(0, hidden), len(card.words))
        self.decoder = Decoder(blind, Widths(0, hidden), len(card.words), follows_another=False)
        self.refiner = None
        if card.config.refinements:
            layers = nn.Linear(3 * hidden, hidden), nn.ReLU(), self.dropout, _answer_layer(hidden, len(card.answers))
            self.refiner = nn.Sequential(*layers)

    @property
    def loss_names(self) -> list[str]:
        return ["answer 1", "rationale 1", *["answer 2"] * self.card.config.refinements]

    def forward(self, batch: FeatureBatch, items: Sequence[Item], epoch: int) -> Tensor:
        joint, _ = self._join(batch)
        truth = self.references(items, "rationale", epoch)
        drafts = training_drafts(
            self,
            self.card.config,
            epoch,
            [truth] if self.refiner else [],
            lambda: [self._write(self._join(batch)[0], beam=1)],
        )
        loss, state = self.decoder.teach(self.shared, self._encode(joint), [], truth, *drafts)
        refined = [self._loss(self.refiner(torch.cat([joint, state], 1)), items)] if self.refiner else []
        return torch.stack([self._loss(self.output(joint), items), loss, *refined])

    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]:
        joint, weights = self._join(batch)
        found = self._write(joint, beam)
        rationales = list(self.sentences(found, batch, rendering))
        stages = [self._answers(self.output(joint), weights, batch), rationales]
        if self.refiner:
            stages += [self._answers(self.refiner(torch.cat([joint, found.handed_on], 1)), weights, batch), rationales]
        return [Response(sentences, boxes) for boxes, *sentences in zip(batch.boxes, *stages, strict=True)]

    def _write(self, joint: Tensor, beam: int) -> Found:
        return search_decoder(self.decoder, self.shared, self._encode(joint), [], beam)

    def _encode(self, joint: Tensor) -> EncodedInputs:
        nothing = joint[:, :0]
        return self.shared.encode(Inputs(joint, nothing, nothing.unsqueeze(1), torch.ones_like(joint[:, :1]).bool()))


def _answer_layer(hidden: int, answers: int) -> nn.Linear:
    layer = nn.Linear(hidden, answers)
    # Start from "one answer in all is right", or the first epochs only learn to say no.
    nn.init.constant_(layer.bias, -math.log(answers))
    return layer
