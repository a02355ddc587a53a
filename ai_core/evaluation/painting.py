"""Lesions of known size painted into a real scan's own arteries. For evaluation only: nothing is trained on them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from ai_core.findings.analysis import Analysis, Status, VesselReading
from ai_core.findings.cad_rads import category_of
from ai_core.findings.tree import MAIN_VESSELS
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.curves import tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.geometry.volume import Grid, Volume

_STREAM = 7
_FINE_MM, _BLUR_MM = 0.15, 0.45  # the grid that plaque is drawn on, and a cardiac kernel's standard deviation
_NARROWEST_MM = 2.0
_AROUND_HU = 20.0  # what surrounds an artery, between fat and muscle
_FOUND_WITHIN_MM = 6.0


@dataclass(frozen=True, eq=False)
class Painted:
    vessel: str
    position_mm: Point
    percent: int


def places(reading: VesselReading, analysis: Analysis) -> Array:
    """The points of a main vessel that are in a graded segment, 2 mm wide or more, and clear of its ends."""
    graded, vessel = np.zeros(len(reading.grad_cam), bool), reading.vessel
    for span in vessel.spans if vessel.name in MAIN_VESSELS else ():
        graded[span.points] = analysis.segments[span.segment - 1].status is Status.GRADED
    graded[: vessel.spans[0].start + points_in(5)] = graded[-points_in(8) :] = False
    return np.flatnonzero(graded & (reading.reference_diameter_mm >= _NARROWEST_MM))


def _paint(rng: np.random.Generator, scan: Volume, reading: VesselReading, at: int, stenosis: float) -> None:
    """Take from the image the contrast that soft plaque would displace, so that its noise and artefacts stay."""
    line, radius_mm = reading.vessel.centerline_mm, reading.reference_diameter_mm / 2
    half_mm, plaque_hu = rng.uniform(3.5, 8), rng.uniform(30, 90)
    narrowing = stenosis * np.cos(np.pi / 2 * np.clip((np.arange(len(line)) - at) * MPR_MM / half_mm, -1, 1)) ** 2
    aside = unit(np.cross(tangents(line), rng.normal(0, 1, 3))) * (rng.random() * narrowing * radius_mm)[:, None]
    stretch = line[narrowing > 1e-3]
    fine = Grid.axial(stretch.min(axis=0) - 5, stretch.max(axis=0) + 5, _FINE_MM)
    voxels = fine.to_lps(np.indices(fine.shape).reshape(3, -1).T)
    off_mm, nearest = KDTree(line).query(voxels, distance_upper_bound=radius_mm.max())
    near = np.flatnonzero(np.isfinite(off_mm))
    nearest, along = nearest[near], tangents(line)[nearest[near]]
    across = voxels[near] - line[nearest]
    across -= along * (across * along).sum(axis=1, keepdims=True)
    in_artery = np.linalg.norm(across, axis=1) < radius_mm[nearest]
    still_open = np.linalg.norm(across - aside[nearest], axis=1) < (radius_mm * (1 - narrowing))[nearest]
    plaque = np.zeros(fine.shape, np.float32)
    plaque.ravel()[near] = in_artery & ~still_open
    seen_share = 1 - np.exp(-0.5 * (radius_mm[at] / _BLUR_MM) ** 2)  # of the blood's contrast, on the centerline
    blood_hu = _AROUND_HU + (np.median(scan.sample(stretch)) - _AROUND_HU) / seen_share
    change = Volume(gaussian_filter(plaque, _BLUR_MM / _FINE_MM) * np.float32(plaque_hu - blood_hu), fine.affine)
    index = np.unique(scan.grid.to_index(voxels[change.values.ravel() < -1]).round().astype(int), axis=0)
    index = index[((index >= 0) & (index < scan.values.shape)).all(axis=1)]
    scan.values[*index.T] += change.sample(scan.grid.to_lps(index), 0.0).astype(scan.values.dtype)


def paint(scan: Volume, analysis: Analysis, seed: int) -> tuple[Volume, list[Painted]]:
    """A copy with one lesion of 30 to 90 % in each main vessel that has a place for it."""
    rng, copy = np.random.default_rng([_STREAM, seed]), Volume(scan.values.copy(), scan.affine)
    painted: list[Painted] = []
    for reading in analysis.readings:
        line = reading.vessel.centerline_mm
        free = [
            at
            for at in places(reading, analysis)
            if all(np.linalg.norm(line[at] - p.position_mm) > 16 for p in painted)
        ]
        if free:
            at, percent = int(rng.choice(free)), int(rng.integers(30, 91))
            _paint(rng, copy, reading, at, percent / 100)
            painted.append(Painted(reading.vessel.name, line[at], percent))
    return copy, painted


def reported_percent(painted: Painted, analysis: Analysis) -> int | None:
    """The worst lesion reported at that place."""
    near = (x for x in analysis.lesions if np.linalg.norm(x.position_mm - painted.position_mm) <= _FOUND_WITHIN_MM)
    return next((lesion.stenosis_percent for lesion in near), None)


def summarise(results: list[tuple[Painted, int | None]]) -> dict[str, str]:
    found = [(painted.percent, percent) for painted, percent in results if percent is not None]
    apart = [abs(category_of(true) - category_of(percent)) for true, percent in found]
    figures = {f"Lesions in the {name}": str(sum(p.vessel == name for p, _ in results)) for name in MAIN_VESSELS}
    return figures | {
        "Found": f"{len(found)} of {len(results)}",
        "Found, and within one category": f"{sum(each <= 1 for each in apart)} of {len(results)}",
        "Found, and in the right category": f"{apart.count(0)} of {len(results)}",
        "Stenosis error, where found": f"{np.abs(np.diff(found)).mean():.1f} points" if found else "none found",
    }
