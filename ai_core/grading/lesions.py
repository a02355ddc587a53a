"""Every lesion along a segment, each with one grade from the measurement and the papers' two networks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from ai_core.findings.analysis import Lesion, Plaque
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.plaque import Feature
from ai_core.findings.tree import Span
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.grading.estimate import Estimate, Suspect
from ai_core.grading.graders import Opinions
from ai_core.grading.inputs import CLASS_BOUNDS, stenosis_of
from ai_core.grading.measurement import UNREADABLE_FROM, Measured
from ai_core.grading.peaks import peaks_of
from ai_core.models.settings import Calibration

_REPORTED_FROM = 0.75  # probability; any of a dozen segments can take a patient out of category 0
_UNSURE_FROM = 0.16  # expected error, as a share of the diameter
_OUTVOTED_BELOW = 0.42  # stenosis; an estimate this low denies the graders that see an obstruction
_FOOLING_FROM = 0.65  # of `Measured.smeared`; such a smear fools all three graders alike
_NEAR = points_in(3)
_RULED_OUT_BY = {Feature.LOW_ATTENUATION: Plaque.CALCIFIED, Feature.SPOTTY_CALCIUM: Plaque.NON_CALCIFIED}


@dataclass(frozen=True)
class Graded:
    lesion: Lesion
    points: slice  # its extent along the vessel
    remark: str = ""  # set when it could be on the other side of 50 %
    unsure: bool = False  # an obstruction that could be an artefact, or a narrowing in which an artefact could hide one


def suspects(opinions: Opinions, span: Span, usable: Array) -> list[Suspect]:
    """The peaks of narrowing and plaque among the usable points of a span, the highest first."""
    measured = opinions.measured
    plaque = minimum_filter1d(np.maximum(measured.soft, measured.calcium), 3)
    height = np.where(usable, measured.stenosis + 0.08 * plaque + 1e-3, 0)
    peaks = [at - 1 for at in peaks_of(np.pad(height, 1), 2 * _NEAR, 0.08)]
    found = []
    for at in sorted({*peaks, int(height.argmax())} if usable.any() else (), key=lambda at: -height[at]):
        near = slice(max(at - 2, 0), at + 3)
        stenosis, votes, closed = float(measured.stenosis[at]), np.full(2, measured.stenosis[at]), 0.5
        for piece in opinions.pieces:
            if piece.span is span and piece.points.start <= at < piece.points.stop:
                if measured.blurred[piece.points].any():
                    continue  # the networks may have judged the artefact
                # The networks grade a piece by its worst place, so a lesser one gets its share of that.
                share = (stenosis + 0.05) / (measured.stenosis[piece.points].max() + 0.05)
                votes = share * np.array([stenosis_of(piece.convmixer_grade), stenosis_of(piece.multi_task)])
                closed = float(piece.convmixer[-1])
        doubt, plaque_near = float(measured.doubt[near].max()), float(plaque[near].max())
        found.append(Suspect(at, stenosis, float(votes[0]), float(votes[1]), doubt, plaque_near, closed))
    return found


def _extent(measured: Measured, at: int) -> slice:
    """Out from a peak for as long as there is narrowing or plaque, but not up the side of the next lesion."""
    diseased = (measured.stenosis > max(0.25 * measured.stenosis[at], 0.05)) | (measured.soft + measured.calcium > 0.7)
    reach = []
    for way in (slice(at, None, -1), slice(at, None)):
        stenosis = measured.stenosis[way]
        healthy, climbing = ~diseased[way], stenosis > np.minimum.accumulate(stenosis) + 0.12
        end = max(int(np.append(healthy | climbing, True).argmax()), 1)
        reach.append(int(stenosis[:end].argmin()) + 1 if climbing[: end + 1].any() else end)
    return slice(at + 1 - reach[0], at + reach[1])


def _lesion(opinions: Opinions, span: Span, at: int, percent: int, likely: tuple[int, int], p: float) -> Graded:
    measured, wall, points = opinions.measured, opinions.wall, _extent(opinions.measured, at)
    near = slice(min(points.start, max(at - _NEAR, 0)), max(points.stop, at + _NEAR))
    plaque = Plaque.NON_CALCIFIED
    if measured.calcium[near].max() > 0.5:
        plaque = Plaque.MIXED if (measured.soft[near] > 0.5).sum() > points_in(1.5) else Plaque.CALCIFIED
    position, length_mm = opinions.vessel.centerline_mm[at], max((points.stop - points.start) * MPR_MM, 1.0)
    lesion = Lesion(span.segment, position, percent, plaque, length_mm, float(measured.reference_mm[at]), likely, p)
    if wall.stented[at]:
        lesion = replace(lesion, in_stent=True)
    elif percent < 100 and not measured.degraded[points].any():
        features = tuple(each for each in wall.features(points) if plaque is not _RULED_OUT_BY.get(each))
        lesion = replace(lesion, features=features, remodelling_index=wall.remodelling_index(points))
    return Graded(lesion, points)


def occlusion_at_end(opinions: Opinions) -> Graded:
    vessel = opinions.vessel
    return _lesion(opinions, vessel.spans[-1], len(vessel.centerline_mm) - 1, 100, (90, 100), 0.99)


def _is_unsure(measured: Measured, suspect: Suspect, estimate: Estimate, obstructive: bool) -> bool:
    doubted, degraded = suspect.doubt > _UNSURE_FROM, measured.degraded[max(suspect.at - 3, 0) : suspect.at + 4].any()
    if not obstructive:
        return bool(doubted and degraded and suspect.measured > CLASS_BOUNDS[1])
    # At a vessel's tip, a line that leaves the artery looks the same.
    denied_at_tip = suspect.at >= len(measured.doubt) - _NEAR and suspect.votes[1:].mean() < _OUTVOTED_BELOW
    confirmed = suspect.votes.min() >= CLASS_BOUNDS[2] and np.ptp(suspect.votes) > 0
    runs_into_artefact = measured.unreadable[_extent(measured, suspect.at)].max() > UNREADABLE_FROM
    needs_confirming = degraded or runs_into_artefact or (doubted and suspect.measured < CLASS_BOUNDS[3])
    denied = denied_at_tip or estimate.stenosis < _OUTVOTED_BELOW
    return bool(denied or (needs_confirming and not confirmed) or measured.smeared[suspect.at] > _FOOLING_FROM)


def graded(opinions: Opinions, span: Span, suspect: Suspect, calibration: Calibration) -> Graded | None:
    """None where there is probably no lesion. Doubt flags an obstruction, and never lowers it."""
    estimate, obstructed = Estimate.of(suspect, calibration), np.round(100 * suspect.votes) >= OBSTRUCTIVE_PERCENT
    called = obstructed[0] or obstructed[1:].all()
    percent = int(np.clip(round(100 * estimate.stenosis), OBSTRUCTIVE_PERCENT if called else 1, 99))
    percent = 100 if estimate.occlusion >= 0.5 else percent
    unsure = _is_unsure(opinions.measured, suspect, estimate, percent >= OBSTRUCTIVE_PERCENT)
    if estimate.presence < _REPORTED_FROM and not (called or unsure):
        return None
    found = _lesion(opinions, span, suspect.at, percent, estimate.likely_range(percent), estimate.obstruction)
    remark = estimate.remark(percent >= OBSTRUCTIVE_PERCENT)
    if obstructed.any() and not obstructed.all() and np.ptp(suspect.votes) > 0.2:
        remark = "graders disagree: measured {:.0f} %, ConvMixer {:.0f} %, multi-task {:.0f} %"
        remark = remark.format(*100 * suspect.votes)
    return Graded(found.lesion, found.points, remark, unsure)
