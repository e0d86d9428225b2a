"""The questions of a batch, from a Visual Genome folder or from any table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.records import commonest
from viqar_eval.data.tables import Source, Table, read_table
from viqar_eval.data.values import BadValueError, as_references, read_ids
from viqar_eval.errors import InputError, first_few
from viqar_eval.xqa.entries import read_entries
from viqar_eval.xqa.graph_files import GraphFiles
from viqar_eval.xqa.graph_formats import composed
from viqar_eval.xqa.query import GraphSource, Query, open_graphs

_VISUAL_GENOME_QUESTIONS = "question_answers.json"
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
_PATHS = ("image", "heatmap", "scene_graph")


class Questions:
    """A fault of the whole source is raised at once; that of one record, when its query is asked for."""

    def __init__(self, source: Source, scene_graph: GraphSource | None, limit: int | None) -> None:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if path and path.is_dir():
            self.table, scene_graph = _visual_genome(path, limit), scene_graph or path
        else:
            table = read_table(source, "questions", ["question", "image"])
            self.table = table.only(list(range(len(table.records)))[:limit])
        self.graphs = open_graphs(scene_graph)
        """For the records that name none."""
        self._folder = path.parent if path else Path()
        self._key_of = _keys_by_meaning(self.table)
        self._opened: dict[Path, GraphFiles | InputError] = {}
        self.ids = _ids(self.table, self._key_of.get("id"))
        named = (values.get(name) for values in map(self._values, range(len(self.ids))) for name in _PATHS)
        self.files = {each for each in (path, scene_graph, *named) if isinstance(each, str | os.PathLike)}
        """What no output may replace."""

    def query(self, index: int, ignored: Sequence[str] = ()) -> Query:
        """`ignored` names the values to pass over, such as `answer`."""
        values = {meaning: value for meaning, value in self._values(index).items() if meaning not in ignored}
        graphs = self.graphs
        if (own := values.get("scene_graph")) is not None:
            graphs = self._open_once(own) if isinstance(own, Path) else open_graphs(own)
        try:
            answer = commonest([composed(each) for each in as_references(values.get("answer"))])
        except BadValueError as error:
            raise InputError(f"the answer {error}") from error
        image, question, heatmap, image_id, caption = map(
            values.get, ("image", "question", "heatmap", "image_id", "caption")
        )
        query = Query.of(image, question, answer or None, graphs, heatmap, image_id, caption)
        return replace(query, id=self.ids[index])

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

    def _values(self, index: int) -> dict[str, Any]:
        """What a record gives, by meaning. Its paths start from the source's folder."""
        values = {}
        for meaning, key in self._key_of.items():
            value = self.table.records[index].get(key)
            if isinstance(value, str) and not value.strip():
                continue
            if isinstance(value, str) and meaning in _PATHS:
                path, name = self._folder / value, value.removesuffix(".0")
                is_id = meaning == "image" and name == path.stem and not os.path.isfile(path)
                value = name if is_id else path
            values[meaning] = value
        return values


def _visual_genome(folder: Path, limit: int | None) -> Table:
    path = folder / _VISUAL_GENOME_QUESTIONS
    entries = read_entries(path)
    try:
        records = ({"image_id": key, **record} for key in entries for record in entries[key]["qas"])
        chosen = list(islice(records, limit))
    except (KeyError, TypeError) as error:
        raise InputError(f'{path}: each entry needs a list of questions under "qas"') from error
    return replace(read_table(chosen, str(path)), unit="question")


def _keys_by_meaning(table: Table) -> dict[str, str]:
    spelt = {keys.fold(key): key for key in table.keys}
    key_of = {meaning: spelt[name] for meaning, names in _NAMES.items() for name in names[::-1] if name in spelt}
    if "question" not in key_of or not key_of.keys() & {"image", "image_id"}:
        advice = "for Visual Genome, name its folder" if "qas" in spelt else f"its keys are {first_few(table.keys, 12)}"
        raise InputError(f'{table.name} needs a "question" and an "image"; {advice}')
    return key_of


def _ids(table: Table, key: str | None) -> Sequence[str | int]:
    """An integer stays one, so that the predictions can be joined back to the source."""
    if key is None:
        return range(1, len(table.records) + 1)
    spellings = zip(table.column(key), read_ids(table, key), strict=True)
    return [written if type(written) is int else text for written, text in spellings]
