"""`explain_batch`: every question of a Visual Genome folder, or of a file."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import msgspec
from PIL import Image

from viqar_eval import progress
from viqar_eval.data import keys
from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.image_folder import ImageFolder
from viqar_eval.data.records import commonest
from viqar_eval.data.references import open_dataset, read_items
from viqar_eval.data.tables import Source, Table, read_table
from viqar_eval.data.values import BadValueError
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath, check_outputs
from viqar_eval.store import Store, content_digest
from viqar_eval.xqa.attention import NO_ATTENTION, Attention
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.explainer import Explainer, ExplainOptions
from viqar_eval.xqa.explanation import Explanation, Explanations, Failure, kind_of
from viqar_eval.xqa.finding import Method
from viqar_eval.xqa.graph import Size
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.graph_formats import composed
from viqar_eval.xqa.query import GraphSource, Query, QueryData, open_graphs
from viqar_eval.xqa.ranking import ScoredPhrase

_VISUAL_GENOME_QUESTIONS = "question_answers.json"
_OWN_KEYS = "heatmap", "scenegraph", "caption"
"""What a record may give beside its item, folded."""
_NOTES_SHOWN = 10
"""A note may differ for each image, as one that quotes a generated caption does."""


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
    images: StrPath | None = None,
    dataset: str | None = None,
    own_answers: bool = False,
    limit: int | None = None,
    **options: Unpack[ExplainOptions],
) -> Explanations:
    """Explain many questions. One that cannot be explained is left out, and named in the result's `failures`.

    After a kill, or once the failures are mended, the same call explains only what is still to do.

    Args:
        source: A Visual Genome folder; a file of a known dataset; or a file, a list of dicts or a DataFrame, with a
            `question` and an `image` or `image_id` in each record, and perhaps an `id`, an `answer`, a `heatmap`, a
            `scene_graph` and a `caption`. A file's paths start from its own folder.
        output: Where to write predictions (.jsonl), a page (.html), or both.
        scene_graph: For the records that name none.
        images: The folder that the image names start from.
        dataset: The name of the source's dataset, if it is not to be recognised.
        own_answers: Ignore the answers of `source`, and let the model answer.
        limit: Take only the first so many questions.
        options: As for `explain`.
    """
    explainer = Explainer.of(options)
    outputs = [output] if isinstance(output, str | os.PathLike) else list(output)
    kinds = [(path, kind_of(path, many=True)) for path in outputs]
    if limit is not None and limit < 1:
        raise InputError("limit must be at least 1")
    questions = _Questions(source, scene_graph, images, dataset, own_answers, limit)
    check_outputs(kinds, questions.files)

    batch = _Batch(questions, explainer)
    batch.read()
    batch.check()
    items = batch.explain()
    explanations = Explanations(items, list(_notes(items, questions)), batch.failures())
    for path in outputs:
        explanations.save(path)
    if batch.reused:
        kept = counted(batch.reused, "explanation was", "explanations were")
        explanations.notes.append(f"{kept} kept from an earlier run")
    return explanations


class _Questions:
    """A fault of the whole source is raised at once; that of one record, when its query is asked for."""

    def __init__(
        self,
        source: Source,
        scene_graph: GraphSource | None,
        images: StrPath | None,
        dataset: str | None,
        own_answers: bool,
        limit: int | None,
    ) -> None:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        is_folder = bool(path and path.is_dir())
        whole = _visual_genome(path, limit) if path and is_folder else read_table(source, "questions", ["question"])
        kind, table = open_dataset(whole, dataset)
        self.table = table
        read = replace(read_items(whole, _unread(table, kind, own_answers), dataset=dataset), source=source)
        if "question" not in read.keys or not read.keys.keys() & {"image", "image_id"}:
            raise InputError(
                f'{table.name} needs a "question" and an "image"; its keys are {first_few(table.keys, 12)}'
            )
        self._read, self.ids = read, [item.written_id for item in read.items[:limit]]
        self.graphs = open_graphs(scene_graph or (path if is_folder else None))
        """For the records that name none."""
        self._folder = path.parent if path else Path()
        self._image_root = Path(images) if images else read.image_folder
        self._search = ImageFolder(self._image_root) if images or (path and not is_folder) else None
        self._is_folder_of_images = bool(images) or self._image_root != self._folder
        # Beside an image's name, a dataset's own id, such as VCR's img_id, is not that of a scene graph.
        self._is_id_of_graph = "image" not in read.keys or "imageid" in map(keys.fold, table.keys)
        self._own_keys = {keys.fold(key): key for key in table.keys if keys.fold(key) in _OWN_KEYS}
        self._opened: dict[Path, GraphFiles | InputError] = {}
        named = (self._own(index, name) for index in range(len(self.ids)) for name in ("heatmap", "scenegraph"))
        shown = (self._image_root / item.image for item in read.items[:limit] if item.image)
        self.files = {each for each in (path, scene_graph, *named, *shown) if isinstance(each, str | os.PathLike)}
        """What no output may replace."""

    def query(self, index: int, with_heatmap: bool) -> Query:
        item, graphs = self._read.items[index], self.graphs
        if (own := self._own(index, "scenegraph")) is not None:
            graphs = self._open_once(own) if isinstance(own, Path) else open_graphs(own)
        query = Query.of(
            self._image(index, has_graph_files=isinstance(graphs, GraphFiles)),
            item.question,
            commonest(list(map(composed, item.answer))) or None,
            graphs,
            self._own(index, "heatmap") if with_heatmap else None,
            item.image_id if self._is_id_of_graph else None,
            self._own(index, "caption"),
        )
        return replace(query, id=self.ids[index])

    def _image(self, index: int, has_graph_files: bool) -> Any:
        """A path, a PIL image, or an id."""
        item, key = self._read.items[index], self._read.keys.get("image", [""])[0]
        if isinstance(given := self.table.records[index].get(key), Image.Image):
            return given
        name = (item.image or "").removesuffix(".0")
        path, is_id = self._image_root / (given if isinstance(given, os.PathLike) else name), name == Path(name).stem
        if isinstance(given, os.PathLike) or os.path.isfile(path):
            return path
        # The file's own folder may hold a heat map of the same name, and graph files know the image of an id.
        may_search = self._is_folder_of_images or (is_id and not has_graph_files)
        return (self._search and may_search and self._search.find(item)) or ((name or None) if is_id else path)

    def _own(self, index: int, name: str) -> Any:
        """The paths in a record start from the source's folder."""
        value = self.table.records[index].get(self._own_keys.get(name, ""))
        if not isinstance(value, str):
            return value
        return None if not value.strip() else value if name == "caption" else self._folder / value

    def _open_once(self, path: Path) -> GraphFiles:
        """Every record may name the same large file, and it may be broken."""
        if path not in self._opened:
            try:
                self._opened[path] = GraphFiles(path)
            except InputError as error:
                self._opened[path] = error
        if isinstance(opened := self._opened[path], InputError):
            raise InputError(str(opened))
        return opened


