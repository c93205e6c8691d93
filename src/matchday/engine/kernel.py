"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on plain threads. Numba's own threading layers are not safe across
both forks and concurrent callers, and a server has both.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

CORES = os.cpu_count() or 1
# Below this many rows, waking another thread costs more than it saves.
MIN_ROWS_PER_THREAD = 100_000


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, "kernel")


os.register_at_fork(after_in_child=_threads.cache_clear)


def in_slices(rows: int, work: Callable[[int, int], Result]) -> list[Result]:
    """Run `work(start, stop)` over even slices of `range(rows)`, one per core, in order."""
    slices = max(1, min(CORES, rows // MIN_ROWS_PER_THREAD))
    first, *others = pairwise(rows * edge // slices for edge in range(slices + 1))
    running = [_threads().submit(work, *other) for other in others]
    return [work(*first), *(future.result() for future in running)]
