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
_TILES_AT_ONCE = 4
_LOOK_AHEAD = 14  # voxels: a tile is read when an artery comes this close to it


@dataclass(frozen=True, eq=False)
class Evidence:
    """The network tells a vessel from the rest far more surely than it tells an artery from a vein."""

    vessel: Volume  # from 0 to 1, highest on the centerline of either
    vein: Volume  # the part of that which says vein
    radius_mm: Volume  # the artery's, as it would be without disease and motion; it means nothing elsewhere

    def artery_at(self, points: Points) -> Array:
        return self.vessel.sample(points, 0.0) - VEIN_DISCOUNT * self.vein.sample(points, 0.0)


def relative_brightness(hu: Array, lumen_hu: float) -> Array:
    """HU on a scale where unenhanced blood is 0 and this scan's aorta is 1, from -2 (air) to 2.3 (calcium)."""
    hu = hu.astype(np.float32)
    scaled = (np.maximum(hu, -200) - 50) / np.float32(lumen_hu - 50)
    return np.clip(scaled, -1, 1.3) + np.clip(scaled - 1.3, 0, 4) / 4 + np.clip(hu + 200, -800, 0) / 800


def _tiles_near(index: Array, reach: int) -> set[tuple[int, ...]]:
    bounds = np.hstack([index - reach, index + reach]).astype(int) // _TILE
    return {tile for row in set(map(tuple, bounds.tolist())) for tile in product(*zip(row[:3], row[3:], strict=True))}


def _on_heart(strong: Array, grid: Grid, root_mm: Point) -> Array:
    """The voxels among `strong` that lie on the heart or are nearly joined to one that does."""
    cells = strong // _CELL
    occupied = np.zeros(np.array(grid.shape) // _CELL + 1, bool)
    occupied[*cells.T] = True
    group = ndimage.label(occupied, np.ones((3, 3, 3)))[0][*cells.T]
    close = np.linalg.norm(grid.to_lps(strong) - root_mm - _HEART_CENTRE_MM, axis=1) < _HEART_RADIUS_MM
    return strong[np.isin(group, group[close])]


def _maps(output: Array, brightness: Array) -> Array:
    """The three maps of one tile. A bundle of format 1 gives no radius, so there brightness stands in for it."""
    maps = output[0]
    expit(maps[:2], out=maps[:2])
    maps[0] = np.minimum(maps[0] + maps[1], 1)
    if len(maps) == 2:
        return np.stack([*maps, 0.3 + 1.4 * ndimage.uniform_filter(brightness.clip(0, 1), 3)])
    return maps


def evidence_around(points: Points, volume: Volume, lumen_hu: float, engine: Engine) -> Evidence:
    """The evidence in one small box."""
    box = Grid.axial(points.min(axis=0) - 4, points.max(axis=0) + 3, EVIDENCE_MM)
    grid = Grid(tuple(size + -size % 8 for size in box.shape), box.affine)
    brightness = relative_brightness(volume.resample(grid, outside=0.0).values, lumen_hu)
    maps = _maps(engine.run(Network.VESSELS, brightness[None, None])[0], brightness)
    return Evidence(*(Volume(each, grid.affine) for each in maps))


def gather_evidence(volume: Volume, aorta: Aorta, engine: Engine) -> Evidence:
    """Run the network on the tiles around the root, the grooves and grafts' ways, then on each that an artery nears."""
    low, high = volume.grid.bounds_mm
    root = np.clip(aorta.root_mm, low, high)
    grid = Grid.axial(np.maximum(root + _HEART_LOW_MM, low), np.minimum(root + _HEART_HIGH_MM, high), EVIDENCE_MM)
    maps = np.zeros((3, *grid.shape), np.float32)
    unread = set(np.ndindex(*(-(-size // _TILE) for size in grid.shape)))
    strong = [np.empty((0, 3), int)]
    likely = np.vstack([usual_course(root), root + _GRAFTS_PASS_MM])
    wave = _tiles_near(grid.to_index(root[None]), _TILE // 2) | _tiles_near(grid.to_index(likely), 4)
    wave &= unread

    def cut(start: Array) -> Array:
        size, affine = np.minimum(np.array(grid.shape) - start, _TILE), grid.affine.copy()
        affine[:3, 3] = grid.to_lps(start - _MARGIN)
        hu = volume.resample(Grid(tuple(size + -size % 8 + 2 * _MARGIN), affine), outside=0.0).values
        return relative_brightness(hu, aorta.lumen_hu)[None, None]

    def paste(read: tuple[Array, Array, list[Array]]) -> Array:
        """Returns some of the tile's voxels that lie on an artery."""
        start, brightness, (output,) = read
        tile = maps[:, *(slice(first, first + _TILE) for first in start)]
        tile[:] = _maps(output, brightness[0, 0])[:, *(slice(_MARGIN, _MARGIN + n) for n in tile.shape[1:])]
        return start + np.argwhere(tile[0] - 0.6 * tile[1] > 0.4)[::2]

    while wave:
        for tiles in np.array_split(list(wave), -(-len(wave) // max(engine.at_once, _TILES_AT_ONCE))):
            starts = list(tiles * _TILE)
            cuts = side_by_side(cut, starts)
            strong += side_by_side(paste, list(zip(starts, cuts, engine.run_each(Network.VESSELS, cuts), strict=True)))
        unread -= wave
        wave = _tiles_near(_on_heart(np.vstack(strong), grid, root), _LOOK_AHEAD) & unread
    return Evidence(*(Volume(each, grid.affine) for each in maps))
