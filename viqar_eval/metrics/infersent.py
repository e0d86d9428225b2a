"""The cosine of InferSent vectors (Conneau et al., 2017): a max-pooled bidirectional LSTM over word vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from viqar_eval.assets import sources
from viqar_eval.assets.digests import digest_of
from viqar_eval.assets.paths import local_path
from viqar_eval.encoders.word_table import Vectors, WordTable
from viqar_eval.encoders.word_vectors import load_word_table
from viqar_eval.errors import MissingError, require_extra
from viqar_eval.metrics.recurrent import RecurrentMetric
from viqar_eval.text.tokens import Tokens


class _Release(NamedTuple):
    vectors: str
    opening: str
    closing: str


_VERSIONS = {1: _Release("glove.840B.300d", "<s>", "</s>"), 2: _Release(sources.CRAWL.name, "<p>", "</p>")}
_NO_WORD = ""
"""Stands for a whole sentence that has no vectors, and has one of zeros."""


@dataclass(frozen=True)
class InferSent(RecurrentMetric):
    name = "infersent"
    summary = "Cosine of InferSent vectors, from a bidirectional LSTM"
    unknown_words = "they are dropped"

    version: Literal[1, 2] = 1
    """It sets the tokens, and the defaults of the other options."""
    model: str | None = None
    """A copy of infersent1.pkl or infersent2.pkl."""
    vectors: str | None = None
    """A copy of the word vectors that the model was trained with."""

    def fingerprint(self) -> Mapping[str, str]:
        return {"model": digest_of(self._weights()), "vectors": self.word_table().summary.digest}

    def word_table(self) -> WordTable:
        return load_word_table(self.vectors or _VERSIONS[self.version].vectors)

    def tokenise(self, text: str) -> list[str]:
        """Version 2 was trained on `don 't`, and turns NLTK's `do n't` into that unless it ends the text."""
        words = super().tokenise(text)
        return " ".join(words).replace(" n't ", "n 't ").split() if self.version == 2 else words

    def encode_words(self, sentences: list[list[str]]) -> Vectors:
        from viqar_eval.encoders.infersent import load_infersent

        encoder, table = load_infersent(self._weights(), self.settings.device), self.word_table()
        if encoder.word_width != table.width:
            raise MissingError(
                f"the model reads word vectors of {encoder.word_width} dimensions, not {table.width}: "
                "give vectors= those that it was trained with"
            )
        _, opening, closing = _VERSIONS[self.version]
        words = list({opening, closing}.union(*sentences))
        known = {words[index] for index in np.flatnonzero(table.rows_of(words) >= 0)}
        kept = ([word for word in (opening, *sentence, closing) if word in known] for sentence in sentences)
        tokens = Tokens.of(sentence or [_NO_WORD] for sentence in kept)
        return np.asarray(encoder(table.vectors_of(tokens.words), tokens.sentences))

    def _weights(self) -> Path:
        require_extra("neural", "torch")
        if self.model is None:
            official = sources.INFERSENT[self.version]
            with_vectors = None if self.vectors else f"infersent:version={self.version}"
            return official.require("infersent:model=FILE", with_vectors) / official.files[0].name
        path = local_path(self.model)
        if not path.is_file():
            raise MissingError(f"there is no file {self.model}: model= takes a copy of infersent{self.version}.pkl")
        # The two files have the same shapes, so the wrong version would give plausible, wrong scores.
        for number, official in sources.INFERSENT.items():
            if path.name == official.files[0].name and number != self.version:
                raise MissingError(f"{path.name} is not the model of version {self.version}: give version={number}")
        return path
