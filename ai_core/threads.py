"""Spreads array work over the cores. NumPy, the engines and the compiled kernels let go of the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread

_MOST_THREADS = 8
_NAME = "side-by-side"


def cores() -> int:
    """Those that this process may use."""
    return os.process_cpu_count() or 1


def side_by_side[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Work that is one of several already does its own items in turn."""
    if (threads := min(cores(), len(items), _MOST_THREADS)) < 2 or current_thread().name.startswith(_NAME):
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads, _NAME) as pool:
        return list(pool.map(work, items))
