"""A 3D array kept together with its place in the patient."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.kernels import sample_aligned, sample_grid, sample_mapped
from ai_core.threads import side_by_side

AIR_HU = -1024.0
_SAMPLES_A_THREAD = 1_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centres in the patient. `affine` maps an index (slice, row, column, 1) to LPS mm; it may shear."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def axial(cls, low_mm: Point, high_mm: Point, spacing_mm: float | tuple[float, float, float]) -> Grid:
        """The grid over an LPS box whose indices run along z, y and x. `spacing_mm` is in that order too."""
        spacing = np.broadcast_to(spacing_mm, 3)
        affine = np.eye(4)
        affine[:3, :3] = np.diag(spacing)[::-1]
        affine[:3, 3] = low_mm
        counts = np.floor((np.asarray(high_mm) - low_mm)[::-1] / spacing + 1e-6).astype(int) + 1
        return cls(tuple(int(count) for count in counts), affine)

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def bounds_mm(self) -> tuple[Point, Point]:
        corners = self.to_lps(np.array(list(product(*((0, size - 1) for size in self.shape)))))
        return corners.min(axis=0), corners.max(axis=0)

    def to_lps(self, index: Array) -> Points:
        return np.asarray(index) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, lps_mm: Points) -> Array:
        return (np.asarray(lps_mm) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def margin_mm(self, lps_mm: Points) -> Array:
        """How far each point lies inside the grid; negative outside."""
        index = self.to_index(lps_mm)
        return (np.minimum(index, np.array(self.shape) - 1 - index) * self.spacing_mm).min(axis=-1)


@dataclass(frozen=True, eq=False)
class Volume:
    """Values on a grid. For a CT they are HU, clamped at `AIR_HU`, as int16 or float32."""

    values: Array
    affine: Array

    def __post_init__(self) -> None:
        if self.values.ndim != 3 or min(self.values.shape) < 2:
            raise ValueError(f"a volume needs 3 axes of at least 2 voxels, not shape {self.values.shape}")
        if self.affine.shape != (4, 4) or not abs(np.linalg.det(self.affine)) > 1e-9:
            raise ValueError(f"a volume needs an invertible 4 x 4 affine, not {self.affine.tolist()}")

    @property
    def grid(self) -> Grid:
        return Grid(self.values.shape, self.affine)

    @cached_property
    def _to_index(self) -> Array:
        return np.linalg.inv(self.affine)

    def upright(self) -> Volume:
        """The same slices, turned and mirrored as a supine patient's are, so that rounding cannot depend on posture."""
        along = np.abs(self.affine[:3, :3]).argmax(axis=0)  # the patient's axis that each of the array's follows
        order = [0, 1, 2] if along[1] >= along[2] else [0, 2, 1]
        values, affine = self.values.transpose(order), self.affine[:, [*order, 3]]
        for axis in np.flatnonzero(affine[along[order], range(3)] < 0).tolist():
            values = np.flip(values, axis)
            affine[:, 3] += affine[:, axis] * (values.shape[axis] - 1)
            affine[:, axis] *= -1
        return Volume(np.ascontiguousarray(values), affine)

    def sample(self, lps_mm: Points, outside: float = AIR_HU) -> Array:
        """Trilinear values at points of any shape (..., 3)."""
        points = np.ascontiguousarray(lps_mm, float).reshape(-1, 3)
        return sample_mapped(self.values, points, self._to_index, outside).reshape(np.shape(lps_mm)[:-1])

    def resample(self, grid: Grid, outside: float = AIR_HU) -> Volume:
        """Trilinear values on another grid, averaged over each new voxel where that is much larger than the old."""
        to_source = self._to_index @ grid.affine
        steps = np.maximum(np.round(np.linalg.norm(to_source[:3, :3], axis=0) / 1.3), 1).astype(int)
        within = [(np.arange(n) + 0.5) / n - 0.5 for n in steps]
        values, offsets = np.empty(grid.shape, np.float32), np.array(list(product(*within))) @ to_source[:3, :3].T
        slab = max(_SAMPLES_A_THREAD // max(len(offsets) * grid.shape[1] * grid.shape[2], 1), 1)

        def oblique(first: int) -> None:
            sample_grid(self.values, to_source, offsets, outside, values[first : first + slab], first)

        def aligned(first: int) -> None:
            own = slice(first, first + slab)
            sample_aligned(self.values, (taps[0][own], *taps[1:]), (weights[0][own], *weights[1:]), values[own])

        parallel_axes = np.abs(to_source[:3, :3][~np.eye(3, dtype=bool)]).max() < 1e-9
        if not (parallel_axes and values.size and self.values.flags.c_contiguous):
            side_by_side(oblique, range(0, len(values), slab))
            return Volume(values, grid.affine)
        along = (
            np.add.outer(np.arange(grid.shape[a]), within[a]) * to_source[a, a] + to_source[a, 3] for a in range(3)
        )
        taps, weights, inside = zip(*map(_taps, along, self.values.shape, strict=True), strict=True)
        side_by_side(aligned, range(0, len(values), slab))
        if outside and min(each.min() for each in inside) < 1:
            for plane, share in zip(values, inside[0], strict=True):
                plane += outside * (1 - share * np.outer(*inside[1:]))
        return Volume(values, grid.affine)


def _taps(positions: Array, size: int) -> tuple[Array, Array, Array]:
    """For the mean of each row of positions along one axis: indices, their weights, and the share inside."""
    positions = np.sort(positions)
    inside, within = np.abs(positions - (size - 1) / 2) <= size / 2, positions.clip(0, size - 1)
    low = np.minimum(within.astype(np.int64), size - 2)
    weights = np.hstack([inside * (low + 1 - within), inside * (within - low)]) / positions.shape[1]
    return np.hstack([low, low + 1]), weights.astype(np.float32), inside.mean(axis=1)
