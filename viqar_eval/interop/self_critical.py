"""What pyciderevalcap adds to CIDEr for self-critical training: a file of document frequencies, and plain CIDEr."""

import io
import pickle
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from viqar_eval.errors import InputError
from viqar_eval.files import StrPath, read_bytes
from viqar_eval.metrics.base import share
from viqar_eval.metrics.cider import Idf
from viqar_eval.metrics.words import ORDERS, ngram_words, ngrams_of
from viqar_eval.text.tokens import Texts, Tokens
from viqar_eval.text.trie import ABSENT, number_phrases, translate

_COCO_VALIDATION_IMAGES = 40504
"""The first release's `coco-val` file holds the frequencies alone, and its code holds this number."""


class _Frequencies(msgspec.Struct):
    document_frequency: dict[tuple[str, ...], float]
    ref_len: Annotated[float, msgspec.Meta(ge=1)]
    """The number of images."""


class _DictsOnly(pickle.Unpickler):
    """It calls nothing that the file names: a defaultdict of numbers becomes a plain dict."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "defaultdict"):
            return lambda *_factory: {}
        if module in ("builtins", "__builtin__") and name in ("float", "int"):
            return None
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only dicts, tuples, texts and numbers are read")


def read_rarity(df: StrPath) -> Idf:
    """From the file `df`, or else from `data/DF.p`, where pyciderevalcap looks."""
    path = Path(df) if Path(df).is_file() else Path("data", f"{df}.p")
    try:
        content = _DictsOnly(io.BytesIO(read_bytes(path)), encoding="latin1").load()
        if path.stem in ("coco-val", "coco-val-df") and "ref_len" not in content:
            content = {"document_frequency": content, "ref_len": _COCO_VALIDATION_IMAGES}
        stored = msgspec.convert(content, _Frequencies)
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise InputError(f"{path} must be a pickled dict with document_frequency and ref_len: {error}") from error
    ngrams = Tokens.of(stored.document_frequency)
    trie, nodes = number_phrases(ngrams.sentences)
    frequency = np.ones(len(trie.edges))
    frequency[nodes] = np.fromiter(stored.document_frequency.values(), np.float64).clip(1)
    frequency[ABSENT] = 1
    vocabulary = {word: number for number, word in enumerate(ngrams.words)}
    return Idf(vocabulary, trie, np.log(stored.ref_len) - np.log(frequency))


def plain_vectors(texts: Texts, rarity: Idf) -> Any:
    """A sparse row for each text. The product of two is their plain CIDEr: no clipping, and no length penalty."""
    from scipy.sparse import csr_array

    tokens = ngram_words(texts, "nlg-eval")
    trie, ngrams = ngrams_of(tokens)
    idf = rarity.idf[translate(trie, rarity.trie, tokens.numbers_in(rarity.vocabulary))]
    idf[ABSENT] = 0

    def unit_vectors(nodes: Any) -> Any:
        weights = csr_array((idf[nodes], (tokens.sentences.owners, nodes)), (len(texts.strings), len(idf)))
        norms = np.sqrt(weights.power(2).sum(axis=1))
        return weights.multiply(share(np.ones_like(norms), norms)[:, None]).tocsr()

    return np.sqrt(10 / ORDERS) * sum(map(unit_vectors, ngrams.nodes.T))
