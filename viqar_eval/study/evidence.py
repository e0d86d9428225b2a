"""The XQA paper's study (its Table 1): how relevant each system's top evidence is, and who wins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from random import Random
from typing import Any, NamedTuple

import msgspec
import numpy as np

from viqar_eval.data import keys
from viqar_eval.data.records import Item
from viqar_eval.data.tables import Source, read_table
from viqar_eval.data.values import BadValueError, as_text, convert, read_ids
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.report.comparisons import estimate_cell
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.stats.resampling import Resampling
from viqar_eval.study.judgements import AGREEMENT, INTERVALS, Figures, Judgement, agreement, jackknife_of
from viqar_eval.study.rated import RatedPart
from viqar_eval.study.screens import Box, Prompt, Scale, Screen, plain_style

TOP = 5
SCORES = ("explanation", "position", "number")

_RANGES = {"explanation": (-np.inf, np.inf), "position": (1, TOP + 1), "number": (0, TOP)}
_MEANINGS = ("id", "question", "answer", "image", "image_id")
_OUTCOMES = ("win", "loss", "tie")
_EXPLAINABILITY = Prompt("How easy is this answer to explain?", Scale(1, 5, ("hard", "easy")))
_RELEVANCE = Scale(-5, 5, ("irrelevant", "redundant", "relevant"))
_HEADING = "How relevant is each to the answer? The picture shows:"


class Evidence(msgspec.Struct, frozen=True):
    text: str
    box: Box | None = None


class Explained(NamedTuple):
    """A line of `explain`'s batch output."""

    item: Item
    evidence: list[Evidence]
    method: str


class EvidenceSample(msgspec.Struct, frozen=True, tag="xqa", tag_field="design"):
    item: Item
    evidence: list[Evidence]
    """That of all systems, shuffled. What two of them share is rated once."""
    rankings: dict[str, list[int]]
    """Each system's evidence, best first."""

    @property
    def authors(self) -> set[str]:
        return set(self.rankings)

    def screen(self, style: Callable[[str], str] = str) -> Screen:
        prompts = [
            Prompt(style(each.text), _RELEVANCE, "" if number else _HEADING, each.box)
            for number, each in enumerate(self.evidence)
        ]
        return Screen(self.item.question, {"answer": self.item.answer[0]}, [_EXPLAINABILITY, *prompts])

    def rated_parts(self) -> Iterator[RatedPart]:
        for number, each in enumerate(self.evidence):
            systems = " + ".join(system for system, ranking in self.rankings.items() if number in ranking)
            yield RatedPart(1 + number, "relevance", systems, "rationale", each.text)


class EvidenceStudy:
    """Pools the evidence that some systems give for the same answers."""

    instructions = (
        "Each screen shows a question about an image and its answer. Take the answer as given.",
        "First rate how easy that answer is to explain. “The shirt is red” is hard to explain (1), since one simply "
        "sees it; “this was taken on a beach” is easy (5), since sand and waves show it.",
        "Then rate each piece of evidence: −5 is irrelevant, 0 only repeats the question or the answer, "
        "and +5 is relevant and adds something.",
    )

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._explained = {name: _read(source) for name, source in sources.items()}
        (first, theirs), *others = self._explained.items()
        self.notes: list[str] = []
        for name, ours in others:
            if differing := sorted(ours.keys() ^ theirs.keys()):
                raise InputError(
                    f"{counted(len(differing), 'id is', 'ids are')} in only one of {first} and {name}: "
                    f"{first_few(differing)}"
                )
            if differing := [key for key, each in ours.items() if _subject(each.item) != _subject(theirs[key].item)]:
                raise InputError(
                    f"{first} and {name} explain different questions or answers (id {first_few(differing)}); "
                    "give both the same `answer` in their batch file"
                )
            if differing := [key for key, each in ours.items() if each.method != theirs[key].method]:
                self.notes.append(
                    f"{first} and {name} differ in --method or in their scene graphs (id {first_few(differing)}), "
                    "so the study will not measure attention alone"
                )
        self.items = [each.item for each in theirs.values()]
        self.systems = list(sources)

    def deal(self, sheets: Sequence[Sequence[int]], random: Random) -> list[list[EvidenceSample]]:
        pooled = {index: self._pool(self.items[index], random) for index in dict.fromkeys(chain(*sheets))}
        return [[pooled[index] for index in sheet] for sheet in sheets]

    def _pool(self, item: Item, random: Random) -> EvidenceSample:
        ranked = {system: explained[item.id].evidence for system, explained in self._explained.items()}
        evidence = list(dict.fromkeys(chain(*ranked.values())))
        random.shuffle(evidence)
        return EvidenceSample(
            item, evidence, {system: list(map(evidence.index, own)) for system, own in ranked.items()}
        )


