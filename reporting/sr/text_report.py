"""The report as plain text, for people. OHIF prints it whole, whereas it hides the category of a TID 1500 report."""

import re
from collections.abc import Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.findings.analysis import Analysis
from ai_core.findings.segments import Segment
from reporting import outline
from reporting.dicom.header import Header, Series
from reporting.sr import concepts
from reporting.sr.document import algorithm, container, document, observer, text

_STANDARD = (
    *(codes.LN.Impressions, codes.LN.Findings, codes.LN.Summary, codes.LN.Recommendations),
    *(codes.DCM.Impression, codes.DCM.Comment, codes.DCM.Recommendation),
)
_CODES = {code.meaning: code for code in (*_STANDARD, concepts.NOTICE, concepts.RUN, concepts.DOMINANCE)} | {
    heading: Code(f"SCCT{segment:d}", concepts.PRIVATE_SCHEME, heading)
    for segment in Segment
    for heading in [outline.segment_heading(segment)]
}


def text_report(analysis: Analysis, sources: Sequence[Dataset], header: Header) -> Dataset:
    content = [
        *hd.sr.LanguageOfContentItemAndDescendants(concepts.LANGUAGE),
        *observer(analysis.model),
        *algorithm(analysis.model),
        *(
            container(_code(section.title), [text(_code(label), said) for label, said in section.entries])
            for section in outline.sections(analysis, header.run)
        ),
    ]
    root = container(codes.LN.DiagnosticImagingReport, content, relationship=None)
    return document(root, sources, header, Series.TEXT_REPORT)


def _code(heading: str) -> Code:
    """Viewers print a code's meaning, so a heading that has no code in those words gets a private one."""
    return _CODES.get(heading) or Code(
        f"H-{re.sub('[^A-Z0-9]', '', heading.upper())[:14]}", concepts.PRIVATE_SCHEME, heading
    )
