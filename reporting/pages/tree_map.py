"""The traced tree as an angiographer would see it, coloured and labelled by segment."""

from itertools import product

import numpy as np

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.geometry.arrays import Array, Points
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import Box, Canvas, line_height, text_width, wrapped

_VIEWS_DEG = tuple(product((30, 15, 45, 0), (30, 45, 15)))  # (LAO, cranial); the first wins a tie
_OVERLAP_MM = 6.0
_MAX_PX_PER_MM = 7.0
_PADDING = 70
_CAPTION_HEIGHT = 30


def draw_tree(canvas: Canvas, box: Box, analysis: Analysis) -> None:
    canvas.fill(box, style.PANEL)
    traced = [finding for finding in analysis.segments if len(finding.centerline_mm)]
    if not traced:
        middle = (box.left + box.width / 2, box.top + box.height / 2 - 20)
        canvas.text(*middle, "No coronary artery was traced", style.LARGE, style.CAUTION, "centre")
        return
    points = np.concatenate([finding.centerline_mm for finding in traced])
    view = max(_VIEWS_DEG, key=lambda angles: _area_covered(points, angles))
    lost = ", ".join(x.segment.label for x in analysis.segments if x.status is Status.NOT_FOUND)
    warning = wrapped(f"Not found: {lost}" if lost else "", style.BODY, box.width - 24)
    top = canvas.lines(box.left + 12, box.top + 8, warning, colour=style.CAUTION)
    area = box._replace(top=top, height=box.bottom - top - _CAPTION_HEIGHT)
    matrix, offset = _fit(points, _screen_axes(*view), area)
    courses = {finding: finding.centerline_mm @ matrix + offset for finding in traced}
    ostia = [
        x @ matrix + offset for x in (analysis.tree.left_ostium_mm, analysis.tree.right_ostium_mm) if x is not None
    ]
    labels = _place_labels(courses, area)

    with canvas.pen(area) as pen:
        for anchor, label in labels.values():
            nearest = np.clip(anchor, (label.left, label.top), (label.right, label.bottom))
            pen.line(np.array([anchor, nearest]), style.MUTED, 1)
        for finding in sorted(traced, key=lambda finding: finding.stenosis_percent or 0):
            course, percent = courses[finding], finding.stenosis_percent
            course = np.vstack([course[::4], course[-1]])
            if percent is None:
                pen.line(course, style.segment_colour(finding), 4, dash=6)
            else:
                pen.line(course, style.stenosis_colour(percent), 9 if percent >= OBSTRUCTIVE_PERCENT else 5)
        for course in courses.values():
            pen.disc(course[0], 2.5, style.PANEL, style.PANEL)
        for ostium in ostia:
            pen.disc(ostium, 8, style.PANEL, style.INK)
        for lesion in reversed(analysis.lesions):
            pen.disc(lesion.position_mm @ matrix + offset, 8, style.stenosis_colour(lesion.stenosis_percent), style.INK)
    for finding, (_, label) in labels.items():
        canvas.fill(label, style.PANEL)
        canvas.text(label.left + 3, label.top, wording.caption(finding), style.SMALL)
    caption = f"LAO {view[0]}\u00b0, cranial {view[1]}\u00b0. Rings: ostia. Dots: lesions."
    canvas.text(box.left + 12, area.bottom, caption, style.SMALL, style.MUTED)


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


def _place_labels(courses: dict[SegmentFinding, Array], box: Box) -> dict[SegmentFinding, tuple[Array, Box]]:
    """For each segment, a point on it and the nearest box that covers no vessel and no other label."""
    vessels = np.concatenate([course[::3] for course in courses.values()])
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    around = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    reaches, fractions = np.array([14, 28, 48, 76, 110]), np.array([0.5, 0.3, 0.75])
    fraction, reach, direction = (x.ravel() for x in np.meshgrid(fractions, reaches, np.arange(len(around))))
    placed: dict[SegmentFinding, tuple[Array, Box]] = {}
    for finding, course in sorted(courses.items(), key=lambda item: len(item[1])):  # short ones have least choice
        size = np.array([text_width(wording.caption(finding), style.SMALL) + 6, line_height(style.SMALL)])
        anchors = course[(fraction * len(course)).astype(int)]
        outward = around[direction] / np.abs(around[direction]).max(axis=1, keepdims=True)
        centres = anchors + around[direction] * reach[:, None] + outward * size / 2
        centres = np.clip(centres, (box.left, box.top) + size / 2, (box.right, box.bottom) - size / 2)
        covered = (np.abs(centres[:, None] - vessels) < size / 2 + 9).all(axis=2).sum(axis=1)
        cost = reach + 30 * np.abs(fraction - 0.5) + 100 * (covered > 0) + 5 * covered
        for _, other in placed.values():
            other_size = np.array([other.width, other.height])
            apart = np.abs(centres - (other.left, other.top) - other_size / 2)
            cost += 10_000 * (apart < (size + other_size) / 2 + 2).all(axis=1)
        best = np.argmin(cost)
        left, top = np.round(centres[best] - size / 2).astype(int).tolist()
        placed[finding] = anchors[best], Box(left, top, *size.tolist())
    return placed
