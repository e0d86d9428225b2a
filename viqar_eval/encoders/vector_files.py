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
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from viqar_eval.assets.hub import silenced
from viqar_eval.encoders.word_table import BLOCK_ROWS, Block, Vectors, in_blocks
from viqar_eval.errors import first_few, require_extra

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_PICKLE_START = b"\x80"
_HEADER = re.compile(rb"\s*(\d+)\s+([1-9]\d*)\s*")
_PRINTABLE = re.compile(rb"[\t -~]+")
_ENDS_IN_A_NUMBER = re.compile(rb" -?\d+\.\d+$")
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
    if file.path.suffix != ".zip":
        with _OPENERS.get(file.path.suffix, open)(file.path, "rb") as stream:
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
    if path.suffix == ".zip":
        raise ValueError("a binary file cannot be read inside a zip archive; unzip it")
    require_extra("neural", "gensim")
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
    filled = ((number, line.replace(b"\t", b" ").rstrip()) for number, line in lines if line.strip())
    found = 0
    while block := list(islice(filled, BLOCK_ROWS)):
        width = width or max(1, block[0][1].count(b" "))
        words, numbers = zip(*(_split(number, line, width) for number, line in block), strict=True)
        try:
            vectors = _parse(numbers)
        except ValueError:
            number = next(number for (number, _), row in zip(block, numbers, strict=True) if not _is_numbers(row))
            raise _misshapen(number, width) from None
        found += len(words)
        yield words, vectors
    if count not in (None, found):
        raise ValueError(f"its first line promises {count:,} vectors, and it holds {found:,}")


def _split(number: int, line: bytes, width: int) -> tuple[bytes, bytes]:
    """The word, which may have spaces in it, and its numbers."""
    spaces_in_word = line.count(b" ") - width
    *parts, numbers = line.split(b" ", spaces_in_word + 1)
    word = b" ".join(parts)
    if spaces_in_word < 0 or _ENDS_IN_A_NUMBER.search(word):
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
    return ValueError(f"line {number} is not a word and {width} numbers, set apart by single spaces")
