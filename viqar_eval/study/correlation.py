"""`correlate`: from rated texts to each metric's agreement with the raters."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from typing import Any, Unpack, cast

import numpy as np

from viqar_eval.data.records import FIELDS, are_labels
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.executors import open_executor
from viqar_eval.evaluation.measuring import measure_systems
from viqar_eval.evaluation.options import Plan, ScoringOptions
from viqar_eval.evaluation.pairing import name_systems
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.evaluation.slices import NO_VALUE, slice_items
from viqar_eval.files import PLOT_FILE, StrPath, check_outputs
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.metrics.registry import MetricsLike, resolve_metrics
from viqar_eval.report.comparisons import estimate_cell, spell_p
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.stats.coefficients import STATISTICS, Statistic, Variable, coefficients
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.resampling import Indices, Resampling, weightings
from viqar_eval.stats.significance import ALPHA, holm
from viqar_eval.stats.student import coefficient_estimate, estimate, p_value
from viqar_eval.stats.tally import Measurement, Tally
from viqar_eval.study.rated import ALWAYS_APART, RatedText, read_rated
from viqar_eval.study.raters import Ratings, agreement_estimate
from viqar_eval.text.language import language_of

MEAN = "mean"
MAX_GROUPS = 200
FEWEST_TO_TEST = 30
"""In a smaller group, the gap between two coefficients is too far from normal to be tested."""


@dataclass(frozen=True)
class Gap:
    """By how much one metric's coefficient exceeds another's, on the same texts."""

    better: str
    worse: str
    difference: Estimate
    p: float | None
    """Two-sided, with Holm's correction over all pairs of metrics in the group."""


@dataclass(frozen=True)
class Group:
    items: int
    ceiling: Estimate
    """Undefined where no text has two ratings."""
    metrics: dict[str, dict[Statistic, Estimate]]
    differences: list[Gap]

    @property
    def best(self) -> str | None:
        return self.differences[0].better if self.differences else None


@dataclass(frozen=True, repr=False)
class Correlation(Tabular):
    """`result["vcr"].metrics["meteor"]["spearman"].value` is a coefficient; `to_frame()` gives them all."""

    groups: dict[str, Group]
    """With several groups, the last is their `mean`."""
    statistic: Statistic
    """The coefficient that is tested and plotted."""
    signatures: dict[str, str]
    missing: dict[str, str]
    """The metrics that could not load, and why."""
    notes: list[str]

    def __getitem__(self, group: str) -> Group:
        return self.groups[group]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"format": JSON_FORMAT, **asdict(self)}

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"group": name, "items": group.items, "metric": metric, "statistic": statistic, **asdict(found)}
            for name, group in self.groups.items()
            for metric, estimates in group.metrics.items()
            for statistic, found in estimates.items()
        ]

    def to_grids(self) -> list[Grid]:
        last = list(self.groups)[-1]
        return [self._grid(name, group, explained=name == last) for name, group in self.groups.items()]

    def plot(self, path: StrPath) -> None:
        """Draw each metric's coefficient and interval beside the raters' ceiling, as PNG, SVG or PDF."""
        from viqar_eval.study.correlation_plot import Panel, save_plot

        # The ceiling is a Pearson coefficient, close to Spearman's; Kendall's are on another scale.
        has_ceiling = not self.statistic.startswith("kendall")
        panels = {
            name: Panel(
                group.items,
                {metric: estimates[self.statistic] for metric, estimates in group.metrics.items()},
                group.best,
                group.ceiling.value if has_ceiling else None,
            )
            for name, group in self.groups.items()
        }
        save_plot(panels, self.statistic, path)

    def _grid(self, name: str, group: Group, explained: bool) -> Grid:
        gaps = {each.worse: each for each in group.differences if each.better == group.best}
        rows = []
        for metric, estimates in group.metrics.items():
            cells = [
                estimate_cell(estimates[each])._replace(bold=(metric, each) == (group.best, self.statistic))
                for each in STATISTICS
            ]
            rows.append([Cell(metric), *cells, *(_gap_cells(gaps.get(metric)) if gaps else [])])
        title = f"{name}: {counted(group.items, 'rated text')}"
        if group.ceiling.value is not None:
            title += f", raters' ceiling {' '.join(estimate_cell(group.ceiling, '.2f')[:2]).strip()}"
        footnotes = ["In brackets: 95% bootstrap interval, resampled by image or else by question."]
        if gaps:
            footnotes.append(f"Behind: the gap to the best in {self.statistic}. p: paired, with Holm's correction.")
        return Grid(["metric", *STATISTICS, *["behind", "p"] * bool(gaps)], rows, title, footnotes * explained)


