"""What the parts of the benchmark share."""

import os
import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter

from tests.benchmarks.studies import write_study


@dataclass(frozen=True)
class Setup:
    folder: Path
    seeds: range
    device: str = "cpu"
    engine: str = "onnx"
    scan: Path | None = None  # a real one, to time as well

    @cached_property
    def studies(self):
        folders = [self.folder / f"study-{seed}" for seed in self.seeds]
        with ProcessPoolExecutor(min(os.cpu_count(), 4), get_context("spawn")) as pool:
            list(pool.map(write_study, self.seeds, folders))
        os.sync()
        return folders


def apart(function, *arguments):
    """In a new process, so that nothing else counts towards its memory or has warmed it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def seconds(function, *arguments, **keywords):
    started = perf_counter()
    function(*arguments, **keywords)
    return perf_counter() - started


def command_seconds(*command, **environment):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return seconds(subprocess.run, command, check=True, env=os.environ | environment, **quiet)


def spread(times, unit="s"):
    """The median, and the range."""
    middle, least, most = (
        f"{t:.2f}" if unit == "s" else f"{1000 * t:.0f}" for t in (median(times), min(times), max(times))
    )
    return f"{middle} {unit}" + f" ({least}-{most})" * (len(times) > 1)


def ratio(theirs, ours):
    """Of runs that took turns, so that each pair met the same load."""
    return median(a / b for a, b in zip(theirs, ours, strict=True))
