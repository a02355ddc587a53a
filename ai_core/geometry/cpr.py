"""Curved planar reformats: a vessel laid flat with its bends and its surroundings, as readers know it."""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.geometry.volume import Volume

_MARGIN_MM = 14.0
_AXES, _TURNS = 150, 12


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


def _crosses() -> Array:
    """(n, 2, 3): pairs of unit vectors at right angles, evenly over the ways in which such a pair can lie."""
    height, bearing = (np.arange(_AXES) + 0.5) / _AXES, np.arange(_AXES) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    axes = np.column_stack([ring * np.cos(bearing), ring * np.sin(bearing), height])
    level = unit(np.cross(axes, (0, 0, 1)))
    turns = np.linspace(0, np.pi / 2, _TURNS, endpoint=False)[:, None, None] + [[0], [np.pi / 2]]
    pairs = np.cos(turns) * level[:, None, None] + np.sin(turns) * np.cross(axes, level)[:, None, None]
    return pairs.reshape(-1, 2, 3)


def sweep_directions(centerline: Points) -> Array:
    """(2, 3): the pair that the vessel is least inclined to run along, since there a view folds and mirrors it."""
    heading, pairs = tangents(smoothed(centerline, points_in(1)))[:: points_in(2)], _crosses()
    best = pairs[(np.square(pairs @ heading.T) ** 4).sum(axis=(1, 2)).argmin()]
    best = best[np.argsort(-np.ptp(centerline @ best.T, axis=0))]
    return best * np.sign(np.take_along_axis(best, np.abs(best).argmax(axis=1, keepdims=True), axis=1))


def curved_views(volume: Volume, centerline: Points) -> tuple[CurvedView, CurvedView]:
    """Two at right angles. The first shows the wider bend."""
    first, second = (CurvedView.cut(volume, centerline, across) for across in sweep_directions(centerline))
    return first, second
