"""Arrays by name, in a folder of memory-mapped safetensors files that only ever grows."""

import math
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.store import file_digest

_PREFIX = ":"
"""Keeps any name clear of the one that safetensors reserves."""
_CRC_DIGITS = 10


class NamedArray(NamedTuple):
    name: str
    array: NDArray[Any]
    digest: str = ""
    """Says what the array was made from, so that a changed source is noticed."""


def source_digest(paths: Iterable[Path], like: str = "") -> str:
    """Of those of the files that exist. Early folders hold a CRC-32 of each file, and are compared by one."""
    is_crc = 0 < len(like.partition(" ")[0]) <= _CRC_DIGITS
    return " ".join(
        str(zlib.crc32(each.read_bytes())) if is_crc else file_digest(each) for each in paths if os.path.isfile(each)
    )


class ArrayFiles:
    """Each file is written whole or not at all, so a kill loses one file's work at most. The latest entry wins."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Any] = {}
        self.digests: dict[str, str] = {}
        for path in self._paths():
            self._open(path)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> NDArray[Any]:
        array: NDArray[Any] = self._files[name].get_tensor(_PREFIX + name)
        return array

    @property
    def width(self) -> int:
        """The length of the arrays' last axis, or 0 if there are none."""
        return int(self[next(iter(self._files))].shape[-1]) if self._files else 0

    def add(self, entries: Iterable[NamedArray], per_file: int) -> None:
        """Store entries as they come. If they stop with an error, those that came are kept."""
        pending: list[NamedArray] = []
        try:
            for entry in entries:
                pending.append(entry)
                if len(pending) == per_file:
                    full, pending = pending, []
                    self._write(full)
        finally:
            if pending:
                self._write(pending)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 6 + ".safetensors"))

    def _write(self, entries: list[NamedArray]) -> None:
        number = max((int(path.stem) for path in self._paths()), default=0) + 1
        path = self._folder / f"{number:06}.safetensors"
        arrays = {_PREFIX + entry.name: entry.array for entry in entries}
        with atomic_write(path) as stream:
            stream.write(save(arrays, {entry.name: entry.digest for entry in entries}))
        self._open(path)

    def _open(self, path: Path) -> None:
        try:
            file = safe_open(path, "numpy")
        except SafetensorError as error:
            raise InputError(f"{path} is damaged; delete it, and `model features` will redo that part") from error
        digests = file.metadata() or {}
        self.digests |= digests
        self._files |= dict.fromkeys(digests, file)


def require_space(folder: Path, size: float, what: str) -> str:
    """Refuse if the disk has no room for so many more bytes. Otherwise spell them."""
    spelt = f"{math.ceil(size / 1e6):,} MB"
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{what} need {spelt}, and {folder} has {free // 10**6:,} MB free")
    return spelt


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes, and clear away what a killed one left half written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing into {folder}; wait for it, or pick another folder") from error
    except OSError as error:
        raise InputError(f"cannot write into {folder}: {error.strerror or error}") from error
    with lock:
        # The second is how safetensors names a file that it is still writing.
        for leftover in [*folder.rglob(".*.safetensors.*.partial"), *folder.glob(".tmp??????")]:
            leftover.unlink()
        yield
