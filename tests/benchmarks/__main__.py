"""Times the product and its peers in one run, on Linux, and prints a table.

    python -m tests.benchmarks [PART ...] [--seed N] [--studies N] [--scan FOLDER] [--device cuda] [--engine torch]

The default is every part but `alone`, which is `warm` without SimpleITK.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.analysis import cold, inputs, warm
from tests.benchmarks.commands import commands
from tests.benchmarks.graders import graders
from tests.benchmarks.learning import simulation, training
from tests.benchmarks.measuring import Setup
from tests.benchmarks.node import node

_USUAL = {part.__name__: part for part in (warm, node, graders, cold, commands, inputs, simulation, training)}
_PARTS = _USUAL | {"alone": partial(warm, with_baseline=False)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument("--seed", type=int, default=90004, help="of the first study")
    parser.add_argument("--studies", type=int, default=3)
    parser.add_argument("--scan", type=Path, help="a real CCTA, to time as well")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--engine", default="onnx")
    given = parser.parse_args()
    parts = [_PARTS.get(name) or parser.error(f"no part is named {name!r}") for name in given.parts or _USUAL]
    with TemporaryDirectory() as scratch:
        setup = Setup(
            Path(scratch), range(given.seed, given.seed + given.studies), given.device, given.engine, given.scan
        )
        print("| What | Measured | Baseline | Comparison |\n|---|---|---|---|")
        for row in (row for part in parts for row in part(setup)):
            print("|", " | ".join([*row, "", ""][:4]), "|", flush=True)
