"""An unenhanced scan as the slices on which Agatston's rule is defined."""

import numpy as np

from ai_core.calcium.agatston import STANDARD_SLICE_MM, unscorable
from ai_core.geometry.arrays import Points
from ai_core.geometry.volume import Volume

_THIN_UNDER_MM = 2.4  # 2.5 mm is as usual as 3


def _upright(scan: Volume) -> Volume:
    """The same voxels, with indices that rise along z, y and x."""
    steps = scan.affine[:3, :3] / scan.grid.spacing_mm
    order = np.abs(steps).argmax(axis=1)[::-1]
    if order[0] != 0 or len(set(order)) < 3:
        raise unscorable("The unenhanced series is not axial.")
    signs = np.sign(steps[[2, 1, 0], order]).astype(int)
    values, affine = scan.values.transpose(order)[:: signs[0], :: signs[1], :: signs[2]], scan.affine[:, [*order, 3]]
    affine[:, 3] += affine[:, :3] @ ((signs < 0) * (np.array(values.shape) - 1))
    affine[:, :3] *= signs
    return Volume(np.ascontiguousarray(values), affine)


def standard_slices(scan: Volume, thickness_mm: float) -> Volume:
    """Thin slices are averaged to about 3 mm: they have more noise and higher peaks, and so would score more."""
    spacing_mm = scan.grid.spacing_mm[0]
    if max(thickness_mm, spacing_mm) > STANDARD_SLICE_MM + 0.05 or spacing_mm > 1.1 * thickness_mm:
        given = f"{thickness_mm:.3g} mm, {spacing_mm:.3g} mm apart"
        raise unscorable(f"The unenhanced slices are {given}; the score needs at most 3 mm, and no space between.")
    scan, group = _upright(scan), round((STANDARD_SLICE_MM - thickness_mm) / spacing_mm) + 1
    if thickness_mm >= _THIN_UNDER_MM or len(scan.values) < 2 * group:
        return scan
    whole = scan.values[: len(scan.values) // group * group]
    affine = scan.affine.copy()
    affine[:3, 3], affine[:3, 0] = scan.grid.to_lps(np.array([(group - 1) / 2, 0, 0])), affine[:3, 0] * group
    return Volume(whole.reshape(-1, group, *whole.shape[1:]).mean(axis=1, dtype=np.float32), affine)


def cropped(scan: Volume, points_mm: Points, margin_mm: float) -> Volume:
    index, margin = scan.grid.to_index(points_mm), margin_mm / scan.grid.spacing_mm
    low = (index.min(axis=0) - margin).clip(0, np.array(scan.values.shape) - 2).astype(int)
    high = np.maximum(index.max(axis=0) + margin + 1, low + 2).astype(int)
    affine = scan.affine.copy()
    affine[:3, 3] = scan.grid.to_lps(low)
    return Volume(scan.values[*map(slice, low, high, strict=True)].copy(), affine)
