"""The lumen as a DICOM segmentation on the source slices, with a segment for each SCCT segment that was traced."""

from colorsys import hsv_to_rgb
from dataclasses import replace

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from ai_core.geometry.arrays import Array
from reporting import wording
from reporting.dicom.header import Header, Series, blank_reference
from reporting.dicom.identity import PRODUCT, VERSION, device_uid
from reporting.dicom.lumen import paint_segments
from reporting.dicom.planes import Plane, SourcePlanes
from reporting.sr.concepts import SITES

_LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")
_GREY = (0.6, 0.6, 0.6)


def segmentation(analysis: Analysis, planes: SourcePlanes, header: Header) -> Dataset | None:
    """None when nothing was traced."""
    labels = paint_segments(analysis, planes)
    painted = set(np.concatenate([image[image > 0] for image in labels]).tolist())
    findings = [finding for finding in analysis.segments if finding.segment in painted]
    if not findings:
        return None
    renumbered = np.zeros(256, np.uint8)  # a binary segmentation counts its segments from 1, without gaps
    renumbered[[finding.segment for finding in findings]] = range(1, len(findings) + 1)
    for image in labels:
        image[image > 0] = renumbered[image[image > 0]]

    step_mm = float(np.median(np.diff(planes.heights_mm))) if len(planes.stack) > 1 else 1.0
    stand_ins = [_stand_in(plane, number, step_mm, header) for number, plane in enumerate(planes.stack)]
    result = hd.seg.Segmentation(
        stand_ins,
        labels,
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(number, finding) for number, finding in enumerate(findings, 1)],
        device_serial_number=device_uid(header.model),
        content_label="CORONARY_LUMEN",
        content_description="Round lumen of graded segments, centerline of the others",
        **header.arguments(Series.SEGMENTATION),
    )
    _refer_to_sources(result, {each.SOPInstanceUID: plane for each, plane in zip(stand_ins, planes.stack, strict=True)})
    for item in (*result.DimensionOrganizationSequence, *result.DimensionIndexSequence):
        item.DimensionOrganizationUID = header.uid("dimensions")
    result.BodyPartExamined, result.ImageComments = "HEART", header.comments
    return header.finish(result)


def _description(number: int, finding: SegmentFinding) -> hd.seg.SegmentDescription:
    name = f"{finding.segment:d} {wording.caption(finding)}"
    if finding.status is Status.GRADED:
        label, category, kind = name, codes.SCT.AnatomicalStructure, codes.SCT.LumenOfArtery
        rgb = hsv_to_rgb(finding.segment * 0.382 % 1, 0.7, 1)  # neighbours lie far apart in hue
    else:
        label, category, kind = f"{name}, centerline only", codes.SCT.SpatialAndRelationalConcept, codes.DCM.Centerline
        rgb = _GREY
    return hd.seg.SegmentDescription(
        number,
        label,
        category,
        kind,
        hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, VERSION),
        anatomic_regions=[SITES[finding.segment]],
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in rgb)),
    )


def _stand_in(plane: Plane, number: int, step_mm: float, header: Header) -> Dataset:
    """The plane as a classic slice. highdicom takes neither some frames of an instance nor several such instances."""
    source = plane.instance
    image = blank_reference(
        source.StudyInstanceUID, source.SeriesInstanceUID, header.uid("plane", str(number)), CTImageStorage
    )
    image.Modality, image.Rows, image.Columns = "CT", source.Rows, source.Columns
    image.FrameOfReferenceUID = header.source.get("FrameOfReferenceUID") or header.uid("frame of reference")
    image.update({source[keyword].tag: source[keyword] for keyword in _LOSSY if source.get(keyword)})
    image.ImagePositionPatient = _decimals(plane.origin_mm)
    image.ImageOrientationPatient, image.PixelSpacing = _decimals(plane.directions), _decimals(plane.spacing_mm[::-1])
    image.SliceThickness = image.SpacingBetweenSlices = format_number_as_ds(round(step_mm, 6))
    return image


def _decimals(values: Array) -> list[str]:
    return list(map(format_number_as_ds, values.ravel().tolist()))


def _refer_to_sources(result: Dataset, planes: dict[str, Plane]) -> None:
    """Put the real images in the place of their stand-ins, whose UIDs are the keys of `planes`."""
    for frame in result.PerFrameFunctionalGroupsSequence:
        (image,) = frame.DerivationImageSequence[0].SourceImageSequence
        if plane := planes.get(image.ReferencedSOPInstanceUID):  # the frames on one plane share their item
            image.update(plane.reference())
    instances = {plane.instance.SOPInstanceUID: replace(plane, frame_number=None) for plane in planes.values()}
    result.SourceImageSequence = [each.reference() for each in instances.values()]
    result.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [each.reference() for each in instances.values()]
