"""Compiled kernels: cached on disk, free of the GIL, and run on all cores.

A kernel allocates nothing; its caller passes results and scratch space in. That lets it run without numba's
reference counting, which would dominate small functions that take tuples of arrays.
"""

import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SMALLEST_BLOCK = 256
_BLOCKS_PER_CORE = 4


class _KernelCache(NullCache):  # type: ignore[misc]
    """Machine code in our cache folder, named by all that it depends on.

    numba's own cache would run damaged code, watches only the kernel's own file, and refuses a read-only folder.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            code = zlib.decompress(self._path(signature, context).read_bytes())  # This checks its checksum.
        except (OSError, zlib.error):
            with progress.task("Compiling kernels (first run only)"):
                context.refresh()  # Imports numba's compiler, which finished code does not need.
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "its code holds addresses, which do not outlive the process"
        path = self._path(signature, compiled.target_context)
        with suppress(InputError), atomic_write(path) as stream:  # A full or read-only cache only costs time.
            stream.write(zlib.compress(dumps(compiled._reduce()), level=1))

    def _path(self, signature: Any, context: Any) -> Path:
        versions = sys.version, numba.__version__, __version__, context.codegen().magic_tuple()
        sources = sorted(Path(path).read_bytes() for path in {__file__, *_source_files(self._function)})
        digest = hashlib.sha256(b"".join([repr((versions, [*map(str, signature)])).encode(), *sources])).hexdigest()
        return cache_folder("kernels") / f"{self._function.__module__}.{self._function.__name__}-{digest[:24]}"


@cache
def _source_files(function: Any) -> frozenset[str]:
    named = map(function.__globals__.get, function.__code__.co_names)
    callees = [each.py_func for each in named if isinstance(each, numba.core.dispatcher.Dispatcher)]
    return frozenset([function.__code__.co_filename]).union(*map(_source_files, callees))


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
