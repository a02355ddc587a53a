"""How a straightened vessel is shown to each grading network, in training and in use alike."""

import numpy as np

from ai_core.anatomy.evidence import relative_brightness
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_WIDTH, VesselView

VIEW_WIDTH = 32
CONVMIXER_LENGTH = 304
MULTI_TASK_LENGTH = 128
PROFILE_WIDTH = 28
SHORTEST_PIECE, LONGEST_PIECE = 36, 128  # points of centerline that the papers' networks are shown at once
CLASS_BOUNDS = (0.05, 0.245, 0.495, 0.695, 0.975)  # stenosis at which CAD-RADS 1 to 5 begin, before rounding
_GRADES = (0, 0.5, 1.5, 2.5, 3.5, 4.5, 5)
_HU_LOW, _HU_HIGH = -324.0, 1176.0


def grade_of(stenosis: Array) -> Array:
    """CAD-RADS on a continuous scale, whole in the middle of each class."""
    return np.interp(stenosis, [0, *CLASS_BOUNDS, 1], _GRADES)


def stenosis_of(grade: float) -> float:
    return float(np.interp(grade, _GRADES, [0, *CLASS_BOUNDS, 1]))


def _cuts(view: VesselView, points: slice, length: int, angles_deg: Array) -> Array:
    positions = np.linspace(points.start, points.stop - 1, length)
    return np.stack([view.longitudinal(angle, VIEW_WIDTH, positions).T for angle in angles_deg])


def convmixer_input(view: VesselView, points: slice, lumen_hu: float, angle_deg: float = 0.0) -> Array:
    """(4, 32, 304) from 0 to 1. The cuts are 45 degrees apart, since at 90 two would mirror the other two."""
    cuts = _cuts(view, points, CONVMIXER_LENGTH, angle_deg + 45.0 * np.arange(4))
    return (relative_brightness(cuts, lumen_hu) + 2) / 4.3


def multi_task_input(view: VesselView, points: slice, angle_deg: float = 0.0) -> Array:
    """(2, 32, 128) from 0 to 1: two orthogonal cuts."""
    cuts = _cuts(view, points, MULTI_TASK_LENGTH, angle_deg + 90.0 * np.arange(2))
    return (np.clip(cuts, _HU_LOW, _HU_HIGH) - _HU_LOW) / (_HU_HIGH - _HU_LOW)


def profile_input(view: VesselView, lumen_hu: float) -> Array:
    """(1, points, 28, 28): the middle of every cross-section."""
    edge = (MPR_WIDTH - PROFILE_WIDTH) // 2
    return relative_brightness(view.sections[None, :, edge:-edge, edge:-edge], lumen_hu)
