"""Compiled loops that turn shapes into voxels. Grids are axial; coordinates run z, y, x from the first voxel."""

import math

import numpy as np
from numba import njit

from ai_core.geometry.arrays import Array

LUNG, MUSCLE, PERICARDIUM, RIGHT_BLOOD, LEFT_BLOOD, AORTA, BONE, TEXTURE = range(8)


@njit(inline="always", fastmath=True)
def _cover(distance: float, edge_mm: float) -> float:
    """The share of a voxel inside a surface at that signed distance."""
    return min(max(0.5 - distance / edge_mm, 0.0), 1.0)


@njit(cache=True, nogil=True, fastmath=True)
def add_capsules(distance: Array, nearest: Array, spacing: Array, capsules: Array, reach_mm: float) -> None:
    """Lower `distance` to the signed distance from each capsule, and keep the nearest one's radius and value.

    A capsule is a row of: start (3), end (3), start radius, end radius, value. `nearest` is (2, *shape), or empty.
    """
    keep = nearest.size > 0
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for c in capsules:
        pad = max(c[6], c[7]) + reach_mm
        for axis in range(3):
            low[axis] = max(math.ceil((min(c[axis], c[axis + 3]) - pad) / spacing[axis]), 0)
            high[axis] = min(math.floor((max(c[axis], c[axis + 3]) + pad) / spacing[axis]) + 1, distance.shape[axis])
        dz, dy, dx = c[3] - c[0], c[4] - c[1], c[5] - c[2]
        inverse = 1.0 / max(dz * dz + dy * dy + dx * dx, 1e-9)
        for i in range(low[0], high[0]):
            z = i * spacing[0] - c[0]
            for j in range(low[1], high[1]):
                y = j * spacing[1] - c[1]
                for k in range(low[2], high[2]):
                    x = k * spacing[2] - c[2]
                    t = min(max((z * dz + y * dy + x * dx) * inverse, 0.0), 1.0)
                    radius = c[6] + t * (c[7] - c[6])
                    d = math.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2) - radius
                    if d < distance[i, j, k]:
                        distance[i, j, k] = d
                        if keep:
                            nearest[0, i, j, k] = radius
                            nearest[1, i, j, k] = c[8]


@njit(cache=True, nogil=True, fastmath=True)
def blend_tubes(image: Array, distance: Array, nearest: Array, allowed: Array, edge_mm: float) -> None:
    """Paint what `add_capsules` found, keeping the true cross-sectional area of tubes thinner than a voxel."""
    flat, distances, radii, values = image.ravel(), distance.ravel(), nearest[0].ravel(), nearest[1].ravel()
    share = allowed.ravel()
    for n in range(len(flat)):
        if distances[n] < 0.499 * edge_mm:
            r = radii[n]
            painted = r * r + edge_mm**2 / 12 if r > edge_mm / 2 else (r + edge_mm / 2) ** 3 / (3 * edge_mm)
            flat[n] += (values[n] - flat[n]) * _cover(distances[n], edge_mm) * r * r / painted * share[n]


@njit(cache=True, nogil=True, fastmath=True)
def paint_chest(
    image: Array, solid: Array, outside_aorta: Array, fields: Array, start: Array, step: Array, hu: Array, edge: float
) -> None:
    """Paint the tissues from their distance fields, and note each voxel's share that is not blood, and not aorta.

    Voxel `n` lies at field index `start + n * step`. `hu` is a `Contrast` as an array.
    """
    fat, muscle, lung, right, left, aorta, marrow, cortex, swirl, mottle, wall_mm, valve = hu[:12]
    nz, ny, nx, _ = fields.shape
    row = np.empty((nx, 8), np.float32)
    d = np.empty(8, np.float32)
    first = min(max(int(start[2]), 0), nx - 2)
    last = min(max(int(start[2] + image.shape[2] * step[2]) + 2, first + 2), nx)
    for i in range(image.shape[0]):
        z = min(max(start[0] + i * step[0], 0.0), nz - 1.001)
        for j in range(image.shape[1]):
            y = min(max(start[1] + j * step[1], 0.0), ny - 1.001)
            a, b = int(z), int(y)
            u, v = np.float32(z - a), np.float32(y - b)
            for c in range(first, last):
                for f in range(8):
                    near = fields[a, b, c, f] + (fields[a, b + 1, c, f] - fields[a, b, c, f]) * v
                    far = fields[a + 1, b, c, f] + (fields[a + 1, b + 1, c, f] - fields[a + 1, b, c, f]) * v
                    row[c, f] = near + (far - near) * u
            for k in range(image.shape[2]):
                x = min(max(start[2] + k * step[2], 0.0), nx - 1.001)
                c = int(x)
                w = np.float32(x - c)
                for f in range(8):
                    d[f] = row[c, f] + (row[c + 1, f] - row[c, f]) * w
                texture = d[TEXTURE]
                value = fat + mottle * texture
                value += (muscle - 40 - value) * _cover(abs(d[PERICARDIUM]) - 0.3, edge) * 0.7
                value += (lung + 25 * texture - value) * _cover(d[LUNG], edge)
                value += (muscle - 0.5 * mottle * texture - value) * _cover(d[MUSCLE], edge)
                if d[BONE] < edge:
                    value += (cortex - value) * _cover(d[BONE], edge)
                    value += (marrow + 90 * texture - value) * _cover(d[BONE] + 1.3 + 0.4 * texture, edge)
                in_right, in_left = _cover(d[RIGHT_BLOOD], edge), _cover(d[LEFT_BLOOD], edge)
                in_aorta = _cover(d[AORTA], edge)
                value += (right + swirl * texture - value) * in_right
                value += (left + 0.5 * mottle * texture - value) * in_left
                value += (muscle - value) * _cover(d[AORTA] - wall_mm, edge) * (1 - in_left * (1 - valve))
                image[i, j, k] = value + (aorta - value) * in_aorta
                solid[i, j, k] = 1 - max(in_aorta, in_left, in_right)
                outside_aorta[i, j, k] = 1 - in_aorta
