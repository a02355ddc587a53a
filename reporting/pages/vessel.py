"""A page per vessel: straightened views plain and under Grad-CAM, the lumen profile, and cross-sections."""

from dataclasses import dataclass

import numpy as np

from ai_core.findings.analysis import Analysis, Status
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import Box, Canvas, line_height, spread, text_width, wrapped
from reporting.pages.cross_sections import draw_sections, sections_height
from reporting.pages.shading import Window, heat_legend, with_heat
from reporting.pages.sheet import INNER_WIDTH, MARGIN, Page, Sheet
from reporting.pages.stretch import Stretch
from reporting.run import RunInfo

_ANGLES_DEG = (0, 90)
_LEFT = MARGIN + 100  # the views' names stand to the left of this
_RIGHT = MARGIN + INNER_WIDTH
_MAX_PX_PER_MM = 9.0
_LINE = line_height(style.SMALL)
_HEADINGS_HEIGHT = 88
_GAP = 14  # above each view, for the marks that must not cover anatomy
_PROFILE_HEIGHT = 140
_UNDER_PROFILE = 2 * _LINE + 34
_TOO_WIDE_MM = 12


@dataclass(frozen=True)
class _Axis:
    """The horizontal axis that the views and the profile share."""

    stretch: Stretch

    @property
    def px_per_mm(self) -> float:
        return min(_MAX_PX_PER_MM, (_RIGHT - _LEFT) / ((self.stretch.stop - self.stretch.start) * MPR_MM))

    @property
    def view_height(self) -> int:
        return round(MPR_WIDTH * MPR_MM * self.px_per_mm)

    def edge(self, point: float) -> int:
        """Where a point's column of pixels begins."""
        return round(_LEFT + (point - self.stretch.start) * MPR_MM * self.px_per_mm)

    def centres(self, points: Array) -> Array:
        return _LEFT + (points + 0.5 - self.stretch.start) * MPR_MM * self.px_per_mm

    def box(self, start: int, stop: int, top: int, height: int) -> Box:
        return Box(self.edge(start), top, max(self.edge(stop) - self.edge(start), 1), height)

    def whole(self, top: int, height: int) -> Box:
        return self.box(self.stretch.start, self.stretch.stop, top, height)


def vessel_pages(analysis: Analysis, run: RunInfo) -> list[Page]:
    """Numbered from 2, after the summary."""
    stretches = [Stretch.of(reading, analysis) for reading in analysis.readings if reading.vessel.spans]
    return [_vessel_page(number, stretch, analysis, run) for number, stretch in enumerate(stretches, 2)]


def _vessel_page(number: int, stretch: Stretch, analysis: Analysis, run: RunInfo) -> Page:
    axis, window = _Axis(stretch), Window.for_lumen(analysis.lumen_hu)
    remarks = [
        line
        for _, finding in stretch.parts
        if wording.reason(finding)
        for line in wrapped(f"{finding.segment.label}: {wording.segment_result(finding)}", style.SMALL, INNER_WIDTH)
    ]
    views_height = 3 * (_GAP + axis.view_height) + _GAP + _PROFILE_HEIGHT + _UNDER_PROFILE
    height = _HEADINGS_HEIGHT + views_height + sections_height(stretch) + len(remarks) * _LINE
    name = wording.plain(stretch.reading.vessel.name)
    sheet = Sheet(f"{name}: straightened views", analysis, run, height)

    _draw_headings(sheet, sheet.body.top, axis)
    top = _draw_views(sheet, sheet.body.top + _HEADINGS_HEIGHT, axis, window)
    profile = axis.whole(top + _GAP, _PROFILE_HEIGHT)
    _draw_profile(sheet, profile, axis)
    _draw_legend(sheet, profile.bottom + _LINE + 16, axis, window)
    top = sheet.lines(MARGIN, profile.bottom + _UNDER_PROFILE - 4, remarks, style.SMALL, style.CAUTION)
    draw_sections(sheet, MARGIN, top + 4, stretch, window)
    return sheet.page(number, name)


