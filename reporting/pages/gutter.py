"""The marks that stand beside a picture of a vessel, so that none covers anatomy. The vessel runs downwards."""

from ai_core.findings.analysis import SegmentFinding
from ai_core.geometry.arrays import Array
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import ARROWHEAD, LINE, Box, Canvas, spread, text_width
from reporting.pages.stretch import Mark, Stretch
from reporting.pages.style import Colour

HEAD_HEIGHT = 2 * LINE + 2  # above the pictures
GAP = ARROWHEAD + 4  # next to the picture, for ticks and arrowheads
_BAR, _LADDER, _LEADER = 11, 12, 16


def bars_width(stretch: Stretch) -> int:
    return _BAR + (_LADDER + 3) * bool(stretch.stents) + GAP


def draw_ticks(canvas: Canvas, picture: Box, stretch: Stretch, ys: Array) -> None:
    """A tick at each segment bound and an arrowhead at each lesion. `ys` has each point's row on the page."""
    for bound in (*(span.start for span, _ in stretch.parts), stretch.stop - 1):
        canvas.fill(Box(picture.left - GAP + 3, round(ys[bound]) - 1, GAP - 3, 2), style.MUTED)
    for mark in reversed(stretch.marks):
        canvas.arrowhead(picture.left - 2, ys[mark.point], mark.colour)


def draw_bars(canvas: Canvas, picture: Box, stretch: Stretch, ys: Array) -> None:
    """The ticks, and left of them each stent's and each segment's extent."""
    left = picture.left - bars_width(stretch)

    def extent(x: int, width: int, first: int, last: int) -> Box:
        return Box(x, round(ys[first]), width, max(round(ys[last]) - round(ys[first]), 2))

    for span, finding in stretch.parts:
        percent = finding.stenosis_percent
        bar = extent(left, _BAR if percent is None else style.band(percent).width, span.start, span.stop - 1)
        canvas.swatch(
            bar._replace(top=bar.top + 1, height=bar.height - 1), style.segment_colour(finding), percent is not None
        )
    for stented in stretch.stents:
        canvas.ladder(extent(left + _BAR + 3, _LADDER, stented.first, stented.last))
    draw_ticks(canvas, picture, stretch, ys)


def draw_names(canvas: Canvas, picture: Box, bottom: int, stretch: Stretch, ys: Array, grades: bool) -> None:
    """Left of the bars, down to `bottom`. When they cannot all fit, the last lesions go without."""
    if stretch.bare:
        return
    names: list[tuple[float, str, Colour]] = [
        (ys[[span.start, span.stop - 1]].mean(), _segment_name(finding, grades), style.INK)
        for span, finding in stretch.parts
    ]
    names += [(ys[[x.first, x.last]].mean(), "stent", style.INK) for x in stretch.stents]
    names += [(ys[mark.point], _lesion_name(mark, grades), style.CAUTION) for mark in stretch.marks]
    names = sorted(names[: (bottom - picture.top) // LINE])
    tops = spread([y for y, _, _ in names], [LINE] * len(names), picture.top, bottom)
    edge = picture.left - bars_width(stretch)
    for (y, name, colour), top in zip(names, tops, strict=True):
        canvas.text(edge - _LEADER, top, name, style.SMALL, colour, "right")
        canvas.draw.line([(edge - _LEADER + 3, top + LINE // 2), (edge - 2, round(y))], style.MUTED)


def names_width(stretch: Stretch, grades: bool) -> int:
    """With the bars. The title of a bare branch says all that its names would."""
    if stretch.bare:
        return bars_width(stretch)
    names = [_segment_name(x, grades) for _, x in stretch.parts] + [_lesion_name(x, grades) for x in stretch.marks]
    return max(text_width(name, style.SMALL) for name in (*names, "stent")) + _LEADER + bars_width(stretch)


def _segment_name(finding: SegmentFinding, grades: bool) -> str:
    return wording.short_caption(finding) if grades else finding.segment.label


def _lesion_name(mark: Mark, grades: bool) -> str:
    return f"#{mark.number}" + f" {mark.lesion.stenosis_percent}%{' HRP' * mark.lesion.high_risk}" * grades
