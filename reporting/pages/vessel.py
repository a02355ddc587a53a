"""The vessels' pages. A long or diseased vessel fills one, and branches without a lesion go four to a page."""

from collections.abc import Sequence

from ai_core.findings.analysis import Analysis
from ai_core.findings.tree import MAIN_VESSELS
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import ARROWHEAD, LINE, Box, Canvas, shortened
from reporting.pages.curved import curved_width, draw_curved
from reporting.pages.shading import Window, heat_legend
from reporting.pages.sheet import INNER_WIDTH, MARGIN, Sheet
from reporting.pages.straightened import draw_straightened
from reporting.pages.stretch import Stretch
from reporting.run import RunInfo

_LEGEND_HEIGHT = 2 * LINE + 4
_APART = 20
_MOST_REMARK_LINES = 3
_SHORT_MAIN_MM, _SHORT_BRANCH_MM = 50, 75  # half a page is enough


def vessel_sheets(stretches: Sequence[Stretch], analysis: Analysis, run: RunInfo) -> list[Sheet]:
    """A page has one or two rows, and a row has one vessel or two bare branches."""
    ordered = sorted(stretches, key=lambda x: (0,) if x.name in MAIN_VESSELS else (1, _is_short(x), not x.main))
    bare = [stretch for stretch in ordered if stretch.bare]
    rows = [[stretch] for stretch in ordered if not stretch.bare] + [bare[i : i + 2] for i in range(0, len(bare), 2)]
    pages: list[list[list[Stretch]]] = []
    for row in rows:
        if pages and len(pages[-1]) == 1 and _is_short(pages[-1][0][0]) and _is_short(row[0]):
            pages[-1].append(row)
        else:
            pages.append([row])
    return [_sheet(page, analysis, run) for page in pages]


def _is_short(stretch: Stretch) -> bool:
    return stretch.bare or stretch.length_mm <= (_SHORT_MAIN_MM if stretch.name in MAIN_VESSELS else _SHORT_BRANCH_MM)


def _sheet(rows: list[list[Stretch]], analysis: Analysis, run: RunInfo) -> Sheet:
    stretches, window = [stretch for row in rows for stretch in row], Window.for_lumen(analysis.lumen_hu)
    sheet = Sheet(", ".join(x.name for x in stretches), analysis, run, main=any(x.main for x in stretches))
    height = (sheet.body.height - _LEGEND_HEIGHT) // len(rows)
    for down, row in enumerate(rows):
        width = (INNER_WIDTH + _APART) // len(row)
        for across, stretch in enumerate(row):
            box = Box(MARGIN + across * width, sheet.body.top + down * height, width - _APART, height - 14)
            _draw_vessel(sheet, box, stretch, window, titled=len(stretches) > 1 or stretch.bare)
    _draw_legend(sheet, sheet.body.bottom - _LEGEND_HEIGHT, window, stretches)
    return sheet


def _draw_vessel(canvas: Canvas, box: Box, stretch: Stretch, window: Window, titled: bool) -> None:
    left, top, findings = box.left, box.top, [finding for _, finding in stretch.parts]
    title, said = stretch.name, wording.remarks([*findings, *stretch.lost])
    if titled:
        if stretch.name not in MAIN_VESSELS:  # it has one segment
            title, why = wording.caption(findings[0]), wording.reason(findings[0])
            said = why and f"{wording.capitalised(why)}."
        canvas.fill(box._replace(height=1), style.RULE)
        left, top = canvas.text(left, top + 2, title, style.LARGE) + 20, top + 10
    said = f"{said} {wording.early_end(stretch.reading.ending)}"
    remarks = shortened(said, style.SMALL, box.right - left, _MOST_REMARK_LINES) or [""] * titled
    top = canvas.lines(left, top, remarks, style.SMALL, style.CAUTION if stretch.main else style.MUTED) + 4
    views = box._replace(top=top, height=box.bottom - top)
    edge = draw_straightened(canvas, views, stretch, window, leave=curved_width(stretch, views.height) + _APART)
    draw_curved(canvas, views._replace(width=edge - _APART - views.left), stretch, window)


def _draw_legend(canvas: Canvas, top: int, window: Window, stretches: Sequence[Stretch]) -> None:
    middle = top + LINE // 2
    x = canvas.stenosis_keys(MARGIN, top)
    canvas.hatch(sample := Box(x, middle - 8, 24, 16), style.INK)
    x = canvas.key(x, top, sample.width, "not graded (N/D: non-diagnostic)")
    canvas.arrowhead(x + ARROWHEAD, middle, style.INK)
    x = canvas.key(x, top, ARROWHEAD, "lesion")
    if any(stretch.stents for stretch in stretches):
        canvas.ladder(Box(x, middle - 10, 12, 20))
        x = canvas.key(x, top, 12, "stent")
    canvas.fill(Box(x + 20, middle - 1, 30, 3), style.LUMEN)
    x = canvas.key(x + 20, top, 30, "lumen")
    for dash in range(3):
        canvas.fill(Box(x + 12 * dash, middle - 1, 6, 2), style.INK)
    canvas.key(x, top, 30, "healthy reference. Right axis: mm from the origin")

    top += LINE + 2
    heat = Box(canvas.text(MARGIN, top, "Grad-CAM 0", style.SMALL, style.MUTED) + 8, top + 3, 160, LINE - 6)
    canvas.image.paste(heat_legend(heat[2:]), heat.corners)
    canvas.key(canvas.key(heat.left, top, heat.width + 3, "1"), top, 0, wording.HEAT_NOTICE)
    windows = f"{window} HU" + f", wide {window.wide} HU" * any(stretch.blooms(window) for stretch in stretches)
    canvas.text(MARGIN + INNER_WIDTH, top, windows, style.SMALL, style.MUTED, "right")
