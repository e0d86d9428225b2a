"""The words that the lexical metrics see under each protocol, and in each language."""

from collections.abc import Mapping
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from viqar_eval.jit import view
from viqar_eval.metrics.base import Metric, Protocol
from viqar_eval.text import ptb, unspaced
from viqar_eval.text.ragged import Ids, Offsets
from viqar_eval.text.tokens import Texts, Tokeniser, Tokens, WordByWord
from viqar_eval.text.trie import Trie, number_ngrams

ORDERS = 4

Tokenisation = Protocol | Literal["zh-characters"]
TOKENISERS: dict[Tokenisation, tuple[Tokeniser, ...]] = {"coco": (ptb,), "nlg-eval": (), "zh-characters": (unspaced,)}
"""What a text passes through after it is split on white space."""


class Ngrams(NamedTuple):
    nodes: Ids
    """`nodes[position, n - 1]` numbers the n-gram that starts at a position."""
    offsets: Offsets
    """The first position of each text."""


class LexicalMetric(Metric):
    """A metric that compares words. Where the references have no spaces, it compares characters."""

    uses_protocol = True

    @property
    def tokenisation(self) -> Tokenisation:
        return "zh-characters" if self.settings.language == "unspaced" else self.settings.protocol

    def fingerprint(self) -> Mapping[str, str]:
        return {} if self.tokenisation == self.settings.protocol else {"tokens": self.tokenisation}


_RESPACED = WordByWord(str.split)
"""PTB joins `1 1/2` with a no-break space. pycocoevalcap's BLEU and CIDEr split there; its ROUGE-L does not."""

_ngrams: WeakKeyDictionary[Tokens, tuple[Trie, Ngrams]] = WeakKeyDictionary()


def ngram_words(texts: Texts, tokenisation: Tokenisation) -> Tokens:
    tokens = texts.tokens(*TOKENISERS[tokenisation])
    return texts.tokens(*TOKENISERS[tokenisation], _RESPACED) if "\xa0" in "".join(tokens.words) else tokens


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
