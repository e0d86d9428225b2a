"""The ViQAR paper's Turing test (its Table 3): five criteria from 1 to 5, with the ground truth mixed in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import msgspec
import numpy as np

from viqar_eval.data.join import Reader
from viqar_eval.data.records import FIELDS, Field, Item, commonest
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError
from viqar_eval.report.comparisons import estimate_cell
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.resampling import Resampling
from viqar_eval.study.judgements import AGREEMENT, INTERVALS, Figures, Judgement, agreement, jackknife_of
from viqar_eval.study.rated import RatedPart
from viqar_eval.study.screens import Prompt, Scale, Screen

GROUND_TRUTH = "ground truth"

_SCALE = Scale(1, 5, ("very poor", "very good"))


class Criterion(NamedTuple):
    name: str
    field: Field
    wording: str


CRITERIA = (
    Criterion("answer-grammar", "answer", "How grammatical and well formed is the answer?"),
    Criterion("rationale-grammar", "rationale", "How grammatical and well formed is the rationale?"),
    Criterion("answer-relevance", "answer", "How relevant is the answer to the image and the question?"),
    Criterion(
        "explains-in-context",
        "rationale",
        "Given the image and question, how well does the rationale explain the answer?",
    ),
    Criterion(
        "explains-alone",
        "rationale",
        "Leaving the image and question aside, how well does the rationale explain the answer?",
    ),
)


class TuringSample(msgspec.Struct, frozen=True, tag="viqar", tag_field="design"):
    item: Item
    system: str
    texts: dict[Field, str]

    @property
    def authors(self) -> set[str]:
        return {self.system}

    @property
    def criteria(self) -> list[Criterion]:
        return [each for each in CRITERIA if each.field in self.texts]

    def screen(self, style: Callable[[str], str] = str) -> Screen:
        """A rationale that comes without an answer is shown beside the right one."""
        right: dict[Field, str] = {"answer": commonest(self.item.answer)} if self.item.answer else {}
        texts = right | self.texts
        prompts = [Prompt(each.wording, _SCALE) for each in self.criteria]
        return Screen(self.item.question, {field: style(text) for field, text in texts.items()}, prompts)

    def rated_parts(self) -> Iterator[RatedPart]:
        """The ground truth is left out: a metric would compare it with itself."""
        for prompt, each in enumerate(self.criteria if self.system != GROUND_TRUTH else ()):
            yield RatedPart(prompt, each.name, self.system, each.field, self.texts[each.field])


class TuringTest:
    """Deals the texts of some systems, and a share of ground truth, onto sheets of items."""

    instructions = (
        "Each screen shows a question about an image, an answer, and perhaps a rationale: the reason for that answer.",
        "Rate them on each point from 1 (very poor) to 5 (very good), and judge each point by itself.",
    )

    def __init__(self, sources: Mapping[str, Source], refs: Source | None, reader: Reader, truth: float) -> None:
        if refs is None:
            raise InputError(
                "the viqar design needs --refs REFS, for the questions; `explain`'s output takes --design xqa"
            )
        references = reader.references(refs)
        # With no ground truth to show, a dataset that has no rationales will do, as Visual7W did in the paper.
        fields = None if truth or references.is_unnamed else FIELDS
        self._systems = {name: reader.system(source, references, fields) for name, source in sources.items()}
        self._truth = truth
        first, *others = self._systems.values()
        if any((each.items, each.predictions.keys()) != (first.items, first.predictions.keys()) for each in others):
            raise InputError("the systems must have the same items and fields; --field keeps one field")
        self._fields = [field for field in FIELDS if field in first.predictions]
        self.items = first.items
        self.systems = [*sources, *[GROUND_TRUTH] * (truth > 0)]
        self.notes = list(dict.fromkeys(note for system in self._systems.values() for note in system.notes))
        if not any(item.question for item in self.items):
            self.notes.append(f"{references.name} has no questions, so the pages show none")

    def deal(self, sheets: Sequence[Sequence[int]], random: Random) -> list[list[TuringSample]]:
        turns = cycle(self._systems)
        dealt = []
        for sheet in sheets:
            truths = min(round(self._truth * len(sheet)), len(sheet) - 1)
            authors = [GROUND_TRUTH] * truths + list(islice(turns, len(sheet) - truths))
            random.shuffle(authors)
            dealt.append(list(map(self._sample, sheet, authors)))
        return dealt

    def _sample(self, index: int, author: str) -> TuringSample:
        item = self.items[index]
        texts = {
            field: commonest(item.references(field))
            if author == GROUND_TRUTH
            else self._systems[author].predictions[field][index]
            for field in self._fields
        }
        return TuringSample(item, author, texts)


def analyse(
    judgements: Sequence[Judgement[TuringSample]], systems: Sequence[str], resampling: Resampling
) -> tuple[Figures, list[Grid]]:
    """Each system's mean and spread, its difference from the last of `systems`, and the raters' agreement."""
    criteria = [each.name for each in judgements[0].sample.criteria]
    ratings = np.array([each.ratings for each in judgements], np.float64)
    is_theirs = np.array([[each.sample.system == system for system in systems] for each in judgements])
    jackknife = jackknife_of(judgements)
    means = jackknife.means(np.where(is_theirs[:, None, :], ratings[:, :, None], np.nan))
    span = _SCALE.highest - _SCALE.lowest

    figures: Figures = {}
    for row, criterion in enumerate(criteria):
        for column, system in enumerate(systems):
            own = ratings[is_theirs[:, column], row]
            figures[criterion, system, "mean"] = jackknife.estimate(
                means[:, row, column], (_SCALE.lowest, _SCALE.highest)
            )
            figures[criterion, system, "sd"] = Estimate(float(own.std(ddof=1)) if len(own) > 1 else None)
            if system != systems[-1]:
                gaps = means[:, row, column] - means[:, row, -1]
                figures[criterion, system, "difference"] = jackknife.estimate(gaps, (-span, span))
    figures |= agreement(judgements, {name: slice(row, row + 1) for row, name in enumerate(criteria)}, resampling)
    return figures, _grids(figures, criteria, systems, is_theirs.sum(axis=0).tolist())


def _grids(figures: Figures, criteria: Sequence[str], systems: Sequence[str], counts: Sequence[int]) -> list[Grid]:
    def mean_and_spread(criterion: str, system: str) -> Cell:
        mean, spread = estimate_cell(figures[criterion, system, "mean"], ".2f"), figures[criterion, system, "sd"].value
        return mean if spread is None else mean._replace(text=f"{mean.text} ± {spread:.2f}")

    means: list[list[Cell | str]] = [[name, *(mean_and_spread(name, each) for each in systems)] for name in criteria]
    means.append(["ratings", *(f"{count:,}" for count in counts)])
    differences = [
        [
            Cell(name),
            *(estimate_cell(figures[name, each, "difference"], "+.2f") for each in systems[:-1]),
            estimate_cell(figures[name, "", "alpha"], ".2f"),
        ]
        for name in criteria
    ]
    header = ["criterion", *(f"{each} - {systems[-1]}" for each in systems[:-1]), "agreement"]
    return [
        Grid(["criterion", *systems], means, "Mean rating from 1 to 5 ± standard deviation"),
        Grid(header, differences, footnotes=[INTERVALS, AGREEMENT]),
    ]
