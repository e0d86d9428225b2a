"""Refit the weights of `support`, and print its cross-validated agreement with people beside other metrics'.

python benchmarks/support_agreement.py DATA [--against METRICS] [--kpqa N]

DATA holds rated/ofax.jsonl, on which the weights are fitted, and KPQA's two files, on which they are only tested.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from viqar_eval.evaluation.executors import Executor
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.metrics.base import Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import SETS, resolve_metrics
from viqar_eval.metrics.support import Support
from viqar_eval.metrics.support.verdicts import WEIGHTS, ClaimVerdict, SupportParts
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.tally import Tally
from viqar_eval.study.correlation import correlate_scores
from viqar_eval.study.rated import RatedText, read_rated

FOLDS = 10
KPQA_FILES = ["marco_all.csv", "nrqa_mhpgm.csv"]
RIVALS = ",".join(name for name in SETS["hub"] if name != "support" and not name.startswith("bleu"))

Verdicts = Sequence[Sequence[ClaimVerdict]]


def fit(parts: np.ndarray, ratings: np.ndarray, datasets: np.ndarray) -> SupportParts:
    """Non-negative least squares, scaled to add up to 1. Centring each dataset removes its raters' leniency."""
    columns = np.column_stack([parts, ratings])
    for dataset in np.unique(datasets):
        columns[datasets == dataset] -= columns[datasets == dataset].mean(axis=0)
    weights, _ = nnls(columns[:, :-1], columns[:, -1])
    return SupportParts(*(weights / weights.sum()).tolist())


def folds_of(texts: Sequence[RatedText]) -> np.ndarray:
    """Texts about one image, and so those about one question, share a fold."""
    clusters, cluster_of = np.unique([text.cluster for text in texts], return_inverse=True)
    return np.random.default_rng(0).permutation(len(clusters))[cluster_of] % FOLDS


def cross_validate(texts: Sequence[RatedText], verdicts: Verdicts) -> tuple[np.ndarray, SupportParts]:
    """The score of each text, which has one reference, with its fold left out; and the weights fitted on all."""
    columns = [
        np.array([verdict.parts for (verdict,) in verdicts]),
        np.array([text.rating for text in texts]),
        datasets_of(texts),
    ]
    folds = folds_of(texts)
    weights = [fit(*(column[folds != fold] for column in columns)) for fold in range(FOLDS)]
    scores = [verdict.score(weights[fold]) for (verdict,), fold in zip(verdicts, folds, strict=True)]
    return np.array(scores), fit(*columns)


def datasets_of(texts: Sequence[RatedText]) -> np.ndarray:
    return np.array([text.item.extra["dataset"] for text in texts])


def verdicts_of(texts: Sequence[RatedText]) -> Verdicts:
    items, field = [text.item for text in texts], texts[0].field
    references = [item.references(field) for item in items]
    return Support().verdicts(Batch.of([text.prediction for text in texts], references, items, field))


def other_scores(texts: Sequence[RatedText], names: str) -> dict[str, np.ndarray]:
    """Each dataset is a corpus of its own, for IDF."""
    metrics, datasets = resolve_metrics(names, Settings()), datasets_of(texts)
    scores = {name: np.zeros(len(texts)) for name in metrics}
    for dataset in np.unique(datasets):
        own = [text for text, each in zip(texts, datasets, strict=True) if each == dataset]
        items, predictions = [text.item for text in own], [text.prediction for text in own]
        (measured,) = measure_systems(metrics, own[0].field, items, [predictions], Executor(resumable=False))
        for each in measured.measurements:
            scores[each.metric][datasets == dataset] = Tally.of(each).item_values
    return scores


def table(title: str, texts: Sequence[RatedText], verdicts: Verdicts, support: np.ndarray, against: str) -> str:
    best_parts = np.array([np.max([verdict.parts for verdict in entry], axis=0) for entry in verdicts])
    scores = {
        "support": support,
        **{f"its {name} alone": column for name, column in zip(SupportParts._fields, best_parts.T, strict=True)},
        **(others := other_scores(texts, against)),
    }
    datasets = datasets_of(texts)
    indices = {name: np.flatnonzero(datasets == name) for name in dict.fromkeys(datasets.tolist())}
    groups = correlate_scores(texts, scores, indices, "spearman", Resampling())

    def cell(group: str, name: str) -> Cell:
        found = groups[group].metrics[name]["spearman"]
        return Cell(f"{found.value:.3f}", f"[{found.low:.2f}, {found.high:.2f}]" * (name == "support"))

    def lead(group: str) -> Cell:
        rival = max(others, key=lambda name: groups[group].metrics[name]["spearman"].value)
        pair = {"support": support, rival: others[rival]}
        (gap,) = correlate_scores(texts, pair, indices, "spearman", Resampling())[group].differences
        sign = 1 if gap.better == "support" else -1
        low, high = sorted([sign * gap.difference.low, sign * gap.difference.high])
        return Cell(f"{sign * gap.difference.value:+.3f}", f"[{low:.2f}, {high:.2f}]")

    rows = [[name, *(cell(group, name) for group in groups)] for name in scores]
    rows.append(["support less the best other metric", *map(lead, groups)])
    return Grid(["", *(f"{name} ({group.items})" for name, group in groups.items())], rows, title).to_markdown()


def sample(texts: Sequence[RatedText], size: int) -> list[RatedText]:
    return [texts[index] for index in np.random.RandomState(0).permutation(len(texts))[:size]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", default=RIVALS, metavar="METRICS", help="the metrics to compare it with")
    parser.add_argument("--kpqa", type=int, default=150, metavar="N", help="how many answers to draw from each file")
    arguments = parser.parse_args()

    rationales = read_rated(arguments.data / "rated" / "ofax.jsonl")
    verdicts = verdicts_of(rationales)
    scores, weights = cross_validate(rationales, verdicts)
    print(f"Fitted: {np.round(weights, 3)}; in use: {np.array(WEIGHTS)}\n")
    print(table("OFA-X, cross-validated", rationales, verdicts, scores, arguments.against), end="\n\n", flush=True)

    answers = [
        text for name in KPQA_FILES for text in sample(read_rated(arguments.data / "rated" / name), arguments.kpqa)
    ]
    verdicts = verdicts_of(answers)
    scores = np.array([max(map(ClaimVerdict.score, entry)) for entry in verdicts])
    print(table("KPQA, with the weights in use", answers, verdicts, scores, arguments.against))


if __name__ == "__main__":
    main()
