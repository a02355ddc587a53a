"""The part of a vessel that its page shows, and where its segments and lesions lie along it."""

from dataclasses import dataclass

import numpy as np

from ai_core.findings.analysis import Analysis, Lesion, SegmentFinding, Status, VesselReading
from ai_core.findings.tree import Span
from ai_core.geometry.mpr import MPR_MM

LEAD_IN_MM = 4.0  # of the parent, so that a lesion at a branch's origin is seen in its setting

_CLEAR_OF_LESION_MM = 5.0
_HEALTHY_RATIO = 0.95


@dataclass(frozen=True, eq=False)
class Mark:
    number: int  # the lesion's, the same in the reports
    lesion: Lesion
    point: int


@dataclass(frozen=True, eq=False)
class Stretch:
    """Points are indices into the vessel's whole centerline."""

    reading: VesselReading
    start: int
    stop: int
    parts: tuple[tuple[Span, SegmentFinding], ...]
    marks: tuple[Mark, ...]  # worst first

    @classmethod
    def of(cls, reading: VesselReading, analysis: Analysis) -> "Stretch":
        vessel = reading.vessel
        findings = {finding.segment: finding for finding in analysis.segments}
        spans = {span.segment: span for span in vessel.spans}
        marks = []
        for number, lesion in enumerate(analysis.lesions, 1):
            if span := spans.get(lesion.segment):
                distances = np.linalg.norm(vessel.centerline_mm[span.points] - lesion.position_mm, axis=1)
                marks.append(Mark(number, lesion, span.start + int(np.argmin(distances))))
        start = max(0, vessel.spans[0].start - round(LEAD_IN_MM / MPR_MM))
        parts = tuple((span, findings[span.segment]) for span in vessel.spans)
        return cls(reading, start, vessel.spans[-1].stop, parts, tuple(marks))

    @property
    def origin(self) -> int:
        """The first point that is the vessel's own."""
        return self.parts[0][0].start

    def reference_point(self, mark: Mark) -> int | None:
        """The nearest graded point of full width clear of all lesions, preferably upstream; None when there is none."""
        graded = [np.arange(span.start, span.stop) for span, found in self.parts if found.status is Status.GRADED]
        points = np.concatenate([np.empty(0, int), *graded])
        clearance_mm = np.abs(points[:, None] - [other.point for other in self.marks]).min(axis=1) * MPR_MM
        points = points[clearance_mm >= _CLEAR_OF_LESION_MM]
        if not len(points):
            return None
        ratio = self.reading.lumen_diameter_mm[points] / np.maximum(self.reading.reference_diameter_mm[points], 0.1)
        narrowed = np.maximum(_HEALTHY_RATIO - np.nan_to_num(ratio), 0)
        cost_mm = np.abs(points - mark.point) * MPR_MM + 5 * (points > mark.point) + 200 * narrowed
        return int(points[np.argmin(cost_mm)])
