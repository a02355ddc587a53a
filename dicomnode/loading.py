"""Loading libraries and models quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
        gc.enable()
