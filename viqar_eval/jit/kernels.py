"""Calling a kernel's machine code, which is kept in the cache."""

import ctypes
import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any, cast

from llvmlite import binding as llvm

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.jit.arguments import C_TYPES, FAILED, Layout, flatten
from viqar_eval.jit.subroutines import Function, source_files
from viqar_eval.version import __version__

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *map(ctypes.POINTER, C_TYPES.values()))
_linking = Lock()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It returns a whole number or nothing."""
    linked: dict[Layout, Callable[..., int]] = {}

    @wraps(function)
    def call(*arguments: Any) -> int:
        flat: dict[str, list[Any]] = {array: [] for array in C_TYPES}
        layout = flatten(arguments, flat)
        if layout not in linked:
            with _linking:
                linked[layout] = linked.get(layout) or _link(function, layout)
        in_c = [(C_TYPES[array] * len(values))(*values) for array, values in flat.items()]
        if (result := linked[layout](*in_c)) == FAILED:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result

    return cast(Function, call)


def _link(function: Callable[..., Any], layout: Layout) -> Callable[..., int]:
    """Load the machine code, from a file that is named by all that it depends on, or else compile it."""
    engine, machine, processor = _host()
    sources = sorted(path.read_bytes() for path in source_files(function).union(Path(__file__).parent.glob("*.py")))
    facts = repr((__version__, llvm.llvm_version_info, processor, layout))
    digest = hashlib.sha256(b"".join([facts.encode(), *sources])).hexdigest()
    name = f"{function.__module__}.{function.__name__}-{digest[:24]}"
    path = cache_folder("kernels") / name
    try:
        code = zlib.decompress(path.read_bytes())  # This checks its checksum.
    except (OSError, zlib.error):
        with progress.task("Compiling kernels (first run only)"):
            from viqar_eval.jit.compiling import compile_kernel

            code = machine.emit_object(compile_kernel(function, layout, name))
        with suppress(InputError), atomic_write(path) as stream:  # A full or read-only cache only costs time.
            stream.write(zlib.compress(code, level=1))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _PROTOTYPE(engine.get_function_address(name))


@cache
def _host() -> tuple[llvm.ExecutionEngine, llvm.TargetMachine, tuple[str, str, str]]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(processor[0]).create_target_machine(*processor[1:], opt=3, jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine), machine, processor
