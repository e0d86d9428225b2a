"""The attention VQA model of the XQA paper (Ghosh, Burachas, Ray and Ziskind, 2019), its Figure 3.

An LSTM reads the question; its last state attends to the regions; the attended features and that state give a
sigmoid over the commonest answers.
"""

import math
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pack_padded_sequence

from viqar_eval.data.records import Item
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.word_vectors import load_word_vectors
from viqar_eval.errors import InputError
from viqar_eval.model.config import Config
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.base import Card, ReferenceModel
from viqar_eval.model.network.batches import FeatureBatch
from viqar_eval.model.network.vocabulary import Vocabulary, common_words
from viqar_eval.model.responses import DecodedSentence, Response

QUESTION_WORDS = 15
GLIMPSES = 2

_ENOUGH_VOTES = 3
"""As in VQA's accuracy, an answer that three people gave is wholly right."""


class AnswerClassifier(ReferenceModel):
    fields = ("answer",)

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        config, region = card.config, self.widths.region
        self.vocabulary = Vocabulary(card.words, bare=True)
        self._numbers = {answer: number for number, answer in enumerate(card.answers)}
        self.embedding = nn.Embedding(len(card.words), config.embedding)
        self.reader = nn.LSTM(config.embedding, config.hidden)
        self.region_keys = nn.Linear(region, config.attention, bias=False)
        self.question_key = nn.Linear(config.hidden, config.attention)
        self.scores = nn.Linear(config.attention, GLIMPSES, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.hidden = nn.Linear(GLIMPSES * region + config.hidden, config.hidden)
        self.output = nn.Linear(config.hidden, len(card.answers))
        # Start from "one answer in all is right", or the first epochs only learn to say no.
        nn.init.constant_(self.output.bias, -math.log(len(card.answers)))

    @classmethod
    def for_data(cls, config: Config, features: Features, items: Sequence[Item]) -> "AnswerClassifier":
        words = common_words((item.question for item in items), True, config.min_count)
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
        logits, _ = self._classify(batch)
        targets = torch.zeros(logits.shape)
        for row, item in zip(targets.numpy(), items, strict=True):
            for answer, votes in Counter(item.answer).items():
                if answer in self._numbers:
                    row[self._numbers[answer]] = min(1, votes / min(_ENOUGH_VOTES, len(item.answer)))
        return binary_cross_entropy_with_logits(logits, targets.to(self.device), reduction="sum").unsqueeze(0)

    def respond(self, batch: FeatureBatch, beam: int, rendering: Rendering) -> list[Response]:
        logits, weights = self._classify(batch)
        answers = [self.card.answers[number] for number in logits.argmax(1).tolist()]
        return [
            Response([DecodedSentence(answer, [answer], attention[:, : len(boxes)])], boxes)
            for answer, attention, boxes in zip(answers, weights.mean(1, True).cpu().numpy(), batch.boxes, strict=True)
        ]

    def _classify(self, batch: FeatureBatch) -> tuple[Tensor, Tensor]:
        """The logits, and each glimpse's weights over the regions."""
        *_, regions, present = self.standardised(batch.inputs)
        words, lengths = self.vocabulary.encode(batch.questions, self.device, QUESTION_WORDS)
        embedded = self.dropout(self.embedding(words)).tanh()
        _, ((question,), _) = self.reader(pack_padded_sequence(embedded, lengths, True, enforce_sorted=False))
        keys = (self.region_keys(regions) + self.question_key(question).unsqueeze(1)).relu()
        weights = self.scores(keys).transpose(1, 2).masked_fill(~present.unsqueeze(1), -torch.inf).softmax(2)
        joint = torch.cat([(weights @ regions).flatten(1), question], 1)
        return self.output(self.dropout(self.hidden(self.dropout(joint)).relu())), weights
