"""Compiled kernels: cached on disk, free of the GIL, and run on all cores.

A kernel allocates nothing; its caller passes results and scratch space in, as contiguous arrays, whole numbers, floats
and tuples of those. So numba can compile it to a plain C function that needs nothing of numba's own. Later runs load
that machine code without importing numba, which would take longer than scoring a few thousand items.
"""

import ctypes
import hashlib
import itertools
import os
import zlib
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from llvmlite import binding as llvm

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_FAILED = -(2**63)
_C_TYPES: tuple[Any, ...] = ctypes.c_void_p, ctypes.c_int64, ctypes.c_double
_ENTRY = """
@njit
def rebuild(addresses, integers, floats):
    return {arguments}

def entry(addresses, integers, floats):
    try:
        arguments = rebuild(addresses, integers, floats)
        {call}
    except Exception:
        return {failed}
"""
"""If an exception could leave it, the code would need numba's library to report that."""
_SMALLEST_BLOCK = 256
_BLOCKS_PER_CORE = 4

_subroutines: dict[Callable[..., Any], dict[str, Any]] = {}
"""With numba's options for each."""
_linking = Lock()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It returns a whole number or nothing."""
    linked: dict[Hashable, Callable[..., int]] = {}

    @wraps(function)
    def call(*arguments: Any) -> int:
        flat = _Flat([], [], [])
        layout = _flatten(arguments, flat)
        if layout not in linked:
            with _linking:
                linked[layout] = linked.get(layout) or _link(function, layout)
        in_c = [(kind * len(values))(*values) for kind, values in zip(_C_TYPES, flat, strict=True)]
        if (result := linked[layout](*in_c)) == _FAILED:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result

    return cast(Function, call)


def subroutine(function: Function, **options: Any) -> Function:
    """Mark a function that kernels call. Python can call it too."""
    _subroutines[function] = {"forceinline": True, **options}
    return function


def vectorised(function: Function) -> Function:
    """A subroutine whose floating-point sums may be reordered, so that they can use SIMD."""
    return subroutine(function, fastmath={"reassoc", "contract"})


def view(function: Function) -> Function:
    """A subroutine that returns a slice of an array, which numba allows only by copying its code into the caller."""
    return subroutine(function, inline="always")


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


class _Array(NamedTuple):
    dtype: np.dtype[Any]
    dimensions: int


class _Tuple(NamedTuple):
    kind: type
    members: tuple[Hashable, ...]


class _Flat(NamedTuple):
    """The three arrays that the C function takes."""

    addresses: list[int]
    integers: list[Any]
    floats: list[float]


def _flatten(value: Any, flat: _Flat) -> Hashable:
    """Add a value to `flat`, and return all else about it that the code depends on."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous, "a kernel takes only contiguous arrays"
        flat.addresses.append(value.ctypes.data)
        flat.integers.extend(value.shape)
        return _Array(value.dtype, value.ndim)
    if isinstance(value, tuple):
        return _Tuple(type(value), tuple([_flatten(each, flat) for each in value]))
    part = "integers" if isinstance(value, int | np.integer) else "floats"
    getattr(flat, part).append(value)
    return part


def _link(function: Callable[..., Any], layout: Hashable) -> Callable[..., int]:
    """Load the machine code, from a file that is named by all that it depends on, or else compile it."""
    engine, machine, processor = _host()
    sources = sorted(Path(path).read_bytes() for path in {__file__, *_source_files(function)})
    facts = repr((__version__, llvm.llvm_version_info, processor, layout))
    digest = hashlib.sha256(b"".join([facts.encode(), *sources])).hexdigest()
    name = f"{function.__module__}.{function.__name__}-{digest[:24]}"
    path = cache_folder("kernels") / name
    try:
        code = zlib.decompress(path.read_bytes())  # This checks its checksum.
    except (OSError, zlib.error):
        with progress.task("Compiling kernels (first run only)"):
            code = machine.emit_object(_compile(function, layout, name))
        with suppress(InputError), atomic_write(path) as stream:  # A full or read-only cache only costs time.
            stream.write(zlib.compress(code, level=1))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(ctypes.c_int64, *map(ctypes.POINTER, _C_TYPES))(engine.get_function_address(name))


@cache
def _host() -> tuple[llvm.ExecutionEngine, llvm.TargetMachine, tuple[str, str, str]]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(processor[0]).create_target_machine(*processor[1:], opt=3, jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine), machine, processor


def _callees(function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: each for name, each in named.items() if isinstance(each, FunctionType) and each in _subroutines}


@cache
def _source_files(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset([function.__code__.co_filename]).union(*map(_source_files, _callees(function).values()))


def _compile(function: Callable[..., Any], layout: Hashable, name: str) -> llvm.ModuleRef:
    """A module whose one public function, `name`, rebuilds the kernel's arguments from C's and calls it."""
    import numba

    njit = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    scope: dict[str, Any] = {"kernel": _jitted(function), "carray": numba.carray, "njit": njit}
    places = {part: itertools.count() for part in _Flat._fields}

    def following(part: Any) -> str:
        return f"{part}[{next(places[part])}]"

    def named(value: object) -> str:
        scope[key := f"c{len(scope)}"] = value
        return key

    def rebuilt(part: Hashable) -> str:
        if isinstance(part, _Tuple):
            members = "".join(f"{rebuilt(each)}, " for each in part.members)
            return f"{'' if part.kind is tuple else named(part.kind)}({members})"
        if isinstance(part, _Array):
            shape = "".join(f"{following('integers')}, " for _ in range(part.dimensions))
            return f"carray({following('addresses')}, ({shape}), {named(part.dtype)})"
        return following(part)

    call = "kernel(*arguments); return 0" if function.__annotations__["return"] is None else "return kernel(*arguments)"
    exec(_ENTRY.format(arguments=rebuilt(layout), call=call, failed=_FAILED), scope)
    pointers = map(numba.types.CPointer, (numba.types.voidptr, numba.int64, numba.float64))
    compiled = numba.cfunc(numba.int64(*pointers))(scope["entry"])
    module = llvm.parse_assembly(compiled.inspect_llvm())
    needed = [each.name for each in module.functions if each.is_declaration]
    assert not any(each.startswith("numba_") for each in needed), f"it could not run without numba: {needed}"
    # numba's runtime frees arrays that numba made. These are the caller's, so it is named but never called.
    for runtime in (each for each in needed if each.startswith("NRT_")):
        module.link_in(llvm.parse_assembly(f"define void @{runtime}() {{ unreachable }}"))
    for each in (*module.functions, *module.global_variables):
        if each.name == compiled.native_name:
            each.name = name
        elif not each.is_declaration:
            each.linkage = "internal"
    return module


@cache
def _jitted(function: Callable[..., Any]) -> Any:
    """numba's version of a function, which calls numba's versions of its subroutines."""
    import numba

    scope = function.__globals__ | {name: _jitted(each) for name, each in _callees(function).items()}
    return numba.njit(FunctionType(function.__code__, scope), **_OPTIONS, **_subroutines.get(function, {}))
