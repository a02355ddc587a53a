"""The TID 1500 report, for machines and for viewers that draw its boxes on the source slices."""

from collections.abc import Iterator, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.findings.analysis import Analysis, Lesion, SegmentFinding, Status
from ai_core.findings.segments import Segment
from ai_core.geometry.arrays import Array
from reporting import wording
from reporting.dicom.header import Header, Series
from reporting.dicom.planes import Plane, SourcePlanes
from reporting.sr import concepts
from reporting.sr.document import MODIFIES, algorithm, coded, container, document, observer, provenance, text

Group = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations

SEGMENT_BOX_MM = 12.0
LESION_BOX_MM = 7.0


def measurement_report(analysis: Analysis, sources: Sequence[Dataset], planes: SourcePlanes, header: Header) -> Dataset:
    """Every group has a box, and there is always one group: OHIF shows a black viewport otherwise."""
    groups = [_lesion_group(number, lesion, planes, header) for number, lesion in enumerate(analysis.lesions, 1)]
    groups += [_segment_group(finding, analysis, planes, header) for finding in analysis.segments if _traced(finding)]
    groups.append(_summary_group(analysis, planes, header))
    root = hd.sr.MeasurementReport(observer(analysis.model), concepts.PROCEDURE, groups)[0]
    root.ContinuityOfContent = "SEPARATE"
    measurements = root.ContentSequence[-1]
    measurements.ContinuityOfContent = "SEPARATE"
    measurements.ContentSequence = hd.sr.ContentSequence([*algorithm(analysis.model), *measurements.ContentSequence])
    evaluations = [*_assessment(analysis), *provenance(header)]
    evaluations += [_untraced_segment(finding) for finding in analysis.segments if not _traced(finding)]
    root.ContentSequence.append(container(concepts.QUALITATIVE_EVALUATIONS, evaluations))
    return document(root, sources, header, Series.MEASUREMENTS)


def _traced(finding: SegmentFinding) -> bool:
    return len(finding.centerline_mm) > 0


def _assessment(analysis: Analysis) -> Iterator[hd.sr.ContentItem]:
    cad_rads = analysis.cad_rads
    yield coded(concepts.ASSESSMENT, concepts.category(analysis))
    if cad_rads.category in concepts.STENOSIS_MODIFIERS:
        yield coded(concepts.STENOSIS_MODIFIER, concepts.STENOSIS_MODIFIERS[cad_rads.category])
    for letters in cad_rads.modifiers:
        yield coded(concepts.MODIFIER, concepts.modifier(letters))
    if cad_rads.plaque_grade:
        yield coded(concepts.PLAQUE_GRADE, concepts.plaque_grade(cad_rads.plaque_grade))
    yield text(concepts.CAD_RADS_TEXT, cad_rads.text)
    yield text(codes.DCM.Impression, wording.impression(analysis))
    if analysis.tree.dominance:
        yield coded(concepts.DOMINANCE, concepts.DOMINANCES[analysis.tree.dominance])
    for note in wording.notes(analysis):
        yield text(codes.DCM.Comment, note)


def _untraced_segment(finding: SegmentFinding) -> hd.sr.ContentItem:
    details = [
        coded(concepts.FINDING_SITE, concepts.SITES[finding.segment], MODIFIES),
        text(concepts.SEGMENT_NUMBER, f"{finding.segment:d}", MODIFIES),
        text(codes.DCM.Comment, wording.segment_result(finding), MODIFIES),
    ]
    return coded(concepts.SEGMENT_STATUS, concepts.STATUSES[finding.status], children=details)


def _lesion_measurements(lesion: Lesion) -> list[hd.sr.Measurement]:
    """An occlusion's far end may not be seen, so it has no length."""
    length = hd.sr.Measurement(concepts.LESION_LENGTH, round(lesion.length_mm, 1), concepts.MM)
    minima = (
        (concepts.LUMEN_DIAMETER, lesion.minimal_diameter_mm, concepts.MM),
        (concepts.LUMEN_AREA, lesion.minimal_area_mm2, concepts.MM2),
    )
    return [
        _stenosis(lesion.stenosis_percent),
        *([length] if lesion.stenosis_percent < 100 else []),
        *(hd.sr.Measurement(name, round(value, 1), unit, derivation=concepts.MINIMUM) for name, value, unit in minima),
        hd.sr.Measurement(concepts.REFERENCE_DIAMETER, round(lesion.reference_diameter_mm, 1), concepts.MM),
        hd.sr.Measurement(
            concepts.OBSTRUCTION_PROBABILITY, round(lesion.obstruction_probability, 2), concepts.NO_UNITS
        ),
    ]


