"""Finds the ascending aorta, a bright round column in axial slices, and follows it down through the root."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.curves import rotation_minimising_frames, smoothed, tangents, unit
from ai_core.geometry.volume import Grid, Volume
from ai_core.threads import side_by_side

LEAST_AORTA_HU = 150
_LEAST_ENHANCED_ML = 25  # more than the even parts of bone marrow
_GRID_MM = 1.5
_BLOOD_HU = 110  # enhanced blood is brighter than this, and unenhanced tissue darker
_DISCS_AT_ONCE = 64  # their rays then fit in the processor's cache
_RAY_MM = np.arange(0, 34, 0.75)
_ANGLES = np.linspace(0, 2 * np.pi, 36, endpoint=False)
_HARMONICS = np.column_stack([_ANGLES**0, *(wave(n * _ANGLES) for n in (1, 2) for wave in (np.cos, np.sin))])
_X, _Y, _Z = np.eye(3)


@dataclass(frozen=True, eq=False)
class Aorta:
    """A candidate for the aorta's last few centimetres. Only finding the coronary ostia on it confirms it."""

    axis_mm: Points  # downwards, and on past the valve
    wall_mm: Array  # (len(axis_mm), rays, 3)
    root_mm: Point  # an estimate of the centre of the sinuses
    lumen_hu: float
    likeness: float  # 0 to 1, from its shape and its neighbours


@dataclass(frozen=True, eq=False)
class _Discs:
    centres_mm: Points
    radii_mm: Array
    roundness: Array  # 0 to 1
    hu: Array


def _spokes(u: Points, v: Points) -> Array:
    return np.cos(_ANGLES)[:, None] * u[..., None, :] + np.sin(_ANGLES)[:, None] * v[..., None, :]


def _edges_mm(image: Volume, centres: Points, spokes: Array, hu: Array | float) -> Array:
    """How far each ray stays in blood of that brightness: (centres, rays). Even a faint wall ends a ray."""
    rays = image.sample(centres[:, None, None] + spokes[..., None, :] * _RAY_MM[:, None])
    level = np.reshape(hu, (-1, 1, 1))
    change = (rays - level) / (level - 20)
    outside = ((change < -0.22) | (change > 0.5)) & (_RAY_MM > 5)
    outside[..., -1] = True
    return _RAY_MM[outside.argmax(axis=-1)]


def _ellipses(edges_mm: Array) -> tuple[Array, Array]:
    """Fit each outline, ignoring rays that leak: the `_HARMONICS` coefficients, and the share of rays that agree."""
    misfit = edges_mm - np.median(edges_mm, axis=1, keepdims=True)
    for scale_mm in (5.0, 2.5, 1.5):
        weighted = _HARMONICS.T * (1 / (1 + (misfit / scale_mm) ** 2) ** 2)[:, None]
        fit = np.linalg.solve(weighted @ _HARMONICS + 1e-3 * np.eye(5), weighted @ edges_mm[..., None])[..., 0]
        misfit = edges_mm - fit @ _HARMONICS.T
    return fit, (np.exp(-((misfit / 1.5) ** 2)) * (edges_mm < _RAY_MM[-1])).mean(axis=1)


def _blood_pools(image: Volume) -> Array:
    """Voxels of even, enhanced blood; the walls between touching pools are cut out."""
    hu = image.values
    slope = np.hypot(np.gradient(hu, axis=1), np.gradient(hu, axis=2))
    return (hu > _BLOOD_HU) & (slope < 0.11 * hu)


def _deepest(pool: Array) -> Array:
    counts = np.pad(pool, 1, "edge").astype(np.uint8)
    counts = counts[:-2] + counts[1:-1] + counts[2:]
    mostly = counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:] > 4  # the median of 3 x 3
    depth = ndimage.distance_transform_edt(np.pad(mostly, 1))[1:-1, 1:-1]
    return np.argwhere((depth >= 5.5 / _GRID_MM) & (depth == ndimage.maximum_filter(depth, 9)))


