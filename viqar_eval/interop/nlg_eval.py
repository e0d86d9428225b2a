"""nlg-eval's functions and class. Nothing is printed."""

import os
from collections.abc import Collection, Sequence
from typing import ClassVar

from viqar_eval.data.tables import read_text
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.options import Options
from viqar_eval.evaluation.scoring import score
from viqar_eval.files import StrPath
from viqar_eval.interop.coco import score_overlap

_OVERLAP = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
_SKIPTHOUGHT = {"SkipThoughtCS": "skipthought"}
_WORD_VECTORS = {
    "EmbeddingAverageCosineSimilarity": "embedding-average",
    "EmbeddingAverageCosineSimilairty": "embedding-average",  # nlg-eval returns both spellings.
    "VectorExtremaCosineSimilarity": "vector-extrema",
    "GreedyMatchingScore": "greedy-matching",
}
_REFERENCE_SEPARATOR = "||<|>||"


class NLGEval:
    """`vectors` and `skipthought` are ours: local files to use in place of the default ones."""

    glove_metrics: ClassVar[set[str]] = set(_WORD_VECTORS)
    valid_metrics: ClassVar[set[str]] = {*_OVERLAP, *_SKIPTHOUGHT, *_WORD_VECTORS}

    def __init__(
        self,
        no_overlap: bool = False,
        no_skipthoughts: bool = False,
        no_glove: bool = False,
        metrics_to_omit: Collection[str] | None = None,
        *,
        vectors: StrPath | None = None,
        skipthought: StrPath | None = None,
    ) -> None:
        self._omitted = set(metrics_to_omit or ())
        self._omitted |= {f"Bleu_{n}" for n in range(1, 5) if any(f"Bleu_{k}" in self._omitted for k in range(n))}
        if self._omitted & set(list(_WORD_VECTORS)[:2]):
            self._omitted |= set(list(_WORD_VECTORS)[:2])
        self._with_overlap = not no_overlap and not self._omitted.issuperset(_OVERLAP)
        models = {} if no_skipthoughts else _with_option(_SKIPTHOUGHT, "model", skipthought)
        models |= {} if no_glove else _with_option(_WORD_VECTORS, "vectors", vectors)
        self._models = {key: name for key, name in models.items() if key not in self._omitted}

    def compute_metrics(self, ref_list: Sequence[Sequence[str]], hyp_list: Sequence[str]) -> dict[str, float]:
        """`ref_list[k][i]` is the k-th reference of the i-th hypothesis."""
        if len(ref_list) == 0 or any(len(column) != len(hyp_list) for column in ref_list):
            lengths = [len(column) for column in ref_list]
            raise InputError(f"there are {len(hyp_list)} hypotheses, but the lists of references have {lengths}")
        hypotheses = [text.strip() for text in hyp_list]
        references = [[text.strip() for text in texts] for texts in zip(*ref_list, strict=True)]
        results = {}
        if self._with_overlap:
            overlap = score_overlap(dict(enumerate(references)), {i: [text] for i, text in enumerate(hypotheses)})
            results = {key: corpus for key, (corpus, _) in overlap.items() if key not in self._omitted}
        if self._models:
            options: Options = {"protocol": "nlg-eval", "field": "answer", "replies": "off", "resamples": 0}
            run = score(hypotheses, references, self._models.values(), **options)
            for key, name in self._models.items():
                found = run["answer"][name]
                if found.value is None:
                    raise MissingError(f"{key}: {found.reason}")
                results[key] = found.value
        return results

    def compute_individual_metrics(self, ref: Sequence[str] | str, hyp: str) -> dict[str, float]:
        references = ref.split(_REFERENCE_SEPARATOR) if isinstance(ref, str) else ref
        return self.compute_metrics([[text] for text in references], [hyp])


def compute_metrics(
    hypothesis: StrPath,
    references: Sequence[StrPath] | StrPath,
    no_overlap: bool = False,
    no_skipthoughts: bool = False,
    no_glove: bool = False,
) -> dict[str, float]:
    """Score line-aligned files."""
    references = [references] if isinstance(references, str | os.PathLike) else references
    hypotheses, *columns = (read_text(path).removesuffix("\n").split("\n") for path in (hypothesis, *references))
    return NLGEval(no_overlap, no_skipthoughts, no_glove).compute_metrics(columns, hypotheses)


def compute_individual_metrics(
    ref: Sequence[str] | str, hyp: str, no_overlap: bool = False, no_skipthoughts: bool = False, no_glove: bool = False
) -> dict[str, float]:
    return NLGEval(no_overlap, no_skipthoughts, no_glove).compute_individual_metrics(ref, hyp)


def _with_option(metrics: dict[str, str], option: str, value: StrPath | None) -> dict[str, str]:
    return {key: name if value is None else f"{name}:{option}={value}" for key, name in metrics.items()}
