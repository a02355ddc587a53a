"""The first page: the category, what qualifies it, the tree, all 18 segments and the figures of the whole heart."""

from dataclasses import replace

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT, category_of
from reporting import outline, wording
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas, line_height, shortened, wrapped
from reporting.pages.sheet import INNER_WIDTH, MARGIN, Column, Sheet
from reporting.pages.tree_map import draw_tree
from reporting.run import RunInfo

_TREE_WIDTH, _TABLE_WIDTH, _GAP = 520, 650, 16
_FACTS_LEFT = MARGIN + _TREE_WIDTH + _TABLE_WIDTH + 2 * _GAP
_LEAST_TREE_HEIGHT = 460
_NAME_X, _METER_X, _GRADE_X, _REMARK_X = 34, 108, 162, 306  # from the table's left edge
_HEADINGS = ((0, "Segment"), (_GRADE_X, "Stenosis"), (_REMARK_X, "Plaque, doubt, or why not graded"))
_ROW_HEIGHTS = range(42, 26, -1)
_MOST_LINES = 8  # of a remark
_INDENT = 26


def summary_sheets(analysis: Analysis, run: RunInfo) -> list[Sheet]:
    page = Column("Coronary CTA: summary", analysis, run)
    verdict = replace(page, left=MARGIN + _INDENT, width=_FACTS_LEFT - _GAP - MARGIN - _INDENT)
    _write_verdict(verdict, analysis)
    tree = replace(verdict, left=MARGIN, width=_TREE_WIDTH, top=verdict.top + 14)
    tree.keep(_LEAST_TREE_HEIGHT)
    table = replace(tree, left=MARGIN + _TREE_WIDTH + _GAP, width=_TABLE_WIDTH)
    draw_tree(tree.sheet, tree.take(tree.room), analysis)
    _write_table(table, analysis)
    _write_facts(replace(page, left=_FACTS_LEFT + 14, width=MARGIN + INNER_WIDTH - _FACTS_LEFT - 14), analysis)
    return page.sheets


def _write_verdict(column: Column, analysis: Analysis) -> None:
    first = column.sheet
    column.write(analysis.cad_rads.text, style.HEADLINE, bold=True)
    column.write(wording.capitalised(wording.meaning(analysis)), style.TITLE)
    column.top += 4
    column.write(wording.obstructions(analysis))
    column.write(" ".join(wording.qualifiers(analysis)), colour=style.MUTED)
    for note in wording.notes(analysis):
        column.write(note, colour=style.CAUTION)
    for advice in wording.advice(analysis):
        column.write(advice)
    bottom = column.top if column.sheet is first else first.body.bottom
    colour = style.CATEGORY_COLOURS.get(analysis.cad_rads.category)
    first.swatch(Box(MARGIN, first.body.top + 8, 12, bottom - first.body.top - 8), colour or style.INK, bool(colour))


def _write_facts(column: Column, analysis: Analysis) -> None:
    first = column.sheet
    first.fill(Box(_FACTS_LEFT, first.body.top, 1, first.body.height), style.RULE)
    amounts = outline.amounts(analysis)
    others = [*outline.circumstances(analysis, column.run), outline.not_assessed(), *outline.second_opinion(analysis)]
    cards = [_card(fact, style.LARGE) for fact in amounts] + [_card(fact, style.BODY) for fact in others]
    heights = [sum(len(wrapped(text, size, column.width)) * line_height(size) for text, size, *_ in x) for x in cards]
    gap = min(max((column.room - sum(heights)) // len(cards), 4), 28)
    for card, height in zip(cards, heights, strict=True):
        column.keep(height)
        for paragraph in card:
            column.write(*paragraph)
        column.top += gap


def _card(fact: outline.Fact, size: int) -> list[tuple[str, int, style.Colour, bool]]:
    return [
        (fact.label, style.SMALL, style.MUTED, False),
        (wording.capitalised(fact.value), size, style.CAUTION if fact.warns else style.INK, True),
        (fact.detail, style.SMALL, style.INK, False),
    ]


def _remark(finding: SegmentFinding, analysis: Analysis) -> str:
    lesions = [lesion for lesion in analysis.lesions if lesion.segment is finding.segment]
    plaques = dict.fromkeys(wording.PLAQUE[lesion.plaque] for lesion in lesions if not lesion.in_stent)
    stented = any(finding.segment in stent.segments for stent in analysis.stents)
    parts = (
        "occluded" * (finding.stenosis_percent == 100),
        "stent" * stented,
        f"{' and '.join(plaques)} plaque" * bool(plaques),
        "plaque" * (finding.shows_disease and not plaques and not stented),
        "high-risk" * any(lesion.high_risk for lesion in lesions),
        wording.reason(finding),
    )
    return "; ".join(filter(None, parts))


def _write_table(column: Column, analysis: Analysis) -> None:
    remarks = [_remark(finding, analysis) for finding in analysis.segments]
    wraps = [shortened(remark, style.SMALL, _TABLE_WIDTH - _REMARK_X, _MOST_LINES) or [""] for remark in remarks]
    spare = column.room - LINE * sum(len(lines) - 1 for lines in wraps)
    height = next((each for each in _ROW_HEIGHTS if each * (len(wraps) + 1) <= spare), _ROW_HEIGHTS[-1])
    headed = None
    for finding, lines in zip(analysis.segments, wraps, strict=True):
        column.keep(height + LINE * (len(lines) - 1))
        if column.sheet is not headed:
            head, headed = column.take(height), column.sheet
            for x, heading in _HEADINGS:
                headed.text(head.left + x, head.bottom - LINE - 4, heading, style.SMALL, style.MUTED)
        row = column.take(height + LINE * (len(lines) - 1))
        column.sheet.fill(row._replace(height=1), style.RULE)
        _draw_row(column.sheet, row.left, row.top + (height - LINE) // 2, finding, lines)


def _draw_row(canvas: Canvas, left: int, top: int, finding: SegmentFinding, remark: list[str]) -> None:
    colour, percent = style.segment_colour(finding), finding.stenosis_percent
    ink, obstructed = colour if percent is None else style.INK, (percent or 0) >= OBSTRUCTIVE_PERCENT
    canvas.text(left + 24, top, f"{finding.segment:d}", style.SMALL, style.MUTED, "right")
    canvas.text(left + _NAME_X, top - 3, finding.segment.label, colour=ink, bold=obstructed)
    if finding.status is not Status.ABSENT:
        width = 44 if percent is None else 8 + 9 * min(category_of(percent), 4)
        canvas.swatch(Box(left + _METER_X, top + 3, width, 17), colour, percent is not None)
    size = style.SMALL if percent is None else style.BODY
    canvas.text(left + _GRADE_X, top + style.SMALL - size, wording.flagged_grade(finding), size, ink, bold=obstructed)
    canvas.lines(left + _REMARK_X, top, remark, style.SMALL, style.CAUTION if wording.in_doubt(finding) else ink)
