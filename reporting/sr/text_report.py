"""The report as plain text, for people. OHIF prints it whole, whereas it hides the category of a TID 1500 report."""

from collections.abc import Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes

from ai_core.findings.analysis import Analysis
from reporting import wording
from reporting.dicom.header import Header, Series
from reporting.sr import concepts
from reporting.sr.document import algorithm, container, document, observer, provenance, text


def text_report(analysis: Analysis, sources: Sequence[Dataset], header: Header) -> Dataset:
    impressions = [text(codes.DCM.Impression, wording.impression(analysis))]
    impressions += [text(codes.DCM.Comment, said) for said in (*wording.notes(analysis), *wording.qualifiers(analysis))]
    findings = [
        text(codes.DCM.Finding, f"Lesion {number}, {wording.lesion_result(lesion)}")
        for number, lesion in enumerate(analysis.lesions, 1)
    ]
    findings += [
        text(concepts.segment_heading(finding.segment), wording.segment_result(finding))
        for finding in analysis.segments
    ]
    content = [
        *hd.sr.LanguageOfContentItemAndDescendants(concepts.LANGUAGE),
        *observer(analysis.model),
        *algorithm(analysis.model),
        container(codes.LN.Impressions, [*impressions, *provenance(header)]),
        container(codes.LN.Findings, findings),
    ]
    root = container(codes.LN.DiagnosticImagingReport, content, relationship=None)
    return document(root, sources, header, Series.TEXT_REPORT)
