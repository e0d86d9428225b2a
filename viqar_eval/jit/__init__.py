"""Compiled kernels: cached on disk, free of the GIL, and run on all cores.

A kernel allocates nothing; its caller passes results and scratch space in, as contiguous arrays, whole numbers, floats
and tuples of those. So numba can compile it to a plain C function that needs nothing of numba's own. Later runs load
that machine code without importing numba, which would take longer than scoring a few thousand items.
"""

from viqar_eval.jit.kernels import kernel
from viqar_eval.jit.subroutines import subroutine, vectorised, view
from viqar_eval.jit.threads import core_count, in_parallel

__all__ = ["core_count", "in_parallel", "kernel", "subroutine", "vectorised", "view"]
