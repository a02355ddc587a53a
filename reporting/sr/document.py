"""What both reports are made of: content items, the statements they share, and the document around them."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.tag import Tag

from ai_core.findings.model import ModelInfo
from reporting import wording
from reporting.dicom.header import Header, Series, blank_reference
from reporting.dicom.identity import PRODUCT, device_uid, software_version
from reporting.sr import concepts

CONTAINS = hd.sr.RelationshipTypeValues.CONTAINS
MODIFIES = hd.sr.RelationshipTypeValues.HAS_CONCEPT_MOD

_CONTENT = Tag("ContentSequence")
_SR_CLASS_ROOT = "1.2.840.10008.5.1.4.1.1.88."
_CLASSES = {
    "comprehensive": hd.sr.ComprehensiveSR,
    "enhanced": hd.sr.EnhancedSR,
    "comprehensive-3d": hd.sr.Comprehensive3DSR,
}


def text(name: Code, value: str, relationship: hd.sr.RelationshipTypeValues = CONTAINS) -> hd.sr.ContentItem:
    return hd.sr.TextContentItem(name, wording.plain(value), relationship)


def coded(
    name: Code,
    value: Code,
    relationship: hd.sr.RelationshipTypeValues = CONTAINS,
    children: Sequence[hd.sr.ContentItem] = (),
) -> hd.sr.ContentItem:
    item = hd.sr.CodeContentItem(name, value, relationship)
    if children:
        item.ContentSequence = hd.sr.ContentSequence(children)
    return item


def container(
    name: Code, children: Iterable[hd.sr.ContentItem], relationship: hd.sr.RelationshipTypeValues | None = CONTAINS
) -> hd.sr.ContentItem:
    """SEPARATE, since viewers run the values of a CONTINUOUS container together without their names."""
    item = hd.sr.ContainerContentItem(name, is_content_continuous=False, relationship_type=relationship)
    item.ContentSequence = hd.sr.ContentSequence(list(children))
    return item


def observer(model: ModelInfo) -> hd.sr.ObservationContext:
    device = hd.sr.DeviceObserverIdentifyingAttributes(device_uid(model), manufacturer_name=PRODUCT, model_name=PRODUCT)
    return hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device))


def algorithm(model: ModelInfo) -> hd.sr.AlgorithmIdentification:
    """Name and version equal the equipment's model name and software version."""
    weights = wording.plain(f"weights: {model.name}, SHA-256 {model.checksum}")
    return hd.sr.AlgorithmIdentification(PRODUCT, software_version(model), [weights])


def provenance(header: Header) -> list[hd.sr.ContentItem]:
    """The notices, what the run replaces, and the series that it used."""
    said = [(concepts.NOTICE, notice) for notice in wording.notices(header.model)]
    said += [(concepts.RUN, wording.run_notice(header.run)), (codes.DCM.ProcedureDescription, header.run.source_note)]
    return [text(name, value) for name, value in said if value.strip()]


def document(root: Dataset, sources: Sequence[Dataset], header: Header, series: Series) -> Dataset:
    """A complete, preliminary, unverified SR that lists every source as evidence.

    highdicom would copy the content tree, parse it again and search it nine times, so it only sees the bare root.
    """
    first = sources[0]
    blank = blank_reference(first.StudyInstanceUID, first.SeriesInstanceUID, first.SOPInstanceUID, first.SOPClassUID)
    predecessors = [  # only an SR can precede an SR
        blank_reference(*astuple(previous))
        for previous in header.run.replaces
        if previous.sop_class_uid.startswith(_SR_CLASS_ROOT)
    ]
    bare = Dataset(dict(root.items()))
    bare.add_new(_CONTENT, "SQ", [])
    report = _CLASSES[header.run.options.sr_class](
        evidence=[blank, *sources[1:]],
        content=bare,
        is_complete=True,
        previous_versions=predecessors or None,
        coding_schemes=[concepts.private_scheme()],
        **header.arguments(series),
    )
    whole = Dataset(header.finish(report))  # without highdicom's view of the content
    whole.file_meta, whole[_CONTENT] = report.file_meta, root[_CONTENT]
    return whole
