"""Numbers for word sequences: a trie whose edges live in one hash table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import in_parallel, kernel, subroutine
from viqar_eval.text.ragged import Ids, Ragged

ROOT = 0
ABSENT = 0
"""The root is nobody's child, so its number doubles as "no such sequence"."""

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


class Trie(NamedTuple):
    slots: Ids
    """Open addressing: the node whose edge hashes here, or ABSENT."""
    edges: NDArray[np.int64]
    """For each node, its parent and its word, packed."""


def number_ngrams(sentences: Ragged, orders: int) -> tuple[Trie, Ids]:
    """A trie of all n-grams, and `nodes[position, n - 1]`: the one that starts there, or ABSENT."""
    nodes = np.zeros((len(sentences.values), orders), np.int32)
    trie = _empty(nodes.size)
    count = _insert_ngrams(trie, sentences, nodes)
    return Trie(trie.slots, trie.edges[:count]), nodes


def number_phrases(phrases: Ragged, capacity: int | None = None) -> tuple[Trie, Ids]:
    """A trie of whole phrases, no larger than it must be, and each phrase's node."""
    nodes = np.zeros(phrases.size, np.int32)
    trie = _empty(len(phrases.values) if capacity is None else capacity)
    count = _insert_phrases(trie, phrases, nodes)
    return number_phrases(phrases, count - 1) if capacity is None else (trie, nodes)


def find_ngrams(trie: Trie, sentences: Ragged, orders: int) -> Ids:
    """Like the nodes of `number_ngrams`, in an existing trie. A word that it lacks is given as -1."""
    nodes = np.zeros((len(sentences.values), orders), np.int32)
    in_parallel(sentences.size, lambda start, stop: _find_ngrams(trie, sentences, nodes, start, stop))
    return nodes


def translate(trie: Trie, other: Trie, other_words: Ids) -> Ids:
    """For each node, the same sequence's node in another trie, given each word's number there or -1."""
    nodes = np.zeros(len(trie.edges), np.int32)
    _translate(trie, other, other_words, nodes)
    return nodes


def _empty(capacity: int) -> Trie:
    return Trie(np.zeros(1 << (capacity * 3 // 2 + 1).bit_length(), np.int32), np.zeros(capacity + 1, np.int64))


@subroutine
def scrambled(value: np.uint64) -> np.uint64:
    """A hash, whose upper half depends on every bit below it."""
    return value * _SCRAMBLE


@subroutine
def _edge(parent: int, word: int) -> np.int64:
    return (np.int64(parent) << 32) + word


@subroutine
def _slot(trie: Trie, edge: np.int64) -> np.int64:
    """Where the edge is, or where it belongs."""
    mask = len(trie.slots) - 1
    slot = np.int64(scrambled(np.uint64(edge)) >> np.uint64(32)) & mask
    while trie.slots[slot] != ABSENT and trie.edges[trie.slots[slot]] != edge:
        slot = (slot + 1) & mask
    return slot


@subroutine
def _child(trie: Trie, parent: int, word: int) -> int:
    return trie.slots[_slot(trie, _edge(parent, word))] if word >= 0 else ABSENT


@subroutine
def _grow(trie: Trie, count: int, parent: int, word: int) -> tuple[int, int]:
    """The child of `parent` by `word`, added if new, and the number of nodes after that."""
    edge = _edge(parent, word)
    slot = _slot(trie, edge)
    if trie.slots[slot] == ABSENT:
        trie.slots[slot] = count
        trie.edges[count] = edge
        count += 1
    return trie.slots[slot], count


@kernel
def _insert_ngrams(trie: Trie, sentences: Ragged, nodes: Ids) -> int:
    count = len(trie.edges[:1])  # The root.
    for order in range(nodes.shape[1]):  # Order by order, so that one lookup need not wait for the last.
        for sentence in range(len(sentences.offsets) - 1):
            for position in range(sentences.offsets[sentence], sentences.offsets[sentence + 1] - order):
                parent = nodes[position, order - 1] if order else ROOT
                nodes[position, order], count = _grow(trie, count, parent, sentences.values[position + order])
    return count


@kernel
def _insert_phrases(trie: Trie, phrases: Ragged, nodes: Ids) -> int:
    count = len(trie.edges[:1])
    for phrase in range(len(nodes)):
        for position in range(phrases.offsets[phrase], phrases.offsets[phrase + 1]):
            nodes[phrase], count = _grow(trie, count, nodes[phrase], phrases.values[position])
    return count


@kernel
def _find_ngrams(trie: Trie, sentences: Ragged, nodes: Ids, start: int, stop: int) -> None:
    for order in range(nodes.shape[1]):
        for sentence in range(start, stop):
            for position in range(sentences.offsets[sentence], sentences.offsets[sentence + 1] - order):
                parent = nodes[position, order - 1] if order else ROOT
                if order == 0 or parent != ABSENT:
                    nodes[position, order] = _child(trie, parent, sentences.values[position + order])


@kernel
def _translate(trie: Trie, other: Trie, other_words: Ids, nodes: Ids) -> None:
    for node in range(1, len(nodes)):  # A parent is numbered before its children.
        parent, word = trie.edges[node] >> 32, trie.edges[node] & 0xFFFFFFFF
        if parent == ROOT or nodes[parent] != ABSENT:
            nodes[node] = _child(other, nodes[parent], other_words[word])
