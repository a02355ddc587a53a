"""Curved planar reformats: a vessel laid flat with its bends and its surroundings, as readers know it."""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, smoothed, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.geometry.volume import Volume

_MARGIN_MM = 14.0


@dataclass(frozen=True, eq=False)
class CurvedView:
    """A stretched reformat (Kanitsar et al. 2002): lengths along the vessel are true. Pixels are `MPR_MM` square."""

    hu: Array  # (rows, columns), with the ostium towards the first row
    course: Array  # (n, 2): the column and row of each centerline point

    @classmethod
    def cut(cls, volume: Volume, centerline: Points, across: Array) -> "CurvedView":
        """The surface that a line along the unit vector `across` sweeps as it follows the centerline."""
        aside = centerline @ across
        flat = centerline - np.outer(aside, across)
        ahead = unit(flat[[0, -1]] - flat[[min(points_in(4), len(flat) - 1), -min(points_in(4), len(flat))]])
        flat = np.vstack([flat[0] + _MARGIN_MM * ahead[0], flat, flat[-1] + _MARGIN_MM * ahead[1]])
        along = arc_length(flat)
        rows = np.stack([np.interp(np.arange(0, along[-1], MPR_MM), along, axis) for axis in flat.T], axis=-1)
        columns = np.arange(aside.min() - _MARGIN_MM, aside.max() + _MARGIN_MM, MPR_MM)
        hu = volume.sample(smoothed(rows, 1.5)[:, None] + columns[:, None] * across)
        return cls(hu, np.column_stack([aside - columns[0], along[1:-1]]) / MPR_MM)


def curved_views(volume: Volume, centerline: Points) -> tuple[CurvedView, CurvedView]:
    """Two at right angles, both across the vessel's main direction. The first shows its widest bend."""
    directions = np.linalg.svd(centerline - centerline.mean(axis=0), full_matrices=len(centerline) < 3)[2][1:]
    first, second = (
        CurvedView.cut(volume, centerline, each * np.sign(each[np.abs(each).argmax()])) for each in directions
    )
    return first, second
