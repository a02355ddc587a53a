"""A study as far as it is known before any grader runs: the named tree, and each vessel straightened."""

from dataclasses import dataclass

import numpy as np

from ai_core.anatomy.labelling import Labelled
from ai_core.geometry.mpr import VesselView
from ai_core.geometry.volume import Grid, Volume
from ai_core.grading.inputs import with_probe


@dataclass(frozen=True, eq=False)
class Straightened:
    labelled: Labelled
    scan: Grid
    lumen_hu: float | None  # None without an aorta, and then there are no vessels
    views: tuple[VesselView, ...]  # of each vessel and the probe past its end, in whole HU

    @classmethod
    def of(cls, volume: Volume, labelled: Labelled, lumen_hu: float | None) -> "Straightened":
        cuts = (VesselView.cut(volume, with_probe(vessel.centerline_mm)) for vessel in labelled.tree.vessels)
        return cls(labelled, volume.grid, lumen_hu, tuple(VesselView(np.rint(cut.sections)) for cut in cuts))
