"""Curved planar reformats: a vessel laid flat with its bends and its surroundings, as readers know it."""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.geometry.volume import Volume

_MARGIN_MM = 14.0
_AXES, _TURNS = 150, 12
_NARROW = 0.3  # how much a view's width counts against it


@dataclass(frozen=True, eq=False)
class CurvedView:
    """A stretched reformat (Kanitsar et al. 2002): lengths along the vessel are true. Pixels are `MPR_MM` square."""

    hu: Array  # (rows, columns), with the ostium towards the first row
    course: Array  # (n, 2): the column and row of each centerline point

    @classmethod
    def cut(cls, volume: Volume, centerline: Points, across: Array) -> CurvedView:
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
    """(2, 3): a pair that the vessel does not run along, since there a view folds and mirrors it, and is narrow in."""
    heading, pairs = tangents(smoothed(centerline, points_in(1)))[:: points_in(2)], _crosses()
    along = pairs @ heading.T
    cost = (
        np.square(np.square(along * along)).mean(axis=2)
        + _NARROW * (np.ptp(along.cumsum(axis=2), axis=2) / len(heading)) ** 2
    )
    best = pairs[cost.sum(axis=1).argmin()]
    best = best[np.argsort(-np.ptp(centerline @ best.T, axis=0))]
    return best * np.sign(np.take_along_axis(best, np.abs(best).argmax(axis=1, keepdims=True), axis=1))


def curved_views(volume: Volume, centerline: Points, own_from: int = 0) -> tuple[CurvedView, CurvedView]:
    """Two at right angles, turned to suit the points from `own_from` on. The first shows their wider bend."""
    directions = sweep_directions(centerline[max(own_from - points_in(_MARGIN_MM), 0) :])
    first, second = (CurvedView.cut(volume, centerline, across) for across in directions)
    return first, second
