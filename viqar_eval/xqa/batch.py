"""`explain_batch`: every question of a Visual Genome folder, or of a file."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import msgspec

from viqar_eval import progress
from viqar_eval.data.tables import Source
from viqar_eval.data.values import BadValueError
from viqar_eval.errors import InputError, counted
from viqar_eval.files import StrPath, check_outputs
from viqar_eval.store import Store, content_digest
from viqar_eval.xqa.attention import NO_ATTENTION, Attention
from viqar_eval.xqa.explainer import Explainer, ExplainOptions
from viqar_eval.xqa.explanation import Explanation, Explanations, Failure, kind_of
from viqar_eval.xqa.finding import Method
from viqar_eval.xqa.graph import Size
from viqar_eval.xqa.query import GraphSource, Query, QueryData
from viqar_eval.xqa.questions import Questions
from viqar_eval.xqa.ranking import ScoredPhrase

_NOTES_SHOWN = 10
"""A note may differ for each picture, as one that quotes a generated caption does."""


class _Kept(msgspec.Struct):
    """An `Explanation` without its query."""

    answer: str
    method: Method
    evidence: list[ScoredPhrase]
    description: str
    attention: str | None
    heat: Any
    size: Size | None
    notes: list[str]


_EXPLANATIONS = Store("explanations", _Kept)


def explain_batch(
    source: Source,
    *,
    output: StrPath | Sequence[StrPath] = (),
    scene_graph: GraphSource | None = None,
    own_answers: bool = False,
    limit: int | None = None,
    **options: Unpack[ExplainOptions],
) -> Explanations:
    """Explain many questions. One that cannot be explained is left out, and named in the result's `failures`.

    After a kill, or once the failures are mended, the same call explains only what is still to do.

    Args:
        source: A Visual Genome folder; or a file, a list of dicts or a DataFrame, with a `question` and an `image` or
            `image_id` in each record, and perhaps an `id`, an `answer`, a `heatmap`, a `scene_graph` and a
            `caption`. A file's paths start from its own folder.
        output: Where to write predictions (.jsonl), a page (.html), or both.
        scene_graph: For the records that name none.
        own_answers: Ignore the answers of `source`, and let the model answer.
        limit: Take only the first so many questions.
        options: As for `explain`.
    """
    explainer = Explainer.of(options)
    outputs = [output] if isinstance(output, str | os.PathLike) else list(output)
    kinds = [(path, kind_of(path, many=True)) for path in outputs]
    if limit is not None and limit < 1:
        raise InputError("limit must be at least 1")
    questions = Questions(source, scene_graph, limit)
    check_outputs(kinds, questions.files)

    batch = _Batch(questions, explainer)
    batch.read(ignored=["answer"] * own_answers + ["heatmap"] * (explainer.attention == NO_ATTENTION))
    batch.check()
    items = batch.explain()
    explanations = Explanations(items, list(_notes(items, questions)), batch.failures())
    for path in outputs:
        explanations.save(path)
    if batch.reused:
        kept = counted(batch.reused, "explanation was", "explanations were")
        explanations.notes.append(f"{kept} kept from an earlier run")
    return explanations


class _Batch:
    """The questions that are still in hand, and why each of the others is left out; both by their place."""

    def __init__(self, questions: Questions, explainer: Explainer) -> None:
        self._questions, self._explainer = questions, explainer
        self._queries: dict[int, Query] = {}
        self._causes: dict[int, str] = {}
        self._made: set[bytes] = set()
        self.reused = 0
        """How many explanations an earlier run had finished."""

    def read(self, ignored: Sequence[str]) -> None:
        for index in range(len(self._questions.ids)):
            with self._leaving_out([index]):
                self._queries[index] = self._questions.query(index, ignored)

    def check(self) -> None:
        """Read each distinct set of files once, so that what is wrong is known before any model runs."""
        alike = defaultdict(list)
        for index, query in self._queries.items():
            files = repr(query.image), query.image_id, id(query.graphs), id(query.heatmap)
            alike[files, query.answer is None].append(index)
        lacks = []
        with progress.task("Checking the inputs", len(alike)) as advance:
            for indices in alike.values():
                with self._leaving_out(indices):
                    graph = self._explainer.read(self._queries[indices[0]]).graph
                    lacks.append(graph and self._explainer.lack_in(graph))
                advance(1)
        if all(lacks):
            raise InputError(f"{self._questions.table.name}: for every question, {lacks[0]}")

    def explain(self) -> list[Explanation]:
        queries, results = self._queries, {}
        # The models keep what they worked out about the last picture.
        by_image = sorted(queries, key=lambda index: (str(queries[index].image), queries[index].image_id))
        with progress.task(f"Explaining {len(queries):,} of {len(self._questions.ids):,}", len(queries)) as advance:
            for index in by_image:
                with self._leaving_out([index]):  # A file may have changed since it was checked.
                    inputs = self._explainer.read(queries[index])
                if index in queries:
                    # Any other error is a model's or the disk's, and would meet every question.
                    with self._leaving_out([index], BadValueError):
                        results[index] = self._explain_once(queries[index], inputs)
                advance(1)
        return [results[index] for index in queries]

    def _explain_once(self, query: Query, inputs: QueryData) -> Explanation:
        if isinstance(self._explainer.attention, Attention):  # Nothing would tell us that the user's code has changed.
            return self._explainer.explain(query, inputs)
        if kept := _EXPLANATIONS.get(key := content_digest(self._explainer.key(query, inputs))):
            self.reused += key not in self._made
            return Explanation(query, **msgspec.structs.asdict(kept))
        explanation = self._explainer.explain(query, inputs)
        _EXPLANATIONS.put(key, _Kept(*(getattr(explanation, name) for name in _Kept.__struct_fields__)))
        self._made.add(key)
        return explanation

    def failures(self) -> list[Failure]:
        table, ids = self._questions.table, self._questions.ids
        by_cause: dict[str, Failure] = {}
        for index, cause in sorted(self._causes.items()):
            by_cause.setdefault(cause, Failure([], f"{table.name}, {table.place(index)}", cause)).ids.append(ids[index])
        return list(by_cause.values())

    @contextmanager
    def _leaving_out(self, indices: list[int], kind: type[InputError] = InputError) -> Iterator[None]:
        try:
            yield
        except kind as error:
            for index in indices:
                self._causes[index] = str(error)
                self._queries.pop(index, None)
            if len(self._causes) == len(self._questions.ids):
                raise InputError(f"no question can be explained; {self.failures()[0]}") from error


def _notes(items: list[Explanation], questions: Questions) -> Iterator[str]:
    if left_out := len(questions.ids) - len(items):
        yield f"{left_out:,} of {len(questions.ids):,} questions could not be explained"
    if questions.graphs and (own := sum(each.query.graphs is not questions.graphs for each in items)):
        yield f"--scene-graph is not used for {counted(own, 'question')} whose record names its own"
    if given := sum(each.query.answer is not None for each in items):
        yield f"{counted(given, 'answer is', 'answers are')} copied from the input; see --own-answers"
    tally = Counter(note for each in items for note in each.notes)
    for note, count in tally.most_common(_NOTES_SHOWN):
        yield f"{counted(count, 'question')}: {note}"
    if len(tally) > _NOTES_SHOWN:
        yield f"and {counted(len(tally) - _NOTES_SHOWN, 'rarer note')}, which the explanations hold in Python"
