"""A quick analyzer for tests of the service. A study's commonest pixel value tells it what to find, or how to fail."""

import os
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from ai_core.errors import PassingFault, ProductError, UnsuitableInput
from ai_core.findings.cad_rads import with_calcium
from tests.support import analyses
from tests.support.waiting import wait_for


class Script(IntEnum):
    NO_CONTRAST = 40
    NORMAL = 400
    DISEASED = 401
    BLURRED = 402
    NOTHING_FOUND = 403
    CUT_SHORT = 404
    BUG = 405
    CRASH = 406
    GATED = 407  # normal, but only once the test opens the gate
    PASSING_FAULT = 408


_SECRET = "Testperson^Anna"  # an exception may quote a header, as here the patient of tests.support.studies
_BUILDERS = {
    Script.DISEASED: analyses.diseased,
    Script.BLURRED: analyses.partial_tree,
    Script.NOTHING_FOUND: analyses.no_tree,
    Script.CUT_SHORT: lambda grid: replace(analyses.partial_tree(grid), cut_short=np.True_),
}


@dataclass
class StandIn:
    """Keeps its records in files, since it may live in another process."""

    folder: Path

    def __call__(self, bundle=None):
        """It is its own loader."""
        if bundle:
            (self.folder / "bundle").write_text(str(bundle))
        return self

    @property
    def calls(self):
        """The id of the process that made each call."""
        record = self.folder / "calls"
        return [int(line) for line in record.read_text().split()] if record.exists() else []

    def open_gate(self):
        (self.folder / "gate").touch()

    def analyze(self, volume, progress=None):
        with (self.folder / "calls").open("a") as record:
            print(os.getpid(), file=record)
        script = Script(int(np.median(volume.values)))
        match script:
            case Script.NO_CONTRAST:
                raise UnsuitableInput("no_contrast", "The aorta measures 40 HU: there is no contrast.")
            case Script.BUG:
                raise KeyError(_SECRET)
            case Script.CRASH:
                os._exit(1)
            case Script.PASSING_FAULT:
                raise PassingFault("out_of_memory", "There was not enough memory for the analysis.")
            case Script.GATED:
                wait_for((self.folder / "gate").exists)
        return _BUILDERS.get(script, analyses.normal)(volume.grid)

    def score_calcium(self, analysis, volume, unenhanced, thickness_mm):
        if np.median(unenhanced.values) != Script.NO_CONTRAST:
            raise UnsuitableInput("not_scored", "The series taken for a calcium scan has contrast.")
        calcium = analyses.calcium_score(unenhanced.grid, [("LAD", np.mean(unenhanced.grid.bounds_mm, axis=0), 150)])
        return replace(analysis, calcium=calcium, cad_rads=with_calcium(analysis.cad_rads, calcium.agatston))


def fail_to_load(message, bundle):
    raise ProductError("no_device", message)
