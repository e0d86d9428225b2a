"""The cosine of SkipThought vectors (Kiros et al., 2015): the last states of a forward and a bidirectional GRU."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viqar_eval.assets import sources
from viqar_eval.assets.digests import digest_of
from viqar_eval.assets.paths import local_path
from viqar_eval.encoders.word_table import Vectors, WordTable
from viqar_eval.errors import MissingError, first_few, require_extra
from viqar_eval.metrics.recurrent import RecurrentMetric
from viqar_eval.text.tokens import Tokens

if TYPE_CHECKING:
    from viqar_eval.encoders.skipthought import SkipThoughtEncoder

_FILES = [file.name for file in sources.SKIPTHOUGHT.files]


@dataclass(frozen=True)
class SkipThought(RecurrentMetric):
    name = "skipthought"
    summary = "Cosine of SkipThought vectors, from recurrent encoders"
    unknown_words = "all are read as UNK"

    model: str | None = None
    """A folder with a copy of the official files."""

    def fingerprint(self) -> Mapping[str, str]:
        return {"model": _digest(self._folder())}

    def word_table(self) -> WordTable:
        return self._encoder().uni.table

    def encode_words(self, sentences: list[list[str]]) -> Vectors:
        return np.asarray(self._encoder()(Tokens.of(sentences)))

    def _encoder(self) -> "SkipThoughtEncoder":
        folder = self._folder()
        from viqar_eval.encoders.skipthought import load_skipthought

        return load_skipthought(folder, _digest(folder), self.settings.device)

    def _folder(self) -> Path:
        require_extra("neural", "torch")
        if self.model is None:
            return sources.SKIPTHOUGHT.require("skipthought:model=FOLDER")
        folder = local_path(self.model)
        if absent := [name for name in _FILES if not (folder / name).is_file()]:
            raise MissingError(
                f"{self.model} lacks {first_few(absent)}: model= takes a folder of the official files, "
                "which `viqar-eval assets fetch skipthought` downloads"
            )
        return folder


def _digest(folder: Path) -> str:
    return digest_of(*(folder / name for name in _FILES))
