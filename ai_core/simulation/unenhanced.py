"""A simulated patient's calcium scan: no contrast, thick slices, and another breath-hold than the CCTA's."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter1d
from scipy.spatial.transform import Rotation

from ai_core.calcium.agatston import agatston_map
from ai_core.geometry.arrays import Array
from ai_core.geometry.volume import AIR_HU, Grid, Volume
from ai_core.simulation.motion import Motion
from ai_core.simulation.shapes import NO_CAPSULES, Random, capsules, noise_field, tube_distance
from ai_core.simulation.study import Truth

_STREAM = 8
_BLOOD_HU = 44.0
_RENDER_MM = 0.55
_BLOOM_MM = 1.5


@dataclass(frozen=True, eq=False)
class CalciumScan:
    volume: Volume
    slice_thickness_mm: float
    coronary_mask: Array  # the calcified stretches of artery, and as far as they bloom

    @property
    def agatston(self) -> float:
        return float(agatston_map(self.volume, self.coronary_mask).sum())


def _breathed(rng: Random, grid: Grid, middle_mm: Array) -> Array:
    """(3, *grid.shape): where the tissue at each voxel lay in the CCTA. The heart shifts, turns and deforms."""
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).as_matrix()
    moved = (points - middle_mm) @ turn + middle_mm + rng.normal(0, [2, 3, 6])
    return np.moveaxis(moved, -1, 0) + [rng.uniform(0.5, 1.5) * noise_field(rng, grid, 30) for _ in range(3)]


def simulate_unenhanced(truth: Truth) -> CalciumScan:
    rng, scene = np.random.default_rng([_STREAM, truth.seed]), replace(truth.scene, chamber_strands=NO_CAPSULES)
    blood = dict.fromkeys(("muscle", "right_heart", "left_heart", "aorta", "veins"), _BLOOD_HU)
    contrast = replace(truth.contrast, **blood, fat=min(truth.contrast.fat, 30), swirl=2, mottle=rng.uniform(2, 10))
    points = np.vstack([artery.healthy.points for artery in scene.arteries])
    low, high = points.min(axis=0) - [30, 25, 24], points.max(axis=0) + np.array([22, 45, 24])
    grid = Grid.axial(low, high, _RENDER_MM)
    image = scene.render(rng, grid, contrast)
    Motion(rng.choice(points), rng.uniform(10, 25), rng.uniform(0, 2.5)).apply(rng, image, grid, [slice(0, len(image))])
    walls = [capsules(a.healthy.points, a.wall_radius_mm)[a.calcium_score[:-1] > 0] for a in scene.arteries]
    mask = tube_distance(grid, np.vstack([NO_CAPSULES, *walls]), _BLOOM_MM + 1) < _BLOOM_MM

    thickness_mm, increment_mm = [(3.0, 3.0), (3.0, 1.5), (2.5, 2.5)][rng.integers(3)]
    pixel_mm, blur_mm = rng.uniform(0.35, 0.68), rng.uniform(0.35, 0.6)
    image = gaussian_filter(image, blur_mm / _RENDER_MM, truncate=3)
    layers = (uniform_filter1d(each, round(thickness_mm / _RENDER_MM), 0, np.float32) for each in (image, mask))
    slices = Grid.axial(low + 6, high - 6, (increment_mm, pixel_mm, pixel_mm))
    coarse = Grid.axial(low, high + 6, 6.0)
    source = [
        Volume(each, coarse.affine).resample(slices).values for each in _breathed(rng, coarse, points.mean(axis=0))
    ]
    hu, inside = (Volume(each, grid.affine).sample(np.stack(source, axis=-1), 0.0) for each in layers)
    noise = gaussian_filter(rng.standard_normal(hu.shape, np.float32), (0, *[0.8 * blur_mm / pixel_mm] * 2))
    hu = np.rint(hu + noise * rng.uniform(10, 24) / noise.std()).clip(AIR_HU, 3071).astype(np.int16)
    return CalciumScan(Volume(hu, slices.affine), thickness_mm, inside > 0.05)
