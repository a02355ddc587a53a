"""Several studies at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ai_core.threads import cores
from dicomnode.processing.analyzer import Progress

_MOST_AT_ONCE = 4  # a study can need 3 GB


def each[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], done: str, progress: Progress
) -> list[Result]:
    results = []
    with ThreadPoolExecutor(min(cores(), _MOST_AT_ONCE)) as pool:
        for result in pool.map(work, items):
            results.append(result)
            progress(f"{len(results)} of {len(items)} {done}")
    return results
