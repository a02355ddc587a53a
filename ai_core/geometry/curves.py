"""Polylines in space."""

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d

from ai_core.geometry.arrays import Array, Points, Profile


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def arc_length(points: Points) -> Profile:
    """Distance along the curve at each point, from 0."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def at_length(points: Points, along_mm: Array | float) -> Points:
    """The points at given distances along the curve, clamped to its ends."""
    arc = arc_length(points)
    return np.stack([np.interp(along_mm, arc, axis) for axis in points.T], axis=-1)


def evenly_spaced(points: Points, step_mm: float) -> Points:
    return at_length(points, np.arange(0, max(arc_length(points)[-1], step_mm) + 1e-6, step_mm))


def smoothed(points: Points, sigma_points: float) -> Points:
    """Gaussian smoothing that keeps both ends in place."""
    pad = int(4 * sigma_points) + 1
    mirrored = np.pad(points, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd")
    return gaussian_filter1d(mirrored, sigma_points, axis=0)[pad:-pad]


def tangents(points: Points) -> Points:
    return unit(np.gradient(points, axis=0))


@njit(cache=True, nogil=True)
def _carried_along(normal: Points, tangent: Points) -> None:
    """Fills in each normal from the one before it. The last holds the guess for the first."""
    x, y, z = normal[-1, 0], normal[-1, 1], normal[-1, 2]
    for i in range(len(tangent)):
        along = x * tangent[i, 0] + y * tangent[i, 1] + z * tangent[i, 2]
        x, y, z = x - along * tangent[i, 0], y - along * tangent[i, 1], z - along * tangent[i, 2]
        length = max((x * x + y * y + z * z) ** 0.5, 1e-12)
        x, y, z = x / length, y / length, z / length
        normal[i, 0], normal[i, 1], normal[i, 2] = x, y, z


def rotation_minimising_frames(tangent: Points) -> tuple[Points, Points]:
    """Two unit normals at each point that do not twist about the curve."""
    normal = np.empty(tangent.shape)
    normal[-1] = np.eye(3)[np.argmin(np.abs(tangent[0]))]
    _carried_along(normal, np.ascontiguousarray(tangent, float))
    return normal, np.cross(tangent, normal)