def _unread(table: Table, kind: Dataset, own_answers: bool) -> dict[str, str]:
    """The meanings that have no key here. An image's id stands for its question only if it has no other."""
    unread = ["rationale", keys.TEXT, "rationale_choices", *["answer", "choices"] * own_answers]
    key = kind.keys.get("id") or keys.find(table.keys, "id", table.name)
    if (
        key
        and not keys.names_an_item(key)
        and len({composed(str(each)) for each in table.column(key)}) < len(table.records)
    ):
        unread.append("id")
    return dict.fromkeys(unread, "")


def _visual_genome(folder: Path, limit: int | None) -> Table:
    """Its file of questions is large, so only as many images are read as `limit` needs."""
    path = folder / _VISUAL_GENOME_QUESTIONS
    entries, records, count = read_entries(path), [], 0
    for key in entries:
        if not isinstance(entry := entries[key], dict) or not isinstance(entry.get("qas"), list):
            raise InputError(f'{path}: each entry needs a list of questions under "qas"')
        records.append({"image_id": key, "qas": entry["qas"]})
        if limit and (count := count + len(entry["qas"])) >= limit:
            break
    return read_table(records, str(path))


class _Batch:
    """The questions that are still in hand, and why each of the others is left out; both by their place."""

    def __init__(self, questions: _Questions, explainer: Explainer) -> None:
        self._questions, self._explainer = questions, explainer
        self._queries: dict[int, Query] = {}
        self._causes: dict[int, str] = {}
        self._made: set[bytes] = set()
        self.reused = 0
        """How many explanations an earlier run had finished."""

    def read(self) -> None:
        for index in range(len(self._questions.ids)):
            with self._leaving_out([index]):
                self._queries[index] = self._questions.query(index, self._explainer.attention != NO_ATTENTION)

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
        # The models keep what they worked out about the last image.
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


def _notes(items: list[Explanation], questions: _Questions) -> Iterator[str]:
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
