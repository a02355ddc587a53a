"""Loading libraries and models quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_A_SEARCH = 100_000  # at the default of 700, a large study's headers are searched many times over


@contextmanager
def for_good() -> Iterator[None]:
    """What is loaded here stays until the process ends, so the garbage collector need never look at it.

    It would search those millions of objects again and again: while they load, in mid-analysis and at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_NEW_OBJECTS_A_SEARCH)
        gc.enable()
