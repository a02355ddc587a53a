"""Turns a path of voxels into a smooth centerline."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from ai_core.anatomy.evidence import Evidence, relative_brightness
from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import evenly_spaced, rotation_minimising_frames, smoothed, tangents
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.geometry.volume import Volume

_DISC_MM = np.array([(a, b) for a in range(-3, 4) for b in range(-3, 4) if a * a + b * b <= 10]) * 0.35


def _vagueness(points: Points, evidence: Evidence) -> Profile:
    """1 where a wide artery's ridge is low for long, as under motion, and 0 where it is plain or near the ostium."""
    ridge, radius_mm = (
        median_filter(values, points_in(12), mode="nearest")
        for values in (evidence.artery_at(points), evidence.radius_mm.sample(points, 0.0))
    )
    vague = np.interp(ridge, [0.4, 0.65], [1, 0]) * np.interp(radius_mm, [0.6, 0.9], [0, 1])
    vague[: points_in(12)] = 0
    return gaussian_filter1d(vague, 5)


def centred(path: Points, evidence: Evidence, volume: Volume, lumen_hu: float) -> Points:
    """Move the path onto the evidence's ridge, and off calcium, which draws that ridge to itself.

    Where the ridge is vague its small peaks are chance, so there the path follows the middle of a wider band.
    """
    points = smoothed(evenly_spaced(path, MPR_MM), 2.5)
    vague = _vagueness(points, evidence)[:, None]
    for _ in range(6 if vague.max() > 0.5 else 2):
        u, v = rotation_minimising_frames(tangents(points))
        disc = (_DISC_MM[:, :1] * u[:, None] + _DISC_MM[:, 1:] * v[:, None]) * (1 + 4.5 * vague[:, None])
        calcium = np.maximum(relative_brightness(volume.sample(points[:, None] + disc), lumen_hu) - 1.2, 0)
        weight: Array = evidence.artery_at(points[:, None] + disc).clip(0) ** (4 - 2.7 * vague) * np.exp(-30 * calcium)
        moved = points + (weight[..., None] * disc).sum(axis=1) / (weight.sum(axis=1, keepdims=True) + 1e-3)
        points = smoothed(moved, 1.8) * (1 - vague) + smoothed(moved, 12.0) * vague
    return evenly_spaced(points, MPR_MM)
