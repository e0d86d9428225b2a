"""Which words of each prediction and reference METEOR matches, and how."""

from typing import NamedTuple

import numpy as np

from viqar_eval.errors import InputError
from viqar_eval.jit import in_parallel, kernel, subroutine
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.meteor.candidates import EXACT, MAX_CANDIDATES, Candidates, Sentence, list_candidates
from viqar_eval.metrics.meteor.lexicon import EmptyLexicon, Words, load_lexicon
from viqar_eval.metrics.meteor.search import NOTHING, Beam, search
from viqar_eval.metrics.words import TOKENISERS, Tokenisation
from viqar_eval.text.ragged import Ids, Ragged, offsets_of
from viqar_eval.text.tokens import Tokens

MATCHERS = ("exact", "stem", "synonym", "paraphrase")
UNMATCHED = len(MATCHERS)

_TOO_MANY = -1


class Side(NamedTuple):
    """The predictions, or the references, of all pairs."""

    texts: Ids
    matchers: Ragged
    """For each pair and each word, an index into MATCHERS, or UNMATCHED."""
    counts: Ids
    """`counts[pair, matcher, is a function word]`, with UNMATCHED last."""


class Alignments(NamedTuple):
    """One for each of `batch.pairs()`."""

    tokens: Tokens
    prediction: Side
    reference: Side
    chunks: Ids
    is_english: bool


class _Corpus(NamedTuple):
    sentences: Ragged
    phrases: Ids
    words: Words
    paraphrases: Ragged


def align(batch: Batch, tokenisation: Tokenisation = "coco", is_english: bool = True) -> Alignments:
    lexicon = load_lexicon() if is_english else EmptyLexicon()
    tokens = batch.texts.tokens(*TOKENISERS[tokenisation], lexicon.normaliser)
    words = lexicon.describe(tokens.words)
    corpus = _Corpus(tokens.sentences, lexicon.find_phrases(tokens), words, lexicon.paraphrases)
    prediction, reference = (_unmatched(texts, tokens.sentences) for texts in batch.pairs())
    chunks = np.zeros(len(reference.texts), np.int32)
    longest, trait_count = tokens.sentences.longest, words.trait_count

    def work(start: int, stop: int) -> None:
        found = Candidates.empty(longest, trait_count, lexicon.paraphrases.size)
        _align(corpus, prediction, reference, chunks, found, Beam.empty(longest), start, stop)

    in_parallel(len(chunks), work)
    _refuse(batch, np.flatnonzero(chunks == _TOO_MANY).tolist())
    return Alignments(tokens, prediction, reference, chunks, is_english)


def _refuse(batch: Batch, pairs: list[int]) -> None:
    if pairs:
        entry = batch.references.owners[pairs[0]]
        raise InputError(
            f"id {batch.items[entry].id}: its two {batch.field}s are so long, or so repetitive, that "
            f"METEOR has over {MAX_CANDIDATES:,} ways to match them, which is the limit"
        )


def _unmatched(texts: Ids, sentences: Ragged) -> Side:
    offsets = offsets_of(sentences.lengths[texts])
    matchers = Ragged(np.full(offsets[-1], UNMATCHED, np.int32), offsets)
    return Side(texts, matchers, np.zeros((len(texts), UNMATCHED + 1, 2), np.int32))


@kernel
def _align(
    corpus: _Corpus,
    predictions: Side,
    references: Side,
    chunks: Ids,
    found: Candidates,
    beam: Beam,
    start: int,
    stop: int,
) -> None:
    for pair in range(start, stop):
        prediction, predicted = _open(corpus, predictions, pair)
        reference, referenced = _open(corpus, references, pair)
        if _are_identical(prediction.words, reference.words):  # The search could only find the diagonal.
            for position in range(len(predicted)):
                predicted[position] = referenced[position] = EXACT
            chunks[pair] = len(predicted) > 0
        elif list_candidates(prediction, reference, corpus.words, corpus.paraphrases, found):
            best, chunks[pair] = search(found, len(predicted), len(referenced), beam)
            _trace(found, beam, best, predicted, referenced)
        else:
            chunks[pair] = _TOO_MANY
            return
        _count(corpus.words, prediction.words, predicted, predictions.counts[pair])
        _count(corpus.words, reference.words, referenced, references.counts[pair])


@subroutine
def _open(corpus: _Corpus, side: Side, pair: int) -> tuple[Sentence, Ids]:
    start, stop = corpus.sentences.offsets[side.texts[pair]], corpus.sentences.offsets[side.texts[pair] + 1]
    matchers = side.matchers.values[side.matchers.offsets[pair] : side.matchers.offsets[pair + 1]]
    return Sentence(corpus.sentences.values[start:stop], corpus.phrases[start:stop]), matchers


@subroutine
def _are_identical(first: Ids, second: Ids) -> bool:
    same = 0
    while same < len(first) and same < len(second) and first[same] == second[same]:
        same += 1
    return same == len(first) and same == len(second)


@subroutine
def _trace(found: Candidates, beam: Beam, path: int, predicted: Ids, referenced: Ids) -> None:
    for position in range(len(referenced), 0, -1):
        step = beam.paths[position, path]
        if step.taken != NOTHING:
            match = found.records[step.taken]
            for offset in range(match.prediction_length):
                predicted[match.prediction + offset] = match.matcher
            for offset in range(match.reference_length):
                referenced[match.reference + offset] = match.matcher
        path = step.parent


@subroutine
def _count(words: Words, sentence: Ids, matchers: Ids, counts: Ids) -> None:
    for position in range(len(sentence)):
        counts[matchers[position], 1 if words.is_function[sentence[position]] else 0] += 1
