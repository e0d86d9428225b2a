"""`explain_batch`: every question of a Visual Genome folder, or of a file."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from viqar_eval import progress
from viqar_eval.data import keys
from viqar_eval.data.tables import Source, Table, read_table
from viqar_eval.data.values import BadValueError, as_references, read_ids
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath, refuse_to_overwrite
from viqar_eval.xqa.attention import NO_ATTENTION
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.explainer import Explainer, Options
from viqar_eval.xqa.explanation import Explanations, suffix_of
from viqar_eval.xqa.graph import SceneGraph
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.query import GraphSource, Query, open_graphs
from viqar_eval.xqa.resuming import Resumable

_QUESTIONS = "question_answers.json"
_NAMES = {
    "id": ("id", "questionid", "qaid", "qid"),
    "question": ("question",),
    "answer": ("answer", "answers"),
    "image": ("image", "imagepath", "imgfn"),
    "image_id": ("imageid",),
    "caption": ("caption",),
    "heatmap": ("heatmap",),
    "scene_graph": ("scenegraph",),
}

_Graphs = GraphFiles | SceneGraph | None


def explain_batch(
    source: Source,
    *,
    output: StrPath | Sequence[StrPath] = (),
    scene_graph: GraphSource | None = None,
    own_answers: bool = False,
    limit: int | None = None,
    **options: Unpack[Options],
) -> Explanations:
    """Explain many questions. Every file is checked before any model runs, and the same call resumes after a kill.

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
    for path in outputs:
        suffix_of(path, many=True)
    if limit is not None and limit < 1:
        raise InputError("limit must be at least 1")
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        table, scene_graph = _visual_genome_questions(Path(source), limit), scene_graph or source
    else:
        table = read_table(source, "questions", ["question", "image"])
        table = table.only(list(range(len(table.records)))[:limit])
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    graphs = open_graphs(scene_graph)
    queries = dict(enumerate(_queries(table, folder, graphs, own_answers)))
    refuse_to_overwrite([*outputs], [source, *{file for query in queries.values() for file in query.files}])
    if explainer.attention == NO_ATTENTION:  # The baseline, from the same file.
        queries = {index: replace(query, heatmap=None) for index, query in queries.items()}

    notes = []
    if graphs and (own := sum(query.graphs is not graphs for query in queries.values())):
        notes.append(f"--scene-graph is not used for {counted(own, 'question')} whose record names its own")
    unanswerable = [index for index, query in queries.items() if query.image is None and query.answer is None]
    if 0 < len(unanswerable) < len(queries):
        ids = first_few(list(dict.fromkeys(queries.pop(index).image_id for index in unanswerable)))
        notes.append(f"{counted(len(unanswerable), 'question is', 'questions are')} left out: no picture for {ids}")
    if given := sum(query.answer is not None for query in queries.values()):
        notes.append(f"{counted(given, 'answer is', 'answers are')} copied from the input; see --own-answers")

    _check(explainer, table, queries)
    results, resumable = {}, Resumable(explainer)
    # The models keep what they worked out about the last picture.
    by_image = sorted(queries, key=lambda index: (str(queries[index].image), queries[index].image_id))
    with progress.task("Explaining", len(queries)) as advance:
        for index in by_image:
            results[index] = resumable.explain(queries[index])
            advance(1)
    tally = Counter(note for each in results.values() for note in each.notes)
    notes += [f"{counted(count, 'question')}: {note}" for note, count in tally.items()]
    explanations = Explanations([results[index] for index in queries], notes)
    for path in outputs:
        explanations.save(path)
    resumable.forget()
    if resumable.resumed:
        notes.append(
            f"{counted(resumable.resumed, 'explanation was', 'explanations were')} kept from an unfinished run"
        )
    return explanations


def _visual_genome_questions(folder: Path, limit: int | None) -> Table:
    path = folder / _QUESTIONS
    entries = read_entries(path)
    try:
        records = ({"image_id": key, **record} for key in entries for record in entries[key]["qas"])
        chosen = list(islice(records, limit))
    except (KeyError, TypeError) as error:
        raise InputError(f'{path}: each entry needs a list of questions under "qas"') from error
    return replace(read_table(chosen, str(path)), unit="question")


def _queries(table: Table, folder: Path, graphs: _Graphs, own_answers: bool) -> Iterator[Query]:
    spelt = {keys.fold(key): key for key in table.keys}
    key_of = {meaning: spelt[name] for meaning, names in _NAMES.items() for name in names[::-1] if name in spelt}
    if "question" not in key_of or not key_of.keys() & {"image", "image_id"}:
        advice = "for Visual Genome, name its folder" if "qas" in spelt else f"its keys are {first_few(table.keys, 12)}"
        raise InputError(f'{table.name} needs a "question" and an "image"; {advice}')
    ids = read_ids(table, key_of["id"]) if "id" in key_of else range(1, len(table.records) + 1)
    open_once = cache(open_graphs)

    for index, record in enumerate(table.records):
        values = {meaning: value for meaning, key in key_of.items() if not _is_absent(value := record.get(key))}
        try:
            query = _query(values, folder, graphs, open_once, own_answers)
        except BadValueError as error:
            table.fail(index, f"the answer {error}")
        except InputError as error:
            table.fail(index, str(error))
        yield replace(query, id=written if type(written := values.get("id")) is int else ids[index])


def _query(
    values: dict[str, Any], folder: Path, graphs: _Graphs, open_once: Callable[[Path], _Graphs], own_answers: bool
) -> Query:
    image, heatmap, own_graph = (
        folder / value if isinstance(value := values.get(name), str) else value
        for name in ("image", "heatmap", "scene_graph")
    )
    if isinstance(image, Path) and values["image"] == image.stem and not image.is_file():
        image = image.stem  # An id, which a spreadsheet gives as text.
    if own_graph is not None:
        graphs = open_once(own_graph) if isinstance(own_graph, Path) else open_graphs(own_graph)
    answers = Counter(() if own_answers else as_references(values.get("answer")))
    commonest = max(answers, key=answers.__getitem__, default=None)
    question, image_id, caption = map(values.get, ("question", "image_id", "caption"))
    return Query.of(image, question, commonest, graphs, heatmap, image_id, caption)


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check(explainer: Explainer, table: Table, queries: dict[int, Query]) -> None:
    """Read each distinct set of files once, so that a broken one does not end a long run."""
    firsts: dict[object, int] = {}
    for index, each in queries.items():
        files = repr(each.image), each.image_id, id(each.graphs), id(each.heatmap), each.answer is None
        firsts.setdefault(files, index)
    lacks = []
    with progress.task("Checking the inputs", len(firsts)) as advance:
        for index in firsts.values():
            try:
                graph = explainer.read(queries[index]).graph
            except InputError as error:
                table.fail(index, str(error))
            lacks.append(graph and explainer.lack_in(graph))
            advance(1)
    if all(lacks):
        raise InputError(f"{table.name}: for every question, {lacks[0]}")
