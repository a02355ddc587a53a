"""Several studies at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ai_core.threads import cores
from dicomnode.processing.analyzer import Progress

_MOST_AT_ONCE = 4  # a study can need 3 GB
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], done: str, progress: Progress) -> list[_Result]:
    results = []
    with ThreadPoolExecutor(min(cores(), _MOST_AT_ONCE)) as pool:
        for result in pool.map(work, items):
            results.append(result)
            progress(f"{len(results)} of {len(items)} {done}")
    return results
