"""The words that the lexical metrics see under each protocol."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from viqar_eval.jit import view
from viqar_eval.metrics.base import Protocol
from viqar_eval.text import ptb
from viqar_eval.text.ragged import Ids, Offsets
from viqar_eval.text.tokens import Texts, Tokeniser, Tokens
from viqar_eval.text.trie import Trie, number_ngrams

ORDERS = 4


class Ngrams(NamedTuple):
    nodes: Ids
    """`nodes[position, n - 1]` numbers the n-gram that starts at a position."""
    offsets: Offsets
    """The first position of each text."""


class _Respaced:
    """PTB joins `1 1/2` with a no-break space. pycocoevalcap's BLEU and CIDEr split there; its ROUGE-L does not."""

    tokenise = staticmethod(str.split)

    def stands_alone(self, word: str) -> bool:
        return True


_RESPACED = _Respaced()
_ngrams: WeakKeyDictionary[Tokens, tuple[Trie, Ngrams]] = WeakKeyDictionary()


def tokenisers(protocol: Protocol) -> tuple[Tokeniser, ...]:
    """`coco` sees PTB tokens; `nlg-eval` sees the text split on white space."""
    return (ptb,) if protocol == "coco" else ()


def ngram_words(texts: Texts, protocol: Protocol) -> Tokens:
    tokens = texts.tokens(*tokenisers(protocol))
    return texts.tokens(*tokenisers(protocol), _RESPACED) if "\xa0" in "".join(tokens.words) else tokens


def ngrams_of(tokens: Tokens) -> tuple[Trie, Ngrams]:
    """Numbered once for BLEU and CIDEr, and kept for as long as the tokens are."""
    if tokens not in _ngrams:
        trie, nodes = number_ngrams(tokens.sentences, ORDERS)
        _ngrams[tokens] = trie, Ngrams(nodes, tokens.sentences.offsets)
    return _ngrams[tokens]


@view
def ngrams_in(ngrams: Ngrams, text: int, order: int) -> Ids:
    """The n-grams of `order + 1` words in one text."""
    start, stop = ngrams.offsets[text], ngrams.offsets[text + 1] - order
    return ngrams.nodes[start : stop if stop > start else start, order]
