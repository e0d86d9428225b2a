"""Scene graphs, parsed and matched by the original jars in processes of their own, and kept in the store."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from viqar_eval.assets import spice_files
from viqar_eval.assets.digests import digest_of
from viqar_eval.errors import MissingError, require_extra
from viqar_eval.jit import core_count
from viqar_eval.store import Store

Kind = Literal["all", "object", "attribute", "relation", "cardinality", "color", "size"]
Entry = tuple[str, Sequence[str]]
"""A prediction and its references."""

REVISION = 1


class PredictedTuple(msgspec.Struct, rename={"words": "tuple", "is_matched": "truth_value"}):
    words: list[str]
    is_matched: bool


class Match(msgspec.Struct):
    """SPICE's result for one kind of tuple, under its own names. Without reference tuples a sub-score is None."""

    f: float | None
    pr: float | None
    re: float | None
    tp: int
    fp: int
    fn: int
    tuples: list[PredictedTuple]


Parse = list[list[str]] | str
Matches = dict[Kind, Match] | str
"""A text in place of either says why there is none."""

_PARSES: Store[Parse] = Store("spice parses", Parse)  # type: ignore[arg-type]
_MATCHES: Store[Matches] = Store("spice matches", Matches)  # type: ignore[arg-type]


@dataclass(frozen=True)
class SceneGraphs:
    corenlp: tuple[Path, Path]

    @cached_property
    def digest(self) -> str:
        return digest_of(*self.corenlp)

    def match(self, entries: Sequence[Entry]) -> list[Matches]:
        """Java starts only if the store lacks something."""
        keys = [(REVISION, self.digest, entry) for entry in entries]
        return _MATCHES.find_or_make(keys, lambda lacking: self._match([entries[index] for index in lacking]))

    def _match(self, entries: list[Entry]) -> list[Matches]:
        parses = self._parse(list({text: None for ours, theirs in entries for text in (ours, *theirs)}))
        failures = [_failure(entry, parses) for entry in entries]
        pairs = [
            (parses[prediction], [each for text in references for each in parses[text]])
            for (prediction, references), failure in zip(entries, failures, strict=True)
            if failure is None
        ]
        matched = iter(msgspec.convert(self._ask("matcher", pairs), list[dict[Kind, Match]]))
        return [failure or next(matched) for failure in failures]

    def _parse(self, texts: list[str]) -> dict[str, Parse]:
        def parse(lacking: list[int]) -> list[Any]:
            return self._ask("parser", [texts[index] for index in lacking], core_count())

        keys = [(REVISION, self.digest, text) for text in texts]
        return dict(zip(texts, _PARSES.find_or_make(keys, parse), strict=True))

    def _ask(self, role: Literal["parser", "matcher"], *arguments: object) -> list[Any]:
        with _lock:
            key = os.getpid(), role, self.corenlp  # A forked process must not share its parent's pipes.
            # It is put back only after a whole reply, so an interrupted request never answers the next one.
            worker = _workers.pop(key, None)
            if worker is None or worker.has_ended():  # As after Ctrl-C in a notebook.
                worker = _Worker(role, *self.corenlp, spice_files.spice_jar())
            reply = worker.ask(arguments)
            _workers[key] = worker
        return reply


def _failure(entry: Entry, parses: dict[str, Parse]) -> str | None:
    texts = [("the prediction", entry[0]), *(("a reference", text) for text in entry[1])]
    return next((f"{role} {parses[text]}" for role, text in texts if isinstance(parses[text], str)), None)


class _Worker:
    """A running worker.py. It stays until this process ends, so that its models load once."""

    def __init__(self, role: str, *jars: Path) -> None:
        require_extra("spice", "jpype")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), role, *map(str, jars)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)

    def ask(self, arguments: Sequence[object]) -> list[Any]:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps(arguments).encode() + b"\n")
            self._process.stdin.flush()
            return list(json.loads(self._process.stdout.readline()))
        except (OSError, ValueError) as error:
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.close()
            raise MissingError(
                f"SPICE's Java stopped ({last_words}); it needs up to 3 GB of memory, and either the extra `spice` "
                "or JAVA_HOME set to Java 11 or later"
            ) from error
        except BaseException:
            self.close()
            raise

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()


_lock = threading.Lock()
_workers: dict[tuple[int, str, tuple[Path, Path]], _Worker] = {}


@atexit.register
def _close_workers() -> None:
    for (owner, _, _), worker in _workers.items():
        if owner == os.getpid():
            worker.close()
