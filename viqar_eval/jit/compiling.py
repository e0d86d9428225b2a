"""From a kernel to an LLVM module that stands alone. This is the only module that imports numba."""

import itertools
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import binding as llvm

from viqar_eval.jit.arguments import C_TYPES, FAILED, ArrayLayout, Layout, TupleLayout
from viqar_eval.jit.subroutines import NUMBA_OPTIONS, callees

_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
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


def compile_kernel(function: Callable[..., Any], layout: Layout, name: str) -> llvm.ModuleRef:
    """A module whose one public function, `name`, rebuilds the kernel's arguments from C's and calls it."""
    pointers = map(numba.types.CPointer, (numba.types.voidptr, numba.int64, numba.float64))
    compiled = numba.cfunc(numba.int64(*pointers))(_entry(function, layout))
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


def _entry(function: Callable[..., Any], layout: Layout) -> Any:
    scope: dict[str, Any] = {"kernel": _jitted(function), "carray": numba.carray, "njit": numba.njit(**_NO_WRAPPERS)}
    places = {array: itertools.count() for array in C_TYPES}

    def following(array: str) -> str:
        return f"{array}[{next(places[array])}]"

    def named(value: object) -> str:
        scope[key := f"c{len(scope)}"] = value
        return key

    def rebuilt(part: Layout) -> str:
        if isinstance(part, TupleLayout):
            members = "".join(f"{rebuilt(each)}, " for each in part.members)
            return f"{'' if part.kind is tuple else named(part.kind)}({members})"
        if isinstance(part, ArrayLayout):
            shape = "".join(f"{following('integers')}, " for _ in range(part.dimensions))
            return f"carray({following('addresses')}, ({shape}), {named(part.dtype)})"
        return following(part)

    call = "kernel(*arguments); return 0" if function.__annotations__["return"] is None else "return kernel(*arguments)"
    exec(_ENTRY.format(arguments=rebuilt(layout), call=call, failed=FAILED), scope)
    return scope["entry"]


@cache
def _jitted(function: Callable[..., Any]) -> Any:
    """numba's version of a function, which calls numba's versions of its subroutines."""
    scope = function.__globals__ | {name: _jitted(each) for name, each in callees(function).items()}
    options = {"_nrt": False, "error_model": "numpy", **_NO_WRAPPERS, **NUMBA_OPTIONS.get(function, {})}
    return numba.njit(FunctionType(function.__code__, scope), **options)
