"""A row of cross-sections: each lesion beside its reference, or each segment's middle when there is no lesion."""

from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import Box, Canvas, line_height
from reporting.pages.shading import Window
from reporting.pages.stretch import Mark, Stretch

_SIDE = 140
_PAIR_WIDTH = 2 * _SIDE + 28
_LINE = line_height(style.SMALL)
_ROW_HEIGHT = _LINE + _SIDE + 2 * _LINE + 12
_PAIRS_PER_ROW = 4


def sections_height(stretch: Stretch) -> int:
    return _LINE + 4 + _ROW_HEIGHT * max(1, -(-len(stretch.marks) // _PAIRS_PER_ROW))


def draw_sections(canvas: Canvas, left: int, top: int, stretch: Stretch, window: Window) -> None:
    where = "at each lesion and its reference" if stretch.marks else "halfway along each segment"
    heading = f"Cross-sections {where}, {MPR_WIDTH * MPR_MM:.0f} mm wide."
    canvas.text(left, top, heading, style.SMALL, style.MUTED)
    top += _LINE + 4
    for i, mark in enumerate(sorted(stretch.marks, key=lambda mark: mark.point)):
        row, column = divmod(i, _PAIRS_PER_ROW)
        _draw_pair(canvas, left + column * _PAIR_WIDTH, top + row * _ROW_HEIGHT, mark, stretch, window)
    if not stretch.marks:
        for i, (span, finding) in enumerate(stretch.parts):
            x = left + i * (_SIDE + 14)
            canvas.text(x, top, finding.segment.label, style.SMALL)
            measured = finding.stenosis_percent is not None
            caption = None if measured else wording.grade(finding)
            _draw_section(canvas, x, top + _LINE, (span.start + span.stop) // 2, stretch, window, "at", caption)


def _draw_pair(canvas: Canvas, left: int, top: int, mark: Mark, stretch: Stretch, window: Window) -> None:
    lesion = mark.lesion
    title = f"#{mark.number} {lesion.segment.label} {lesion.stenosis_percent}%, {wording.PLAQUE[lesion.plaque]}"
    canvas.text(left, top, title, style.SMALL)
    _draw_section(canvas, left, top + _LINE, mark.point, stretch, window, "lesion at")
    beside = left + _SIDE + 4
    if (reference := stretch.reference_point(mark)) is not None:
        _draw_section(canvas, beside, top + _LINE, reference, stretch, window, "ref. at")
    else:
        canvas.fill(Box(beside, top + _LINE + 2, _SIDE, _SIDE), style.PANEL)
        canvas.text(beside + _SIDE / 2, top + _LINE + _SIDE / 2 - 10, "no reference", style.SMALL, align="centre")


def _draw_section(
    canvas: Canvas,
    left: int,
    top: int,
    point: int,
    stretch: Stretch,
    window: Window,
    role: str,
    caption: str | None = None,
) -> None:
    """The caption is the lumen's diameter unless another is given."""
    reading = stretch.reading
    canvas.image.paste(window.picture(reading.view.sections[point], (_SIDE, _SIDE)), (left, top + 2))
    lines = [
        f"{role} {(point - stretch.origin) * MPR_MM:.0f} mm",
        caption or f"lumen {reading.lumen_diameter_mm[point]:.1f} mm",
    ]
    canvas.lines(left, top + _SIDE + 4, lines, style.SMALL, style.MUTED)
