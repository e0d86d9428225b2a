"""Every way in which words of a prediction could match words of a reference.

The search breaks ties by the order of the candidates, so that order is part of the metric.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import subroutine
from viqar_eval.metrics.meteor.lexicon import LONGEST_PHRASE, Words
from viqar_eval.text.ragged import Ids, Ragged

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)

MAX_CANDIDATES = 10_000_000
CANDIDATES_PER_WORD = 64
"""The limit for a pair is the larger of these two, so that even a stuck generation passes against a paragraph."""

Records = NDArray[Any]

_CANDIDATE = np.dtype(
    [
        ("prediction", np.int32),
        ("reference", np.int32),
        ("following", np.int32),
        ("prediction_length", np.int8),
        ("reference_length", np.int8),
        ("matcher", np.int8),
    ],
    align=True,
)
END = -1

_BITS = 63


class Sentence(NamedTuple):
    words: Ids
    phrases: Ids
    """`phrases[position, length - 1]` is a node of the phrase trie, or 0."""


class _Occurrences(NamedTuple):
    """Where the phrases of one sentence stand. A place is `start * LONGEST_PHRASE + length - 1`."""

    is_present: NDArray[np.uint8]
    """A bit for each node of the phrase trie, all zero between uses."""
    first: Ids
    following: Ids
    """A hash table from nodes to linked lists of places, in rising order. `first` is all END between uses."""

    @classmethod
    def empty(cls, longest: int, phrase_count: int) -> "_Occurrences":
        first = np.full(2 << longest.bit_length(), END, np.int32)
        return cls(np.zeros(phrase_count // 8 + 1, np.uint8), first, np.empty(longest * LONGEST_PHRASE, np.int32))


class Candidates(NamedTuple):
    """A linked list for each reference position, of the candidates that start there."""

    records: Records
    first: Ids
    last: Ids
    prediction_cover: Ids
    reference_cover: Ids
    """How many candidates cover each word."""
    holders: NDArray[np.int64]
    """For each trait, a bit for each word of a block that has it; all zero between uses."""
    occurrences: _Occurrences

    @classmethod
    def empty(cls, longest: int, trait_count: int, phrase_count: int) -> "Candidates":
        capacity = min(candidate_limit(longest), 1 + longest**2 * (2 + 4 * LONGEST_PHRASE**2))
        first, last, prediction_cover, reference_cover = np.zeros((4, longest), np.int32)
        holders, phrases = np.zeros(trait_count, np.int64), _Occurrences.empty(longest, phrase_count)
        return cls(np.empty(capacity, _CANDIDATE), first, last, prediction_cover, reference_cover, holders, phrases)


@subroutine
def candidate_limit(words: int) -> int:
    return max(MAX_CANDIDATES, CANDIDATES_PER_WORD * words)


@subroutine
def list_candidates(
    prediction: Sentence, reference: Sentence, words: Words, paraphrases: Ragged, found: Candidates
) -> bool:
    """Fill `found`; False if there are too many."""
    for position in range(len(prediction.words)):
        found.prediction_cover[position] = 0
    for position in range(len(reference.words)):
        found.first[position], found.reference_cover[position] = END, 0
    count = len(found.records[:0])
    for matcher in range(EXACT, PARAPHRASE):
        count = _match_words(prediction.words, reference.words, matcher, words.traits[matcher], found, count)
    for from_reference in (True, False):
        source, target = (reference, prediction) if from_reference else (prediction, reference)
        count = _match_phrases(source, target, from_reference, paraphrases, found, count)
    return count < candidate_limit(max(len(prediction.words), len(reference.words)))


@subroutine
def is_fixed(found: Candidates, position: int) -> bool:
    """Whether one candidate starts here and no other touches any of its words."""
    if found.first[position] == END:
        return False
    candidate = found.records[found.first[position]]
    cover = 0
    for offset in range(candidate.prediction_length):
        cover += found.prediction_cover[candidate.prediction + offset] - 1
    for offset in range(candidate.reference_length):
        cover += found.reference_cover[position + offset] - 1
    return cover == 0


@subroutine
def _match_words(prediction: Ids, reference: Ids, matcher: int, traits: Ragged, found: Candidates, count: int) -> int:
    """Add the pairs of words that share a trait. A reference word is tried on a whole block of words at once."""
    for start in range(0, len(prediction), _BITS):
        if count == len(found.records):
            break
        block = prediction[start : start + _BITS]
        _mark_traits(block, traits, found.holders, 1)
        for position, word in enumerate(reference):
            bits = 0
            for index in range(traits.offsets[word], traits.offsets[word + 1]):
                bits |= found.holders[traits.values[index]]
            while bits and count < len(found.records):
                other = start + int(math.log2(bits & -bits))
                bits &= bits - 1
                if matcher == EXACT or prediction[other] != word:
                    count = _add(found, count, matcher, (other, 1), (position, 1))
        _mark_traits(block, traits, found.holders, 0)
    return count


@subroutine
def _mark_traits(block: Ids, traits: Ragged, holders: NDArray[np.int64], present: int) -> None:
    for bit, word in enumerate(block):
        for index in range(traits.offsets[word], traits.offsets[word + 1]):
            holders[traits.values[index]] = (holders[traits.values[index]] | 1 << bit) * present


@subroutine
def _match_phrases(
    source: Sentence, target: Sentence, from_reference: bool, paraphrases: Ragged, found: Candidates, count: int
) -> int:
    """Add the paraphrases of the source's phrases that the target holds."""
    _mark_phrases(target, found.occurrences, 1)
    for start in range(len(source.words)):
        for length in range(1, LONGEST_PHRASE + 1):
            node = source.phrases[start, length - 1]
            if node == 0 or count == len(found.records):
                break
            for index in range(paraphrases.offsets[node], paraphrases.offsets[node + 1]):
                paraphrase = paraphrases.values[index]
                if found.occurrences.is_present[paraphrase >> 3] >> (paraphrase & 7) & 1:
                    count = _add_occurrences(found, count, (start, length), target, paraphrase, from_reference)
    _mark_phrases(target, found.occurrences, 0)
    return count


