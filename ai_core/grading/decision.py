"""One finding for each segment, from the graders' opinions and from how much of it was traced."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from ai_core.anatomy.labelling import Labelled
from ai_core.findings.analysis import Grading, SegmentFinding, Status
from ai_core.findings.cad_rads import GRADED_FROM_MM, OBSTRUCTIVE_PERCENT
from ai_core.findings.plaque import PlaqueVolume
from ai_core.findings.segments import Dominance, Segment, main_segments
from ai_core.findings.tree import Ending, Span
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import points_in
from ai_core.grading.estimate import Estimate, Suspect
from ai_core.grading.graders import Opinions
from ai_core.grading.lesions import Graded, graded, occlusion_at_end, suspects
from ai_core.grading.stents import restenoses, stent_problem
from ai_core.grading.straightened import Straightened
from ai_core.models.settings import Calibration

_BLURRED_POINTS = points_in(4)
_FADING_MM = 1.9
_SHOULDER = points_in(2)  # of plaque, on each side of a lesion
_PLAIN_CALCIUM_MM2 = 1.5
_SHOULD_EXIST = {Segment.D_LAD, Segment.D1, Segment.OM1, Segment.D_LCX}
_RCA, _LAD = (Segment.P_RCA, Segment.M_RCA, Segment.D_RCA), (Segment.LM, Segment.P_LAD, Segment.M_LAD)
_LCX = (Segment.P_LCX, Segment.D_LCX)
_UPSTREAM = {
    **dict.fromkeys((Segment.M_RCA, Segment.D_RCA, Segment.R_PDA, Segment.R_PLB), _RCA),
    **dict.fromkeys((Segment.P_LAD, Segment.M_LAD, Segment.D_LAD, Segment.D1, Segment.D2), _LAD),
    **dict.fromkeys((Segment.D_LCX, Segment.OM1, Segment.OM2), _LCX),
}
_BEYOND = {
    Ending.OCCLUDED: "beyond the occluded {}",
    Ending.LEAVES_SCAN: "the {} runs out of the scan",
    Ending.BLURRED: "the {} is lost in artefact",
    Ending.LOST: "the {} is lost before it",
}


@dataclass(frozen=True)
class Verdict:
    finding: SegmentFinding
    graded: tuple[Graded, ...] = ()  # worst first
    suspect: Suspect | None = None  # a graded segment's likeliest lesion, which calibration learns from
    partly_read: bool = False  # obstructed, and unreadable elsewhere
    cut_short: bool = False


def _grading(
    opinions: Opinions, span: Span, places: list[Suspect], others: list[Estimate], calibration: Calibration
) -> Grading:
    """`others` are the lesions that no suspect stands for: a stump, and narrowings in stents."""
    estimates = [Estimate.of(place, calibration) for place in places] + others
    pieces = [piece for piece in opinions.pieces if piece.span is span]
    return Grading(
        max((each.presence for each in estimates), default=0.0),
        1 - float(np.prod([1 - each.obstruction for each in estimates])),
        100 * max([0.0, *(each.stenosis for each in others), *(place.measured for place in places)]),
        tuple(max(pieces, key=lambda piece: piece.convmixer_grade).convmixer.tolist()),
        max(piece.multi_task for piece in pieces),
    )


def _plaque(opinions: Opinions, own: Array, lesions: list[Graded]) -> PlaqueVolume:
    """Only at the lesions that are reported, so that a normal segment has none."""
    diseased = np.zeros(len(own), bool)
    for each in lesions:
        diseased[max(each.points.start - _SHOULDER, 0) : each.points.stop + _SHOULDER] = True
    return opinions.wall.volume(own & diseased)


def _is_calcified(opinions: Opinions, own: Array) -> bool:
    """Whether calcium is so plain that it shows through blur."""
    plain = own & (opinions.measured.calcium > 0.95) & (opinions.wall.calcified_mm2 > _PLAIN_CALCIUM_MM2)
    return bool(plain.sum() >= points_in(1.5))


def _judge(
    opinions: Opinions,
    span: Span,
    study: Straightened,
    calibration: Calibration,
    ending: Ending | None,
    poor_scan: bool,
) -> Verdict:
    """`ending` is given for a vessel's last span."""
    measured, line, labelled = opinions.measured, opinions.vessel.centerline_mm, study.labelled
    main = span.segment in main_segments(labelled.tree.dominance)
    index, stented = np.arange(len(line)), opinions.wall.stented
    own = (index >= opinions.vessel.own_start(span)) & (index < span.stop)

    def ungraded(status: Status, reason: str, cut_short: bool = False) -> Verdict:
        diseased = bool(stented[own].any()) or _is_calcified(opinions, own)
        finding = SegmentFinding(span.segment, status, line[span.points], reason=reason, shows_disease=diseased)
        return Verdict(finding, cut_short=cut_short)

    width = float(np.median(measured.reference_mm[own][: points_in(6)]))
    if width <= GRADED_FROM_MM and not (main or stented[own].any()):
        return ungraded(Status.TOO_SMALL, f"{width:.1f} mm wide")
    wide = own & ((measured.reference_mm > GRADED_FROM_MM) | (main & (index < len(line) - points_in(5))))
    if ending is Ending.TAPERS:  # an artery that fades from sight looks narrowed
        wide &= (index < len(line) - points_in(4)) | (measured.reference_mm > _FADING_MM)
    blurred, margin_mm = measured.blurred, study.scan.margin_mm(line)
    clear = ~blurred & (margin_mm > 2.5)
    places = suspects(opinions, span, wide & ~stented & minimum_filter1d(clear, points_in(4)))
    in_stents = list(restenoses(opinions, span))
    lesions = [each for place in places if (each := graded(opinions, span, place, calibration))]
    lesions += [each for each, _ in in_stents]
    lesions.sort(key=lambda each: -each.lesion.stenosis_percent)
    if stump := ending is Ending.OCCLUDED:
        short_of_it = [each for each in lesions if np.linalg.norm(each.lesion.position_mm - line[-1]) > 6]
        lesions = [occlusion_at_end(opinions), *short_of_it]
    obstructions = [each for each in lesions if each.lesion.stenosis_percent >= OBSTRUCTIVE_PERCENT]
    sure = [each for each in obstructions if not (each.unsure or poor_scan)]

    outside = bool((margin_mm[wide] < 1.5).any()) or (
        ending is Ending.LEAVES_SCAN and (wide[-1] or span.segment in labelled.unfinished)
    )
    problem = ""
    if outside:
        problem = "runs out of the scan"
    elif unreadable_stent := stent_problem(opinions, span):
        problem = unreadable_stent
    elif (wide & blurred).sum() >= min(_BLURRED_POINTS, own.sum() / 2) or not wide.any():
        problem = "blurred by motion, noise or artefact"
    elif ending is Ending.BLURRED:
        problem = "lost in motion, noise or artefact"
    elif ending is Ending.LOST or (span.segment in labelled.unfinished and ending is not Ending.OCCLUDED):
        problem = "lost before its end; occlusion not excluded"
    elif span.segment in labelled.bridged:
        problem = "not seen all the way; occlusion not excluded"
    elif not sure and (obstructions or (wide & (measured.stenosis >= OBSTRUCTIVE_PERCENT / 100)).any()):
        problem = "a narrowing of 50 % or more could be an artefact"
    elif not sure and any(each.unsure for each in lesions):
        problem = "a narrowing in artefact could be 50 % or more"
    if problem and not sure:
        return ungraded(Status.NON_DIAGNOSTIC, problem, outside)
    worst = lesions[0].lesion.stenosis_percent if lesions else 0
    problem = "" if worst == 100 and not outside else problem
    remarks = [each.remark for each in lesions[:1] if each.remark] + [f"partly unread: {problem}"] * bool(problem)
    others = [estimate for _, estimate in in_stents] + [Estimate(1, 1, 0.1, 1)] * stump
    grading = _grading(opinions, span, places, others, calibration)
    if not lesions and grading.plaque_probability >= 0.5:
        remarks = ["slight plaque is possible"]
    if not remarks and worst < OBSTRUCTIVE_PERCENT and (wide & measured.degraded).sum() >= _BLURRED_POINTS:
        remarks = ["image quality is limited"]
    finding = SegmentFinding(span.segment, Status.GRADED, line[span.points], worst, "; ".join(remarks), grading)
    finding = replace(finding, plaque=_plaque(opinions, own, lesions), shows_disease=bool(stented[own].any()))
    return Verdict(finding, tuple(lesions), places[0] if places and not stump else None, bool(problem), outside)


