"""pycocoevalcap's and pyciderevalcap's classes. As there, the scorers take text that is already tokenised."""

import os
import re
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from viqar_eval.errors import InputError, MissingError, UndefinedScoreError, counted, first_few, require_extra
from viqar_eval.files import StrPath
from viqar_eval.interop.self_critical import plain_vectors, read_rarity
from viqar_eval.metrics import cider, spice
from viqar_eval.metrics.base import Floats, Metric, Rows, Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.cider import SIGMA, Idf
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.spice.graphs import Kind, Match
from viqar_eval.metrics.words import ORDERS
from viqar_eval.text import ptb
from viqar_eval.text.tokens import Texts

Captions = Mapping[Any, Sequence[str]]
Results = Captions | Sequence[Mapping[str, Any]]
"""pyciderevalcap takes a list of `{"image_id": key, "caption": [text]}`, in which an image may come many times."""

_AS_TOKENISED = Settings(protocol="nlg-eval")
_CIDER = cider.Cider(settings=_AS_TOKENISED)
_STORED_AT_ONCE = 500
"""Items, so that an interrupted call of SPICE loses little."""
_SPICE_VALUES = ("pr", "re", "f", "fn", "fp", "tp")
_EMPTY_WORD_OR_OTHER_SPACE = re.compile(r"(?<![^ ])(?![^ ])|[^\S ]")


class PTBTokenizer:
    def tokenize(self, captions_for_image: Mapping[Any, Sequence[Mapping[str, Any]]]) -> dict[Any, list[str]]:
        texts = [caption["caption"] for captions in captions_for_image.values() for caption in captions]
        lines = iter(Texts(texts).tokens(ptb).joined())
        return {key: [next(lines) for _ in captions] for key, captions in captions_for_image.items() if captions}


class Bleu:
    def __init__(self, n: int = ORDERS) -> None:
        self._metrics = [parse_metric(f"bleu-{order}", _AS_TOKENISED) for order in range(1, n + 1)]

    def compute_score(self, gts: Captions, res: Captions, verbose: int = 0) -> tuple[list[float], list[list[float]]]:
        """The corpus score of each order, and each order's item scores. Nothing is printed."""
        rows = _rows(self._metrics[0], _batch(gts, res))
        corpus = [float(metric.finalize(rows.sum(axis=0))) for metric in self._metrics]
        return corpus, [metric.finalize(rows).tolist() for metric in self._metrics]

    def method(self) -> str:
        return "Bleu"


class Meteor:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, list[float]]:
        corpus, items = _score("meteor", _batch(gts, res))
        return corpus, items.tolist()

    def method(self) -> str:
        return "METEOR"

    def close(self) -> None:
        """There is no Java process to end."""


class Rouge:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        return _score("rouge-l", _batch(_split_at_single_spaces(gts), _split_at_single_spaces(res)))

    def calc_score(self, candidate: Sequence[str], refs: Sequence[str]) -> float:
        return self.compute_score({0: refs}, {0: candidate})[0]

    def method(self) -> str:
        return "Rouge"


class CiderD:
    """`df` is `corpus`, for the references of each call, or names a pickle of document frequencies."""

    def __init__(self, n: int = ORDERS, sigma: float = SIGMA, df: StrPath = "corpus") -> None:
        if (n, sigma) != (ORDERS, SIGMA):
            raise InputError(f"only the standard CIDEr is provided, with n={ORDERS} and sigma={SIGMA}")
        self._rarity = None if df == "corpus" else read_rarity(df)

    def compute_score(self, gts: Captions, res: Results) -> tuple[float, Floats]:
        batch = _batch(gts, res)
        try:
            rarity = self._rarity or _CIDER.prepare(batch)
        except UndefinedScoreError:
            warnings.warn("CIDEr of one item is always 0; viqar_eval.Scorer takes IDF from a corpus", stacklevel=2)
            return 0.0, np.zeros(1)
        scores = self._item_scores(batch, rarity, res)
        return float(scores.mean()), scores

    def method(self) -> str:
        return "CIDEr-D"

    def _item_scores(self, batch: Batch, rarity: Idf, res: Results) -> Floats:
        return _CIDER.finalize(_CIDER.measure(batch, rarity))


class Cider(CiderD):
    """Two libraries use this name, and each takes only its own shape of `res`.

    A dict gets pycocoevalcap's score, which is CIDEr-D. A list gets pyciderevalcap's, which is plain CIDEr.
    """

    def __init__(
        self, test: None = None, refs: None = None, n: int = ORDERS, sigma: float = SIGMA, df: StrPath = "corpus"
    ) -> None:
        super().__init__(n, sigma, df)

    def my_self_cider(self, res: Iterable[Sequence[str]]) -> list[Floats]:
        """For each group of texts, the matrix of plain CIDEr between them. It is a reward for diversity."""
        if self._rarity is None:
            raise InputError("my_self_cider needs document frequencies: give Cider(df=FILE)")
        groups = (plain_vectors(Texts(list(texts)), self._rarity) for texts in res)
        return [(vectors @ vectors.T).toarray() for vectors in groups]

    def method(self) -> str:
        return "CIDEr"

    def _item_scores(self, batch: Batch, rarity: Idf, res: Results) -> Floats:
        if isinstance(res, Mapping):
            return super()._item_scores(batch, rarity, res)
        vectors, (predictions, references) = plain_vectors(batch.texts, rarity), batch.pairs()
        pairs = vectors[predictions].multiply(vectors[references]).sum(axis=1)
        return np.bincount(batch.references.owners, pairs) / batch.references.lengths


