"""`str.split` of many texts, with the words numbered. Python makes a string only for each distinct word."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import kernel, subroutine
from viqar_eval.text.ragged import Ids, Ragged
from viqar_eval.text.trie import scrambled

Bytes = NDArray[np.uint8]
Spans = NDArray[np.int64]

_SPACE, _LINE_END = b" \n"


def split_words(texts: Sequence[str]) -> tuple[list[str], Ragged]:
    r"""The distinct words in the order that they appear, and each text as their numbers.

    >>> words, sentences = split_words(["a  café", "", "café\n!"])
    >>> words, sentences.values.tolist(), sentences.lengths.tolist()
    (['a', 'café', '!'], [0, 1, 1, 2], [2, 0, 2])
    """
    # No white space is printable but the plain space.
    lines = [text if text.isprintable() else " ".join(text.split()) for text in texts]
    data = "\n".join([*lines, ""]).encode(errors="surrogatepass")
    most = data.count(b" ") + len(lines)
    sentences = Ragged(np.empty(most, np.int32), np.zeros(len(lines) + 1, np.int64))
    slots, spans = np.zeros(2 << most.bit_length(), np.int32), np.empty((most, 2), np.int64)
    count = _number_words(np.frombuffer(data, np.uint8), slots, spans, sentences)
    words = [data[start:stop].decode(errors="surrogatepass") for start, stop in spans[:count].tolist()]
    return words, Ragged(sentences.values[: sentences.offsets[-1]], sentences.offsets)


@kernel
def _number_words(data: Bytes, slots: Ids, spans: Spans, sentences: Ragged) -> int:
    """`slots` is a hash table of word numbers plus one, and `spans` tells where each word first stands."""
    distinct = written = line = start = 0
    code, mask = np.uint64(0), len(slots) - 1
    for position, byte in enumerate(data):
        if byte != _SPACE and byte != _LINE_END:
            code = scrambled(code ^ np.uint64(byte))
            continue
        if position > start:
            slot = np.int64(code >> np.uint64(32)) & mask
            while slots[slot] and not _is_at(data, spans[slots[slot] - 1], start, position):
                slot = (slot + 1) & mask
            if not slots[slot]:
                spans[distinct, 0], spans[distinct, 1] = start, position
                slots[slot] = distinct = distinct + 1
            sentences.values[written] = slots[slot] - 1
            written += 1
        if byte == _LINE_END:
            line += 1
            sentences.offsets[line] = written
        code, start = np.uint64(0), position + 1
    return distinct


@subroutine
def _is_at(data: Bytes, span: Spans, start: int, stop: int) -> bool:
    """Whether the word of `span` also stands from `start` to `stop`."""
    same = 0
    while start + same < stop and data[span[0] + same] == data[start + same]:
        same += 1
    return bool(same == stop - start == span[1] - span[0])
