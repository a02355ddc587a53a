"""A vessel's straightened views, plain and under Grad-CAM, and its lumen profile, all on one vertical axis."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ai_core.findings.analysis import Status
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH
from reporting.pages import gutter, style
from reporting.pages.canvas import LINE, Box, Canvas
from reporting.pages.shading import Window, with_heat
from reporting.pages.stretch import Stretch

_MAX_PX_PER_MM = 8.0
_MOST_OF_WIDTH = 0.1  # for one view
_LEAST_PITCH = 82
_AXIS_WIDTH = 42
_TOO_WIDE_MM = 12


class _View(NamedTuple):
    wide: bool  # its window
    angle_deg: int


def draw_straightened(canvas: Canvas, box: Box, stretch: Stretch, window: Window, leave: int) -> int:
    """Against the right edge of `box`, with more angles where that still leaves a width of `leave` free.

    Returns its own left edge. Nothing is drawn over the plain views.
    """
    width_mm, top = MPR_WIDTH * MPR_MM, box.top + gutter.HEAD_HEIGHT
    px_per_mm = min(_MAX_PX_PER_MM, (box.bottom - top) / stretch.length_mm, _MOST_OF_WIDTH * box.width / width_mm)
    size = (max(round(width_mm * px_per_mm), 1), max(int(stretch.length_mm * px_per_mm), 1))
    pitch, profile_width = max(size[0] + gutter.GAP, _LEAST_PITCH), 80 if stretch.bare else 116
    profile = Box(box.right - _AXIS_WIDTH - profile_width, top, profile_width, size[1])
    names_width = gutter.names_width(stretch, grades=True)

    points = np.arange(stretch.start, stretch.stop)
    cut = cache(partial(stretch.reading.view.longitudinal, positions=points))
    whitest_first = sorted((0, 90), key=lambda angle: -np.count_nonzero(cut(angle) > window.high_hu))
    room = (profile.left - names_width - box.left - leave) // pitch - 1
    views = {
        f"{'wide ' * wide}{angle}\u00b0": (window.wide if wide else window).picture(cut(angle), size)
        for wide, angle in _plain_views(whitest_first * stretch.blooms(window), room)
    }
    views["Grad-CAM"] = with_heat(next(iter(views.values())), stretch.heat[points])

    strips = [Box(profile.left - pitch * place, top, *size) for place in range(len(views), 0, -1)]
    ys = top + (np.arange(stretch.stop) + 0.5 - stretch.start) * size[1] / len(points)
    for (name, picture), strip in zip(views.items(), strips, strict=True):
        canvas.text(strip.left + strip.width / 2, top - LINE, name, style.SMALL, style.MUTED, "centre")
        canvas.image.paste(picture, strip.corners)
        gutter.draw_ticks(canvas, strip, stretch, ys)
    gutter.draw_bars(canvas, strips[0], stretch, ys)
    gutter.draw_names(canvas, strips[0], box.bottom, stretch, ys, grades=True)
    _hatch_ungraded(canvas, strips[-1], stretch, ys, style.MUTED)
    _draw_profile(canvas, profile, stretch, ys)
    canvas.scale_bar(canvas.text(strips[0].left, box.top, "Straightened", style.SMALL) + 14, box.top, px_per_mm)
    return strips[0].left - names_width


def _plain_views(wide_angles_deg: list[int], room: int) -> list[_View]:
    """Two at right angles and the first wide one, then as many more as there is room for."""
    wide = [_View(True, angle) for angle in wide_angles_deg]
    views = [_View(False, 0), _View(False, 90), *wide[:1]]
    for more in (wide[1:], [_View(False, 45), _View(False, 135)]):
        if len(views) + len(more) <= room:
            views += more
    return sorted(views)


def _hatch_ungraded(canvas: Canvas, box: Box, stretch: Stretch, ys: Array, colour: style.Colour) -> None:
    """An empty heat map or an even profile would make an ungraded segment look normal."""
    for span, finding in stretch.parts:
        if finding.status is not Status.GRADED:
            top = round(ys[span.start])
            canvas.hatch(box._replace(top=top, height=max(round(ys[span.stop - 1]) - top, 1)), colour, thickness=1)


def _draw_profile(canvas: Canvas, box: Box, stretch: Stretch, ys: Array) -> None:
    profiles = np.nan_to_num([stretch.reading.reference_diameter_mm, stretch.reading.lumen_diameter_mm])
    widest_mm = max((profiles[:, span.points].max(initial=0) for span in stretch.graded), default=0)
    full_mm = int(np.clip(np.ceil(widest_mm + 0.2), 4, _TOO_WIDE_MM))
    px_per_mm = (box.width - 4) / full_mm

    canvas.fill(box, style.PANEL)
    for mm in range(0, full_mm + 1, 1 if full_mm <= 6 else 2):
        x = round(box.left + 2 + mm * px_per_mm)
        canvas.fill(Box(x, box.top, 1, box.height), style.RULE)
        if mm and mm % (2 if px_per_mm > 12 else 4) == 0:
            canvas.text(x, box.top - LINE, str(mm), style.SMALL, style.MUTED, "centre")
    canvas.text(box.right + _AXIS_WIDTH, box.top - gutter.HEAD_HEIGHT, "Diameter, mm", style.SMALL, align="right")
    step_mm = 10 if box.height > 3 * stretch.length_mm else 20
    for mm in range(0, int((stretch.stop - 1 - stretch.origin) * MPR_MM) + 1, step_mm):
        y = round(ys[stretch.origin + int(mm / MPR_MM)])
        canvas.fill(Box(box.right, y, 5, 1), style.MUTED)
        canvas.text(box.right + 9, y - LINE // 2, str(mm), style.SMALL, style.MUTED)

    with canvas.pen(box) as pen:
        for span in stretch.graded:
            points = np.append(np.arange(span.start, span.stop), min(span.stop, stretch.stop - 1))
            reference, lumen = box.left + 2 + np.clip(profiles[:, points], 0, full_mm) * px_per_mm
            pen.line(np.column_stack([lumen, ys[points]]), style.LUMEN, 2.5)
            pen.line(np.column_stack([reference, ys[points]]), style.INK, 1.5, dash=6)
    _hatch_ungraded(canvas, box, stretch, ys, style.RULE)
    gutter.draw_ticks(canvas, box, stretch, ys)
