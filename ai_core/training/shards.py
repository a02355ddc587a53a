"""Simulates training samples on every core: one shard on disk for each patient."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from ai_core.threads import cores
from ai_core.training.samples import LabelledView, VesselPatch, cached

_MOST_PROCESSES = 16  # each can need 1 GB
type Make[Sample] = Callable[[int], Iterable[Sample]]  # from a seed


@cache
def _unpickled(file: Path) -> Make:
    return pickle.loads(file.read_bytes())


def _write_shard[Sample: (VesselPatch, LabelledView)](
    kind: type[Sample], make_file: Path, folder: Path, seed: int
) -> None:
    cached(kind, folder / str(seed), partial(_unpickled(make_file), seed))


def _written[Sample: (VesselPatch, LabelledView)](
    kind: type[Sample], make: Make[Sample], folder: Path, seeds: list[int]
) -> Iterator[None]:
    """`make` can hold whole scans, so the processes read it once from a private file."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for them; this process has read it already
    with TemporaryDirectory(prefix="ccta-node-") as scratch:
        (make_file := Path(scratch, "make")).write_bytes(pickle.dumps(make))
        pool = ProcessPoolExecutor(min(cores(), _MOST_PROCESSES), get_context("spawn"))
        try:
            yield from pool.map(partial(_write_shard, kind, make_file, folder), seeds)
        finally:
            pool.shutdown(cancel_futures=True)


def simulated[Sample: (VesselPatch, LabelledView)](
    kind: type[Sample], make: Make[Sample], folder: Path, seeds: range, report: Callable[[int, int], None]
) -> list[Sample]:
    """The samples of all these seeds, of which only the missing ones are made. `make` must be fit to pickle."""
    missing = [seed for seed in seeds if not (folder / str(seed)).exists()]
    if min(len(missing), cores()) > 1:
        for done, _ in enumerate(_written(kind, make, folder, missing), len(seeds) - len(missing) + 1):
            report(done, len(seeds))
        missing.clear()
    samples: list[Sample] = []
    for done, seed in enumerate(seeds, 1):
        samples += cached(kind, folder / str(seed), partial(make, seed))
        if seed in missing:
            report(done, len(seeds))
    return samples
