"""Tubes, ellipsoids and smooth noise: what the simulated body is made of."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import arc_length, evenly_spaced
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.kernels import add_capsules

FAR_MM = 30.0  # distance fields are exact only near their surface, and level off here
NO_CAPSULES = np.empty((0, 9))
Random = np.random.Generator


def capsules(points: Points, radius_mm: Profile | float, value: Profile | float = 0.0) -> Array:
    """A tube as rows of start, end, both radii and a value."""
    radii, values = np.broadcast_to(radius_mm, len(points)), np.broadcast_to(value, len(points))
    return np.column_stack([points[:-1], points[1:], radii[:-1], radii[1:], values[:-1]])


def tube_distance(grid: Grid, tubes: Array, reach_mm: float, nearest: Array | None = None) -> Array:
    """Signed distance to the tubes on an axial grid. `nearest` receives the nearest one's radius and value."""
    low, high = grid.bounds_mm
    pad = (tubes[:, 6:8].max(axis=1) + reach_mm)[:, None]
    starts, ends = tubes[:, :3], tubes[:, 3:6]
    near = tubes[((np.maximum(starts, ends) + pad > low) & (np.minimum(starts, ends) - pad < high)).all(axis=1)]
    local = np.column_stack([(near[:, :3] - low)[:, ::-1], (near[:, 3:6] - low)[:, ::-1], near[:, 6:]])
    distance = np.full(grid.shape, reach_mm, np.float32)
    nearest = np.empty((0, 0, 0, 0), np.float32) if nearest is None else nearest
    add_capsules(distance, nearest, grid.spacing_mm, np.ascontiguousarray(local), reach_mm)
    return distance


def coordinates(grid: Grid) -> tuple[Array, Array, Array]:
    """x, y and z of an axial grid, shaped to broadcast."""
    z, y, x = (
        (start + np.arange(size) * step).astype(np.float32)
        for start, size, step in zip(grid.affine[2::-1, 3], grid.shape, grid.spacing_mm, strict=True)
    )
    return x[None, None, :], y[None, :, None], z[:, None, None]


def height_above(grid: Grid, point: Point, normal: Point) -> Array:
    x, y, z = coordinates(grid)
    return x * float(normal[0]) + y * float(normal[1]) + (z * float(normal[2]) - float(normal @ point))


def ellipsoid_distance(grid: Grid, centre: Point, axes: Array, radii_mm: Array) -> Array:
    """Approximate signed distance to an ellipsoid whose unit axes are the rows of `axes`."""
    scaled = [height_above(grid, centre, axis / radius) ** 2 for axis, radius in zip(axes, radii_mm, strict=True)]
    level = np.sqrt(scaled[0] + scaled[1] + scaled[2])
    slope = np.sqrt(sum(part / float(radius) ** 2 for part, radius in zip(scaled, radii_mm, strict=True)))
    return np.minimum((level - 1) * (level + 1e-6) / (slope + 1e-7), FAR_MM)


def merge(a: Array, b: Array, blend_mm: float) -> Array:
    """The union of two shapes, with the crease between them filled."""
    overlap = np.maximum(blend_mm - np.abs(a - b), 0)
    return np.minimum(a, b) - overlap * overlap / (4 * blend_mm)


def noise_field(rng: Random, grid: Grid, scale_mm: float) -> Array:
    """Smooth noise of unit variance."""
    low, high = grid.bounds_mm
    coarse = Grid.axial(low, high + scale_mm, scale_mm)
    values = gaussian_filter(rng.standard_normal(coarse.shape, np.float32), 0.7, mode="wrap")
    return Volume(values / values.std(), coarse.affine).resample(grid, 0.0).values


def noise_along(rng: Random, count: int, scale_points: float, columns: int = 1) -> Array:
    """Smooth noise of unit variance along a curve: (count, columns)."""
    pad = int(3 * scale_points)
    noise = gaussian_filter1d(rng.standard_normal((count + 2 * pad, columns)), scale_points, axis=0)
    return noise[pad : pad + count] * np.sqrt(2 * np.sqrt(np.pi) * scale_points)


def spline(knots: Points, step_mm: float) -> Points:
    along = arc_length(knots) + 1e-3 * np.arange(len(knots))
    curve = CubicSpline(along, knots, bc_type="natural")
    return evenly_spaced(curve(np.linspace(0, along[-1], int(along[-1] / step_mm) + 4)), step_mm)
