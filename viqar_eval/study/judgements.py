"""Finished screens, and the figures that the analyses draw from them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from viqar_eval.data.records import Item
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.jackknife import Jackknife
from viqar_eval.stats.resampling import Resampling, weightings
from viqar_eval.study.rated import cluster_of
from viqar_eval.study.raters import Ratings, agreement_estimate

Sample = TypeVar("Sample")

Figures = dict[tuple[str, str, str], Estimate]
"""By measure, system and statistic. Agreement belongs to no system, so has the empty name."""

INTERVALS = "In brackets: 95% interval, over images and over raters; for agreement, over images."
AGREEMENT = "Agreement: Krippendorff's alpha, where 1 is perfect and 0 is chance."


@dataclass(frozen=True)
class Judgement(Generic[Sample]):
    """One rater's answer to every prompt of one sample."""

    rater: str
    number: int
    """The sample's place in the study."""
    item: Item
    sample: Sample
    ratings: list[int]


def jackknife_of(judgements: Sequence[Judgement[Sample]]) -> Jackknife:
    """A study samples both raters and images."""
    return Jackknife([each.rater for each in judgements], [cluster_of(each.item) for each in judgements])


def agreement(judgements: Sequence[Judgement[Sample]], prompts: Mapping[str, slice], resampling: Resampling) -> Figures:
    """Krippendorff's alpha of each measure, over its prompts. It is undefined unless some sample has two raters."""
    samples = by_sample(judgements)
    given = [list(zip(*(each.ratings for each in same), strict=True)) for same in samples]
    tables = {
        measure: (
            Ratings.of([ratings for sample in given for ratings in sample[own]]),
            np.repeat(np.arange(len(given)), [len(sample[own]) for sample in given]),
        )
        for measure, own in prompts.items()
    }
    blocks = [
        [ratings.alpha(weights.take(owners, axis=1)) for ratings, owners in tables.values()]
        for weights in weightings([cluster_of(same[0].item) for same in samples], resampling)
    ]
    alphas = np.concatenate(blocks, axis=1)
    shared = len({cluster_of(same[0].item) for same in samples if len(same) > 1})
    least = -1 / max(1, max(map(len, samples)) - 1)  # Many raters cannot all disagree with each other.
    return {
        (measure, "", "alpha"): agreement_estimate(drawn, shared, least)
        for measure, drawn in zip(prompts, alphas, strict=True)
    }


def by_sample(judgements: Sequence[Judgement[Sample]]) -> list[list[Judgement[Sample]]]:
    """The judgements of each sample, in the study's order."""
    found = defaultdict(list)
    for each in judgements:
        found[each.number].append(each)
    return [found[number] for number in sorted(found)]
