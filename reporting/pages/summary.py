"""The first page: the category, what qualifies it, the tree and all 18 segments."""

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import Box, Canvas, line_height, text_width, wrapped
from reporting.pages.sheet import INNER_WIDTH, MARGIN, Page, Sheet
from reporting.pages.tree_map import draw_tree
from reporting.run import RunInfo

_TREE_WIDTH = 580
_TABLE_LEFT = MARGIN + _TREE_WIDTH + 20
_TABLE_WIDTH = MARGIN + INNER_WIDTH - _TABLE_LEFT
_NAME_X, _SWATCH_X, _GRADE_X, _REMARK_X = 38, 114, 150, 306  # from the table's left edge
_ROW_HEIGHT = 36
_LEGEND_HEIGHT = 40
_INDENT = 26


def summary_page(analysis: Analysis, run: RunInfo) -> Page:
    meaning = wording.meaning(analysis)
    paragraphs = [
        (wrapped(text, size, INNER_WIDTH - _INDENT), size, colour)
        for text, size, colour in (
            (meaning[0].upper() + meaning[1:], style.TITLE, style.INK),
            (" ".join(wording.qualifiers(analysis)), style.BODY, style.MUTED),
            *((note, style.BODY, style.CAUTION) for note in wording.notes(analysis)),
        )
    ]
    verdict_height = line_height(style.HEADLINE) + sum(len(x) * line_height(size) + 6 for x, size, _ in paragraphs)
    remarks = [wrapped(_remark(f, analysis), style.SMALL, _TABLE_WIDTH - _REMARK_X) for f in analysis.segments]
    table_height = _ROW_HEIGHT + sum(map(_row_height, remarks))
    sheet = Sheet("Coronary CTA: summary", analysis, run, verdict_height + 20 + table_height + _LEGEND_HEIGHT)

    _draw_category_bar(sheet, Box(MARGIN, sheet.body.top + 8, 12, verdict_height - 12), analysis)
    top = sheet.lines(MARGIN + _INDENT, sheet.body.top, [analysis.cad_rads.text], style.HEADLINE)
    for lines, size, colour in paragraphs:
        top = sheet.lines(MARGIN + _INDENT, top, lines, size, colour) + 6
    top += 20
    bottom = sheet.body.bottom - _LEGEND_HEIGHT
    draw_tree(sheet, Box(MARGIN, top, _TREE_WIDTH, bottom - top), analysis)
    _draw_table(sheet, top, analysis, remarks)
    _draw_legend(sheet, bottom + 14)
    return sheet.page(1, "summary")


def _draw_category_bar(canvas: Canvas, box: Box, analysis: Analysis) -> None:
    colour = style.CATEGORY_COLOURS.get(analysis.cad_rads.category)
    canvas.swatch(box, colour or style.INK, graded=colour is not None)


def _remark(finding: SegmentFinding, analysis: Analysis) -> str:
    plaques = dict.fromkeys(wording.PLAQUE[x.plaque] for x in analysis.lesions if x.segment is finding.segment)
    return "; ".join(filter(None, [f"{' and '.join(plaques)} plaque" if plaques else "", wording.reason(finding)]))


def _row_height(remark: list[str]) -> int:
    return _ROW_HEIGHT + max(len(remark) - 1, 0) * line_height(style.SMALL)


def _draw_table(canvas: Canvas, top: int, analysis: Analysis, remarks: list[list[str]]) -> None:
    left = _TABLE_LEFT
    for x, heading in ((0, "Segment"), (_GRADE_X, "Stenosis"), (_REMARK_X, "Plaque, doubt, or why not graded")):
        canvas.text(left + x, top + 5, heading, style.SMALL, style.MUTED)
    top += _ROW_HEIGHT
    for finding, remark in zip(analysis.segments, remarks, strict=True):
        graded = finding.status is Status.GRADED
        colour = style.segment_colour(finding)
        ink = style.INK if graded else colour
        canvas.fill(Box(left, top, _TABLE_WIDTH, 1), style.RULE)
        canvas.text(left + 24, top + 7, f"{finding.segment:d}", style.SMALL, style.MUTED, "right")
        canvas.text(left + _NAME_X, top + 4, finding.segment.label, colour=ink)
        if finding.status is not Status.ABSENT:
            canvas.swatch(Box(left + _SWATCH_X, top + 8, 26, 19), colour, graded)
        canvas.text(left + _GRADE_X, top + 4, wording.grade(finding), colour=ink)
        canvas.lines(
            left + _REMARK_X, top + 7, remark, style.SMALL, style.CAUTION if wording.in_doubt(finding) else ink
        )
        top += _row_height(remark)


def _draw_legend(canvas: Canvas, top: int) -> None:
    x = canvas.text(MARGIN, top, "Diameter stenosis:", style.SMALL, style.MUTED) + 18
    entries = [(label, colour, True) for _, label, colour in style.STENOSIS_BANDS]
    for label, colour, graded in (*entries, ("not graded (dashed in the tree)", style.INK, False)):
        canvas.swatch(Box(x, top + 2, 26, 19), colour, graded)
        canvas.text(x + 34, top, label, style.SMALL)
        x += 34 + text_width(label, style.SMALL) + 26
