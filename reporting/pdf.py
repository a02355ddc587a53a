"""The report on A4 paper: its text, then the main pages as pictures."""

from collections.abc import Sequence

from ai_core.findings.analysis import Analysis
from reporting import outline, wording
from reporting.pages.canvas import wrapped
from reporting.pages.sheet import Page
from reporting.pdf_file import PdfPage, encoded
from reporting.run import RunInfo

_TITLE = "Coronary CT angiography report"
_SHORT, _LONG, _MARGIN = 595, 842, 42  # points
_SMALL, _BODY, _HEADING, _LARGE = 8, 9, 11, 15
_LEADING = 1.35
_LABEL_WIDTH = 145
_SAID_BY_HEADING = ("Impression", "Comment", "Notice", "Run", "Finding", "Recommendation")
_MOST_PATIENT_LINES = 6


def report_pdf(analysis: Analysis, run: RunInfo, pages: Sequence[Page], patient_line: str = "") -> bytes:
    """`patient_line` heads every sheet, since paper leaves the PACS."""
    paper = _Paper(patient_line)
    paper.write(_TITLE, _LARGE, bold=True)
    paper.write(f"{run.created:%Y-%m-%d %H:%M}. {wording.maker(analysis.model)}", _SMALL)
    for section in outline.sections(analysis, run):
        paper.heading(section.title)
        for label, text in section.entries:
            if label == "Impression":
                paper.write(text, _HEADING, bold=True)
            else:
                paper.write(text, _BODY, label="" if label in _SAID_BY_HEADING else label)
    for page in (page for page in pages if page.main):
        paper.turn(_LONG, _SHORT)
        paper.sheets[-1].picture(_MARGIN, paper.top, paper.bottom - paper.top, page.image)
    for number, sheet in enumerate(paper.sheets, 1):
        foot = f"{analysis.cad_rads.text}. {wording.RESEARCH_NOTICE} Page {number} of {len(paper.sheets)}."
        sheet.text(_MARGIN, sheet.height - 24, foot, _SMALL)
    return encoded(paper.sheets, _TITLE)


def _lines(text: str, size: int, width: int) -> list[str]:
    """Measured in the pages' font, with room for Helvetica to be wider."""
    return wrapped(text, 4 * size, round(4 * 0.93 * width))


class _Paper:
    def __init__(self, patient_line: str) -> None:
        self._head = _lines(patient_line, _BODY, _SHORT - 2 * _MARGIN)[:_MOST_PATIENT_LINES]
        self.sheets: list[PdfPage] = []
        self.turn(_SHORT, _LONG)

    def turn(self, width: int, height: int) -> None:
        self.sheets.append(PdfPage(width, height))
        self.top, self.bottom = 24.0, height - _MARGIN
        for line in self._head:
            self._line(_MARGIN, line, _BODY)
        self.top += 8

    def heading(self, title: str) -> None:
        self._keep(5 * _LEADING * _BODY)
        self.top += 7
        self._line(_MARGIN, title, _HEADING, bold=True)
        self.sheets[-1].rule(_MARGIN, self.top, _SHORT - 2 * _MARGIN)
        self.top += 3

    def write(self, text: str, size: int, bold: bool = False, label: str = "") -> None:
        left = _MARGIN + _LABEL_WIDTH * bool(label)
        for number, line in enumerate(_lines(text, size + bold, _SHORT - _MARGIN - left)):
            self._keep(_LEADING * size)
            if label and not number:
                self.sheets[-1].text(_MARGIN, self.top + size, label, size, bold=True)
            self._line(left, line, size, bold)
        self.top += 1

    def _keep(self, height: float) -> None:
        if self.top + height > self.bottom:
            self.turn(_SHORT, _LONG)

    def _line(self, left: int, text: str, size: int, bold: bool = False) -> None:
        self.sheets[-1].text(left, self.top + size, text, size, bold)
        self.top += _LEADING * size