def scores(relevances: Sequence[int], explainability: int) -> tuple[float, int, int]:
    """The SCORES of one ranking. With nothing relevant, the position is one past the last.

    >>> scores([-2, 4, 3], explainability=5)
    (1.0, 2, 2)
    """
    weighted = sum(relevance / position for position, relevance in enumerate(relevances, 1))
    relevant = [position for position, relevance in enumerate(relevances, 1) if relevance > 0]
    return round(weighted * explainability / 5, 9), min(relevant, default=TOP + 1), len(relevant)


def analyse(
    judgements: Sequence[Judgement[EvidenceSample]], systems: Sequence[str], resampling: Resampling
) -> tuple[Figures, list[Grid]]:
    """Each system's mean scores, how often it beats the last of `systems`, and the raters' agreement."""
    found = np.array(
        [
            [scores([each.ratings[1 + n] for n in each.sample.rankings[system]], each.ratings[0]) for system in systems]
            for each in judgements
        ]
    )
    lead = (found - found[:, -1:]) * [1, -1, 1]  # An earlier position is the better one.
    jackknife = jackknife_of(judgements)
    means = jackknife.means(np.stack([found, lead > 0, lead < 0, lead == 0], axis=-1))
    figures: Figures = {
        (score, system, statistic): jackknife.estimate(
            means[:, row, column, layer], _RANGES[score] if statistic == "mean" else (0, 1)
        )
        for column, score in enumerate(SCORES)
        for row, system in enumerate(systems)
        for layer, statistic in enumerate(["mean", *_OUTCOMES])
        if statistic == "mean" or system != systems[-1]
    }
    figures |= agreement(judgements, {"explainability": slice(1), "relevance": slice(1, None)}, resampling)
    return figures, _grids(figures, systems)


def _grids(figures: Figures, systems: Sequence[str]) -> list[Grid]:
    grids = [
        Grid(
            ["score", *_OUTCOMES],
            [
                [Cell(score), *(estimate_cell(figures[score, system, each], ".0%") for each in _OUTCOMES)]
                for score in SCORES
            ],
            f"{system} against {systems[-1]}",
        )
        for system in systems[:-1]
    ]
    means = [
        [Cell(score), *(estimate_cell(figures[score, each, "mean"], ".2f") for each in systems)] for score in SCORES
    ]
    alphas = [
        [Cell(each), estimate_cell(figures[each, "", "alpha"], ".2f")] for each in ("relevance", "explainability")
    ]
    return [
        *grids,
        Grid(["score", *systems], means, "Mean scores; a lower position is better"),
        Grid(["rating", "agreement"], alphas, footnotes=[INTERVALS, AGREEMENT]),
    ]


def _read(source: Source) -> dict[str, Explained]:
    table = read_table(source, "explanations")
    named = {meaning: keys.find(table.keys, meaning, table.name) for meaning in _MEANINGS}
    named |= {own: own if own in table.keys else None for own in ("evidence", "method")}
    if absent := [meaning for meaning in ("id", "question", "answer", "evidence") if not named[meaning]]:
        raise InputError(f"{table.name} has no {absent[0]!r}; the xqa design reads what `explain --batch` writes")
    ids = read_ids(table, named["id"] or "id")
    questions, answers, images, image_ids, methods = (
        convert(table, ids, key, as_text, table.column(key))
        for key in (named[meaning] or meaning for meaning in ("question", "answer", "image", "image_id", "method"))
    )
    evidence = convert(table, ids, "evidence", _as_evidence, table.column("evidence"))
    items = [
        Item(key, (answer,), (), question, image_id or image or None, image=image or None)
        for key, answer, question, image_id, image in zip(ids, answers, questions, image_ids, images, strict=True)
    ]
    return dict(zip(ids, map(Explained, items, evidence, methods), strict=True))


def _as_evidence(value: Any) -> list[Evidence]:
    try:
        return [Evidence(as_text(each.text), each.box) for each in msgspec.convert(value, list[Evidence])[:TOP]]
    except msgspec.ValidationError as error:
        raise BadValueError(f"must be a list of objects with a text and a box of four numbers ({error})") from error


def _subject(item: Item) -> tuple[str, str]:
    return plain_style(item.question), plain_style(item.answer[0])
