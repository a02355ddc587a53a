# mypy: disable-error-code="import-untyped"
"""The report on A4 paper: its text, then the main pages as pictures. Equal content gives equal bytes."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from xml.sax.saxutils import escape

from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas

from ai_core.findings.analysis import Analysis
from reporting import outline, wording
from reporting.pages.sheet import Page
from reporting.pdf_fonts import in_fonts
from reporting.run import RunInfo

rl_config.useA85 = False  # it would make each picture a quarter larger

_TITLE = "Coronary CT angiography report"
_MARGIN, _FOOT, _LABEL_WIDTH = 42, 24, 150  # points
_BODY = ParagraphStyle("body", fontSize=9, leading=12, spaceAfter=1)
_LABELLED = ParagraphStyle(
    "labelled", _BODY, leftIndent=_LABEL_WIDTH, bulletFontName="Helvetica-Bold", bulletFontSize=9
)
_IMPRESSION = ParagraphStyle("impression", fontName="Helvetica-Bold", fontSize=11, leading=15)
_HEADING = ParagraphStyle("heading", _IMPRESSION, textColor="#24507f", spaceBefore=9, keepWithNext=True)
_LARGE = ParagraphStyle("large", _IMPRESSION, fontSize=15, leading=20)
_HANGING = ParagraphStyle("hanging", _BODY, leftIndent=14, firstLineIndent=-14)
_UNLABELLED = dict.fromkeys(("Comment", "Notice", "Run", "Finding", "Recommendation"), _HANGING)
_UNLABELLED["Impression"] = _IMPRESSION
_LONGEST_PATIENT_LINE = 600  # characters
_JPEG_QUALITY = 80


class _Numbered(Canvas):
    """The count of sheets is known only at the end, so each sheet refers to a form that is then filled in."""

    def showPage(self) -> None:
        self.doForm(f"number{self.getPageNumber()}")
        super().showPage()

    def save(self) -> None:
        count = self.getPageNumber() - 1
        for number in range(1, count + 1):
            self.beginForm(f"number{number}")
            self.setFont("Helvetica", 8)
            self.drawRightString(A4[0] - _MARGIN, _FOOT, f"Sheet {number} of {count}")
            self.endForm()
        super().save()


def report_pdf(analysis: Analysis, run: RunInfo, pages: Sequence[Page], patient_line: str = "") -> bytes:
    """`patient_line` heads every sheet, since paper leaves the PACS."""
    head = platypus.Paragraph(in_fonts(patient_line[:_LONGEST_PATIENT_LINE]), _BODY)
    head_height = head.wrap(A4[0] - 2 * _MARGIN, A4[1])[1]

    def decorate(canvas: Canvas, document: platypus.BaseDocTemplate) -> None:
        head.drawOn(canvas, _MARGIN, document.pageTemplate.pagesize[1] - _MARGIN + 12 - head_height)
        canvas.setFont("Helvetica", 8)
        canvas.drawString(_MARGIN, _FOOT, f"{analysis.cad_rads.text}. {wording.RESEARCH_NOTICE}")
        canvas.setDateFormatter(lambda *_: f"D:{run.created:%Y%m%d%H%M%S}")

    def template(name: str, size: tuple[float, float]) -> platypus.PageTemplate:
        frame = platypus.Frame(_MARGIN, _MARGIN, size[0] - 2 * _MARGIN, size[1] - 2 * _MARGIN - head_height, 0, 0, 0, 0)
        return platypus.PageTemplate(name, [frame], decorate, pagesize=size)

    story = [*_text(analysis, run), platypus.NextPageTemplate("picture")]
    for page in (page for page in pages if page.main):
        page.image.save(jpeg := BytesIO(), "JPEG", quality=_JPEG_QUALITY, subsampling=0)
        room = (A4[1] - 2 * _MARGIN, A4[0] - 2 * _MARGIN - head_height)
        story += [platypus.PageBreak(), platypus.Image(jpeg, *room, kind="proportional", hAlign="LEFT")]
    templates = [template("text", A4), template("picture", landscape(A4))]
    about = {"title": _TITLE, "author": "", "subject": "", "creator": wording.maker(analysis.model), "lang": "en"}
    document = platypus.BaseDocTemplate(file := BytesIO(), pageTemplates=templates, invariant=True, **about)
    document.build(story, canvasmaker=_Numbered)
    return file.getvalue()


def _text(analysis: Analysis, run: RunInfo) -> Iterator[platypus.Paragraph]:
    yield platypus.Paragraph(_TITLE, _LARGE)
    yield platypus.Paragraph(escape(f"{run.created:%Y-%m-%d %H:%M}. {wording.maker(analysis.model)}"), _BODY)
    for section in outline.sections(analysis, run):
        yield platypus.Paragraph(section.title, _HEADING)
        for label, text in section.entries:
            if label in _UNLABELLED:
                yield platypus.Paragraph(escape(text), _UNLABELLED[label])
            else:
                yield platypus.Paragraph(escape(text), _LABELLED, bulletText=label)
