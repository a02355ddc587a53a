"""What a simulated artery's wall truly holds at each point."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ai_core.findings.plaque import LOW_ATTENUATION_HU, SPOTTY_UNDER_MM
from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import rotation_minimising_frames, tangents
from ai_core.geometry.mpr import MPR_MM
from ai_core.simulation.disease import HEALTHY_WALL_MM, DiseasedArtery

_STEP_MM = 0.25
_ACROSS = np.stack(np.meshgrid(*[np.arange(-20, 21) * _STEP_MM] * 2), axis=-1).reshape(-1, 2)
_CALCIFIED_FROM_HU = 300
_FAT_UNDER_HU = -15  # a waist: what lies beside it is not plaque


@dataclass(frozen=True, eq=False)
class Composition:
    """Areas leave out the healthy wall."""

    non_calcified_mm2: Profile
    low_attenuation_mm2: Profile
    calcified_mm2: Profile
    remodelling: Profile  # the outer diameter, over the healthy one
    spotty: Profile  # 1 along calcium that is shorter than 3 mm


def _within(points: Points, tubes: Array) -> Array:
    near = tubes[np.linalg.norm(tubes[:, :3] - points.mean(axis=0), axis=1) < 7]
    return (cdist(points, near[:, :3]) < near[:, 6]).any(axis=1) | (cdist(points, near[:, 3:6]) < near[:, 7]).any(
        axis=1
    )


def composition(artery: DiseasedArtery) -> Composition:
    healthy = artery.healthy
    calcium, cores = (np.vstack([np.empty((0, 9)), *tubes]) for tubes in (artery.calcium, artery.cores))
    areas = np.zeros((3, len(healthy.points)))
    plaque = (artery.wall_radius_mm > 0) & (artery.plaque_hu > _FAT_UNDER_HU)
    near = np.flatnonzero(ndimage.maximum_filter1d(artery.wall_radius_mm, 9) > 0)
    frames = np.stack(rotation_minimising_frames(tangents(healthy.points)), axis=1) if len(near) else None
    for at in near:
        assert frames is not None
        points, hu = healthy.points[at] + _ACROSS @ frames[at], artery.plaque_hu[at]
        off_lumen = np.linalg.norm(points - artery.lumen_points[at], axis=1) > artery.lumen_radius_mm[at]
        wall = off_lumen & plaque[at] & (np.linalg.norm(_ACROSS, axis=1) < artery.wall_radius_mm[at])
        hard = (wall & (hu > _CALCIFIED_FROM_HU)) | (off_lumen & _within(points, calcium))
        soft = wall & ~hard
        low = soft & ((hu < LOW_ATTENUATION_HU) | _within(points, cores))
        areas[:, at] = np.sum([soft, low, hard], axis=1) * _STEP_MM**2
    outer_mm = healthy.radius_mm + HEALTHY_WALL_MM
    soft_mm2 = np.maximum(areas[0] - np.pi * (outer_mm**2 - healthy.radius_mm**2), 0)
    runs = ndimage.label(areas[2] > 0.15)[0]
    spotty = (runs > 0) & (np.bincount(runs)[runs] * MPR_MM < SPOTTY_UNDER_MM)
    remodelling = np.where(plaque, artery.wall_radius_mm / outer_mm, 1)
    return Composition(soft_mm2, np.minimum(areas[1], soft_mm2), areas[2], remodelling, spotty * 1.0)
