"""The measurement groups of the TID 1500 report: each a finding with its numbers, and a box on a source slice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.findings.analysis import Analysis, Lesion, SegmentFinding
from ai_core.findings.calcium import CalciumScore
from ai_core.findings.plaque import Stent
from ai_core.findings.segments import Segment
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.curves import arc_length
from reporting import wording
from reporting.dicom.header import Header
from reporting.dicom.planes import Plane, SourcePlanes
from reporting.sr import concepts, quantities
from reporting.sr.document import coded, text
from reporting.sr.quantities import measurements

Group = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations

_LESION_BOX_MM, _BOX_MM = 7.0, 12.0
_ASIDE_MM = 1.5  # how far from its position a box may go to have a slice to itself


@dataclass(frozen=True)
class Groups:
    """Makes groups on the slices of one series. `values` are a finding's entry in `findings.json`.

    OHIF prints the labels of neighbouring boxes over each other. So lesions, which are made first, and calcium are on
    their very slices, and what has a length moves aside to a free slice.
    """

    planes: SourcePlanes
    header: Header
    _taken: list[int] = field(default_factory=list, init=False)

    def lesion(self, number: int, lesion: Lesion, values: Mapping[str, Any]) -> Group:
        """An occlusion's far end may not be seen, so it has no length."""
        unseen = {"length_mm": None} if lesion.stenosis_percent == 100 else {}
        morphologies = [] if lesion.in_stent else [concepts.PLAQUES[lesion.plaque]]
        morphologies += [concepts.HIGH_RISK] * lesion.high_risk
        details = [_segment_number(lesion.segment), *(coded(concepts.MORPHOLOGY, each) for each in morphologies)]
        details += [coded(concepts.FEATURE, concepts.FEATURES[feature]) for feature in lesion.features]
        return self._group(
            f"Lesion {number}",
            self._box(lesion.position_mm, _LESION_BOX_MM, aside_mm=0),
            _site(lesion.segment, concepts.STENTED if lesion.in_stent else None),
            measurements(quantities.LESION, {**values, **unseen}),
            details,
            concepts.narrowing(lesion.stenosis_percent),
        )

    def stent(self, number: int, stent: Stent, values: Mapping[str, Any]) -> Group:
        lumen = coded(concepts.STENT_LUMEN, concepts.STENT_LUMENS[bool(stent.readable)])
        unread = [] if stent.readable else [_ungraded_length(stent.centerline_mm)]
        return self._group(
            f"Stent {number}",
            self._box(_middle(stent.centerline_mm)),
            _site(stent.segments[0]),
            [*unread, *measurements(quantities.STENT, values)],
            [*map(_segment_number, stent.segments), lumen],
            concepts.STENT,
        )

    def graft(self, number: int, course_mm: Points) -> Group:
        site, length = hd.sr.FindingSite(concepts.GRAFT), _ungraded_length(course_mm)
        return self._group(f"Graft {number}", self._box(_middle(course_mm)), site, [length], finding=concepts.GRAFT)

    def segment(self, finding: SegmentFinding, lesions: Sequence[Lesion], values: Mapping[str, Any]) -> Group:
        """The box is at the segment's worst lesion, or else halfway along it."""
        positions = (lesion.position_mm for lesion in lesions if lesion.segment is finding.segment)
        numbers = measurements(quantities.SEGMENT, values) or [_ungraded_length(finding.centerline_mm)]
        if values["plaque_mm3"] and values["plaque_mm3"]["total"]:
            numbers += measurements(quantities.PLAQUE, values["plaque_mm3"])
        details = [_segment_number(finding.segment), coded(concepts.SEGMENT_STATUS, concepts.STATUSES[finding.status])]
        if reason := wording.reason(finding):
            details.append(text(codes.DCM.Comment, reason))
        return self._group(
            f"Segment {finding.segment:d} {finding.segment.label}",
            self._box(next(positions, _middle(finding.centerline_mm))),
            _site(finding.segment),
            numbers,
            details,
        )

    def calcium(self, calcium: CalciumScore) -> Iterator[Group]:
        """Each artery that has any, with the box on its largest deposit."""
        for artery, site in concepts.ARTERIES.items():
            if largest := next((deposit for deposit in calcium.deposits if deposit.artery == artery), None):
                yield self._group(
                    f"Calcium {artery}",
                    self._box(largest.position_mm, aside_mm=0),
                    hd.sr.FindingSite(site),
                    [quantities.ARTERY_CALCIUM[artery].item(calcium.of(artery))],
                    finding=concepts.CALCIUM,
                )

    def summary(self, analysis: Analysis, numbers: Sequence[hd.sr.Measurement]) -> Group:
        """Its box only anchors the numbers. It is at the left edge, since OHIF prints them to the right of it."""
        root_mm = analysis.tree.root_mm
        plane = self._take(self.planes.middle().origin_mm if root_mm is None else root_mm, aside_mm=np.inf)
        return self._group(
            "Summary", _region(plane, plane.margin_mark()), hd.sr.FindingSite(codes.SCT.CoronaryArtery), numbers
        )

    def _box(self, position_mm: Point, side_mm: float = _BOX_MM, aside_mm: float = _ASIDE_MM) -> hd.sr.ImageRegion:
        plane = self._take(position_mm, aside_mm)
        return _region(plane, plane.box(position_mm, side_mm))

    def _take(self, position_mm: Point, aside_mm: float) -> Plane:
        """The nearest free slice within reach, or else the nearest of all."""
        distances_mm = self.planes.distances_mm(position_mm)
        by_distance = np.argsort(distances_mm, kind="stable").tolist()
        free = (index for index in by_distance if distances_mm[index] <= aside_mm and index not in self._taken)
        self._taken.append(next(free, by_distance[0]))
        return self.planes.stack[self._taken[-1]]

    def _group(
        self,
        name: str,
        region: hd.sr.ImageRegion,
        site: hd.sr.FindingSite,
        numbers: Sequence[hd.sr.Measurement],
        details: Sequence[hd.sr.ContentItem] = (),
        finding: Code | None = None,
    ) -> Group:
        group = Group(
            hd.sr.TrackingIdentifier(self.header.uid("tracking", name), name),
            referenced_region=region,
            geometric_purpose=codes.SCT.BoundedBy,
            finding_type=finding,
            finding_sites=[site],
            measurements=numbers,
        )
        group[0].ContinuityOfContent = "SEPARATE"
        group[0].ContentSequence.extend(details)
        return group


def _middle(points_mm: Points) -> Point:
    return points_mm[len(points_mm) // 2]


def _ungraded_length(points_mm: Points) -> hd.sr.Measurement:
    return quantities.UNGRADED_LENGTH.item(arc_length(points_mm)[-1])


def _site(segment: Segment, modifier: Code | None = None) -> hd.sr.FindingSite:
    return hd.sr.FindingSite(concepts.SITES[segment], topographical_modifier=modifier)


def _segment_number(segment: Segment) -> hd.sr.ContentItem:
    return text(concepts.SEGMENT_NUMBER, f"{segment:d}")


def _region(plane: Plane, box: Array) -> hd.sr.ImageRegion:
    frames = None if plane.frame_number is None else [plane.frame_number]
    image = hd.sr.SourceImageForRegion(plane.instance.SOPClassUID, plane.instance.SOPInstanceUID, frames)
    return hd.sr.ImageRegion(hd.sr.GraphicTypeValues.POLYLINE, box, image)
