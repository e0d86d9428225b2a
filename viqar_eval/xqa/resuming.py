"""A batch's finished explanations, kept in the cache until all are done, so that the same call can resume."""

import hashlib
import os
from contextlib import suppress
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from viqar_eval.assets.cache import cache_folder
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.files import atomic_write
from viqar_eval.xqa.attention import Attention
from viqar_eval.xqa.explainer import Explainer
from viqar_eval.xqa.explanation import Explanation
from viqar_eval.xqa.finding import Method
from viqar_eval.xqa.graph import Size
from viqar_eval.xqa.query import Query, QueryData
from viqar_eval.xqa.ranking import ScoredPhrase

_FORMAT = 1


class _Finished(msgspec.Struct):
    """An `Explanation` without its query."""

    answer: str
    method: Method
    evidence: list[ScoredPhrase]
    description: str
    attention: str | None
    heat: list[list[float]] | None
    size: Size | None
    notes: list[str]


class Resumable:
    def __init__(self, explainer: Explainer) -> None:
        self._explainer = explainer
        options = [_stamped(getattr(explainer, field.name)) for field in fields(explainer)]
        self._settings = _FORMAT, version("viqar-eval"), options
        self._saved: set[Path] = set()
        self.resumed = 0
        """How many explanations an earlier run had finished."""

    def explain(self, query: Query, inputs: QueryData) -> Explanation:
        if isinstance(self._explainer.attention, Attention):  # Nothing would tell us that the user's code has changed.
            return self._explainer.explain(query, inputs)
        path = cache_folder("explanations") / f"{self._digest(query, inputs)}.msgpack"
        is_repeat = path in self._saved
        self._saved.add(path)
        if found := _load(path, query):
            self.resumed += not is_repeat
            return found
        explanation = self._explainer.explain(query, inputs)
        finished = {name: getattr(explanation, name) for name in _Finished.__struct_fields__}
        with atomic_write(path) as stream:
            stream.write(msgspec.msgpack.encode(finished, enc_hook=np.ndarray.tolist))
        return explanation

    def forget(self) -> None:
        for path in self._saved:
            path.unlink(missing_ok=True)

    def _digest(self, query: Query, inputs: QueryData) -> str:
        """Of everything that the explanation depends on. Files count by what they hold, and ids not at all."""
        picture, graph, heat, notes = inputs
        asked = query.question, query.answer, query.caption, query.path
        shapes = picture and picture.size, None if heat is None else heat.shape
        digest = hashlib.sha256(repr([self._settings, asked, graph, notes, shapes]).encode())
        for content in (picture, heat):
            digest.update(b"" if content is None else content.tobytes())
        return digest.hexdigest()[:32]


def _stamped(option: object) -> object:
    """A model in a folder may have been trained further since the kill."""
    if isinstance(option, str | os.PathLike) and (folder := Path(str(option).removeprefix(HUB_PREFIX))).is_dir():
        return folder.resolve(), sorted((file.name, file.lstat().st_mtime_ns) for file in folder.iterdir())
    return option


def _load(path: Path, query: Query) -> Explanation | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):  # Absent or damaged: explain it again.
        finished = msgspec.structs.asdict(msgspec.msgpack.decode(path.read_bytes(), type=_Finished))
        finished["heat"] = finished["heat"] and np.array(finished["heat"])
        return Explanation(query, **finished)
    return None
