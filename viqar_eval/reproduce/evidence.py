"""An automatic stand-in for the XQA paper's Table 1: does attention help to find the demo's known evidence?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.data.tables import read_table
from viqar_eval.errors import counted
from viqar_eval.metrics.base import Floats
from viqar_eval.model.responses import Response
from viqar_eval.report.comparisons import difference_cell, spell_p
from viqar_eval.report.grid import Cell, Grid
from viqar_eval.reproduce.demo import Demo
from viqar_eval.stats.resampling import Resampling
from viqar_eval.stats.significance import ALPHA, RESAMPLES, PairedTests, holm
from viqar_eval.stats.tally import Tally
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.explainer import Explainer
from viqar_eval.xqa.graph import SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.heat import read_heat
from viqar_eval.xqa.ranking import ScoredPhrase, best_first

LANGUAGE_MODEL = "distilbert/distilgpt2"
QUESTIONS = 180

MEASURES = ("precision at 1", "precision at 5", "reciprocal rank")


class _Case(NamedTuple):
    item: Item
    response: Response
    graph: SceneGraph
    is_evidence: list[bool]
    """For each region."""


def evidence_grid(demo: Demo, items: Sequence[Item], responses: Sequence[Response], device: str) -> Grid:
    """Rank each scene's regions for the model's own answer, with and without its attention.

    `items` are the questions of `demo.val`, and `responses` the model's. A seeded sample of them is used.
    """
    explainer = Explainer.of({"language_model": LANGUAGE_MODEL, "device": device})
    cases = list(_cases(demo, items, responses))
    alone, both = [], []
    with progress.task("Looking for the evidence", len(cases)) as advance:
        for item, response, graph, is_evidence in cases:
            heat = read_heat(response.heat_map(*map(int, graph.size or ())))
            evidence = explainer.weigh(graph.regions, graph.size, item.question, response.answer, heat)
            both.append(retrieval(evidence, is_evidence))
            alone.append(retrieval([each._replace(attention=1) for each in evidence], is_evidence))
            advance(1)

    ceiling = np.mean([min(5, sum(case.is_evidence)) / 5 for case in cases])
    footnotes = [
        "No person rated anything: the paper's raters are replaced by the regions that each question was written from.",
        f"{counted(len(cases), 'question')}; language model {LANGUAGE_MODEL}. "
        f"Few regions are evidence, so precision at 5 is at most {ceiling:.3f}.",
        "In brackets: 95% paired-bootstrap interval, resampled by image. "
        f"p: approximate randomisation, after Holm's correction. *: p < {ALPHA}.",
    ]
    header = ["", "language alone", "with attention", "difference", "p", "win", "loss", "tie"]
    rows = list(_rows([case.item for case in cases], np.array(alone), np.array(both)))
    return Grid(header, rows, "XQA on synthetic scenes: an automatic stand-in for the paper's human Table 1", footnotes)


def retrieval(evidence: list[ScoredPhrase], is_evidence: list[bool]) -> tuple[float, float, float]:
    """The `MEASURES` of one ranking."""
    hits = [is_evidence[index] for index in best_first(evidence)]
    return float(hits[0]), sum(hits[:5]) / 5, 1 / (hits.index(True) + 1)


def _cases(demo: Demo, items: Sequence[Item], responses: Sequence[Response]) -> Iterator[_Case]:
    records = read_table(demo.val, "questions").records
    graphs, annotations = GraphFiles(demo.folder), read_entries(demo.folder / "region_descriptions.json")
    for index in sorted(np.random.default_rng(0).permutation(len(records))[:QUESTIONS]):
        image_id, known = str(records[index]["image_id"]), records[index]["evidence_regions"]
        is_evidence = [region["region_id"] in known for region in annotations[image_id]["regions"]]
        yield _Case(items[index], responses[index], graphs.graph(image_id), is_evidence)


def _rows(items: list[Item], alone: Floats, both: Floats) -> Iterator[list[Cell]]:
    def tallies(values: Floats) -> list[Tally]:
        return [Tally("", (np.column_stack([np.ones_like(column), column]),)) for column in values.T]

    baselines, systems = tallies(alone), tallies(both)
    paired = PairedTests(items, baselines + systems, Resampling(RESAMPLES))
    tests = list(filter(None, map(paired.test, baselines, systems)))
    corrected = holm([test.p for test in tests])
    for name, first, second, test, p in zip(MEASURES, alone.T, both.T, tests, corrected, strict=True):
        yield [
            Cell(name),
            Cell(f"{first.mean():.3f}", bold=test.difference < 0),
            Cell(f"{second.mean():.3f}", bold=test.difference > 0),
            difference_cell(test),
            Cell(spell_p(p), starred=p < ALPHA),
            *(Cell(f"{outcome.mean():.0%}") for outcome in (second > first, second < first, second == first)),
        ]
