"""A table of word vectors, converted once and memory-mapped: a run reads only the rows of its own words."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets.cache import Arrays, cache_folder, cached_arrays
from viqar_eval.assets.digests import short

Vectors = NDArray[np.float32]
Block = tuple[Sequence[bytes], Vectors]
"""Some words in UTF-8, and a row for each."""

BLOCK_ROWS = 4096


class Summary(NamedTuple):
    digest: str
    """Of the words and the numbers, so the same whatever kind of file held them."""
    mean: Vectors
    mean_length: float


class WordVectors(Protocol):
    @property
    def summary(self) -> Summary: ...

    def vectors_of(self, words: Sequence[str]) -> Vectors:
        """A row for each word: zeros for a word that has no vector."""


@dataclass(frozen=True, eq=False)
class WordTable:
    """Words are found by a 64-bit hash, so opening a table of millions builds no dictionary."""

    vectors: Vectors
    summary: Summary
    sorted_hashes: NDArray[np.uint64]
    hash_rows: NDArray[np.intp]

    @classmethod
    def converted(cls, key: str, read: Callable[[], Iterable[Block]], title: str) -> "WordTable":
        """The table that `read` yields, which is called only if the cache has none under `key`."""
        arrays = cached_arrays(f"words-1/{key}", lambda: _convert(read()), f"Converting {title} (first use only)")
        summary = Summary(short(arrays["digest"].tobytes().hex()), arrays["mean"], float(arrays["mean_length"][0]))
        return cls(arrays["vectors"], summary, arrays["sorted_hashes"], arrays["hash_rows"])

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    def rows_of(self, words: Sequence[str]) -> NDArray[np.intp]:
        """Each word's row, or -1. A word that is listed twice has its first."""
        hashes = _hashes(word.encode(errors="surrogatepass") for word in words)
        places = np.searchsorted(self.sorted_hashes, hashes).clip(max=len(self.sorted_hashes) - 1)
        return np.where(self.sorted_hashes[places] == hashes, self.hash_rows[places], -1)

    def vectors_of(self, words: Sequence[str]) -> Vectors:
        rows = self.rows_of(words)
        vectors = self.vectors[rows]
        vectors[rows < 0] = 0
        return vectors


def in_blocks(words: Sequence[bytes], vectors: Sequence[Vectors] | Vectors) -> Iterable[Block]:
    for start in range(0, len(words), BLOCK_ROWS):
        yield words[start : start + BLOCK_ROWS], np.asarray(vectors[start : start + BLOCK_ROWS], np.float32)


def _hashes(words: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.blake2b(word, digest_size=8).digest() for word in words), "<u8")


def _convert(blocks: Iterable[Block]) -> Arrays:
    """The vectors pass through a temporary file, so that memory holds one block at a time."""
    hashes, sums, total_length = [], [], 0.0
    content = hashlib.sha256()
    with tempfile.TemporaryFile(dir=cache_folder()) as spool:
        for words, vectors in blocks:
            if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
                word = words[int(is_finite.argmin())].decode(errors="replace")
                raise ValueError(f"the vector of {word!r} is not finite")
            spool.write(packed := vectors.tobytes())
            content.update(packed)
            hashes.append(_hashes(words))
            sums.append(vectors.sum(axis=0, dtype=np.float64))
            total_length += np.linalg.norm(vectors, axis=1).sum(dtype=np.float64)
        if not total_length:
            raise ValueError("it holds no vectors")
        every_hash = np.concatenate(hashes)
        spool.flush()
        table = np.memmap(spool, np.float32, "r").reshape(len(every_hash), -1)
    content.update(every_hash.tobytes())
    order = np.argsort(every_hash, kind="stable")
    return {
        "vectors": table,
        "digest": np.frombuffer(content.digest(), np.uint8),
        "mean": (np.sum(sums, axis=0) / len(table)).astype(np.float32),
        "mean_length": np.array([total_length / len(table)]),
        "sorted_hashes": every_hash[order],
        "hash_rows": order,
    }
