"""Lays an unenhanced scan over the CCTA. They come from two breath-holds, so the heart has shifted and deformed."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from skimage import feature

from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.volume import Grid, Volume

_FARTHEST_MM = np.array([30, 30, 48])  # that the heart may have moved
_COARSE_MM, _FINE_MM = 3.0, 1.5
_NEAR_MM = 16.0  # the tissue that is matched lies this close to an artery
_KNOT_MM = 22.0  # the scale of deformations
_BLURS_MM = (4.0, 2.2, 1.2)
_ROUNDS = 4  # at each blur
_STIFFNESS = 0.05
_UNKNOWN = 1e9  # outside a scan; no blend with it passes for tissue


@dataclass(frozen=True, eq=False)
class Alignment:
    knots_mm: Points
    weights: Array  # (4 + knots, 3)
    likeness: float = 0.0  # the two scans' correlation around the arteries; the lung, alike in everyone, is left out

    def basis(self, points: Points) -> Array:
        bumps = np.exp(-cdist(points, self.knots_mm, "sqeuclidean") / (2 * _KNOT_MM**2))
        return np.column_stack([np.ones(len(points)), (points - self.knots_mm.mean(axis=0)) / 40, bumps])

    def to_ccta(self, points: Points) -> Points:
        return points + self.basis(points) @ self.weights

    def to_unenhanced(self, points: Points) -> Points:
        guess = points - self.weights[0]
        return guess + points - self.to_ccta(guess)


def _tissue(scan: Volume, grid: Grid) -> Volume:
    """Lung, fat, and all else: what looks the same with contrast and without. From -1 to 1, or `_UNKNOWN`."""
    hu = scan.resample(grid, outside=_UNKNOWN).values
    tissue = np.interp(hu, [-800, -250, -110, 15], [-1.0, -0.1, 0, 1])
    return Volume(np.where(hu > 1e5, _UNKNOWN, tissue).astype(np.float32), grid.affine)


def _blurred(image: Volume, sigma_mm: float) -> Volume:
    known, sigma = (image.values < 2).astype(np.float32), sigma_mm / image.grid.spacing_mm
    total, weight = (ndimage.gaussian_filter(each, sigma, truncate=2.5) for each in (image.values * known, known))
    return Volume(np.where(known, total / np.maximum(weight, 1e-3), image.values), image.affine)


def _shift(ccta: Volume, unenhanced: Volume, low: Point, high: Point, guess: Point) -> Point:
    """From the unenhanced scan to the CCTA, for the heart as a whole."""
    boxes = (low, high), (low - guess - _FARTHEST_MM, high - guess + _FARTHEST_MM)
    grids = [Grid.axial(start, stop, _COARSE_MM) for start, stop in boxes]
    heart, around = (
        image.values - _blurred(image, 9).values for image in map(_tissue, (ccta, unenhanced), grids, strict=True)
    )
    match = feature.match_template(around, heart)
    return low - grids[1].to_lps(np.array(np.unravel_index(match.argmax(), match.shape)))


def _spread_out(points: Points) -> Points:
    knots = [points[0]]
    while (apart_mm := cdist(points, knots).min(axis=1)).max() > _KNOT_MM:
        knots.append(points[apart_mm.argmax()])
    return np.array(knots)


def align(ccta: Volume, unenhanced: Volume, arteries_mm: Points, guess: Point) -> Alignment:
    """A shift near the one guessed, then a smooth deformation by Gauss-Newton. `arteries_mm` are points of the CCTA."""
    low, high = arteries_mm.min(axis=0) - _NEAR_MM, arteries_mm.max(axis=0) + _NEAR_MM
    shift = _shift(ccta, unenhanced, low, high, guess)
    knots = _spread_out(arteries_mm[::8]) - shift
    found = Alignment(knots, np.vstack([shift, np.zeros((3 + len(knots), 3))]))
    moving = _tissue(ccta, Grid.axial(low - 8, high + 8, _FINE_MM))
    fixed = _tissue(unenhanced, Grid.axial(low - shift, high - shift, _FINE_MM))
    points = fixed.grid.to_lps(np.argwhere(fixed.values < 2)[::7])
    points = points[np.isfinite(KDTree(arteries_mm[::8] - shift).query(points, distance_upper_bound=_NEAR_MM)[0])]
    basis, weights = found.basis(points).astype(np.float32), found.weights.copy()
    stiffness = np.tile(np.append([1e-6] * 4, np.ones(len(knots))), 3) * _STIFFNESS
    for blur_mm in _BLURS_MM:
        target, source = _blurred(fixed, blur_mm).sample(points, _UNKNOWN), _blurred(moving, blur_mm)
        for _ in range(_ROUNDS):
            seen, *ahead = source.sample(points + basis @ weights + np.eye(4, 3, -1)[:, None] / 2, _UNKNOWN)
            slope = 2 * (np.array(ahead) - seen)
            known = np.max([target, seen, *ahead], axis=0) < 1.01
            if (on_heart := known & (target > -0.1)).sum() < 100 or min(
                target[on_heart].std(), seen[on_heart].std()
            ) < 1e-3:
                return found
            misfit = (target - seen)[known]
            trust = 1 / np.hypot(1, misfit / 0.15)
            jacobian = np.hstack([basis[known] * (each[known] * trust)[:, None] for each in slope]).astype(np.float32)
            pull = jacobian.T @ (misfit * trust) - stiffness * weights.T.ravel()
            weights += np.linalg.solve(jacobian.T @ jacobian + np.diag(stiffness), pull).reshape(3, -1).T
    return Alignment(knots, weights, float(np.corrcoef(target[on_heart], seen[on_heart])[0, 1]))