@subroutine
def _mark_phrases(sentence: Sentence, occurrences: _Occurrences, present: int) -> None:
    bits, first, following = occurrences
    for start in range(len(sentence.words) - 1, -1, -1):
        for length in range(LONGEST_PHRASE):
            node = sentence.phrases[start, length]
            if node == 0:
                break
            bits[node >> 3] = (bits[node >> 3] | 1 << (node & 7)) * present
            place, slot = start * LONGEST_PHRASE + length, node & len(first) - 1
            following[place], first[slot] = first[slot], place if present else END


@subroutine
def _add_occurrences(
    found: Candidates, count: int, source: tuple[int, int], target: Sentence, node: int, from_reference: bool
) -> int:
    _, first, following = found.occurrences
    place = first[node & len(first) - 1]
    while place != END:
        start, length = place // LONGEST_PHRASE, place % LONGEST_PHRASE + 1
        if target.phrases[start, length - 1] == node:
            spans = ((start, length), source) if from_reference else (source, (start, length))
            count = _add(found, count, PARAPHRASE, spans[0], spans[1])
        place = following[place]
    return count


@subroutine
def _add(found: Candidates, count: int, matcher: int, prediction: tuple[int, int], reference: tuple[int, int]) -> int:
    """Append a candidate between two spans of (start, length), if there is room."""
    if count == len(found.records):
        return count
    candidate = found.records[count]
    candidate.prediction, candidate.prediction_length = prediction
    candidate.reference, candidate.reference_length = reference
    candidate.matcher, candidate.following = matcher, END
    if found.first[candidate.reference] == END:
        found.first[candidate.reference] = count
    else:
        found.records[found.last[candidate.reference]].following = count
    found.last[candidate.reference] = count
    for offset in range(candidate.prediction_length):
        found.prediction_cover[candidate.prediction + offset] += 1
    for offset in range(candidate.reference_length):
        found.reference_cover[candidate.reference + offset] += 1
    return count + 1
