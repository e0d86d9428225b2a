"""Compiled kernels: cached on disk, free of the GIL, and run on all cores.

A kernel allocates nothing; its caller passes results and scratch space in. That lets it run without numba's
reference counting, which would dominate small functions that take tuples of arrays.
"""

import os
import pickle
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SMALLEST_BLOCK = 256
_BLOCKS_PER_CORE = 4


class _SealedFiles:
    """Machine code is loaded only if it is intact, and no file of its subroutines has changed since.

    numba checks neither: it would run damaged code, and it watches the kernel's own file alone.
    """

    def __init__(self, files: Any, function: Callable[..., Any]) -> None:
        self._files, self._function = files, function
        self.flush = files.flush

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, zlib.compress(dumps((self._seal(key), code)), level=1))

    def load(self, key: Any) -> Any:
        if (sealed := self._files.load(key)) is None:
            return None
        seal, code = pickle.loads(zlib.decompress(sealed))
        return code if seal == self._seal(key) else None

    def _seal(self, key: Any) -> Any:
        return key, {path: Path(path).stat().st_mtime_ns for path in _source_files(self._function)}


@cache
def _source_files(function: Any) -> frozenset[str]:
    named = map(function.__globals__.get, function.__code__.co_names)
    callees = [each.py_func for each in named if isinstance(each, numba.core.dispatcher.Dispatcher)]
    return frozenset([function.__code__.co_filename]).union(*map(_source_files, callees))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, kept in our cache folder and rebuilt when damaged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder("kernels"))
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs
        self._cache_file: Any = _SealedFiles(self._cache_file, function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The public method first imports numba's whole compiler, which finished code does not need.
            loaded = self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            self.flush()
            loaded = None
        if loaded is None:
            with progress.task("Compiling kernels (first run only)"):
                context.refresh()
        return loaded


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS, **options)(function))


def vectorised(function: Function) -> Function:
    """A subroutine whose floating-point sums may be reordered, so that they can use SIMD."""
    return subroutine(function, fastmath={"reassoc", "contract"})


def view(function: Function) -> Function:
    """A subroutine that returns a slice of an array, which numba allows only by copying its code into the caller."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(count: int, work: Callable[[int, int], None]) -> None:
    """Call `work(start, stop)` on blocks that together cover `range(count)`."""
    cores = core_count()
    size = max(_SMALLEST_BLOCK, -(-count // (cores * _BLOCKS_PER_CORE)))
    if cores == 1 or count < 2 * size:
        work(0, count)
        return
    work(0, 0)  # Compiles on this thread, where Ctrl-C and the progress display work.
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(lambda start: work(start, min(start + size, count)), range(0, count, size)))