def _gap_cells(gap: Gap | None) -> list[Cell]:
    if gap is None or gap.p is None:
        return [Cell(estimate_cell(gap.difference).text if gap else ""), Cell("")]
    return [Cell(estimate_cell(gap.difference).text), Cell(spell_p(gap.p), starred=gap.p < ALPHA)]


def correlate(
    rated: Source,
    metrics: MetricsLike | None = None,
    *,
    refs: Source | None = None,
    statistic: Statistic = "spearman",
    plot: StrPath | None = None,
    **options: Unpack[ScoringOptions],
) -> Correlation:
    """Correlate metrics' item scores with the mean human rating.

    Args:
        rated: A file of rated texts, a list of such files, a list of dicts, or a DataFrame.
        metrics: As for `score`; by default the lexical metrics.
        refs: For a rated file that holds none.
        statistic: The coefficient on which metrics are tested against each other.
        plot: Also draw the result here, as PNG, SVG or PDF.
        options: See `ScoringOptions`. `by` splits each dataset further.

    Examples:
        >>> texts = {"a red bus": 5, "a bus": 4, "a cat": 2, "dogs": 1}
        >>> rated = [{"prediction": text, "reference": "a red bus", "rating": rating} for text, rating in texts.items()]
        >>> correlate(rated, "rouge-l")["rated texts"].metrics["rouge-l"]["spearman"].value
        1.0
    """
    if statistic not in STATISTICS:
        raise InputError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r}")
    if unknown := options.keys() - ScoringOptions.__optional_keys__:
        raise TypeError(f"correlate has no option {min(unknown)!r}")
    plan = Plan.of(options)
    is_several = isinstance(rated, list | tuple) and rated and isinstance(rated[0], str | os.PathLike)
    sources = cast(Sequence[Source], rated if is_several else [rated])
    names = name_systems(sources) if is_several else [""]
    check_outputs([(plot, PLOT_FILE)], [*sources, refs])
    texts = [
        text for source, name in zip(sources, names, strict=True) for text in read_rated(source, refs, name, plan.by)
    ]
    language = language_of([each for text in texts for each in text.item.references(text.field)])
    chosen = resolve_metrics("lexical" if metrics is None else metrics, replace(plan.settings, language=language))
    groups = _group(texts, plan.by)
    if plot:
        from viqar_eval.study.correlation_plot import require_drawable

        require_drawable(plot, len(groups) + (len(groups) > 1))

    scores, measurements, notes = _score(texts, chosen, plan.scheduler)
    for name, indices in groups.items():
        gaps = np.isnan([values[indices] for values in scores.values()])
        lacking = gaps[~gaps.all(axis=1)].any(axis=0)  # A metric with no score at all takes no text from the others.
        if 0 < lacking.sum() < len(indices):
            groups[name] = indices[~lacking]
            notes.append(f"{name}: {lacking.sum():,} of the texts lack a score, and are left out for every metric")
    found = correlate_scores(texts, scores, groups, statistic, plan.resampling)
    notes += [f"{each.metric}: {each.reason}" for each in measurements if each.reason and not each.is_missing]
    for name, indices in groups.items():
        scored = (metric for metric, values in scores.items() if not np.isnan(values[indices]).any())
        if constant := [metric for metric in scored if found[name].metrics[metric][statistic].value is None]:
            notes.append(f"{name}: no coefficient for {', '.join(constant)}: the scores or ratings are all the same")
    if metrics is None and are_labels([text.item.answer for text in texts if text.field == "answer"]):
        notes.append("the reference answers are a word or two, which -m exact-match or -m vqa-accuracy suits better")
    signatures = {each.metric: each.signature for each in measurements}
    missing = {each.metric: str(each.reason) for each in measurements if each.is_missing}
    correlation = Correlation(found, statistic, signatures, missing, list(dict.fromkeys(notes)))
    if plot:
        correlation.plot(plot)
    return correlation


def _score(
    texts: Sequence[RatedText], metrics: Mapping[str, Metric], scheduler: str | None
) -> tuple[dict[str, Floats], list[Measurement], list[str]]:
    """Each metric's item scores, NaN where it has none. Each dataset is a corpus of its own, for the IDF."""
    scores = {name: np.full(len(texts), np.nan) for name in metrics}
    measurements, notes = [], []
    with open_executor(scheduler) as executor:
        for corpus, field in product(_group(texts, ()).values(), FIELDS):
            if indices := [index for index in corpus.tolist() if texts[index].field == field]:
                items, predictions = [texts[i].item for i in indices], [texts[i].prediction for i in indices]
                (measured,) = measure_systems(metrics, field, items, [predictions], executor)
                measurements += measured.measurements
                notes += measured.notes
                for each in measured.measurements:
                    if each.rows is not None:
                        scores[each.metric][indices] = Tally.of(each).item_values
    return scores, measurements, notes


def correlate_scores(
    texts: Sequence[RatedText],
    scores: Mapping[str, Floats],
    groups: Mapping[str, Indices],
    statistic: Statistic,
    resampling: Resampling,
) -> dict[str, Group]:
    """Every group and metric shares the same resamples, which pairs the tests and gives the mean its interval."""
    blocks: dict[str, list[tuple[Floats, Floats]]] = {name: [] for name in groups}
    samples = {name: _Sample(texts, scores.values(), indices) for name, indices in groups.items()}
    for weights in weightings([text.cluster for text in texts], resampling):
        for name, sample in samples.items():
            blocks[name].append(sample.under(weights))
    drawn = {name: [np.concatenate(each) for each in zip(*parts, strict=True)] for name, parts in blocks.items()}
    members = {name: [texts[index] for index in indices] for name, indices in groups.items()}
    if len(groups) > 1:
        name = MEAN if MEAN not in groups else f"{MEAN} of the groups"
        drawn[name] = [np.mean(each, axis=0) for each in zip(*drawn.values(), strict=True)]
        members[name] = [text for each in members.values() for text in each]
    return {
        name: _summarise(members[name], list(scores), ceiling, found, statistic)
        for name, (ceiling, found) in drawn.items()
    }


class _Sample:
    """One group's ratings and scores, sorted once."""

    def __init__(self, texts: Sequence[RatedText], scores: Iterable[Floats], indices: Indices) -> None:
        self._indices = indices
        self._raters = Ratings.of([texts[index].ratings for index in indices])
        self._ratings = Variable.of(np.array([texts[index].rating for index in indices]))
        # A metric without scores becomes a constant, whose coefficients are undefined.
        self._scores = [Variable.of(np.where(np.isnan(each[indices]).any(), 0, each[indices])) for each in scores]

    def under(self, weights: Floats) -> tuple[Floats, Floats]:
        """The ceiling, and `[weighting, metric, statistic]`."""
        weights = weights.take(self._indices, axis=1)
        return self._raters.ceiling(weights), coefficients(self._scores, self._ratings, weights)


def _summarise(
    texts: list[RatedText], metrics: list[str], ceiling: Floats, found: Floats, statistic: Statistic
) -> Group:
    count = len({text.cluster for text in texts})
    shared = len({text.cluster for text in texts if len(text.ratings) > 1})
    estimates = {
        metric: {each: coefficient_estimate(found[:, index, column], count) for column, each in enumerate(STATISTICS)}
        for index, metric in enumerate(metrics)
    }
    tested = dict(zip(metrics, found[..., STATISTICS.index(statistic)].T, strict=True))
    differences = _differences(tested, count, len(texts) >= FEWEST_TO_TEST)
    return Group(len(texts), agreement_estimate(ceiling, shared, least=0), estimates, differences)


def _differences(tested: Mapping[str, Floats], clusters: int, is_testable: bool) -> list[Gap]:
    """Every pair of metrics, those of the best first."""
    ranked = sorted((name for name in tested if not math.isnan(tested[name][0])), key=lambda name: -tested[name][0])
    gaps = {(better, worse): tested[better] - tested[worse] for better, worse in combinations(ranked, 2)}
    raw = {pair: p for pair, gap in gaps.items() if is_testable and (p := p_value(gap, clusters)) is not None}
    corrected = dict(zip(raw, holm(list(raw.values())), strict=True))
    return [Gap(*pair, estimate(gap, clusters), corrected.get(pair)) for pair, gap in gaps.items()]


def _group(texts: Sequence[RatedText], by: Sequence[str]) -> dict[str, Indices]:
    """The texts with each combination of values, in the order of the files."""
    items = [text.item for text in texts]
    labels: list[list[str]] = [[] for _ in texts]
    for key in dict.fromkeys([*(key for key in ALWAYS_APART if any(item.extra.get(key) for item in items)), *by]):
        for value, indices in slice_items(items, key).items():
            for index in indices if value != NO_VALUE or key in by else ():
                labels[index].append(value)
    groups: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        groups.setdefault(", ".join(label), []).append(index)
    if len(groups) > MAX_GROUPS:
        raise InputError(f"that splits the texts into {len(groups):,} groups; the limit is {MAX_GROUPS}")
    return {name: np.array(indices) for name, indices in groups.items()}
