"""The printable report as an Encapsulated PDF object."""

from collections.abc import Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import EncapsulatedPDFStorage

from ai_core.findings.analysis import Analysis
from reporting.dicom.header import Header, Series
from reporting.dicom.planes import Plane
from reporting.pages.sheet import Page
from reporting.pdf import report_pdf
from reporting.pdf_fonts import printable

_PATIENT_LINE = {
    "PatientName": "Patient",
    "PatientID": "ID",
    "PatientBirthDate": "born",
    "AccessionNumber": "accession",
    "StudyDate": "study of",
}


def encapsulated_pdf(analysis: Analysis, pages: Sequence[Page], evidence: Sequence[Dataset], header: Header) -> Dataset:
    arguments = header.arguments(Series.PDF)
    equipment = arguments.pop("contributing_equipment")
    result = hd.SOPClass(
        header.source.StudyInstanceUID, sop_class_uid=EncapsulatedPDFStorage, modality="DOC", **arguments
    )
    result.ContributingEquipmentSequence = equipment
    header.finish(result)
    content = report_pdf(analysis, header.run, pages, _patient_line(result))
    result.EncapsulatedDocument = content + b"\0" * (len(content) % 2)
    result.EncapsulatedDocumentLength, result.MIMETypeOfEncapsulatedDocument = len(content), "application/pdf"
    result.DocumentTitle = result.SeriesDescription
    result.ConceptNameCodeSequence = [hd.sr.CodedConcept.from_code(codes.LN.DiagnosticImagingReport)]
    result.SourceInstanceSequence = [Plane(source, None).reference() for source in evidence]
    result.ConversionType, result.VerificationFlag, result.AcquisitionDateTime = "WSD", "UNVERIFIED", None
    result.BurnedInAnnotation = "YES"  # the sheets name the patient
    return result


def _patient_line(result: Dataset) -> str:
    """A name is given in each of its forms that the PDF's fonts can print; the header has them all."""
    parts = []
    for keyword, label in _PATIENT_LINE.items():
        value = str(result.get(keyword) or "")
        if keyword == "PatientName":
            forms = (" ".join(form.replace("^", " ").split()) for form in value.split("="))
            value = " / ".join(form for form in forms if form and printable(form))
        elif keyword.endswith("Date") and len(value) == 8:
            value = f"{value[:4]}-{value[4:6]}-{value[6:]}"
        parts += [f"{label} {value}"] * bool(value)
    return ", ".join(parts)
