"""Why a traced vessel stops where it does."""

import numpy as np
from scipy.ndimage import median_filter

from ai_core.anatomy.labelling import Labelled
from ai_core.findings.tree import Ending
from ai_core.geometry.mpr import points_in
from ai_core.geometry.volume import Grid
from ai_core.grading.graders import Opinions

_ABRUPT_MM = 2.2  # arteries taper below this before they fade from sight
_LAST = slice(-points_in(5), None)
_SECONDED = 2.0  # the grade from which a network bears out the measurement's stump
_EDGE_MM = 3.0


def ending_of(opinions: Opinions, labelled: Labelled, scan: Grid) -> Ending:
    vessel, measured = opinions.vessel, opinions.measured
    tip = vessel.centerline_mm[-1]
    if any(np.linalg.norm(other.own_mm[0] - tip) < 3 for other in labelled.tree.vessels if other is not vessel):
        return Ending.DIVIDES
    if scan.margin_mm(tip) < _EDGE_MM:
        return Ending.LEAVES_SCAN
    early = vessel.spans[-1].segment in labelled.unfinished
    # The last millimetres may lie on a wider vein that the artery fades beside.
    width_mm = median_filter(measured.reference_mm[-points_in(25) :], points_in(5), mode="nearest").min()
    if width_mm <= _ABRUPT_MM and not early and not opinions.stump:
        return Ending.TAPERS
    if measured.blurred[_LAST].mean() > 0.5:
        return Ending.BLURRED
    last = opinions.pieces[-1]
    return (
        Ending.OCCLUDED if opinions.stump and max(last.convmixer_grade, last.multi_task) >= _SECONDED else Ending.LOST
    )
