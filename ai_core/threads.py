"""Spreads array work over the cores. NumPy, the engines and the compiled kernels let go of the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from typing import TypeVar

_MOST_THREADS = 8
_NAME = "side-by-side"
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Work that is one of several already does its own items in turn."""
    if (threads := min(cores(), len(items), _MOST_THREADS)) < 2 or current_thread().name.startswith(_NAME):
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads, _NAME) as pool:
        return list(pool.map(work, items))
