"""Every way in which words of a prediction could match words of a reference.

The search breaks ties by the order of the candidates, so that order is part of the metric.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import subroutine
from viqar_eval.metrics.meteor.lexicon import LONGEST_PHRASE, Words
from viqar_eval.text.ragged import Ids, Ragged

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)

MAX_CANDIDATES = 10_000_000
"""Reached only when both texts repeat the same words thousands of times."""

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


class Sentence(NamedTuple):
    words: Ids
    phrases: Ids
    """`phrases[position, length - 1]` is a node of the phrase trie, or 0."""


class Candidates(NamedTuple):
    """A linked list for each reference position, of the candidates that start there."""

    records: Records
    first: Ids
    last: Ids
    prediction_cover: Ids
    reference_cover: Ids
    """How many candidates cover each word."""
    has_phrase: NDArray[np.uint8]
    """A bit for each node of the phrase trie, all zero between uses."""

    @classmethod
    def empty(cls, longest: int, phrase_count: int) -> "Candidates":
        capacity = min(MAX_CANDIDATES, 1 + longest**2 * (2 + 4 * LONGEST_PHRASE**2))
        first, last, prediction_cover, reference_cover = np.zeros((4, longest), np.int32)
        has_phrase = np.zeros(phrase_count // 8 + 1, np.uint8)
        return cls(np.empty(capacity, _CANDIDATE), first, last, prediction_cover, reference_cover, has_phrase)


@subroutine
def list_candidates(
    prediction: Sentence, reference: Sentence, words: Words, paraphrases: Ragged, found: Candidates
) -> bool:
    """Fill `found`; False if there are too many."""
    for position in range(len(prediction.words)):
        found.prediction_cover[position] = 0
    for position in range(len(reference.words)):
        found.first[position], found.reference_cover[position] = END, 0
    count = _match_words(prediction.words, reference.words, words, found)
    for from_reference in (True, False):
        source, target = (reference, prediction) if from_reference else (prediction, reference)
        count = _match_phrases(source, target, from_reference, paraphrases, found, count)
    return count < len(found.records)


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
def _match_words(prediction: Ids, reference: Ids, words: Words, found: Candidates) -> int:
    count = len(found.records[:0])
    for position in range(len(reference)):
        word = reference[position]
        for matcher in range(EXACT, PARAPHRASE):
            for other in range(len(prediction)):
                if _match(matcher, word, prediction[other], words):
                    count = _add(found, count, matcher, (other, 1), (position, 1))
        if count == len(found.records):
            break
    return count


@subroutine
def _match(matcher: int, word: int, other: int, words: Words) -> bool:
    if matcher == EXACT or word == other:
        return matcher == EXACT and word == other
    if matcher == STEM:
        return bool(words.stems[word] == words.stems[other])
    if words.synset_bits[word] & words.synset_bits[other]:
        synsets, offsets = words.synsets
        for ours in range(offsets[word], offsets[word + 1]):
            for theirs in range(offsets[other], offsets[other + 1]):
                if synsets[ours] == synsets[theirs]:
                    return True
    return False


@subroutine
def _match_phrases(
    source: Sentence, target: Sentence, from_reference: bool, paraphrases: Ragged, found: Candidates, count: int
) -> int:
    """Add the paraphrases of the source's phrases that the target holds."""
    _mark_phrases(target, found.has_phrase, 1)
    for start in range(len(source.words)):
        for length in range(1, LONGEST_PHRASE + 1):
            node = source.phrases[start, length - 1]
            if node == 0 or count == len(found.records):
                break
            for index in range(paraphrases.offsets[node], paraphrases.offsets[node + 1]):
                paraphrase = paraphrases.values[index]
                if found.has_phrase[paraphrase >> 3] >> (paraphrase & 7) & 1:
                    count = _add_occurrences(found, count, (start, length), target, paraphrase, from_reference)
    _mark_phrases(target, found.has_phrase, 0)
    return count


@subroutine
def _mark_phrases(sentence: Sentence, bits: NDArray[np.uint8], present: int) -> None:
    for start in range(len(sentence.words)):
        for length in range(LONGEST_PHRASE):
            node = sentence.phrases[start, length]
            if node == 0:
                break
            bits[node >> 3] = (bits[node >> 3] | 1 << (node & 7)) * present


@subroutine
def _add_occurrences(
    found: Candidates, count: int, source: tuple[int, int], target: Sentence, node: int, from_reference: bool
) -> int:
    for start in range(len(target.words)):
        for length in range(1, LONGEST_PHRASE + 1):
            other = target.phrases[start, length - 1]
            if other == node:
                spans = ((start, length), source) if from_reference else (source, (start, length))
                count = _add(found, count, PARAPHRASE, spans[0], spans[1])
            if other == 0 or other >= node:  # A longer phrase has a later node.
                break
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