def _draw_headings(canvas: Canvas, top: int, axis: _Axis) -> None:
    """Each segment's name and grade over a bar of its extent, and under that each lesion's number and grade."""
    stretch = axis.stretch
    bars = [axis.box(span.start, span.stop, top + 38, 12) for span, _ in stretch.parts]
    names = [wording.caption(finding) for _, finding in stretch.parts]
    widths = [text_width(name, style.BODY) + 20 for name in names]
    lefts = spread([bar.left + bar.width / 2 for bar in bars], widths, MARGIN - 10, _RIGHT)
    for (_, finding), bar, name, left in zip(stretch.parts, bars, names, lefts, strict=True):
        right = canvas.text(left + 10, top, name)
        middle = bar.left + bar.width / 2
        canvas.draw.line([(min(max(middle, left + 20), right - 10), top + 24), (middle, bar.top - 1)], style.INK)
        inset = bar._replace(width=max(bar.width - 3, 1))
        canvas.swatch(inset, style.segment_colour(finding), finding.status is Status.GRADED)
    if stretch.start < stretch.origin:
        canvas.fill(axis.box(stretch.start, stretch.origin, top + 43, 2), style.MUTED)
        canvas.text(_LEFT - 6, top + 32, "parent", style.SMALL, style.MUTED, "right")

    marks = sorted(stretch.marks, key=lambda mark: mark.point)
    labels = [f"#{mark.number} {mark.lesion.stenosis_percent}%" for mark in marks]
    widths = [text_width(label, style.SMALL) + 12 for label in labels]
    lefts = spread([axis.edge(mark.point + 0.5) for mark in marks], widths, MARGIN, _RIGHT)
    for mark, label, left, width in zip(marks, labels, lefts, widths, strict=True):
        canvas.text(left + 6, top + 54, label, style.SMALL)
        leader = [(left + width / 2, top + 54 + _LINE), (axis.edge(mark.point + 0.5), top + _HEADINGS_HEIGHT + 1)]
        canvas.draw.line(leader, style.MUTED)


