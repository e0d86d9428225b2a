"""What METEOR knows about words and phrases, indexed once into the cache."""

from collections import defaultdict
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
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
_SWAPS_BY_LAST_LETTER = {each[-1]: [swap for swap in _SUFFIX_SWAPS if swap[0][-1] == each[-1]] for each in _SUFFIXES}


class Words(NamedTuple):
    """Facts about each distinct word of a batch."""

    is_function: NDArray[np.bool_]
    traits: tuple[Ragged, Ragged, Ragged]
    """Numbers for its spelling, for its stem and for its synsets. Two words match if they share one."""

    @property
    def trait_count(self) -> int:
        return max(int(each.values.max(initial=0)) for each in self.traits) + 1


class _WordList(NamedTuple):
    """Sorted words, which are searched where they lie on the disk: a dictionary would take longer to fill."""

    spellings: NDArray[np.bytes_]
    numbers: Ids

    @classmethod
    def of(cls, words: list[str]) -> "_WordList":
        spellings = _spelt(words)
        order = np.argsort(spellings, kind="stable").astype(np.int32)
        return cls(spellings[order], order)

    def find(self, words: list[str]) -> Ids:
        """Each word's number, or -1."""
        wanted = _spelt(words, self.spellings.dtype)
        places = np.searchsorted(self.spellings, wanted, "right") - 1
        return np.where(self.spellings[places] == wanted, self.numbers[places], np.int32(-1))


def _spelt(words: list[str], dtype: DTypeLike = np.bytes_) -> NDArray[np.bytes_]:
    """Each ends in a space, so that no word matches once it is cut to the width of `dtype`."""
    return np.array([f"{word} ".encode(errors="surrogatepass") for word in words], dtype)


class Lexicon:
    def __init__(self) -> None:
        index = cached_arrays(meteor_files.INDEX, _build_index, "Indexing METEOR's paraphrase table (first run only)")
        self.normaliser = Normaliser(_unpack(index["prefixes"]))
        self.paraphrases = Ragged(index["paraphrases"], index["paraphrase_offsets"])
        """For each node of the phrase trie, the nodes of its paraphrases in file order."""
        self._phrases = Trie(index["slots"], index["edges"])
        self._phrase_words = _WordList(index["phrase_words"], index["phrase_word_numbers"])
        self._function_words = set(_unpack(index["function_words"]))
        self._listed = _WordList(index["listed_words"], index["listed_word_numbers"])
        self._synsets = Ragged(index["synsets"], index["synset_offsets"])
        self._irregular_bases: defaultdict[str, list[str]] = defaultdict(list)
        exceptions = _unpack(index["exceptions"])
        for base, forms in zip(exceptions[::2], exceptions[1::2], strict=True):
            for form in forms.split():
                self._irregular_bases[form].append(base)

    def describe(self, words: list[str]) -> Words:
        stems = Tokens.of([SnowballStemmer("english").stem_words(words)]).sentences.values
        by_word = self._entries(words)
        by_entry = self._synsets.take(by_word.values)
        dense = np.unique(by_entry.values, return_inverse=True)[1].astype(np.int32)
        synsets, one_each = Ragged(dense, by_entry.offsets[by_word.offsets]), np.arange(len(words) + 1)
        traits = Ragged(np.arange(len(words), dtype=np.int32), one_each), Ragged(stems, one_each), synsets
        return Words(np.array([word in self._function_words for word in words], bool), traits)

    def find_phrases(self, tokens: Tokens) -> Ids:
        """`nodes[position, length - 1]` for each run of words that begins a phrase of the table."""
        sentences = tokens.sentences.renumbered(self._phrase_words.find(tokens.words))
        return find_ngrams(self._phrases, sentences, LONGEST_PHRASE)

    def _entries(self, words: list[str]) -> Ragged:
        """For each word, WordNet's entries for itself and for its irregular bases, or else its first regular one."""
        guesses = {word: _regular_bases(word) for word in words if word.endswith(_SUFFIXES)}
        asked = list(chain.from_iterable(guesses.values()))
        listed = set(compress(asked, (self._listed.find(asked) >= 0).tolist()))
        bases = {word: [*filter(listed.__contains__, each)][:1] for word, each in guesses.items()}
        forms = [[word, *(self._irregular_bases.get(word) or bases.get(word, []))] for word in words]
        entries = self._listed.find(list(chain.from_iterable(forms)))
        ends = offsets_of(np.fromiter(map(len, forms), np.int64, len(forms)))
        return Ragged(entries[entries >= 0], np.searchsorted(np.flatnonzero(entries >= 0), ends))


def _regular_bases(word: str) -> list[str]:
    if len(word) <= 2 or word.endswith("ss"):
        return []
    swaps = _SWAPS_BY_LAST_LETTER[word[-1]]
    return [word.removesuffix(suffix) + ending for suffix, ending in swaps if word.endswith(suffix)]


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
    listed = _WordList.of(lines[::2])
    return {
        "prefixes": _pack(meteor_files.resource_lines("nonbreaking/english.prefixes")),
        "function_words": _pack(meteor_files.resource_lines("function/english.words")),
        "exceptions": _pack(meteor_files.resource_lines("synonym/english.exceptions")),
        "listed_words": listed.spellings,
        "listed_word_numbers": listed.numbers,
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
    words = _WordList.of(phrases.words)
    return {
        "phrase_words": words.spellings,
        "phrase_word_numbers": words.numbers,
        "slots": trie.slots,
        "edges": trie.edges,
        "paraphrases": targets[np.argsort(sources, kind="stable")],
        "paraphrase_offsets": offsets_of(np.bincount(sources, minlength=len(trie.edges))),
    }


def _pack(lines: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def _unpack(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")
