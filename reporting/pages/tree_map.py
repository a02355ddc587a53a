"""The traced tree as an angiographer would see it, coloured and labelled by segment, with stents and grafts."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from ai_core.geometry.arrays import Array, Points
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas, Pen, shortened
from reporting.pages.labels import Label, place

_VIEWS_DEG = tuple(product((30, 15, 45, 0), (30, 45, 15)))  # (LAO, cranial); the first wins a tie
_OVERLAP_MM = 6.0
_MAX_PX_PER_MM = 7.0
_PADDING = 36
_JOINT = 5  # points of a drawn line
_LEGEND_HEIGHT = 4 * LINE + 14


def draw_tree(canvas: Canvas, box: Box, analysis: Analysis) -> None:
    canvas.fill(box, style.PANEL)
    traced = [finding for finding in analysis.segments if len(finding.centerline_mm)]
    top = box.top + 8
    if wording.is_grafted(analysis):
        canvas.fill(box._replace(height=46), style.GRAFT)
        canvas.text(
            box.left + box.width / 2, top - 3, "BYPASS GRAFTS: not graded", style.LARGE, style.PANEL, "centre", True
        )
        top += 46
    if not traced:
        middle = (box.left + box.width / 2, box.top + box.height / 2 - 20)
        canvas.text(*middle, "No coronary artery was traced", style.LARGE, style.CAUTION, "centre")
        return
    points = np.concatenate([*(finding.centerline_mm for finding in traced), *analysis.tree.grafts_mm])
    view = max(_VIEWS_DEG, key=lambda angles: _area_covered(points, angles))
    lost = ", ".join(x.segment.label for x in analysis.segments if x.status is Status.NOT_FOUND)
    warning = shortened(f"Not found: {lost}" if lost else "", style.BODY, box.width - 24, 3)
    top = canvas.lines(box.left + 12, top, warning, colour=style.CAUTION)
    area = box._replace(top=top, height=box.bottom - top - _LEGEND_HEIGHT)
    matrix, offset = _fit(points, _screen_axes(*view), area)

    def project(points_mm: Points) -> Array:
        return points_mm @ matrix + offset

    labels = [_label(finding, project(finding.centerline_mm)) for finding in traced]
    labels += [Label("stent", project(stent.centerline_mm)) for stent in analysis.stents]
    labels += [Label("graft", project(graft), style.GRAFT) for graft in analysis.tree.grafts_mm]
    placed = place(labels, area)
    with canvas.pen(area) as pen:
        for each in placed:
            pen.line(each.leader, style.MUTED, 1)
        _draw_vessels(pen, traced, analysis, project)
    for each in placed:
        each.write(canvas, style.PANEL)
    _draw_legend(canvas, box.left + 12, area.bottom + 4, view)


def _label(finding: SegmentFinding, course: Array) -> Label:
    return Label(
        wording.short_caption(finding), course, style.MUTED if finding.status is Status.TOO_SMALL else style.INK
    )


def _draw_vessels(
    pen: Pen, traced: list[SegmentFinding], analysis: Analysis, project: Callable[[Points], Array]
) -> None:
    def line(points_mm: Points) -> Array:
        return project(np.vstack([points_mm[::4], points_mm[-1]]))

    for graft in analysis.tree.grafts_mm:
        pen.line(line(graft), style.GRAFT, 9)
        pen.line(line(graft), style.PANEL, 4)
    for stent in analysis.stents:
        pen.line(line(stent.centerline_mm), style.INK, 19, dash=3)
    for finding in sorted(traced, key=lambda x: (x.status is Status.NON_DIAGNOSTIC, x.stenosis_percent or 0)):
        course, percent = line(finding.centerline_mm), finding.stenosis_percent
        if percent is None:
            pen.line(course, style.segment_colour(finding), 2 if finding.status is Status.TOO_SMALL else 5, dash=6)
        else:
            band = style.band(percent)
            if len(middle := course[_JOINT:-_JOINT]) > 1:  # a dark edge tells a crossing from a fork
                pen.line(middle, style.PANEL, band.width + 6)
            pen.line(course, band.colour, band.width)
    for finding in traced:
        pen.disc(project(finding.centerline_mm[0]), 2.5, style.PANEL, style.PANEL)
    for ostium in (analysis.tree.left_ostium_mm, analysis.tree.right_ostium_mm):
        if ostium is not None:
            pen.disc(project(ostium), 8, style.PANEL, style.INK)
    for lesion in reversed(analysis.lesions):
        pen.disc(project(lesion.position_mm), 9, style.band(lesion.stenosis_percent).colour, style.INK)


def _draw_legend(canvas: Canvas, left: int, top: int, view: tuple[int, int]) -> None:
    canvas.stenosis_keys(left, top)
    lines = [
        "Dashed: non-diagnostic (N/D) or, if grey, too small.",
        "Rings: ostia. Dots: lesions. (?): grade in doubt.",
        f"Seen from LAO {view[0]}\u00b0, cranial {view[1]}\u00b0.",
    ]
    canvas.lines(left, top + LINE + 2, lines, style.SMALL, style.MUTED)


def _screen_axes(lao_deg: float, cranial_deg: float) -> Array:
    """(3, 2): the LPS directions of the screen's right and down, seen from in front of the patient."""
    lao, cranial = np.radians([lao_deg, cranial_deg])
    to_viewer = np.array([np.sin(lao) * np.cos(cranial), -np.cos(lao) * np.cos(cranial), np.sin(cranial)])
    right = np.array([np.cos(lao), np.sin(lao), 0])
    return np.stack([right, np.cross(right, to_viewer)], axis=1)


def _area_covered(points: Points, angles_deg: tuple[int, int]) -> int:
    """Largest in the view where vessels overlap and foreshorten least."""
    cells = np.floor(points @ _screen_axes(*angles_deg) / _OVERLAP_MM)
    return len(np.unique(cells[:, 0] + 1j * cells[:, 1]))


def _fit(points: Points, axes: Array, box: Box) -> tuple[Array, Array]:
    """The matrix and offset that take LPS to pixels, with the tree centred in `box`."""
    flat = points @ axes
    low, high = flat.min(axis=0), flat.max(axis=0)
    size = np.array([box.width, box.height])
    scale = min(_MAX_PX_PER_MM, *((size - 2 * _PADDING) / np.maximum(high - low, 1)))
    return axes * scale, np.array([box.left, box.top]) + size / 2 - (low + high) / 2 * scale