def _draw_views(canvas: Canvas, top: int, axis: _Axis, window: Window) -> int:
    """Nothing is drawn over the plain views. Returns the bottom edge of the last view."""
    stretch, reading = axis.stretch, axis.stretch.reading
    points = np.arange(stretch.start, stretch.stop)
    box = axis.whole(top, axis.view_height)
    size = (box.width, box.height)
    views = [
        ([f"{angle}\u00b0"], window.picture(reading.view.longitudinal(angle, positions=points).T, size))
        for angle in _ANGLES_DEG
    ]
    views.append((["Grad-CAM", f"on {_ANGLES_DEG[0]}\u00b0"], with_heat(views[0][1], reading.grad_cam[points].T)))
    for name, picture in views:
        box = axis.whole(top + _GAP, axis.view_height)
        canvas.image.paste(picture, box.corners)
        canvas.lines(MARGIN, box.top + (box.height - len(name) * _LINE) // 2, name, style.SMALL)
        _draw_marks(canvas, top, axis)
        top = box.bottom
    _hatch_ungraded(canvas, box, axis, style.MUTED)
    return top


def _draw_marks(canvas: Canvas, top: int, axis: _Axis) -> None:
    """In the gap above a view: a tick at each segment bound and an arrowhead at each lesion."""
    for span, _ in axis.stretch.parts:
        for bound in (span.start, span.stop):
            canvas.fill(Box(axis.edge(bound) - 1, top + 2, 2, _GAP - 2), style.MUTED)
    for mark in reversed(axis.stretch.marks):
        x = axis.edge(mark.point + 0.5)
        arrowhead = [(x - 7, top + 2), (x + 7, top + 2), (x, top + _GAP - 1)]
        canvas.draw.polygon(arrowhead, style.stenosis_colour(mark.lesion.stenosis_percent))


def _hatch_ungraded(canvas: Canvas, box: Box, axis: _Axis, colour: style.Colour) -> None:
    """An empty heat map or an even profile would make an ungraded segment look normal."""
    for span, finding in axis.stretch.parts:
        if finding.status is not Status.GRADED:
            part = axis.box(span.start, span.stop, box.top, box.height)
            canvas.hatch(part, colour, thickness=1)
            width = text_width("not graded", style.SMALL) + 12
            if width <= part.width:
                canvas.fill(Box(part.left + (part.width - width) // 2, part.top, width, _LINE + 2), style.BACKGROUND)
                canvas.text(part.left + part.width / 2, part.top, "not graded", style.SMALL, align="centre")


def _draw_profile(canvas: Canvas, box: Box, axis: _Axis) -> None:
    stretch, reading = axis.stretch, axis.stretch.reading
    profiles = np.nan_to_num([reading.reference_diameter_mm, reading.lumen_diameter_mm])
    graded = [span for span, finding in stretch.parts if finding.status is Status.GRADED]
    widest_mm = max((profiles[:, span.points].max(initial=0) for span in graded), default=0)
    top_mm = int(np.clip(np.ceil(widest_mm + 0.2), 4, _TOO_WIDE_MM))
    px_per_mm = (box.height - 3) / top_mm

    canvas.fill(box, style.PANEL)
    canvas.lines(MARGIN, box.top + box.height // 2 - _LINE, ["Diameter", "in mm"], style.SMALL)
    for mm in range(0, top_mm + 1, 1 if top_mm <= 6 else 2):
        y = round(box.bottom - 3 - mm * px_per_mm)
        canvas.fill(Box(box.left, y, box.width, 1), style.RULE)
        canvas.text(box.left - 6, y - 11, str(mm), style.SMALL, style.MUTED, "right")
    length_mm = (stretch.stop - stretch.origin) * MPR_MM
    for mm in range(0, int(length_mm) + 1, 5 if length_mm < 40 else 10 if length_mm < 170 else 20):
        x = axis.edge(stretch.origin + mm / MPR_MM)
        canvas.fill(Box(x, box.bottom, 1, 5), style.MUTED)
        canvas.text(x, box.bottom + 5, str(mm), style.SMALL, style.MUTED, "centre")
    canvas.text(MARGIN, box.bottom + 5, "Along, mm", style.SMALL, style.MUTED)

    with canvas.pen(box) as pen:
        for span in graded:
            points = np.append(np.arange(span.start, span.stop), min(span.stop, stretch.stop - 1))
            reference, lumen = box.bottom - 3 - np.clip(profiles[:, points], 0, top_mm) * px_per_mm
            pen.line(np.column_stack([axis.centres(points), lumen]), style.LUMEN, 2)
            pen.line(np.column_stack([axis.centres(points), reference]), style.INK, 1.5, dash=6)
    _hatch_ungraded(canvas, box, axis, style.RULE)
    _draw_marks(canvas, box.top - _GAP, axis)


def _draw_legend(canvas: Canvas, top: int, axis: _Axis, window: Window) -> None:
    middle = top + _LINE // 2
    bar = Box(_LEFT, middle - 2, round(10 * axis.px_per_mm), 4)
    canvas.text(MARGIN, top, "10 mm", style.SMALL)
    canvas.fill(bar, style.INK)
    x = canvas.text(bar.right + 28, top, str(window), style.SMALL, style.MUTED) + 28
    canvas.fill(Box(x, middle - 1, 30, 3), style.LUMEN)
    x = canvas.text(x + 38, top, "measured lumen", style.SMALL) + 22
    for dash in range(3):
        canvas.fill(Box(x + 12 * dash, middle - 1, 6, 2), style.INK)
    canvas.text(x + 38, top, "healthy reference", style.SMALL)

    heat = Box(_RIGHT - 180, top + 2, 160, _LINE - 4)
    canvas.text(heat.left - 8, top, "Grad-CAM, fixed scale: 0", style.SMALL, align="right")
    canvas.image.paste(heat_legend((heat.width, heat.height)), heat.corners)
    canvas.text(heat.right + 8, top, "1", style.SMALL)
