"""Reading the files of GloVe, word2vec and fastText. A file that cannot be read raises `ValueError`."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from viqar_eval.assets.hub import silenced
from viqar_eval.encoders.word_table import BLOCK_ROWS, Block, Vectors, in_blocks
from viqar_eval.errors import counted, first_few, require_extra

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_PICKLE_START = b"\x80"
_HEADER = re.compile(rb"\s*(\d+)\s+([1-9]\d*)\s*")
_PRINTABLE = re.compile(rb"[\t -~]+")
_NUMBER = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d+)?")
_FRACTION = re.compile(rb"[-+]?\d+(\.\d+|(\.\d+)?[eE][-+]?\d+)")
_SPACES = re.compile(rb"  +")
_LONGEST_LINE = 1 << 20


class VectorFile(NamedTuple):
    path: Path
    member: str | None = None
    """Its name inside a zip archive that holds several files."""


def read_vectors(file: VectorFile) -> Iterator[Block]:
    """The kind of file is told from its content."""
    with _open(file) as stream:
        first = stream.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
        second = stream.readline(_LONGEST_LINE)
        header = _HEADER.fullmatch(first)
        if first.startswith(_PICKLE_START):
            raise ValueError("it is a pickle, which can run code; export it with gensim's save_word2vec_format")
        if first.startswith(_FASTTEXT_MAGIC):
            yield from _read_binary(file.path, is_fasttext=True)
        elif header is None:
            yield from _read_text(enumerate(chain([first, second], stream), 1))
        elif _is_text(second, width=int(header[2])):
            yield from _read_text(enumerate(chain([second], stream), 2), int(header[1]), int(header[2]))
        else:
            yield from _read_binary(file.path, is_fasttext=False)


@contextmanager
def _open(file: VectorFile) -> Iterator[IO[bytes]]:
    if (suffix := file.path.suffix.lower()) != ".zip":
        with _OPENERS.get(suffix, open)(file.path, "rb") as stream:
            yield stream
        return
    with zipfile.ZipFile(file.path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        member = names[0] if file.member is None and len(names) == 1 else file.member
        if member is None or member not in names:
            raise ValueError(f"name one of its files as {file.path.name}/FILE; it holds {first_few(names)}")
        with archive.open(member) as stream:
            yield stream


def _is_text(line: bytes, width: int) -> bool:
    """In word2vec's binary format, raw floats follow the word."""
    numbers = b" ".join(line.split()[1:])
    return not line.strip() or (len(numbers) >= min(width, 8) and _PRINTABLE.fullmatch(numbers) is not None)


def _read_binary(path: Path, is_fasttext: bool) -> Iterable[Block]:
    if path.suffix.lower() == ".zip":
        raise ValueError("a binary file cannot be read inside a zip archive; unzip it")
    require_extra("gensim", "gensim")
    from gensim.models import KeyedVectors, fasttext

    with silenced("gensim"):
        name = str(path.absolute())
        if is_fasttext:
            model = fasttext.load_facebook_vectors(name)
        else:  # word2vec's tool cuts long words in the middle of a character.
            model = KeyedVectors.load_word2vec_format(name, binary=True, unicode_errors="replace")
    listed = [word.encode() for word in model.index_to_key if word is not None]  # gensim pads for repeated words.
    return in_blocks(listed, model.vectors[: len(listed)])


def _read_text(lines: Iterator[tuple[int, bytes]], count: int | None = None, width: int = 0) -> Iterator[Block]:
    """Not through gensim, which is ten times slower here and stops at glove.840B's words with spaces in them."""
    filled = ((number, _single_spaced(line)) for number, line in lines if line.strip())
    found = 0
    while block := list(islice(filled, BLOCK_ROWS)):
        width = width or _width(block[0][1])
        words, numbers = zip(*(_split(number, line, width) for number, line in block), strict=True)
        try:
            vectors = _parse(numbers)
        except ValueError:
            number = next(number for (number, _), row in zip(block, numbers, strict=True) if not _is_numbers(row))
            raise _misshapen(number, width) from None
        if not found and all(not word or _FRACTION.fullmatch(word) for word in words):
            raise ValueError("it holds numbers alone; each line must start with its word")
        found += len(words)
        yield words, vectors
    if count not in (None, found):
        raise ValueError(f"its first line promises {count:,} vectors, and it holds {found:,}")


def _single_spaced(line: bytes) -> bytes:
    line = line.replace(b"\t", b" ").rstrip()
    return _SPACES.sub(b" ", line) if b"  " in line else line


def _width(line: bytes) -> int:
    """How many numbers follow the word."""
    return max(1, len(list(takewhile(_NUMBER.fullmatch, reversed(line.split(b" ")[1:])))))


def _split(number: int, line: bytes, width: int) -> tuple[bytes, bytes]:
    """The word, which may have spaces in it, and its numbers."""
    spaces_in_word = line.count(b" ") - width
    *parts, numbers = line.split(b" ", spaces_in_word + 1)
    word = b" ".join(parts).lstrip(b" ")
    if spaces_in_word < 0 or b"\r" in word.strip() or (b" " in word and _FRACTION.fullmatch(parts[-1])):
        raise _misshapen(number, width)
    return word, numbers


def _parse(rows: Iterable[bytes]) -> Vectors:
    import pandas as pd  # Its parser is three times as fast as numpy's.

    text = io.BytesIO(b"\n".join(rows))
    frame = pd.read_csv(
        text, sep=" ", lineterminator="\n", quoting=csv.QUOTE_NONE, header=None, dtype=np.float32, low_memory=False
    )
    return frame.to_numpy()


def _is_numbers(row: bytes) -> bool:
    try:
        _parse([row])
    except ValueError:
        return False
    return True


def _misshapen(number: int, width: int) -> ValueError:
    return ValueError(f"line {number} is not a word and {counted(width, 'number')}, set apart by spaces or tabs")