def _untraced(segment: Segment, labelled: Labelled, endings: dict[Segment, Ending]) -> Verdict:
    tree = labelled.tree
    expected = _SHOULD_EXIST | main_segments(tree.dominance)
    expected |= {Segment.L_PDA} if tree.dominance is Dominance.LEFT else {Segment.R_PDA}
    traced = {span.segment.territory for vessel in tree.vessels for span in vessel.spans}
    if segment is Segment.LM and labelled.separate_left_ostia:
        status, reason = Status.ABSENT, "the LAD and LCx leave the aorta separately"
    elif cut := next((s for s in _UPSTREAM.get(segment, ()) if endings.get(s) in _BEYOND), None):
        status, reason = Status.NOT_FOUND, _BEYOND[endings[cut]].format(cut.label)
    elif segment in expected or segment.territory not in traced or tree.dominance is None:
        status, reason = Status.NOT_FOUND, "could not be traced"
    else:
        status, reason = Status.ABSENT, "none seen; many hearts have none"
    return Verdict(SegmentFinding(segment, status, np.empty((0, 3)), reason=reason))


def unreadable_share(all_opinions: list[Opinions], dominance: Dominance | None) -> float:
    """Of the traced length of the main segments; 1 when none was traced."""
    main = main_segments(dominance)
    blurred = [o.measured.blurred[span.points] for o in all_opinions for span in o.vessel.spans if span.segment in main]
    return float(np.concatenate(blurred).mean()) if blurred else 1.0


def decide(
    all_opinions: list[Opinions], endings: list[Ending], study: Straightened, calibration: Calibration
) -> list[Verdict]:
    """A verdict for each of the 18 segments, by number."""
    verdicts, labelled = {}, study.labelled
    poor_scan = (
        unreadable_share(all_opinions, labelled.tree.dominance) > 0.5
    )  # then even a clear stretch may be an artefact
    ends = {o.vessel.spans[-1].segment: ending for o, ending in zip(all_opinions, endings, strict=True)}
    for opinions in all_opinions:
        for span in opinions.vessel.spans:
            verdicts[span.segment] = _judge(opinions, span, study, calibration, ends.get(span.segment), poor_scan)
    for segment, ending in ends.items():  # a taper in an unreadable stretch does not show that nothing lies beyond
        if ending is Ending.TAPERS and verdicts[segment].finding.status is Status.NON_DIAGNOSTIC:
            ends[segment] = Ending.LOST
    return [verdicts.get(segment) or _untraced(segment, labelled, ends) for segment in Segment]
