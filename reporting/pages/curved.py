"""A vessel's curved reformats, side by side on one scale."""

from collections.abc import Sequence

import numpy as np

from ai_core.geometry.arrays import Array
from ai_core.geometry.cpr import CurvedView
from ai_core.geometry.mpr import MPR_MM
from reporting.pages import gutter, style
from reporting.pages.canvas import ARROWHEAD, Box, Canvas
from reporting.pages.shading import Window
from reporting.pages.stretch import Mark, Stretch

_SETTING_MM = (12.0, 8.0)  # kept to either side of the vessel, and beyond its ends
_MAX_PX_PER_MM = 10.0
_APART = 8
_CLEAR_OF_LUMEN_MM = 2.5
_DART = np.array([(0, 0), (-22, 8), (-16, 0), (-22, -8)])  # pointing right; its notch shows which way it points
_BEARINGS = np.radians([0, 180, 45, 225, 315, 135, 90, 270])
_SIDES = np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS)])


def curved_width(stretch: Stretch, height: int) -> int:
    """What the views need in order to be as large as `height` allows."""
    crops = [_cropped(view, stretch)[0] for view in stretch.reading.curved]
    if not crops:
        return 0
    return _margins(stretch) + int(_tallest_zoom(crops, height) * sum(hu.shape[1] for hu in crops))


def draw_curved(canvas: Canvas, box: Box, stretch: Stretch, window: Window) -> None:
    if not stretch.reading.curved:
        return
    crops, courses = zip(*(_cropped(view, stretch) for view in stretch.reading.curved), strict=True)
    left, top = box.left + gutter.names_width(stretch, grades=False), box.top + gutter.HEAD_HEIGHT
    zoom = min(_tallest_zoom(crops, box.height), (box.width - _margins(stretch)) / sum(hu.shape[1] for hu in crops))
    canvas.scale_bar(canvas.text(left, box.top, "Curved", style.SMALL) + 14, box.top, zoom / MPR_MM)
    for number, (hu, course) in enumerate(zip(crops, courses, strict=True)):
        picture = Box(left, top, int(hu.shape[1] * zoom), int(hu.shape[0] * zoom))
        canvas.image.paste(window.picture(hu, picture[2:]), picture.corners)
        pixels = (course + 0.5) * zoom + picture[:2]
        gutter.draw_bars(canvas, picture, stretch, pixels[:, 1])
        if not number:
            gutter.draw_names(canvas, picture, box.bottom, stretch, pixels[:, 1], grades=False)
        for mark in reversed(stretch.marks):
            _point_at(canvas, mark, pixels[: stretch.stop], zoom / MPR_MM)
        left = picture.right + gutter.bars_width(stretch) + _APART


def _margins(stretch: Stretch) -> int:
    between = (gutter.bars_width(stretch) + _APART) * (len(stretch.reading.curved) - 1)
    return gutter.names_width(stretch, grades=False) + between


def _tallest_zoom(crops: Sequence[Array], height: int) -> float:
    return min(_MAX_PX_PER_MM * MPR_MM, (height - gutter.HEAD_HEIGHT) / max(len(hu) for hu in crops))


def _point_at(canvas: Canvas, mark: Mark, course: Array, px_per_mm: float) -> None:
    """From outside the wall, on the side where the arrowhead stays furthest from the vessel."""
    clear = (mark.lesion.reference_diameter_mm / 2 + _CLEAR_OF_LUMEN_MM) * px_per_mm
    tips = course[mark.point] - clear * _SIDES
    best = np.linalg.norm((tips - ARROWHEAD * _SIDES)[:, None] - course, axis=2).min(axis=1).argmax()
    dx, dy = _SIDES[best]
    corners = tips[best] + _DART @ np.array([(dx, dy), (-dy, dx)])
    canvas.draw.polygon(corners.ravel().tolist(), mark.colour, style.BACKGROUND)


def _cropped(view: CurvedView, stretch: Stretch) -> tuple[Array, Array]:
    """The HU around the stretch, and the course within them."""
    own, setting = view.course[stretch.start : stretch.stop], np.divide(_SETTING_MM, MPR_MM)
    low, high = np.maximum(own.min(axis=0) - setting, 0).astype(int), (own.max(axis=0) + setting).astype(int)
    return view.hu[low[1] : high[1], low[0] : high[0]], view.course - low
