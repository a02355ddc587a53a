"""One finding for each segment, from the graders' opinions and from how much of it was traced."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from ai_core.anatomy.labelling import Labelled
from ai_core.findings.analysis import Lesion, SegmentFinding, Status
from ai_core.findings.cad_rads import GRADED_FROM_MM, OBSTRUCTIVE_PERCENT
from ai_core.findings.segments import Dominance, Segment, main_segments
from ai_core.findings.tree import Span
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import points_in
from ai_core.geometry.volume import Grid
from ai_core.grading.graders import Opinions
from ai_core.grading.lesions import grade_lesions

_HOPELESS_DOUBT = 0.3  # expected error, as a share of the diameter
_ABRUPT_END_MM = 2.2  # arteries taper below this before they fade from sight
_BLURRED_POINTS = points_in(4)
_SHOULD_EXIST = {Segment.D_LAD, Segment.D1, Segment.OM1, Segment.D_LCX}


@dataclass(frozen=True)
class Verdict:
    finding: SegmentFinding
    lesions: tuple[Lesion, ...] = ()
    partly_read: bool = False  # obstructed, and unreadable elsewhere
    cut_short: bool = False


def _blurred(opinions: Opinions) -> Array:
    return (opinions.measured.unreadable > 0.7) | (opinions.measured.doubt > _HOPELESS_DOUBT)


def _judge(opinions: Opinions, span: Span, labelled: Labelled, scan: Grid, continues: bool, poor_scan: bool) -> Verdict:
    measured, line = opinions.measured, opinions.vessel.centerline_mm
    main = span.segment in main_segments(labelled.tree.dominance)

    def ungraded(status: Status, reason: str, cut_short: bool = False) -> Verdict:
        return Verdict(SegmentFinding(span.segment, status, line[span.points], reason=reason), cut_short=cut_short)

    # A branch's first points lie inside its parent, and show the parent's width and plaque.
    leaves_parent = span is opinions.vessel.spans[0] and span.start > 0
    start = min(span.start + points_in(2.5), span.stop - 1) if leaves_parent else span.start
    index = np.arange(len(line))
    own = (index >= start) & (index < span.stop)
    width = float(np.median(measured.reference_mm[own][: points_in(6)]))
    if width <= GRADED_FROM_MM and not main:
        return ungraded(Status.TOO_SMALL, f"{width:.1f} mm wide")
    wide = own & ((measured.reference_mm > GRADED_FROM_MM) | (main & (index < len(line) - points_in(5))))
    blurred, margin_mm = _blurred(opinions), scan.margin_mm(line)
    clear = ~blurred & (measured.unreadable < 0.5) & (margin_mm > 2.5)
    graded = grade_lesions(opinions, span, wide & minimum_filter1d(clear, points_in(4)))
    obstructions = [each for each in graded if each.lesion.stenosis_percent >= OBSTRUCTIVE_PERCENT]
    sure = [each for each in obstructions if not (each.unsure or poor_scan)]

    outside = bool((margin_mm[wide] < 1.5).any())
    ends_wide = np.median(measured.reference_mm[-points_in(5) :]) > _ABRUPT_END_MM
    problem = ""
    if outside:
        problem = "runs out of the scan"
    elif (wide & blurred).sum() >= min(_BLURRED_POINTS, own.sum() / 2) or not wide.any():
        problem = "blurred by motion, noise or artefact"
    elif span.segment in labelled.unfinished:
        problem = "lost before its end; occlusion not excluded"
    elif span.stop == len(line) and not continues and ends_wide:
        problem = "ends abruptly; occlusion not excluded"
    elif not sure and (obstructions or (wide & (measured.stenosis >= OBSTRUCTIVE_PERCENT / 100)).any()):
        problem = "a narrowing of 50 % or more could be an artefact"
    if problem and not sure:
        return ungraded(Status.NON_DIAGNOSTIC, problem, outside)
    worst = graded[0].lesion.stenosis_percent if graded else 0
    problem = "" if worst == 100 and not outside else problem
    remarks = [each.remark for each in graded if each.remark][:1] + [f"partly unread: {problem}"] * bool(problem)
    finding = SegmentFinding(span.segment, Status.GRADED, line[span.points], worst, "; ".join(remarks))
    return Verdict(finding, tuple(each.lesion for each in graded), bool(problem), outside)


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
    main = main_segments(labelled.tree.dominance)
    blurred = [_blurred(o)[span.points] for o in all_opinions for span in o.vessel.spans if span.segment in main]
    poor_scan = bool(blurred) and np.concatenate(blurred).mean() > 0.5  # then even a clear stretch may be an artefact
    origins = np.array([o.vessel.centerline_mm[o.vessel.spans[0].start] for o in all_opinions])
    for opinions in all_opinions:
        continues = bool((np.linalg.norm(origins - opinions.vessel.centerline_mm[-1], axis=1) < 3).any())
        for span in opinions.vessel.spans:
            verdicts[span.segment] = _judge(opinions, span, labelled, scan, continues, poor_scan)
    return [verdicts.get(segment) or _untraced(segment, labelled) for segment in Segment]
