"""Cubes for the vessel network from a real scan and a mask of its coronary lumen."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from ai_core.anatomy.evidence import EVIDENCE_MM, evidence_around, relative_brightness
from ai_core.errors import UnsuitableInput
from ai_core.geometry.volume import Grid, Volume
from ai_core.models.engine import Engine
from ai_core.training.patches import VOXELS, ridge
from ai_core.training.samples import VesselPatch

_FINE_MM = 0.4
_BEYOND_TIPS_MM = 8.0


def mask_patches(scan: Volume, mask: Volume, engine: Engine, count: int = 32) -> Iterator[VesselPatch]:
    """A mask says nothing of veins, so they stay as `engine` sees them. Nor does it say where a twig goes on."""
    inside = mask.grid.to_lps(np.argwhere(mask.values > 0))
    if len(inside) < 100 or (scan.grid.margin_mm(inside) < -2).mean() > 0.05:
        raise UnsuitableInput("bad_mask", "The mask is empty, or does not lie within its scan.")
    fine = Grid.axial(inside.min(axis=0) - 3, inside.max(axis=0) + 3, _FINE_MM)
    lumen = Volume((mask.values > 0).astype(np.float32), mask.affine).resample(fine, 0.0).values >= 0.5
    axis = skeletonize(lumen)
    line, radii = fine.to_lps(np.argwhere(axis)), ndimage.distance_transform_edt(lumen, _FINE_MM)[axis]
    if not len(line) or np.median(radii) > 3:
        raise UnsuitableInput("bad_mask", "The mask does not have the shape of coronary arteries.")
    tips = line[ndimage.convolve(axis.astype(np.uint8), np.ones((3, 3, 3), np.uint8))[axis] == 2]
    lumen_hu = float(np.percentile(scan.sample(line[radii >= np.percentile(radii, 70)]), 60))
    if lumen_hu < 120:
        raise UnsuitableInput("bad_mask", f"The scan has only {lumen_hu:.0f} HU under the mask, so they do not match.")
    rng, half, index = np.random.default_rng(0), (VOXELS - 1) / 2 * EVIDENCE_MM, KDTree(line)
    for place in rng.choice(line, count):
        centre = place + rng.normal(0, rng.choice([4, 18], p=[0.75, 0.25]), 3)
        grid = Grid.axial(centre - half, centre + half, EVIDENCE_MM)
        voxels = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
        distance, nearest = index.query(voxels, distance_upper_bound=5)
        radius, seen = np.append(radii, 0)[nearest], evidence_around(np.array(grid.bounds_mm), scan, lumen_hu, engine)
        away = distance > radius + 1
        near_tip = np.isfinite(KDTree(np.reshape(tips, (-1, 3))).query(voxels, distance_upper_bound=_BEYOND_TIPS_MM)[0])
        weight = np.where(away, ~near_tip, np.interp(radius, [0.5, 1.3], [0.7, 1.6]))
        targets = [ridge(distance, radius), seen.vein.sample(voxels, 0.0) * away, radius, weight]
        yield VesselPatch.of(relative_brightness(scan.resample(grid, 0.0).values, lumen_hu), np.stack(targets))
