"""The calcium score of one heart, or the reason why there is none."""

import numpy as np

from ai_core.calcium.agatston import agatston_map, unscorable
from ai_core.calcium.alignment import Alignment, align
from ai_core.calcium.attribution import attribute, pieces_of
from ai_core.calcium.slices import cropped, standard_slices
from ai_core.calcium.surroundings import Surroundings
from ai_core.findings.analysis import Analysis
from ai_core.findings.calcium import ARTERIES, LEFT_OUT, CalciumScore, Deposit
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.volume import Volume
from ai_core.grading.straightened import noise_hu, root_voxels
from ai_core.models.engine import Engine

_LEAST_LIKENESS = 0.75
_ENHANCED_FROM_HU = 90
_MOST_NOISE_HU = 36  # beyond this, noise alone passes 130 HU all along the arteries
_MOST_UNCOVERED = 0.04  # of the traced tree; thin tips may lie outside
_AROUND_TREE_MM = 25


def _check_heart(analysis: Analysis) -> None:
    if analysis.tree.grafts_mm:
        raise unscorable("The heart has a bypass graft, so a calcium score would mislead.")
    if analysis.stents:
        raise unscorable("The heart has a stent, whose metal would count as calcium.")
    if not analysis.readings:
        raise unscorable("No artery was traced in the CCTA, so coronary calcium cannot be told from other calcium.")


def _aligned(ccta: Volume, scan: Volume, arteries_mm: Points) -> Alignment:
    """The two series usually share their coordinates. If the patient left the table, their middles should match."""
    for guess in (np.zeros(3), np.mean(ccta.grid.bounds_mm, axis=0) - np.mean(scan.grid.bounds_mm, axis=0)):
        if (alignment := align(ccta, scan, arteries_mm, guess)).likeness >= _LEAST_LIKENESS:
            return alignment
    raise unscorable("The unenhanced series could not be aligned with the CCTA.")


def _deposits(scan: Volume, points: Array, labels: Array) -> list[Deposit]:
    deposits, voxel_mm3 = [], abs(np.linalg.det(scan.affine))
    for number, artery in enumerate(ARTERIES, 1):
        for at in pieces_of(labels == number):
            densest = scan.grid.to_lps(np.transpose(at)[scan.values[at].argmax()])
            deposits.append(Deposit(artery, densest, float(points[at].sum()), len(at[0]) * voxel_mm3))
    return sorted(deposits, key=lambda deposit: -deposit.agatston)


def score_calcium(
    analysis: Analysis, ccta: Volume, unenhanced: Volume, thickness_mm: float, engine: Engine
) -> CalciumScore:
    """Raises `UnsuitableInput` rather than give a score that could be too low, or be of something else."""
    _check_heart(analysis)
    scan, heart = standard_slices(unenhanced, thickness_mm), Surroundings(ccta, analysis, engine)
    alignment = _aligned(ccta, scan, heart.points_mm)
    course = alignment.to_unenhanced(heart.points_mm)
    outside = scan.grid.margin_mm(course) < -2
    if outside.mean() > _MOST_UNCOVERED or (outside & (heart.from_ostium_mm < 40)).any():
        raise unscorable("The unenhanced series does not cover the coronary arteries.")
    blood = root_voxels(scan, alignment.to_unenhanced(heart.root_mm[None])[0])
    if np.median(blood) > _ENHANCED_FROM_HU:
        raise unscorable(f"The series taken for a calcium scan has contrast: {np.median(blood):.0f} HU in the aorta.")
    if (noise := noise_hu(blood)) > _MOST_NOISE_HU:
        raise unscorable(f"The unenhanced series is too noisy: {noise:.0f} HU in the aorta.")
    scan = cropped(scan, course, _AROUND_TREE_MM)
    labels = attribute(scan, float(np.median(blood)) + 5.5 * noise, alignment, heart)
    points = agatston_map(scan, (labels > 0) & (labels != LEFT_OUT))
    labels[(points == 0) & (labels != LEFT_OUT)] = 0
    return CalciumScore(tuple(_deposits(scan, points, labels)), scan, labels)
