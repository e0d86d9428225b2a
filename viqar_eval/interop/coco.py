"""pycocoevalcap's classes. As there, the scorers take text that is already tokenised. SPICE is not provided."""

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from viqar_eval.errors import InputError, UndefinedScoreError, first_few
from viqar_eval.metrics.base import Floats, Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.cider import SIGMA
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.metrics.words import ORDERS
from viqar_eval.text import ptb
from viqar_eval.text.tokens import Texts

Captions = Mapping[Any, Sequence[str]]

_AS_TOKENISED = Settings(protocol="nlg-eval")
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
        rows = self._metrics[0].measure(_batch(gts, res), None)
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


class Rouge:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        return _score("rouge-l", _batch(_split_at_single_spaces(gts), _split_at_single_spaces(res)))

    def calc_score(self, candidate: Sequence[str], refs: Sequence[str]) -> float:
        return self.compute_score({0: refs}, {0: candidate})[0]

    def method(self) -> str:
        return "Rouge"


class Cider:
    def __init__(self, test: None = None, refs: None = None, n: int = ORDERS, sigma: float = SIGMA) -> None:
        if (n, sigma) != (ORDERS, SIGMA):
            raise InputError(f"only the standard CIDEr-D is provided, with n={ORDERS} and sigma={SIGMA}")

    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        try:
            return _score("cider", _batch(gts, res))
        except UndefinedScoreError:
            warnings.warn("CIDEr of one item is always 0; viqar_eval.Scorer takes IDF from a corpus", stacklevel=2)
            return 0.0, np.zeros(1)

    def method(self) -> str:
        return "CIDEr"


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
        scores = score_overlap(gts, res)
        self.eval = {name: corpus for name, (corpus, _) in scores.items()}
        self.imgToEval = {
            image: {"image_id": image, **{name: items[index] for name, (_, items) in scores.items()}}
            for index, image in enumerate(gts)
        }
        self.evalImgs = list(self.imgToEval.values())


def score_overlap(gts: Captions, res: Captions) -> dict[str, tuple[float, Any]]:
    """The corpus and item scores of all four scorers, under the names that both tools print."""
    bleu = zip(*Bleu().compute_score(gts, res), strict=True)
    return {
        **{f"Bleu_{order}": both for order, both in enumerate(bleu, 1)},
        "METEOR": Meteor().compute_score(gts, res),
        "ROUGE_L": Rouge().compute_score(gts, res),
        "CIDEr": Cider().compute_score(gts, res),
    }


def _score(name: str, batch: Batch) -> tuple[float, Floats]:
    metric = parse_metric(name, _AS_TOKENISED)
    rows = metric.measure(batch, metric.prepare(batch))
    return float(metric.finalize(rows.sum(axis=0))), metric.finalize(rows)


def _batch(gts: Captions, res: Captions) -> Batch:
    if gts.keys() != res.keys() or not gts:
        raise InputError(
            f"gts and res must have the same keys, and some; they differ in: {first_few([*{*gts} ^ {*res}])}"
        )
    for key, references in gts.items():
        if isinstance(references, str) or isinstance(res[key], str) or len(res[key]) != 1 or len(references) == 0:
            raise InputError(f"{key!r} needs a list of one text in res, and a list of at least one in gts")
    return Batch.of([res[key][0] for key in gts], list(gts.values()), keep_blanks=True)


def _split_at_single_spaces(captions: Captions) -> Captions:
    """pycocoevalcap's ROUGE-L sees an empty word between two spaces, and no gap at any other white space."""

    def respell(text: str) -> str:
        is_plain = text and " ".join(text.split()) == text
        return text if is_plain else _EMPTY_WORD_OR_OTHER_SPACE.sub(lambda match: f"\0{match[0].encode().hex()}", text)

    return {key: texts if isinstance(texts, str) else list(map(respell, texts)) for key, texts in captions.items()}
