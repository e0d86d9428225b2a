"""What METEOR knows about words and phrases, indexed once into the cache."""

from collections import defaultdict
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from py_rust_stemmers import SnowballStemmer

from viqar_eval.assets import meteor_files
from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.text.meteor_normaliser import Normaliser
from viqar_eval.text.ragged import Ids, Ragged, offsets_of
from viqar_eval.text.tokens import Tokens, WordByWord, numbering
from viqar_eval.text.trie import Trie, find_ngrams, number_phrases

LONGEST_PHRASE = 7

# WordNet's ways back from an inflected form to its base, in the order tried.
_SWAPS = "s> ses>s xes>x zes>z ches>ch shes>sh men>man ies>y es>e es> ed>e ed> ing>e ing> er> est> er>e est>e"
_SUFFIX_SWAPS = [swap.split(">") for swap in _SWAPS.split()]
_SUFFIXES = tuple(suffix for suffix, _ in _SUFFIX_SWAPS)


class Words(NamedTuple):
    """Facts about each distinct word of a batch."""

    is_function: NDArray[np.bool_]
    traits: tuple[Ragged, Ragged, Ragged]
    """Numbers for its spelling, for its stem and for its synsets. Two words match if they share one."""

    @property
    def trait_count(self) -> int:
        return max(int(each.values.max(initial=0)) for each in self.traits) + 1


class Lexicon:
    def __init__(self) -> None:
        index = cached_arrays(meteor_files.INDEX, _build_index, "Indexing METEOR's paraphrase table (first run only)")
        self.normaliser = Normaliser(_unpack(index["prefixes"]))
        self.paraphrases = Ragged(index["paraphrases"], index["paraphrase_offsets"])
        """For each node of the phrase trie, the nodes of its paraphrases in file order."""
        self._phrases = Trie(index["slots"], index["edges"])
        self._phrase_words = _numbered(index["phrase_words"])
        self._function_words = set(_unpack(index["function_words"]))
        self._listed = _numbered(index["listed_words"])
        self._synsets = Ragged(index["synsets"], index["synset_offsets"])
        self._irregular_bases: defaultdict[str, list[str]] = defaultdict(list)
        exceptions = _unpack(index["exceptions"])
        for base, forms in zip(exceptions[::2], exceptions[1::2], strict=True):
            for form in forms.split():
                self._irregular_bases[form].append(base)

    def describe(self, words: list[str]) -> Words:
        stems = Tokens.of([SnowballStemmer("english").stem_words(words)]).sentences.values
        entries = [[self._listed[form] for form in self._forms(word) if form in self._listed] for word in words]
        by_word = Ragged.of(chain.from_iterable(entries), map(len, entries))
        by_entry = self._synsets.take(by_word.values)
        dense = np.unique(by_entry.values, return_inverse=True)[1].astype(np.int32)
        synsets, one_each = Ragged(dense, by_entry.offsets[by_word.offsets]), np.arange(len(words) + 1)
        traits = Ragged(np.arange(len(words), dtype=np.int32), one_each), Ragged(stems, one_each), synsets
        return Words(np.array([word in self._function_words for word in words], bool), traits)

    def find_phrases(self, tokens: Tokens) -> Ids:
        """`nodes[position, length - 1]` for each run of words that begins a phrase of the table."""
        sentences = tokens.sentences.renumbered(tokens.numbers_in(self._phrase_words))
        return find_ngrams(self._phrases, sentences, LONGEST_PHRASE)

    def _forms(self, word: str) -> list[str]:
        """The word and its bases."""
        if word in self._irregular_bases:
            return [word, *self._irregular_bases[word]]
        if len(word) > 2 and word.endswith(_SUFFIXES) and not word.endswith("ss"):
            for suffix, ending in _SUFFIX_SWAPS:
                if word.endswith(suffix) and (base := word.removesuffix(suffix) + ending) in self._listed:
                    return [word, base]
        return [word]


class EmptyLexicon:
    """For the language-independent mode, where two words match only if they are equal in lower case."""

    normaliser = WordByWord(lambda word: [word.lower()])
    # Read-only like the index, so that one compiled kernel serves both.
    paraphrases = Ragged(np.frombuffer(b"", np.int32), np.frombuffer(bytes(8), np.int64))

    def describe(self, words: list[str]) -> Words:
        spellings = Ragged(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1))
        nothing = Ragged(np.zeros(0, np.int32), np.zeros(len(words) + 1, np.int64))
        return Words(np.zeros(len(words), bool), (spellings, nothing, nothing))

    def find_phrases(self, tokens: Tokens) -> Ids:
        return np.zeros((len(tokens.sentences.values), 1), np.int32)


@cache
def load_lexicon() -> Lexicon:
    return Lexicon()


def _build_index() -> Arrays:
    lines = meteor_files.resource_lines("synonym/english.synsets")
    synset_lists = [line.split() for line in lines[1::2]]
    synsets = Ragged.of(map(int, chain.from_iterable(synset_lists)), map(len, synset_lists))
    return {
        "prefixes": _pack(meteor_files.resource_lines("nonbreaking/english.prefixes")),
        "function_words": _pack(meteor_files.resource_lines("function/english.words")),
        "exceptions": _pack(meteor_files.resource_lines("synonym/english.exceptions")),
        "listed_words": _pack(lines[::2]),
        "synsets": synsets.values,
        "synset_offsets": synsets.offsets,
        **_index_paraphrases(),
    }


def _index_paraphrases() -> Arrays:
    numbers: defaultdict[bytes, int] = numbering()
    blocks = [
        [np.fromiter(map(numbers.__getitem__, side), np.int32, len(side)) for side in block]
        for block in meteor_files.paraphrase_blocks()
    ]
    phrases = Tokens.of(phrase.decode().split() for phrase in numbers)
    del numbers
    trie, nodes = number_phrases(phrases.sentences)
    sources, targets = (nodes[np.concatenate(side)] for side in zip(*blocks, strict=True))
    return {
        "phrase_words": _pack(phrases.words),
        "slots": trie.slots,
        "edges": trie.edges,
        "paraphrases": targets[np.argsort(sources, kind="stable")],
        "paraphrase_offsets": offsets_of(np.bincount(sources, minlength=len(trie.edges))),
    }


def _pack(lines: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def _unpack(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")


def _numbered(packed: NDArray[np.uint8]) -> dict[str, int]:
    lines = _unpack(packed)
    return dict(zip(lines, range(len(lines)), strict=True))