class Spice:
    """`corenlp` is ours: a folder with the jars of CoreNLP 3.6.0, in place of those from `assets fetch spice`."""

    def __init__(self, *, corenlp: StrPath | None = None) -> None:
        self._metric = spice.Spice(corenlp=None if corenlp is None else os.fspath(corenlp), settings=_AS_TOKENISED)
        self._metric.graphs()  # What is missing is said now, and not after the first epoch.
        require_extra("spice", "jpype")

    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, list[dict[str, dict[str, float]]]]:
        """The mean, and for each item `scores["All"]["f"]` and the rest. As there, the items come in sorted order."""
        batch = _batch({key: gts[key] for key in sorted(gts)}, res)
        blocks = np.array_split(np.arange(len(batch)), 1 + len(batch) // _STORED_AT_ONCE)
        found = [each for block in blocks for each in self._metric.matches(batch.select(block))]
        if failures := [f"{key!r}: {why}" for key, why in zip(sorted(gts), found, strict=True) if isinstance(why, str)]:
            unscored = counted(len(failures), "item is", "items are")
            warnings.warn(f"{unscored} NaN and left out of SPICE's mean ({failures[0]})", stacklevel=2)
        items = [
            {kind.title(): _spice_values(None if isinstance(each, str) else each[kind]) for kind in get_args(Kind)}
            for each in found
        ]
        return float(np.nanmean([item["All"]["f"] for item in items])), items

    def method(self) -> str:
        return "SPICE"


class COCOEvalCap:
    """Takes two `pycocotools.coco.COCO` objects: the annotations, and `coco.loadRes(results)`."""

    def __init__(self, coco: Any, cocoRes: Any) -> None:
        self.coco, self.cocoRes = coco, cocoRes
        self.params = {"image_id": coco.getImgIds()}
        self.eval: dict[str, float] = {}
        self.imgToEval: dict[Hashable, dict[str, Any]] = {}
        self.evalImgs: list[dict[str, Any]] = []

    def evaluate(self) -> None:
        gts, res = (
            PTBTokenizer().tokenize({image: side.imgToAnns[image] for image in self.params["image_id"]})
            for side in (self.coco, self.cocoRes)
        )
        for name, (corpus, items) in score_overlap(gts, res).items():
            self.setEval(corpus, name)
            self.setImgToEvalImgs(items, gts, name)
        try:
            corpus, items = Spice().compute_score(gts, res)
        except MissingError as error:
            warnings.warn(f"SPICE is left out: {error}", stacklevel=2)
        else:
            self.setEval(corpus, "SPICE")
            self.setImgToEvalImgs(items, sorted(gts), "SPICE")
        self.setEvalImgs()

    def setEval(self, score: float, method: str) -> None:
        self.eval[method] = score

    def setImgToEvalImgs(self, scores: Iterable[Any], imgIds: Iterable[Hashable], method: str) -> None:
        for image, score in zip(imgIds, scores, strict=False):
            self.imgToEval.setdefault(image, {"image_id": image})[method] = score

    def setEvalImgs(self) -> None:
        self.evalImgs = list(self.imgToEval.values())


def score_overlap(gts: Captions, res: Captions) -> dict[str, tuple[float, Any]]:
    """The corpus and item scores of the four scorers that both tools have, under the names that they print."""
    bleu = zip(*Bleu().compute_score(gts, res), strict=True)
    return {
        **{f"Bleu_{order}": both for order, both in enumerate(bleu, 1)},
        "METEOR": Meteor().compute_score(gts, res),
        "ROUGE_L": Rouge().compute_score(gts, res),
        "CIDEr": Cider().compute_score(gts, res),
    }


def _score(name: str, batch: Batch) -> tuple[float, Floats]:
    metric = parse_metric(name, _AS_TOKENISED)
    rows = _rows(metric, batch)
    return float(metric.finalize(rows.sum(axis=0))), metric.finalize(rows)


def _rows(metric: Metric, batch: Batch) -> Floats:
    return Rows.of(metric.measure(batch, metric.prepare(batch))).values


def _batch(gts: Captions, res: Results) -> Batch:
    if isinstance(res, Mapping):
        entries, unpaired = [(key, res.get(key, ())) for key in gts], {*gts} ^ {*res}
    else:
        entries = [(each["image_id"], each["caption"]) for each in res]
        unpaired = {key for key, _ in entries if key not in gts}
    if unpaired or not entries:
        raise InputError(f"gts and res must have the same keys, and some; they differ in: {first_few([*unpaired])}")
    for key, texts in entries:
        if isinstance(gts[key], str) or isinstance(texts, str) or len(texts) != 1 or len(gts[key]) == 0:
            raise InputError(f"{key!r} needs a list of one text in res, and a list of at least one in gts")
    return Batch.of([texts[0] for _, texts in entries], [gts[key] for key, _ in entries], keep_blanks=True)


def _spice_values(match: Match | None) -> dict[str, float]:
    values = {name: getattr(match, name, None) for name in _SPICE_VALUES} | {"numImages": 1}
    return {name: np.nan if value is None else float(value) for name, value in values.items()}


def _split_at_single_spaces(captions: Captions) -> Captions:
    """pycocoevalcap's ROUGE-L sees an empty word between two spaces, and no gap at any other white space."""

    def respell(text: str) -> str:
        is_plain = text and " ".join(text.split()) == text
        return text if is_plain else _EMPTY_WORD_OR_OTHER_SPACE.sub(lambda match: f"\0{match[0].encode().hex()}", text)

    return {key: texts if isinstance(texts, str) else list(map(respell, texts)) for key, texts in captions.items()}
