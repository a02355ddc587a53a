"""Lesions along a segment, each with one grade from the measurement and the papers' two networks."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.signal import find_peaks

from ai_core.findings.analysis import Lesion, Plaque
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.tree import Span
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import points_in
from ai_core.grading.graders import OCCLUDED_FROM, Opinions

_WEIGHTS = np.array([0.7, 0.15, 0.15])  # measurement, ConvMixer, multi-task network
_PLAQUE_FROM = 0.95  # probability; training sees far more plaque than patients have
_UNSURE_FROM = 0.14  # expected error, as a share of the diameter
_THIN_MM = 2.3  # here an artefact fools all three graders alike
_NEAR = points_in(3)


@dataclass(frozen=True)
class Graded:
    lesion: Lesion
    remark: str = ""  # set when it could be on the other side of 50 %
    unsure: bool = False  # an obstruction that the measurement itself doubts and a network denies


def _plaque(opinions: Opinions, at: int) -> Plaque:
    near = slice(max(at - _NEAR, 0), at + _NEAR)
    if opinions.measured.calcium[near].max() < 0.5:
        return Plaque.NON_CALCIFIED
    return Plaque.MIXED if opinions.measured.soft[near].max() > 0.5 else Plaque.CALCIFIED


def _graded(opinions: Opinions, span: Span, at: int, votes: Array) -> Graded:
    """`votes` are the three graders' stenoses, or the measured one thrice where the networks judged another lesion."""
    obstructed = np.round(100 * votes) >= OBSTRUCTIVE_PERCENT
    percent = 100 if votes[0] >= OCCLUDED_FROM else max(round(100 * float(votes @ _WEIGHTS)), 1)
    if obstructed[0] or obstructed[1:].all():  # doubt never lowers an obstruction
        percent = max(percent, OBSTRUCTIVE_PERCENT)
    remark = ""
    if obstructed.any() and not obstructed.all() and np.ptp(votes) > 0.15:
        remark = "graders disagree: measured {:.0f} %, ConvMixer {:.0f} %, multi-task {:.0f} %".format(*100 * votes)
    doubt = opinions.measured.doubt[max(at - 2, 0) : at + 3].max()
    if not remark and percent < OBSTRUCTIVE_PERCENT <= percent + 100 * doubt:
        remark = "50 % is within the expected error"
    thin = opinions.measured.reference_mm[at] < _THIN_MM
    confirmed = obstructed.all() and np.ptp(votes) > 0 and not (thin and doubt > 1.15 * _UNSURE_FROM)
    unsure = percent >= OBSTRUCTIVE_PERCENT and doubt > _UNSURE_FROM and not confirmed and votes[0] < 0.8
    lesion = Lesion(span.segment, opinions.vessel.centerline_mm[at], percent, _plaque(opinions, at))
    return Graded(lesion, remark, bool(unsure))


def occlusion_at_end(opinions: Opinions) -> Graded:
    vessel = opinions.vessel
    plaque = _plaque(opinions, len(vessel.centerline_mm) - 1)
    return Graded(Lesion(vessel.spans[-1].segment, vessel.centerline_mm[-1], 100, plaque))


def grade_lesions(opinions: Opinions, span: Span, usable: Array) -> list[Graded]:
    """The lesions at the usable points of a span, worst first."""
    measured = opinions.measured
    plaque = minimum_filter1d(np.maximum(measured.soft, measured.calcium), 3) > _PLAQUE_FROM
    narrowed = measured.stenosis > np.clip(3 * measured.doubt, 0.3, 0.4)
    stenosis = np.where(usable & (plaque | narrowed), measured.stenosis.clip(0.01), 0)
    peaks = find_peaks(np.pad(stenosis, 1), distance=2 * _NEAR, prominence=0.009)[0] - 1
    votes = {int(peak): np.full(3, stenosis[peak]) for peak in peaks}
    for piece in opinions.pieces:
        worst = piece.points.start + int(measured.stenosis[piece.points].argmax())
        if piece.span is not span or not usable[worst] or measured.unreadable[piece.points].max() > 0.5:
            continue  # the networks judged something that is not this segment's, or not readable
        at = next((peak for peak in votes if abs(peak - worst) <= _NEAR), worst)
        if at in votes or max(piece.convmixer, piece.multi_task) >= OBSTRUCTIVE_PERCENT / 100:
            votes[at] = np.array([measured.stenosis[at], piece.convmixer, piece.multi_task])
    graded = [_graded(opinions, span, at, three) for at, three in votes.items()]
    return sorted(graded, key=lambda each: -each.lesion.stenosis_percent)
