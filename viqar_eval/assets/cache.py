"""The cache folder, and arrays that are built once and memory-mapped ever after."""

import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from viqar_eval import progress
from viqar_eval.assets.paths import local_path
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write

Arrays = Mapping[str, NDArray[Any]]
State = Literal["ready", "absent", "damaged", "unchecked"]
"""`unchecked` files are there, but their checksums are not."""

_MANIFEST = "manifest.json"


class _Stamp(msgspec.Struct):
    size: int
    modified: int
    checksum: int


def cache_folder(*parts: str) -> Path:
    """A folder inside the cache, created if need be."""
    root = os.environ.get("VIQAR_EVAL_CACHE") or platformdirs.user_cache_dir("viqar-eval")
    folder = local_path(root).joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache {folder}: {error.strerror}; set VIQAR_EVAL_CACHE to a writable folder"
        ) from error
    return folder


def cached_arrays(name: str, build: Callable[[], Arrays], description: str) -> Arrays:
    """The read-only arrays stored as `name`, built first if they are absent or damaged.

    `name` must change whenever the result of `build` would.
    """
    folder = cache_folder(name)
    if (arrays := _open(folder)) is not None:
        return arrays

    from filelock import FileLock

    with progress.task(description), FileLock(folder / "lock"):
        if (arrays := _open(folder)) is not None:  # Another process built them while we waited.
            return arrays
        return _map(folder, _store(folder, build()))


def stored_state(name: str, thorough: bool = False) -> State:
    """`thorough` reads every byte, and discards what fails its checksum so that the next use rebuilds it."""
    folder = cache_folder(name)
    if not (folder / _MANIFEST).exists():
        return "absent"
    if _open(folder, thorough) is not None:
        return "ready"
    if thorough:
        (folder / _MANIFEST).unlink()
    return "damaged"


def _open(folder: Path, thorough: bool = False) -> Arrays | None:
    try:
        stamps = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=dict[str, _Stamp])
        intact = all(_is_intact(folder / f"{key}.npy", stamp, thorough) for key, stamp in stamps.items())
        return _map(folder, stamps) if stamps and intact else None
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _map(folder: Path, stamps: dict[str, _Stamp]) -> Arrays:
    return {key: np.asarray(np.load(folder / f"{key}.npy", mmap_mode="r")) for key in stamps}


def _store(folder: Path, arrays: Arrays) -> dict[str, _Stamp]:
    for leftover in folder.glob(".*.partial"):
        leftover.unlink()
    stamps = {}
    for key, array in arrays.items():
        path = folder / f"{key}.npy"
        with atomic_write(path) as stream:
            np.save(stream, array, allow_pickle=False)
        status = path.stat()
        stamps[key] = _Stamp(status.st_size, status.st_mtime_ns, _checksum(path))
    with atomic_write(folder / _MANIFEST) as stream:  # Last, so that it vouches for whole files only.
        stream.write(msgspec.json.encode(stamps))
    return stamps


def _is_intact(path: Path, stamp: _Stamp, thorough: bool) -> bool:
    status = path.stat()
    untouched = not thorough and status.st_mtime_ns == stamp.modified
    return status.st_size == stamp.size and (untouched or _checksum(path) == stamp.checksum)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum
