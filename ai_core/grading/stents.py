"""Stents, and what can be said of the lumen inside them."""

from collections.abc import Iterator, Sequence

import numpy as np

from ai_core.findings.analysis import Lesion, Plaque, SegmentFinding, Status
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.plaque import Stent
from ai_core.findings.tree import Span
from ai_core.geometry.mpr import MPR_MM
from ai_core.grading.estimate import Estimate
from ai_core.grading.graders import Opinions
from ai_core.grading.lesions import Graded

_READABLE_FROM_MM = 2.5  # in a narrower stent the struts' blooming fills the lumen
_UNREADABLE_DOUBT = 0.14  # expected error, as a share of the diameter
_NARROWED_FROM = 0.25  # less cannot be told from the dark rim that struts cast


def _within(opinions: Opinions, span: Span) -> Iterator[tuple[slice, slice]]:
    """Each stent that reaches into a span, and that part of it."""
    for stent in opinions.wall.stents:
        part = slice(max(stent.start, opinions.vessel.own_start(span)), min(stent.stop, span.stop))
        if part.start < part.stop:
            yield stent, part


def _diameter_mm(opinions: Opinions, stent: slice) -> float:
    return float(np.median(opinions.measured.reference_mm[stent]))


def _problem(opinions: Opinions, stent: slice) -> str:
    if (diameter_mm := _diameter_mm(opinions, stent)) < _READABLE_FROM_MM:
        return f"a stent of {diameter_mm:.1f} mm is too narrow to see into"
    stenosis, doubt = opinions.wall.stent_stenosis[stent], opinions.wall.stent_doubt[stent]
    smeared = opinions.measured.blurred[stent] | (opinions.measured.degraded[stent] & (stenosis >= _NARROWED_FROM))
    doubted = doubt.max() > _UNREADABLE_DOUBT or smeared.any()
    if 100 * (stenosis + 1.5 * doubt).max() >= OBSTRUCTIVE_PERCENT and (
        doubted or 100 * stenosis.max() < OBSTRUCTIVE_PERCENT
    ):
        return "the lumen in a stent cannot be read, and may be obstructed"
    return "the lumen in a stent cannot be read" if doubted else ""


def stent_problem(opinions: Opinions, span: Span) -> str:
    """Why a stent in this span cannot be read, if one cannot."""
    return next(filter(None, (_problem(opinions, stent) for stent, _ in _within(opinions, span))), "")


def restenoses(opinions: Opinions, span: Span) -> Iterator[tuple[Graded, Estimate]]:
    """The narrowest place in each readable stent. The wall network alone grades it: the others never learnt to."""
    wall = opinions.wall
    for stent, part in _within(opinions, span):
        at = part.start + int(wall.stent_stenosis[part].argmax())
        stenosis = float(wall.stent_stenosis[at])
        if stenosis < _NARROWED_FROM or _problem(opinions, stent):
            continue
        estimate = Estimate(1, stenosis, 0.03 + 0.5 * float(wall.stent_doubt[at]), 0)
        narrowed = part.start + np.flatnonzero(wall.stent_stenosis[part] > stenosis / 3)
        percent, points = min(round(100 * stenosis), 99), slice(narrowed[0], narrowed[-1] + 1)
        lesion = Lesion(
            span.segment,
            opinions.vessel.centerline_mm[at],
            percent,
            Plaque.NON_CALCIFIED,
            max(len(narrowed) * MPR_MM, 1.0),
            _diameter_mm(opinions, stent),
            estimate.likely_range(percent),
            estimate.obstruction,
            in_stent=True,
        )
        yield Graded(lesion, points, estimate.remark(percent >= OBSTRUCTIVE_PERCENT)), estimate


def stents_of(all_opinions: Sequence[Opinions], findings: Sequence[SegmentFinding]) -> Iterator[Stent]:
    for opinions in all_opinions:
        for stent in opinions.wall.stents:
            spans = [span for span in opinions.vessel.spans if stent in [each for each, _ in _within(opinions, span)]]
            if spans:
                graded = all(findings[span.segment - 1].status is Status.GRADED for span in spans)
                yield Stent(
                    tuple(span.segment for span in spans),
                    opinions.vessel.centerline_mm[stent],
                    _diameter_mm(opinions, stent),
                    graded and not _problem(opinions, stent),
                )
