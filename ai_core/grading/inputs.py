"""How a straightened vessel is shown to each grading network, in training and in use alike."""

import numpy as np

from ai_core.anatomy.evidence import relative_brightness
from ai_core.findings.plaque import LOW_ATTENUATION_HU
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import unit
from ai_core.geometry.mpr import MPR_MM, VesselView, points_in
from ai_core.models.settings import Preprocessing

VIEW_WIDTH = 32
MULTI_TASK_LENGTH = 128
PROFILE_WIDTH = 28
SHORTEST_PIECE, LONGEST_PIECE = 36, 128  # points of centerline that the papers' networks are shown at once
PROBE = points_in(8)  # how far a vessel is read past its end, where a stump shows
CLASS_BOUNDS = (0.05, 0.245, 0.495, 0.695, 0.975)  # stenosis at which CAD-RADS 1 to 5 begin, before rounding
_GRADES = (0, 0.5, 1.5, 2.5, 3.5, 4.5, 5)
SHOWN = Preprocessing(convmixer_columns=None)  # to networks that start afresh


def grade_of(stenosis: Array) -> Array:
    """CAD-RADS on a continuous scale, whole in the middle of each class."""
    return np.interp(stenosis, [0, *CLASS_BOUNDS, 1], _GRADES)


def stenosis_of(grade: float) -> float:
    return float(np.interp(grade, _GRADES, [0, *CLASS_BOUNDS, 1]))


def with_probe(centerline: Points) -> Points:
    heading = unit(centerline[-1] - centerline[-min(points_in(4), len(centerline))])
    return np.vstack([centerline, centerline[-1] + np.outer(np.arange(1, PROBE + 1) * MPR_MM, heading)])


def _cuts(view: VesselView, points: slice, length: int, angles_deg: Array) -> Array:
    positions = np.linspace(points.start, points.stop - 1, length)
    return np.stack([view.longitudinal(angle, VIEW_WIDTH, positions).T for angle in angles_deg])


def convmixer_input(
    view: VesselView, points: slice, lumen_hu: float, angle_deg: float = 0.0, columns: int | None = None
) -> Array:
    """(4, 32, columns) from 0 to 1, by default in square pixels.

    The cuts are 45 degrees apart, since at 90 two would mirror the other two.
    """
    cuts = _cuts(view, points, columns or points.stop - points.start, angle_deg + 45.0 * np.arange(4))
    return (relative_brightness(cuts, lumen_hu) + 2) / 4.3


def multi_task_input(
    view: VesselView, points: slice, angle_deg: float = 0.0, window_hu: tuple[float, float] = SHOWN.multi_task_window_hu
) -> Array:
    """(2, 32, 128) from 0 to 1: two orthogonal cuts."""
    cuts = _cuts(view, points, MULTI_TASK_LENGTH, angle_deg + 90.0 * np.arange(2))
    return (np.clip(cuts, *window_hu) - window_hu[0]) / (window_hu[1] - window_hu[0])


def profile_input(view: VesselView, lumen_hu: float) -> Array:
    """(1, points, 28, 28): the middle of every cross-section."""
    edge = (view.sections.shape[1] - PROFILE_WIDTH) // 2
    return relative_brightness(view.sections[None, :, edge:-edge, edge:-edge], lumen_hu)


def wall_input(view: VesselView, lumen_hu: float) -> Array:
    """(2, points, 28, 28): the same, and a soft-tissue window in which the aorta's enhancement plays no part."""
    edge = (view.sections.shape[1] - PROFILE_WIDTH) // 2
    tissue = (view.sections[None, :, edge:-edge, edge:-edge].clip(-120, 200) - LOW_ATTENUATION_HU) / np.float32(150)
    return np.concatenate([profile_input(view, lumen_hu), tissue], dtype=np.float32)
