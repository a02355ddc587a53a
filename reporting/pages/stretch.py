"""The part of a vessel that its pictures show, with the findings along it."""

from dataclasses import dataclass

import numpy as np

from ai_core.findings.analysis import Analysis, Lesion, SegmentFinding, Status, VesselReading
from ai_core.findings.plaque import Stent
from ai_core.findings.tree import MAIN_VESSELS, Span
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, points_in
from reporting import wording
from reporting.pages import style
from reporting.pages.shading import Window

LEAD_IN_MM = 4.0  # of the parent, so that a lesion at a branch's origin is seen in its setting

_CLEAR_OF_LESION_MM = 5.0
_HEALTHY_RATIO = 0.95
_FADE_MM = 2.0
_WALL = slice(MPR_WIDTH // 2 - points_in(2), MPR_WIDTH // 2 + points_in(2))  # of a section: the lumen and its wall


@dataclass(frozen=True, eq=False)
class Mark:
    number: int  # the lesion's, the same in the reports
    lesion: Lesion
    point: int

    @property
    def colour(self) -> style.Colour:
        return style.band(self.lesion.stenosis_percent).colour

    @property
    def reach_mm(self) -> float:
        """How far to either side the lesion may extend."""
        return max(_CLEAR_OF_LESION_MM, self.lesion.length_mm / 2 + 1)


@dataclass(frozen=True, eq=False)
class Stented:
    number: int  # the stent's, the same in the reports
    stent: Stent
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class Stretch:
    """Points are indices into the vessel's whole centerline."""

    reading: VesselReading
    start: int
    stop: int
    parts: tuple[tuple[Span, SegmentFinding], ...]
    marks: tuple[Mark, ...]  # worst first
    stents: tuple[Stented, ...]
    lost: tuple[SegmentFinding, ...]  # of a main vessel: the segments that were not found

    @classmethod
    def of(cls, reading: VesselReading, analysis: Analysis) -> Stretch:
        vessel = reading.vessel
        findings = {finding.segment: finding for finding in analysis.segments}
        spans = {span.segment: span for span in vessel.spans}
        start, stop = max(0, vessel.spans[0].start - points_in(LEAD_IN_MM)), vessel.spans[-1].stop

        def nearest(position_mm: Point, among: slice = slice(start, stop)) -> int:
            return among.start + int(np.linalg.norm(vessel.centerline_mm[among] - position_mm, axis=1).argmin())

        marks = tuple(
            Mark(number, lesion, nearest(lesion.position_mm, spans[lesion.segment].points))
            for number, lesion in enumerate(analysis.lesions, 1)
            if lesion.segment in spans
        )
        stents = tuple(
            Stented(number, stent, *sorted(nearest(end) for end in stent.centerline_mm[[0, -1]]))
            for number, stent in enumerate(analysis.stents, 1)
            if stent.segments[-1] in spans
        )
        parts = tuple((span, findings[span.segment]) for span in vessel.spans)
        lost = [x for x in analysis.segments if x.status is Status.NOT_FOUND and x.segment.label[1:] == vessel.name]
        return cls(reading, start, stop, parts, marks, stents, tuple(lost))

    @property
    def name(self) -> str:
        return wording.plain(self.reading.vessel.name)

    @property
    def origin(self) -> int:
        """The first point that is the vessel's own."""
        return self.parts[0][0].start

    @property
    def length_mm(self) -> float:
        return (self.stop - self.start) * MPR_MM

    @property
    def bare(self) -> bool:
        """A branch with no lesion and no stent."""
        return not (self.name in MAIN_VESSELS or self.marks or self.stents)

    @property
    def main(self) -> bool:
        """Whether a reader has to look at it."""
        unsure = any(x.status is Status.NON_DIAGNOSTIC or wording.in_doubt(x) for _, x in self.parts)
        return not self.bare or unsure or bool(wording.early_end(self.reading.ending))

    @property
    def graded(self) -> list[Span]:
        return [span for span, finding in self.parts if finding.status is Status.GRADED]

    @property
    def heat(self) -> Array:
        """Grad-CAM where it explains a reported lesion, fading out within its segment, and 0 elsewhere."""
        shown = np.zeros(len(self.reading.grad_cam))
        for mark in self.marks:
            beyond_mm = np.abs(np.arange(len(shown)) - mark.point) * MPR_MM - mark.reach_mm
            shown = np.maximum(shown, np.clip(1 - beyond_mm / _FADE_MM, 0, 1))
        shown[: self.origin] = 0
        for span, finding in self.parts:
            shown[span.points] *= bool(finding.stenosis_percent)
        return self.reading.grad_cam * shown[:, None]

    def blooms(self, window: Window) -> bool:
        """Whether it needs a wider window: it has a stent, or something that `window` shows as plain white."""
        return bool(
            self.stents or self.reading.view.sections[self.start : self.stop, _WALL, _WALL].max() > window.high_hu
        )

    def reference_point(self, mark: Mark) -> int | None:
        """The nearest graded point of full width clear of all lesions, preferably upstream; None when there is none."""
        vessel = self.reading.vessel
        points = np.concatenate([np.empty(0, int), *(np.arange(vessel.own_start(x), x.stop) for x in self.graded)])
        for other in self.marks:
            points = points[np.abs(points - other.point) * MPR_MM >= other.reach_mm]
        if not len(points):
            return None
        ratio = self.reading.lumen_diameter_mm[points] / np.maximum(self.reading.reference_diameter_mm[points], 0.1)
        narrowed = np.maximum(_HEALTHY_RATIO - np.nan_to_num(ratio), 0)
        cost_mm = np.abs(points - mark.point) * MPR_MM + 5 * (points > mark.point) + 200 * narrowed
        for stented in self.stents:
            cost_mm += 30 * ((stented.first <= points) & (points <= stented.last))
        return int(points[np.argmin(cost_mm)])
