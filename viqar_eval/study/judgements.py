"""Finished screens, and the figures that the analyses draw from them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from viqar_eval.data.records import Item
from viqar_eval.evaluation.resampling import Resampling
from viqar_eval.study.coefficients import weightings
from viqar_eval.study.estimates import Estimate
from viqar_eval.study.jackknife import Jackknife
from viqar_eval.study.rated import cluster_of
from viqar_eval.study.raters import Ratings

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


class Rating(NamedTuple):
    thing: Hashable
    """Equal for the ratings that different raters gave to the same thing."""
    item: Item
    value: int


def jackknife_of(judgements: Sequence[Judgement[Sample]]) -> Jackknife:
    """A study samples both raters and images."""
    return Jackknife([each.rater for each in judgements], [cluster_of(each.item) for each in judgements])


def agreement(ratings: Iterable[Rating], resampling: Resampling) -> Estimate:
    """Krippendorff's alpha; undefined unless some thing has two ratings."""
    things: defaultdict[tuple[Hashable, str], list[float]] = defaultdict(list)
    for each in ratings:
        things[each.thing, cluster_of(each.item)].append(each.value)
    if not things:
        return Estimate(None)
    table = Ratings.of(list(things.values()))
    return Estimate.of(np.concatenate(list(map(table.alpha, weightings([each for _, each in things], resampling)))))
