"""Agatston's rule (Agatston et al. 1990)."""

import numpy as np
from scipy import ndimage

from ai_core.errors import UnsuitableInput
from ai_core.findings.calcium import CALCIUM_HU
from ai_core.geometry.arrays import Array
from ai_core.geometry.volume import Volume

STANDARD_SLICE_MM = 3.0
_LEAST_AREA_MM2 = 1.0
_WEIGHT_STARTS_HU = (CALCIUM_HU, 200, 300, 400)
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def unscorable(reason: str) -> UnsuitableInput:
    return UnsuitableInput("not_scored", reason)


def agatston_map(scan: Volume, mask: Array | bool = True) -> Array:
    """Each voxel's part of the score, within a mask.

    Pixels that touch, also at a corner, make one area. Slices count by their spacing, so overlap adds nothing.
    """
    areas, count = ndimage.label((scan.values >= CALCIUM_HU) & mask, _IN_PLANE)
    at = np.nonzero(areas)
    area, peak_hu = areas[at], np.zeros(count + 1)
    np.maximum.at(peak_hu, area, scan.values[at])
    pixel_mm2 = float(scan.grid.spacing_mm[1:].prod())
    counted = np.bincount(area, minlength=count + 1) * pixel_mm2 >= _LEAST_AREA_MM2 - 1e-6
    voxel_mm3 = abs(np.linalg.det(scan.affine))
    points = np.zeros(areas.shape, np.float32)
    points[at] = (np.digitize(peak_hu, _WEIGHT_STARTS_HU) * counted)[area] * voxel_mm3 / STANDARD_SLICE_MM
    return points