def _lesion_group(number: int, lesion: Lesion, planes: SourcePlanes, header: Header) -> Group:
    plane = planes.nearest(lesion.position_mm)
    return _group(
        header,
        f"Lesion {number}",
        _region(plane, plane.box(lesion.position_mm, LESION_BOX_MM)),
        concepts.SITES[lesion.segment],
        _lesion_measurements(lesion),
        [_segment_number(lesion.segment), coded(concepts.MORPHOLOGY, concepts.PLAQUES[lesion.plaque])],
        concepts.narrowing(lesion.stenosis_percent),
    )


def _segment_group(finding: SegmentFinding, analysis: Analysis, planes: SourcePlanes, header: Header) -> Group:
    """The box is at the segment's worst lesion, or else halfway along it."""
    middle = finding.centerline_mm[len(finding.centerline_mm) // 2]
    position = next((lesion.position_mm for lesion in analysis.lesions if lesion.segment is finding.segment), middle)
    plane = planes.nearest(position)
    details = [_segment_number(finding.segment), coded(concepts.SEGMENT_STATUS, concepts.STATUSES[finding.status])]
    if reason := wording.reason(finding):
        details.append(text(codes.DCM.Comment, reason))
    return _group(
        header,
        f"Segment {finding.segment:d} {finding.segment.label}",
        _region(plane, plane.box(position, SEGMENT_BOX_MM)),
        concepts.SITES[finding.segment],
        [] if finding.stenosis_percent is None else [_stenosis(finding.stenosis_percent)],
        details,
    )


def _summary_group(analysis: Analysis, planes: SourcePlanes, header: Header) -> Group:
    """Its box frames a whole slice, so that it points at nothing."""
    plane = planes.middle() if analysis.tree.root_mm is None else planes.nearest(analysis.tree.root_mm)
    percents = [finding.stenosis_percent for finding in analysis.segments if finding.stenosis_percent is not None]
    unread = sum(finding.status in (Status.NON_DIAGNOSTIC, Status.NOT_FOUND) for finding in analysis.segments)
    measurements = [
        hd.sr.Measurement(concepts.SEGMENTS_GRADED, len(percents), concepts.NO_UNITS),
        hd.sr.Measurement(concepts.SEGMENTS_UNREAD, unread, concepts.NO_UNITS),
    ]
    if analysis.cad_rads.category != "N":  # OHIF shows numbers without the category, and low ones would look normal
        if percents:
            measurements.append(hd.sr.Measurement(concepts.WORST_STENOSIS, int(max(percents)), concepts.PERCENT))
        if analysis.direct_score is not None:
            score = round(float(analysis.direct_score), 1)
            measurements.append(hd.sr.Measurement(concepts.DIRECT_SCORE, score, concepts.NO_UNITS))
    return _group(header, "Summary", _region(plane, plane.outline()), codes.SCT.CoronaryArtery, measurements)


def _stenosis(percent: int) -> hd.sr.Measurement:
    return hd.sr.Measurement(concepts.STENOSIS_PERCENT, int(percent), concepts.PERCENT)


def _segment_number(segment: Segment) -> hd.sr.ContentItem:
    return text(concepts.SEGMENT_NUMBER, f"{segment:d}")


def _region(plane: Plane, box: Array) -> hd.sr.ImageRegion:
    frames = None if plane.frame_number is None else [plane.frame_number]
    image = hd.sr.SourceImageForRegion(plane.instance.SOPClassUID, plane.instance.SOPInstanceUID, frames)
    return hd.sr.ImageRegion(hd.sr.GraphicTypeValues.POLYLINE, box, image)


def _group(
    header: Header,
    name: str,
    region: hd.sr.ImageRegion,
    site: Code,
    measurements: Sequence[hd.sr.Measurement],
    details: Sequence[hd.sr.ContentItem] = (),
    finding: Code | None = None,
) -> Group:
    group = Group(
        hd.sr.TrackingIdentifier(header.uid("tracking", name), name),
        referenced_region=region,
        geometric_purpose=codes.SCT.BoundedBy,
        finding_type=finding,
        finding_sites=[hd.sr.FindingSite(site)],
        measurements=measurements,
    )
    group[0].ContinuityOfContent = "SEPARATE"
    group[0].ContentSequence.extend(details)
    return group
