"""The functions that kernels call. They stay plain Python until a kernel is compiled."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

NUMBA_OPTIONS: dict[Callable[..., Any], dict[str, Any]] = {}
"""Of each subroutine."""


def subroutine(function: Function, **options: Any) -> Function:
    """Mark a function that kernels call. Python can call it too."""
    NUMBA_OPTIONS[function] = {"forceinline": True, **options}
    return function


def vectorised(function: Function) -> Function:
    """A subroutine whose floating-point sums may be reordered, so that they can use SIMD."""
    return subroutine(function, fastmath={"reassoc", "contract"})


def view(function: Function) -> Function:
    """A subroutine that returns a slice of an array, which numba allows only by copying its code into the caller."""
    return subroutine(function, inline="always")


def callees(function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    """The subroutines that a function calls, by the names that it uses."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: each for name, each in named.items() if isinstance(each, FunctionType) and each in NUMBA_OPTIONS}


@cache
def source_files(function: Callable[..., Any]) -> frozenset[Path]:
    """Its own file, and those of all the subroutines that it reaches."""
    return frozenset([Path(function.__code__.co_filename)]).union(*map(source_files, callees(function).values()))