def _outlined(image: Volume, centres: Points) -> tuple[Points, Array, Array, Array]:
    """The centres, moved to the middle of their pools; each pool's HU; and what `_ellipses` gives."""
    spokes = _spokes(_X, _Y)
    for _ in range(3):
        hu = np.median(image.sample(centres[:, None] + spokes * 4), axis=1).clip(_BLOOD_HU)
        fit, agreement = _ellipses(_edges_mm(image, centres, spokes, hu))
        centres = centres + fit[:, 1:2] * _X + fit[:, 2:3] * _Y
    return centres, hu, fit, agreement


def _discs(image: Volume, pools: Array) -> _Discs:
    """Outlines about the deepest points of every pool in every slice, sorted from the feet up."""
    seeds = [(k, j, i) for k, peaks in enumerate(side_by_side(_deepest, list(pools))) for j, i in peaks]
    shares = np.array_split(image.grid.to_lps(np.reshape(seeds, (-1, 3))), 1 + len(seeds) // _DISCS_AT_ONCE)
    centres, hu, fit, agreement = map(
        np.concatenate, zip(*side_by_side(partial(_outlined, image), shares), strict=True)
    )
    roundness = agreement * np.exp(-((np.hypot(fit[:, 3], fit[:, 4]) / fit[:, 0] / 0.22) ** 2))
    keep = (roundness > 0.3) & (fit[:, 0] > 8)
    return _Discs(centres[keep], fit[keep, 0], roundness[keep], hu[keep])


def _columns(discs: _Discs) -> list[Array]:
    """Stacks of discs that continue each other, as indices from the feet up, the best first."""
    centres, count = discs.centres_mm, len(discs.hu)
    total, below = discs.roundness**2, np.full(count, -1)
    for n in range(count):
        rise, aside = centres[n, 2] - centres[:n, 2], np.linalg.norm(centres[n, :2] - centres[:n, :2], axis=1)
        fits = (
            (rise > 0.1) & (rise < 5) & (aside < 2 + 0.6 * rise) & (abs(discs.radii_mm[n] - discs.radii_mm[:n]) < 2.5)
        )
        if fits.any():
            below[n] = np.argmax(total[:n] * fits)
            total[n] += total[below[n]]
    columns, free = [], np.ones(count, bool)
    for top in np.argsort(-total):
        column = []
        while top >= 0 and free[top]:
            column.append(top)
            free[top], top = False, below[top]
        if len(column) >= 3 and top < 0:
            columns.append(np.array(column[::-1]))
    return columns


def _descending_hu(discs: _Discs, columns: list[Array]) -> float | None:
    """The brightness of the hindmost long, round column, which is the descending aorta if the scan shows it."""
    regular = [column for column in columns if len(column) > 25 and np.median(discs.roundness[column]) > 0.8]
    hindmost = max(regular, key=lambda column: discs.centres_mm[column, 1].mean(), default=None)
    if hindmost is None or discs.centres_mm[hindmost, 1].mean() < np.percentile(discs.centres_mm[:, 1], 70):
        return None
    return float(np.median(discs.hu[hindmost[-25:]]))


def _likeness(discs: _Discs, column: Array, pool_mm: Points, descending_hu: float | None) -> float:
    """How much a column resembles the ascending aorta, from 0 to 1. No single cue can rule it out."""
    foot, radius = discs.centres_mm[column[:10]].mean(axis=0), np.median(discs.radii_mm[column])
    offset = pool_mm - foot
    around = offset[np.linalg.norm(offset, axis=1) < 90]
    on_right, behind, below = np.sum(around * [-1, 1, -1] > [radius, radius, 0], axis=0) / max(len(around), 1)
    mismatch = abs(np.log(np.median(discs.hu[column]) / descending_hu)) if descending_hu else 0.0
    cues = [
        min((discs.roundness[column] ** 2).sum() * _GRID_MM / 18, 1),
        np.percentile(discs.roundness[column], 75) ** 2,
        np.interp(radius, [8, 11.5, 22, 30], [0.1, 1, 1, 0.3]),
        np.interp(behind, [0.02, 0.12], [0.1, 1]),  # unlike the descending aorta
        np.interp(on_right, [0.0, 0.03], [0.5, 1]),  # unlike the superior vena cava
        np.interp(below, [0.1, 0.4], [0.2, 1]),
        np.interp(mismatch, [0.12, 0.35], [1, 0.4]),  # unlike the right heart's vessels
    ]
    return float(np.prod(cues))


def _follow(image: Volume, discs: _Discs, column: Array, likeness: float) -> Aorta:
    """Continue the column downwards across the vessel rather than across the slices, and outline its wall."""
    column = column[discs.centres_mm[column, 2] < discs.centres_mm[column[0], 2] + 45]
    hu = float(np.median(discs.hu[column]))
    roundest = discs.roundness[column] > 0.85 * discs.roundness[column].max()
    axis = list(discs.centres_mm[column[np.argmax(roundest) :][::-1]])
    heading = unit(unit(axis[-1] - axis[max(len(axis) - 8, 0)]) - _Z)
    foot = discs.centres_mm[column[0]]
    for _ in range(int((np.linalg.norm(axis[-1] - foot) + 36) / _GRID_MM)):
        u = unit(np.cross(_Y, heading))
        v = np.cross(heading, u)
        ahead = axis[-1] + heading * _GRID_MM
        fit, agreement = _ellipses(_edges_mm(image, ahead[None], _spokes(u, v), hu))
        axis.append(ahead + np.clip(fit[0, 1] * u + fit[0, 2] * v, -1, 1) * agreement[0])
        heading = unit(heading + 0.15 * unit(axis[-1] - axis[-2]) - 0.02 * _Z)
    points = smoothed(np.array(axis), 3.0)
    spokes = _spokes(*rotation_minimising_frames(tangents(points)))
    edges = _edges_mm(image, points, spokes, hu)
    usual = np.median(discs.radii_mm[column])
    edges = np.pad(np.minimum(edges, 1.3 * usual + 4), ((0, 0), (2, 2)), "wrap")
    edges = ndimage.median_filter(edges, 5, mode="nearest")[:, 2:-2]
    # The sinuses are a wide stretch near the column's foot, just before the narrower outflow tract.
    width = ndimage.uniform_filter1d(np.percentile(edges, 35, axis=1), 3)
    drop = width - ndimage.minimum_filter1d(width, 11, origin=-5, mode="nearest")
    root = points[
        np.argmax((drop.clip(0, 4) + 0.5) * np.exp(-((np.linalg.norm(points - foot - 4 * _Z, axis=1) / 22) ** 2)))
    ]
    return Aorta(points, points[:, None] + spokes * edges[..., None], root, hu, likeness)


def find_aortas(volume: Volume, most: int = 3) -> list[Aorta]:
    """Candidates, the likeliest first. Raises `UnsuitableInput` if there are none because nothing is enhanced."""
    low, high = volume.grid.bounds_mm
    if (high - low).min() < 4 * _GRID_MM:
        return []
    coarse = volume.resample(Grid.axial(low, high, _GRID_MM))
    image = Volume(ndimage.gaussian_filter(np.maximum(coarse.values, -100), 0.6), coarse.affine)
    pools = _blood_pools(image)
    discs = _discs(image, pools)
    pool_mm = image.grid.to_lps(3 * np.argwhere(ndimage.minimum_filter(pools, 3)[::3, ::3, ::3]))
    columns = _columns(discs)
    descending_hu = _descending_hu(discs, columns)
    scored = sorted(((_likeness(discs, c, pool_mm, descending_hu), c) for c in columns), key=lambda pair: -pair[0])
    found = [_follow(image, discs, c, score) for score, c in scored[:most] if score > max(0.015, 0.12 * scored[0][0])]
    enhanced_ml = (image.sample(pool_mm) >= LEAST_AORTA_HU).sum() * (3 * _GRID_MM) ** 3 / 1000
    if not found and enhanced_ml < _LEAST_ENHANCED_ML:
        raise UnsuitableInput("no_contrast", "No contrast: neither the aorta nor the heart's chambers are enhanced.")
    # A round outflow tract carries the column on into the ventricle, so the likeliest may have its root further up.
    return found + [
        replace(a, root_mm=a.axis_mm[np.abs(a.axis_mm[:, 2] - a.root_mm[2] - 30).argmin()], likeness=a.likeness / 2)
        for a in found[:1]
    ]
