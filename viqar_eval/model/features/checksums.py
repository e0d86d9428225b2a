"""Stamps say what a stored array was made from, so that a changed source is noticed."""

import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from viqar_eval.files import atomic_write

Value = TypeVar("Value")

CHECKSUMS = "checksums.json"

_SETTLED_SECONDS = 2
"""The coarsest clock of any file system. A younger file could change again and keep its times."""


class _Saved(msgspec.Struct):
    format: Literal[1]
    files: dict[str, tuple[str, Any]]
    """By path: the file's version, and what was found in it."""


def stamp_of(content: bytes) -> str:
    """A checksum, which survives a copy but not an edit."""
    return str(zlib.crc32(content))


class Checksums:
    """Reads a source file again only if its size, times or inode have changed. Leaving its block saves it."""

    def __init__(self, folder: Path) -> None:
        self._path, self._saved, self._has_news = folder / CHECKSUMS, _Saved(1, {}), False
        with suppress(FileNotFoundError, msgspec.DecodeError):  # Without it, every file is read once more.
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_news:
            with atomic_write(self._path) as stream:
                stream.write(msgspec.json.encode(self._saved))

    def of(self, *paths: Path) -> str:
        """The stamp of those of the files that exist."""
        return " ".join(self.recall(path, _stamp_file) for path in paths if os.path.isfile(path))

    def recall(self, path: Path, read: Callable[[Path], Value]) -> Value:
        """What `read` gives for the file, which JSON must be able to hold."""
        status, key = path.stat(), ascii(str(path))
        version = f"{read.__name__} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        found: Value
        known, found = self._saved.files.get(key, ("", None))
        if known != version:
            is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
            found = read(path)
            if is_settled:
                self._saved.files[key], self._has_news = (version, found), True
        return found


def _stamp_file(path: Path) -> str:
    return stamp_of(path.read_bytes())
