"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on plain threads. Numba's own threading layers are not safe across
both forks and concurrent callers, and a server has both.
"""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

CORES = os.cpu_count() or 1
# Below this many rows, waking another thread costs more than it saves.
MIN_ROWS_PER_THREAD = 100_000


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if there is anywhere to."""
    compiled = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(Function, compiled(cache=True))
    except RuntimeError:
        # Not the temporary folder: Numba unpickles its cache, and others can write there.
        _warn_uncached()
        return cast(Function, compiled())


@cache
def _warn_uncached() -> None:
    logging.getLogger(__name__).warning(
        "Each start compiles the kernels again. Set NUMBA_CACHE_DIR to a folder to keep them in."
    )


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
