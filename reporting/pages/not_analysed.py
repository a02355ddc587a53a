"""The page that stands in for a report when a CCTA was refused or its analysis failed."""

from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import Box, shortened, wrapped
from reporting.pages.sheet import INNER_WIDTH, MARGIN, Page, Sheet
from reporting.run import RunInfo

_TITLE = "Not analysed"
_MOST_LINES = 12


def not_analysed_page(reason: str, run: RunInfo) -> Page:
    why = shortened(f"Reason: {wording.plain(reason) or 'none was recorded.'}", style.TITLE, INNER_WIDTH, _MOST_LINES)
    sheet = Sheet("Coronary CTA", None, run)
    top = sheet.body.top + 60
    sheet.hatch(Box(MARGIN, top, INNER_WIDTH, 16), style.INK)
    top = sheet.lines(MARGIN, top + 40, [_TITLE], style.HEADLINE)
    top = sheet.lines(MARGIN, top + 16, why, style.TITLE)
    advice = wrapped(wording.NOT_ANALYSED_NOTICE, style.LARGE, INNER_WIDTH)
    top = sheet.lines(MARGIN, top + 30, advice, style.LARGE, style.CAUTION)
    sheet.hatch(Box(MARGIN, top + 36, INNER_WIDTH, 16), style.INK)
    return sheet.page(1, 1)
