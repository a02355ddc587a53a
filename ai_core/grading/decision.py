"""One finding for each segment, from the graders' opinions and from how much of it was traced."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.signal import find_peaks

from ai_core.anatomy.labelling import Labelled
from ai_core.findings.analysis import Lesion, Plaque, SegmentFinding, Status
from ai_core.findings.cad_rads import GRADED_FROM_MM, OBSTRUCTIVE_PERCENT
from ai_core.findings.segments import Dominance, Segment, main_segments
from ai_core.findings.tree import Span
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import points_in
from ai_core.geometry.volume import Grid
from ai_core.grading.graders import Opinions

_WEIGHTS = np.array([0.7, 0.15, 0.15])  # measurement, ConvMixer, multi-task network
_OCCLUDED_FROM = 0.94  # a lumen of the remaining width cannot be seen
_ABRUPT_END_MM = 2.2  # arteries taper below this before they fade from sight
_BLURRED_POINTS = points_in(4)
_SHOULD_EXIST = {Segment.D_LAD, Segment.D1, Segment.OM1, Segment.D_LCX}


@dataclass(frozen=True)
class Verdict:
    finding: SegmentFinding
    lesions: tuple[Lesion, ...] = ()
    partly_read: bool = False  # obstructed, and unreadable elsewhere
    cut_short: bool = False


def _percent(stenosis: float) -> int:
    return 100 if stenosis >= _OCCLUDED_FROM else max(round(100 * stenosis), 1)


def _lesions(opinions: Opinions, span: Span, usable: Array) -> tuple[list[Lesion], str]:
    """Lesions at the usable points, worst first, and a remark if the graders disagree about obstruction."""
    measured = opinions.measured
    plaque = minimum_filter1d(np.maximum(measured.soft, measured.calcium), 3)
    stenosis = np.where(usable & ((plaque > 0.6) | (measured.stenosis > 0.3)), measured.stenosis.clip(0.01), 0)
    peaks = find_peaks(np.pad(stenosis, 1), distance=points_in(6), prominence=0.009)[0] - 1
    grades, doubt = {int(peak): float(stenosis[peak]) for peak in peaks}, ""
    for piece in opinions.pieces:
        worst = piece.points.start + int(measured.stenosis[piece.points].argmax())
        clear = measured.unreadable[piece.points].max() < 0.5
        if piece.span is not span or not usable[worst] or not clear:
            continue  # the networks judged something that is not this segment's, or not readable
        votes = np.array([measured.stenosis[worst], piece.convmixer, piece.multi_task])
        obstructed = np.round(100 * votes) >= OBSTRUCTIVE_PERCENT
        if obstructed.any() and not obstructed.all() and np.ptp(votes) > 0.1:
            doubt = "graders disagree across 50 %: measured {:.0f}, ConvMixer {:.0f}, multi-task {:.0f}".format(
                *100 * votes
            )
        grade = float(votes[0] if votes[0] >= _OCCLUDED_FROM else votes @ _WEIGHTS)
        if obstructed[0] or obstructed[1:].all():  # doubt never lowers an obstruction
            grade = max(grade, OBSTRUCTIVE_PERCENT / 100)
        nearest = min(grades, key=lambda peak: abs(peak - worst), default=None)
        if nearest is not None and abs(nearest - worst) <= points_in(3):
            grades[nearest] = grade
        elif grade >= 0.25:
            grades[worst] = grade
    lesions = []
    for at, grade in sorted(grades.items(), key=lambda item: -item[1]):
        near = slice(max(at - points_in(3), 0), at + points_in(3))
        soft, calcium = measured.soft[near].max() > 0.5, measured.calcium[near].max() > 0.5
        kind = Plaque.NON_CALCIFIED if not calcium else Plaque.MIXED if soft else Plaque.CALCIFIED
        lesions.append(Lesion(span.segment, opinions.vessel.centerline_mm[at], _percent(grade), kind))
    return lesions, doubt


def _judge(opinions: Opinions, span: Span, labelled: Labelled, scan: Grid, continues: bool) -> Verdict:
    measured, line = opinions.measured, opinions.vessel.centerline_mm
    main = span.segment in main_segments(labelled.tree.dominance)

    def ungraded(status: Status, reason: str, cut_short: bool = False) -> Verdict:
        return Verdict(SegmentFinding(span.segment, status, line[span.points], reason=reason), cut_short=cut_short)

    # A branch's first points lie inside its parent, and show the parent's width and plaque.
    start = (
        min(span.start + points_in(2.5), span.stop - 1)
        if span is opinions.vessel.spans[0] and span.start
        else span.start
    )
    own = np.zeros(len(line), bool)
    own[start : span.stop] = True
    width = float(np.median(measured.reference_mm[start : min(start + points_in(6), span.stop)]))
    if width <= GRADED_FROM_MM and not main:
        return ungraded(Status.TOO_SMALL, f"{width:.1f} mm wide")
    wide = own & ((measured.reference_mm > GRADED_FROM_MM) | (main & (np.arange(len(line)) < len(line) - points_in(5))))
    blurred = measured.unreadable > 0.5
    lesions, doubt = _lesions(opinions, span, wide & (minimum_filter1d(~blurred, points_in(3))))

    outside = bool((scan.margin_mm(line[wide]) < 1.5).any())
    end_mm = float(np.median(measured.reference_mm[-points_in(5) :]))
    problem = ""
    if outside:
        problem = "runs out of the scan"
    elif (wide & blurred).sum() >= min(_BLURRED_POINTS, own.sum() / 2) or not wide.any():
        problem = "blurred by motion or artefact"
    elif span.segment in labelled.unfinished:
        problem = "lost before its end; occlusion not excluded"
    elif span.stop == len(line) and not continues and end_mm > _ABRUPT_END_MM:
        problem = "ends abruptly; occlusion not excluded"
    worst = lesions[0].stenosis_percent if lesions else 0
    if problem and worst < OBSTRUCTIVE_PERCENT:
        return ungraded(Status.NON_DIAGNOSTIC, problem, outside)
    problem = "" if worst == 100 and not outside else problem
    reason = "; ".join(filter(None, [doubt, problem and f"partly unread: {problem}"]))
    finding = SegmentFinding(span.segment, Status.GRADED, line[span.points], worst, reason)
    return Verdict(finding, tuple(lesions), bool(problem), outside)


def _untraced(segment: Segment, labelled: Labelled) -> Verdict:
    tree = labelled.tree
    expected = _SHOULD_EXIST | main_segments(tree.dominance)
    expected |= {Segment.L_PDA} if tree.dominance is Dominance.LEFT else {Segment.R_PDA}
    traced = {span.segment.territory for vessel in tree.vessels for span in vessel.spans}
    if segment is Segment.LM and labelled.separate_left_ostia:
        status, reason = Status.ABSENT, "the LAD and LCx leave the aorta separately"
    elif segment in expected or segment.territory not in traced or tree.dominance is None:
        status, reason = Status.NOT_FOUND, "could not be traced"
    else:
        status, reason = Status.ABSENT, "none seen; many hearts have none"
    return Verdict(SegmentFinding(segment, status, np.empty((0, 3)), reason=reason))


def decide(all_opinions: list[Opinions], labelled: Labelled, scan: Grid) -> list[Verdict]:
    """A verdict for each of the 18 segments, by number."""
    verdicts = {}
    origins = np.array([o.vessel.centerline_mm[o.vessel.spans[0].start] for o in all_opinions])
    for opinions in all_opinions:
        continues = bool((np.linalg.norm(origins - opinions.vessel.centerline_mm[-1], axis=1) < 3).any())
        for span in opinions.vessel.spans:
            verdicts[span.segment] = _judge(opinions, span, labelled, scan, continues)
    return [verdicts.get(segment) or _untraced(segment, labelled) for segment in Segment]
