"""Intervals cover the truth, also with few images and skewed scores."""

import numpy as np
import pytest
from scipy import stats

from tests.simulated import run_of
from viqar_eval import compare, score


def interval(values, **options):
    found = next(iter(run_of(values, **options)["answer"].values()))
    return found.low, found.high


@pytest.mark.parametrize("images", [20, 30, 50])
def test_every_accuracy_is_covered(images):
    """Exactly, by the chance of each number of right answers."""
    rights = np.arange(images + 1)
    low, high = np.array([interval(np.arange(images) < right) for right in rights]).T
    accuracies = np.linspace(0.005, 0.995, 199)[:, None]
    coverage = (stats.binom.pmf(rights, images, accuracies) * ((low <= accuracies) & (accuracies <= high))).sum(axis=1)
    assert coverage.min() >= 0.93
    assert coverage.mean() <= 0.985


POPULATIONS = {
    "cider": lambda generator, size: generator.gamma(0.3, 1, size).clip(max=10),
    "vqa-accuracy": lambda generator, size: generator.choice(
        [0, 0.3, 0.6, 0.9, 1], size, p=[0.06, 0.02, 0.03, 0.04, 0.85]
    ),
    "rouge-l": lambda generator, size: generator.beta(2, 3, size),
    "a skewed plug-in": lambda generator, size: generator.lognormal(0, 1, size),
    "a plug-in with no bounds": lambda generator, size: generator.normal(size=size),
}


@pytest.mark.parametrize("metric", POPULATIONS)
def test_means_of_twenty_images_are_covered(metric):
    samples = POPULATIONS[metric](np.random.default_rng(0), (1000, 20))
    low, high = np.array([interval(sample, metric=metric) for sample in samples]).T
    assert 0.93 <= np.mean((low <= samples.mean()) & (samples.mean() <= high)) <= 0.995


def test_ten_right_of_ten_leaves_room_for_doubt():
    for metric in ("exact-match", "bleu-2", "meteor"):
        found = score(["a red bus"] * 10, ["a red bus"] * 10, metric, field="answer")["answer"][metric]
        assert (found.low, found.high) == pytest.approx(stats.binomtest(10, 10).proportion_ci(), abs=0.005)
    (found,) = compare(run_of([0] * 10), run_of([1] * 10)).differences
    assert 0 < found.low < found.high == 1


def test_a_filtered_score_counts_only_the_images_behind_it():
    references = [{"id": n, "answer": "yes", "rationale": "it is wet"} for n in range(200)]
    predictions = [each | {"answer": "no"} if each["id"] > 2 else each for each in references]
    found = score(predictions, references, "rouge-l", correct="exact-match")["filtered"]["rouge-l"]
    assert found.value == 1 and found.low < 0.5


@pytest.mark.parametrize(("metric", "most"), [("rouge-l", 1), ("cider", 10)])
def test_intervals_stay_within_a_metrics_bounds(metric, most):
    for values in ([0, 0, 0, most], [0, most, most, most], [0] * 4, [most] * 4):
        low, high = interval(values, metric=metric)
        assert 0 <= low <= np.mean(values) <= high <= most and low < high


def test_with_many_images_it_is_the_usual_interval():
    values = np.random.default_rng(0).normal(0.85, 0.02, 5000)  # Far from the bounds, as BERTScore is.
    low, high = interval(values, metric="bertscore")
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.08)
