"""Texts as interned words. Python touches only the distinct words; the rest is compiled."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count, pairwise, repeat
from typing import Protocol, TypeVar

import numpy as np

from viqar_eval.text.ragged import Ids, Offsets, Ragged
from viqar_eval.text.splitting import split_words

Key = TypeVar("Key", bound=Hashable)


class Tokeniser(Protocol):
    def tokenise(self, text: str) -> list[str]: ...

    def stands_alone(self, word: str) -> bool:
        """True only if a text made of such words can be tokenised one word at a time."""


@dataclass(frozen=True)
class WordByWord:
    """A tokeniser that never looks at a word's neighbours."""

    tokenise: Callable[[str], list[str]]

    def stands_alone(self, word: str) -> bool:
        return True


def numbering() -> defaultdict[Key, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


@dataclass(frozen=True, eq=False)
class Tokens:
    """Sentences of indices into `words`.

    >>> tokens = Tokens.of([["a", "dog"], ["a", "cat"]])
    >>> tokens.words, tokens.sentences.at(1).tolist()
    (['a', 'dog', 'cat'], [0, 2])
    """

    words: list[str]
    sentences: Ragged

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Tokens":
        numbers: defaultdict[str, int] = numbering()
        lengths: list[int] = []

        def measured() -> Iterator[Sequence[str]]:
            for sentence in sentences:
                lengths.append(len(sentence))
                yield sentence

        ragged = Ragged.of(map(numbers.__getitem__, chain.from_iterable(measured())), lengths)
        return cls(list(numbers), ragged)

    def sentence(self, index: int) -> list[str]:
        return [self.words[word] for word in self.sentences.at(index).tolist()]

    def joined(self) -> list[str]:
        """Each sentence as its words with spaces between."""
        words = list(map(self.words.__getitem__, self.sentences.values.tolist()))
        return [" ".join(words[start:stop]) for start, stop in pairwise(self.sentences.offsets.tolist())]

    def numbers_in(self, vocabulary: Mapping[str, int]) -> Ids:
        """Each word's number in another vocabulary, or -1."""
        return np.fromiter(map(vocabulary.get, self.words, repeat(-1)), np.int32, len(self.words))

    def take(self, indices: Offsets) -> "Tokens":
        """Some sentences, with only their own words."""
        sentences = self.sentences.take(indices)
        is_used = np.zeros(len(self.words), bool)
        is_used[sentences.values] = True
        words = list(map(self.words.__getitem__, np.flatnonzero(is_used).tolist()))
        return Tokens(words, sentences.renumbered(np.cumsum(is_used, dtype=np.int32) - 1))

    def followed_by(self, other: "Tokens") -> "Tokens":
        merged = Tokens.of([self.words, other.words])
        return Tokens(merged.words, self.sentences.followed_by(other.sentences.renumbered(merged.sentences.at(1))))

    def through(self, tokeniser: Tokeniser) -> "Tokens":
        """What `tokeniser` makes of each sentence's words, joined by spaces."""
        alone = np.fromiter(map(tokeniser.stands_alone, self.words), bool, len(self.words))
        dependent = np.flatnonzero(~alone[self.sentences.values])
        whole = np.flatnonzero(np.diff(np.searchsorted(dependent, self.sentences.offsets)))

        # A piece is a word that stands alone, or a whole sentence that holds one that does not.
        texts = chain(self.words, (" ".join(self.sentence(index)) for index in whole.tolist()))
        pieces = Tokens.of(map(tokeniser.tokenise, texts))
        layout = self.sentences
        if len(whole):
            choice = np.arange(layout.size)
            choice[whole] = layout.size + np.arange(len(whole))
            extra = len(self.words) + np.arange(len(whole), dtype=np.int32)
            layout = layout.followed_by(Ragged(extra, np.arange(len(whole) + 1))).take(choice)

        expanded = pieces.sentences.take(layout.values)
        return Tokens(pieces.words, Ragged(expanded.values, expanded.offsets[layout.offsets]))


class Texts:
    """Distinct texts, with each tokenisation made at most once. Those that `known` has are taken from it."""

    def __init__(self, strings: list[str], known: "Texts | None" = None) -> None:
        self.strings = strings
        self._known = known
        self._tokens: dict[tuple[Tokeniser, ...], Tokens] = {}

    def tokens(self, *tokenisers: Tokeniser) -> Tokens:
        """The texts split on white space, then passed through each tokeniser in turn."""
        if tokenisers not in self._tokens:
            if self._known is not None:
                self._tokens[tokenisers] = self._borrow(self._known, tokenisers)
            elif tokenisers:
                self._tokens[tokenisers] = self.tokens(*tokenisers[:-1]).through(tokenisers[-1])
            else:
                self._tokens[tokenisers] = Tokens(*split_words(self.strings))
        return self._tokens[tokenisers]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {text: place for place, text in enumerate(self.strings)}

    def _borrow(self, known: "Texts", tokenisers: tuple[Tokeniser, ...]) -> Tokens:
        places = np.fromiter(map(known._places.get, self.strings, repeat(-1)), np.int64, len(self.strings))
        is_new = places < 0
        new = Texts(list(compress(self.strings, is_new.tolist()))).tokens(*tokenisers)
        both = known.tokens(*tokenisers).take(places[~is_new]).followed_by(new)
        return Tokens(both.words, both.sentences.take(np.argsort(np.argsort(is_new, kind="stable"))))

    def __reduce__(self) -> tuple[type["Texts"], tuple[list[str]]]:
        return Texts, (self.strings,)
