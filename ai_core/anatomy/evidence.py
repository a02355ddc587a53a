"""Where the coronary arteries are likely to run, according to the vessel network."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.heart_frame import usual_course
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.volume import Grid, Volume
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine
from ai_core.threads import side_by_side

EVIDENCE_MM = 0.6
VEIN_DISCOUNT = 0.45  # of the evidence; not all of it, since stretches of artery are taken for vein
_HEART_LOW_MM, _HEART_HIGH_MM = np.array([-96, -96, -134]), np.array([134, 96, 48])  # from the root; any heart fits
_HEART_CENTRE_MM, _HEART_RADIUS_MM = np.array([18, -4, -32]), 55.0
_GRAFTS_PASS_MM = np.array([(-10, -22, 35), (10, -28, 35), (28, -45, 40), (28, -45, 20)])  # from the root
_TILE, _MARGIN, _CELL = 64, 4, 4  # voxels
_UNITS = np.array([2**-15, 2**-15, 2**-12], np.float32)  # of the three maps
_LOOK_AHEAD = 14  # voxels: a tile is read when an artery comes this close to it


@dataclass(frozen=True, eq=False)
class Map:
    """Values kept as 16-bit multiples of `unit`. As floats, the evidence would take most of an analysis's memory."""

    packed: Volume
    unit: np.float32

    @property
    def grid(self) -> Grid:
        return self.packed.grid

    @property
    def values(self) -> Array:
        return self.packed.values * self.unit

    def at(self, flat: Array) -> Array:
        """Of voxels, by their places in the flattened array."""
        return self.packed.values.ravel()[flat] * self.unit

    def above(self, level: float) -> Array:
        """The places in the flattened array."""
        return np.flatnonzero(self.packed.values > int(level / self.unit))

    def sample(self, points: Points, outside: float) -> Array:
        return self.packed.sample(points, float(outside / self.unit)) * self.unit


def packed(maps: Array) -> Array:
    """The three maps, as `Evidence.of` takes them."""
    steps = maps * np.reciprocal(_UNITS)[:, None, None, None]
    return np.rint(steps.clip(-(2**15), 2**15 - 1, out=steps), out=steps).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The network tells a vessel from the rest far more surely than it tells an artery from a vein."""

    vessel: Map  # from 0 to 1, highest on the centerline of either
    vein: Map  # the part of that which says vein
    radius_mm: Map  # the artery's, as it would be without disease and motion; it means nothing elsewhere

    @classmethod
    def of(cls, packed_maps: Array, affine: Array) -> Evidence:
        return cls(*(Map(Volume(each, affine), unit) for each, unit in zip(packed_maps, _UNITS, strict=True)))

    def artery_at(self, points: Points) -> Array:
        return self.vessel.sample(points, 0.0) - VEIN_DISCOUNT * self.vein.sample(points, 0.0)


def relative_brightness(hu: Array, lumen_hu: float) -> Array:
    """HU on a scale where unenhanced blood is 0 and this scan's aorta is 1, from -2 (air) to 2.3 (calcium)."""
    hu = hu.astype(np.float32)
    scaled = (np.maximum(hu, -200) - 50) / np.float32(lumen_hu - 50)
    return np.clip(scaled, -1, 1.3) + np.clip(scaled - 1.3, 0, 4) / 4 + np.clip(hu + 200, -800, 0) / 800


def _tiles_near(index: Array, reach: int) -> set[tuple[int, ...]]:
    bounds = np.hstack([index - reach, index + reach]).astype(int) // _TILE
    rows = bounds[np.unique(bounds @ 64 ** np.arange(6), return_index=True)[1]].tolist()  # far quicker than by axis
    return {tile for row in rows for tile in product(*zip(row[:3], row[3:], strict=True))}


def _on_heart(strong: Array, grid: Grid, root_mm: Point) -> Array:
    """The voxels among `strong` that lie on the heart or are nearly joined to one that does."""
    cells = strong // _CELL
    occupied = np.zeros(np.array(grid.shape) // _CELL + 1, bool)
    occupied[*cells.T] = True
    group = ndimage.label(occupied, np.ones((3, 3, 3)))[0][*cells.T]
    close = np.linalg.norm(grid.to_lps(strong) - root_mm - _HEART_CENTRE_MM, axis=1) < _HEART_RADIUS_MM
    return strong[np.isin(group, group[close])]


def _maps(grid: Grid, volume: Volume, lumen_hu: float, engine: Engine) -> Array:
    """The three maps on a grid. A bundle of format 1 gives no radius, so there brightness stands in for it."""
    brightness = relative_brightness(volume.resample(grid, outside=0.0).values, lumen_hu)
    maps = engine.run(Network.VESSELS, brightness[None, None])[0][0]
    expit(maps[:2], out=maps[:2])
    maps[0] = np.minimum(maps[0] + maps[1], 1)
    if len(maps) == 2:
        return np.stack([*maps, 0.3 + 1.4 * ndimage.uniform_filter(brightness.clip(0, 1), 3)])
    return maps


def evidence_around(points: Points, volume: Volume, lumen_hu: float, engine: Engine) -> Evidence:
    """The evidence in one small box."""
    box = Grid.axial(points.min(axis=0) - 4, points.max(axis=0) + 3, EVIDENCE_MM)
    grid = Grid(tuple(size + -size % 8 for size in box.shape), box.affine)
    return Evidence.of(packed(_maps(grid, volume, lumen_hu, engine)), grid.affine)


def gather_evidence(volume: Volume, aorta: Aorta, engine: Engine) -> Evidence:
    """Run the network on the tiles around the root, the grooves and grafts' ways, then on each that an artery nears."""
    low, high = volume.grid.bounds_mm
    root = np.clip(aorta.root_mm, low, high)
    grid = Grid.axial(np.maximum(root + _HEART_LOW_MM, low), np.minimum(root + _HEART_HIGH_MM, high), EVIDENCE_MM)
    maps = np.zeros((3, *grid.shape), np.int16)
    unread = set(np.ndindex(*(-(-size // _TILE) for size in grid.shape)))
    strong = [np.empty((0, 3), int)]
    likely = np.vstack([usual_course(root), root + _GRAFTS_PASS_MM])
    wave = _tiles_near(grid.to_index(root[None]), _TILE // 2) | _tiles_near(grid.to_index(likely), 4)
    wave &= unread

    def read(start: Array) -> Array:
        """Fills in one tile's maps, and returns some of its voxels that lie on an artery."""
        tile, affine = maps[:, *(slice(first, first + _TILE) for first in start)], grid.affine.copy()
        affine[:3, 3] = grid.to_lps(start - _MARGIN)
        around = Grid(tuple(size + -size % 8 + 2 * _MARGIN for size in tile.shape[1:]), affine)
        own = _maps(around, volume, aorta.lumen_hu, engine)[:, *(slice(_MARGIN, _MARGIN + n) for n in tile.shape[1:])]
        tile[:] = packed(own)
        on_artery = np.flatnonzero(own[0] - 0.6 * own[1] > 0.4)[::2]
        return start + np.column_stack(np.unravel_index(on_artery, tile.shape[1:]))

    while wave:
        strong += side_by_side(read, [np.array(tile) * _TILE for tile in wave])
        unread -= wave
        wave = _tiles_near(_on_heart(np.vstack(strong), grid, root), _LOOK_AHEAD) & unread
    return Evidence.of(maps, grid.affine)
