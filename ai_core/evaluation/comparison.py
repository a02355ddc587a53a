"""One study's analysis set beside its read, with what each grader would have said alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ai_core.evaluation.reads import ReadStudy, SegmentRead, calcification_grade
from ai_core.findings.analysis import Analysis, Grading, SegmentFinding, Status
from ai_core.findings.cad_rads import category_of
from ai_core.findings.tree import Span
from ai_core.grading.inputs import CLASS_BOUNDS
from ai_core.models.settings import Calibration

REPORT, MEASUREMENT, CONVMIXER = "Combined, as reported", "Measurement", "ConvMixer"
MULTI_TASK, DIRECT = "Multi-task, segment output", "Multi-task, patient output"


@dataclass(frozen=True)
class Call:
    """One grader's answer. The scores rise with the chance of any plaque, and of 50 % or more."""

    category: int
    plaque: float
    obstruction: float


@dataclass(frozen=True)
class SegmentCase:
    read: SegmentRead
    finding: SegmentFinding
    calls: dict[str, Call]  # by grader; empty when it was not graded
    likely_percent: tuple[int, int] | None  # of its worst lesion
    glow_off_mm: float | None  # from the peak of its Grad-CAM to the true obstruction


@dataclass(frozen=True)
class Comparison:
    patient: str
    category: int | None  # the read's
    calls: dict[str, Call]  # by grader; empty for N
    segments: tuple[SegmentCase, ...]
    calcification: tuple[int, int] | None  # the read's grade, and the multi-task network's


def _calls(percent: int, grading: Grading) -> dict[str, Call]:
    classes, measured, grade = np.array(grading.convmixer), grading.measured_percent / 100, grading.multi_task
    return {
        REPORT: Call(category_of(percent), grading.plaque_probability, grading.obstruction_probability),
        MEASUREMENT: Call(int(np.digitize(measured, CLASS_BOUNDS)), measured, measured),
        CONVMIXER: Call(int(np.searchsorted(classes.cumsum(), 0.5)), classes[1:].sum(), classes[3:].sum()),
        MULTI_TASK: Call(round(grade), grade, grade),
    }


def _worst(calls: list[Call]) -> Call:
    return Call(max(c.category for c in calls), max(c.plaque for c in calls), max(c.obstruction for c in calls))


def _glow_off_mm(analysis: Analysis, finding: SegmentFinding, read: SegmentRead) -> float | None:
    if read.lesion_mm is None or not len(read.lesion_mm) or not finding.grading:
        return None
    spans: Iterator[tuple[int, Span]] = ((i, s) for i, r in enumerate(analysis.readings) for s in r.vessel.spans)
    number, span = next(each for each in spans if each[1].segment is finding.segment)
    glow = analysis.readings[number].grad_cam[span.points].sum(axis=1)
    distance = np.linalg.norm(read.lesion_mm - finding.centerline_mm[glow.argmax()], axis=1).min()
    return float(distance) if glow.max() > 0 else np.inf


def compare(analysis: Analysis, study: ReadStudy, calibration: Calibration) -> Comparison:
    read = study.read
    by_segment = {f.segment: _calls(f.stenosis_percent or 0, f.grading) for f in analysis.segments if f.grading}
    likely = {lesion.segment: lesion.likely_percent for lesion in reversed(analysis.lesions)}
    segments = tuple(
        SegmentCase(known, f, by_segment.get(f.segment, {}), likely.get(f.segment), _glow_off_mm(analysis, f, known))
        for f in analysis.segments
        if (known := read.segments.get(f.segment)) and f.status is not Status.TOO_SMALL
    )
    calls, calcification = {}, None
    if (obstruction := analysis.obstruction_probability) is not None:
        graders = (REPORT, MEASUREMENT, CONVMIXER, MULTI_TASK)
        calls = {grader: _worst([each[grader] for each in by_segment.values()]) for grader in graders}
        calls[REPORT] = Call(int(analysis.cad_rads.category[0]), calls[REPORT].plaque, obstruction)
        if (score := analysis.direct_score) is not None:
            calls[DIRECT] = Call(int(np.searchsorted(calibration.multi_task_thresholds, score)), score, score)
    if read.agatston is not None and analysis.calcification_score is not None:
        calcification = calcification_grade(read.agatston), round(analysis.calcification_score)
    return Comparison(study.patient, read.category, calls, segments, calcification)
