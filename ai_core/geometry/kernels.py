"""Trilinear interpolation, compiled: several times faster than scipy's, which matters on whole scans."""

import numpy as np
from numba import njit

from ai_core.geometry.arrays import Array


@njit(inline="always", fastmath=True)
def trilinear(values: Array, a: float, b: float, c: float, outside: float) -> float:
    """The value at a fractional index. Edge voxels reach half a voxel out."""
    na, nb, nc = values.shape
    if a < -0.5 or b < -0.5 or c < -0.5 or a > na - 0.5 or b > nb - 0.5 or c > nc - 0.5:
        return outside
    a, b, c = min(max(a, 0.0), na - 1.0), min(max(b, 0.0), nb - 1.0), min(max(c, 0.0), nc - 1.0)
    i, j, k = min(int(a), na - 2), min(int(b), nb - 2), min(int(c), nc - 2)
    a, b, c = a - i, b - j, c - k
    near = (values[i, j, k] * (1 - c) + values[i, j, k + 1] * c) * (1 - b)
    near += (values[i, j + 1, k] * (1 - c) + values[i, j + 1, k + 1] * c) * b
    far = (values[i + 1, j, k] * (1 - c) + values[i + 1, j, k + 1] * c) * (1 - b)
    far += (values[i + 1, j + 1, k] * (1 - c) + values[i + 1, j + 1, k + 1] * c) * b
    return near * (1 - a) + far * a


@njit(inline="always", fastmath=True)
def _mapped(m: Array, i: float, j: float, k: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3],
        m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3],
        m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3],
    )


@njit(cache=True, nogil=True, fastmath=True)
def sample_mapped(values: Array, points: Array, to_index: Array, outside: float) -> Array:
    """At points that an affine turns into indices."""
    out = np.empty(len(points), np.float32)
    for n in range(len(points)):
        a, b, c = _mapped(to_index, points[n, 0], points[n, 1], points[n, 2])
        out[n] = trilinear(values, a, b, c, outside)
    return out


@njit(cache=True, nogil=True, fastmath=True)
def sample_squares(values: Array, centres: Array, u: Array, v: Array, across: Array, outside: float) -> Array:
    """A square about each centre, which is an index: at the multiples `across` of the steps `u` and `v`."""
    out = np.empty((len(centres), len(across), len(across)), np.float32)
    for n in range(len(centres)):
        for row, s in enumerate(across):
            a, b, c = centres[n, 0] + s * u[n, 0], centres[n, 1] + s * u[n, 1], centres[n, 2] + s * u[n, 2]
            for column, t in enumerate(across):
                out[n, row, column] = trilinear(values, a + t * v[n, 0], b + t * v[n, 1], c + t * v[n, 2], outside)
    return out


@njit(cache=True, nogil=True, fastmath=True)
def sample_points(values: Array, index: Array, outside: float) -> Array:
    out = np.empty(len(index), np.float32)
    for n in range(len(index)):
        out[n] = trilinear(values, index[n, 0], index[n, 1], index[n, 2], outside)
    return out


@njit(cache=True, nogil=True, fastmath=True)
def sample_grid(values: Array, to_source: Array, offsets: Array, outside: float, out: Array, first: int) -> None:
    """Fill `out` with the mean of `values` at each voxel's source index plus each of `offsets`.

    `out` holds the slices from `first` on.
    """
    for i in range(first, first + out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                a, b, c = _mapped(to_source, i, j, k)
                total = 0.0
                for n in range(len(offsets)):
                    total += trilinear(values, a + offsets[n, 0], b + offsets[n, 1], c + offsets[n, 2], outside)
                out[i - first, j, k] = total / len(offsets)


@njit(cache=True, nogil=True, fastmath=True)
def _blend(rows: Array, taps: Array, weights: Array, first: int, total: Array) -> None:
    """The weighted sum of some rows, from column `first` on."""
    for k in range(len(total)):
        total[k] = 0
    for n in range(len(taps)):
        row, weight = rows[taps[n], first:], weights[n]
        for k in range(len(total)):
            total[k] += np.float32(row[k]) * weight


@njit(cache=True, nogil=True, fastmath=True)
def sample_aligned(values: Array, taps: tuple[Array, ...], weights: tuple[Array, ...], out: Array) -> None:
    """`sample_grid` for grids with parallel axes, one axis at a time, and with 0 outside.

    For each axis, `taps` and `weights` have a row for each voxel of `out`: the source indices, and their shares.
    """
    top, bottom = min(taps[1][0, 0], taps[1][-1, 0]), max(taps[1][0, -1], taps[1][-1, -1])
    left, right = min(taps[2][0, 0], taps[2][-1, 0]), max(taps[2][0, -1], taps[2][-1, -1])
    plane, line = np.empty((values.shape[1], right + 1 - left), np.float32), np.empty(right + 1 - left, np.float32)
    rows = values.reshape(-1, values.shape[2])
    for i in range(out.shape[0]):
        first_rows = taps[0][i] * values.shape[1]
        for j in range(top, bottom + 1):
            _blend(rows[j:], first_rows, weights[0][i], left, plane[j])
        for j in range(out.shape[1]):
            _blend(plane, taps[1][j], weights[1][j], 0, line)
            for k in range(out.shape[2]):
                total = np.float32(0)
                for n in range(taps[2].shape[1]):
                    total += line[taps[2][k, n] - left] * weights[2][k, n]
                out[i, j, k] = total
