"""What `vectors=` can name: published vectors, a file, or `hf:MODEL`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any
from urllib.parse import quote

import numpy as np

from viqar_eval.assets import hub, sources
from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.digests import digest_of
from viqar_eval.assets.hub import HubModel
from viqar_eval.assets.paths import local_path
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.vector_files import VectorFile, read_vectors
from viqar_eval.encoders.word_table import Summary, Vectors, WordTable, WordVectors
from viqar_eval.errors import MissingError, did_you_mean, require_extra
from viqar_eval.text.ragged import Ragged

_REMEDY = "vectors= takes a GloVe, word2vec or fastText file"
# What the table is called in BERT's family, GPT-2, Llama, T5 and BART, and ModernBERT.
_TABLE_NAMES = tuple(
    f"{name}.weight" for name in ("word_embeddings", "wte", "embed_tokens", "shared", "tok_embeddings")
)


def load_word_vectors(name: str) -> WordVectors:
    if name.startswith(sources.HUB_PREFIX):
        return load_token_table(hub.fetch_model(name.removeprefix(sources.HUB_PREFIX)))
    return load_word_table(name)


def load_word_table(name: str) -> WordTable:
    file = _locate(name)
    with reading(name, _REMEDY):
        return _convert(file, digest_of(file.path))


@cache
def _convert(file: VectorFile, digest: str) -> WordTable:
    key = f"{digest}-{quote(file.member, safe='')}" if file.member else digest
    return WordTable.converted(key, lambda: read_vectors(file), file.member or file.path.name)


def _locate(name: str) -> VectorFile:
    if archive := sources.GLOVE.get(name):
        assert archive.filename
        try:
            folder, _ = archive.require()
        except MissingError as error:
            raise MissingError(f"{error}, as vectors=FOLDER/{archive.filename}/{name}.txt") from error
        return VectorFile(folder / archive.filename, f"{name}.txt")
    if name == sources.CRAWL.name:
        return VectorFile(sources.CRAWL.require("vectors=FILE") / sources.CRAWL.files[0].name)
    path = local_path(name)
    if path.is_file():
        return VectorFile(path)
    for parent in path.parents:
        if parent.suffix.lower() == ".zip" and parent.is_file():
            return VectorFile(parent, path.relative_to(parent).as_posix())
    if path.is_dir():
        raise MissingError(f"{name} is a folder: {_REMEDY}, or hf:FOLDER for a transformer's token table")
    hint = did_you_mean(name, [*sources.GLOVE, sources.CRAWL.name])
    raise MissingError(f"there is no file {name}{hint}: {_REMEDY}")


@dataclass(frozen=True, eq=False)
class TokenTable:
    """A transformer's table of token embeddings as word vectors: a word is the mean of its pieces."""

    vectors: Vectors
    summary: Summary
    tokeniser: Any
    prefix: str
    """Byte-level tokenisers tell the start of a word by the space before it."""
    unknown_piece: int

    def vectors_of(self, words: Sequence[str]) -> Vectors:
        spelt = [self.prefix + word.encode(errors="replace").decode() for word in words]
        encoded = [each.ids for each in self.tokeniser.encode_batch(spelt, add_special_tokens=False)]
        known: list[list[int]] = [[] if self.unknown_piece in pieces else pieces for pieces in encoded]
        pieces = Ragged.of(chain.from_iterable(known), map(len, known))
        means = np.zeros((len(words), self.vectors.shape[1]), np.float32)
        for length in np.unique(pieces.lengths[pieces.lengths > 0]):
            chosen = np.flatnonzero(pieces.lengths == length)
            means[chosen] = self.vectors[pieces.take(chosen).values.reshape(-1, length)].mean(axis=1)
        return means


@cache
def load_token_table(source: HubModel) -> TokenTable:
    """Only the first use imports torch and transformers."""
    require_extra("neural", "tokenizers", "torch", "transformers")
    from tokenizers import Tokenizer

    with reading(source.name, "vectors=hf: takes a model with a fast tokeniser and a table of token embeddings"):
        arrays = cached_arrays(
            f"tokens-1/{quote(source.identity, safe='')}",
            lambda: _extract(source),
            f"Extracting the token table of {source.name} (first use only)",
        )
    settings = arrays["tokeniser"].tobytes().decode()
    tokeniser = Tokenizer.from_str(settings)
    tokeniser.no_padding()
    tokeniser.no_truncation()
    prefix = " " if "ByteLevel" in json.dumps(json.loads(settings)["pre_tokenizer"]) else ""
    summary = Summary(source.identity, arrays["mean"], float(arrays["mean_length"][0]))
    return TokenTable(arrays["vectors"], summary, tokeniser, prefix, int(arrays["unknown_piece"][0]))


def _extract(source: HubModel) -> Arrays:
    from viqar_eval.encoders.pretrained import load_tokeniser
    from viqar_eval.encoders.weights import read_weights

    tokeniser = load_tokeniser(source)
    tables = [tensor for name, tensor in read_weights(source.folder).items() if name.endswith(_TABLE_NAMES)]
    if not tables:
        raise ValueError("it has no table of token embeddings")
    vectors = tables[0].float().numpy()
    if len(vectors) < len(tokeniser):
        raise ValueError(f"its tokeniser has {len(tokeniser):,} tokens, and its table {len(vectors):,} rows")
    vectors = vectors[: len(tokeniser)]  # Tables are often padded to a round size.
    return {
        "vectors": vectors,
        "mean": vectors.mean(axis=0, dtype=np.float64).astype(np.float32),
        "mean_length": np.linalg.norm(vectors, axis=1).mean(dtype=np.float64, keepdims=True),
        "tokeniser": np.frombuffer(tokeniser.backend_tokenizer.to_str().encode(), np.uint8),
        "unknown_piece": np.array([-1 if tokeniser.unk_token_id is None else tokeniser.unk_token_id]),
    }
