"""A vessel's curved reformats, side by side on one scale."""

import numpy as np

from ai_core.geometry.arrays import Array
from ai_core.geometry.cpr import CurvedView
from ai_core.geometry.mpr import MPR_MM
from reporting.pages import gutter, style
from reporting.pages.canvas import Box, Canvas
from reporting.pages.shading import Window
from reporting.pages.stretch import Stretch

_SETTING_MM = (12.0, 8.0)  # kept to either side of the vessel, and beyond its ends
_MAX_PX_PER_MM = 10.0
_APART = 8


def draw_curved(canvas: Canvas, box: Box, stretch: Stretch, window: Window) -> None:
    """A lesion lies where the arrowheads on the left and on top point."""
    crops = [_cropped(view, stretch) for view in stretch.reading.curved]
    if not crops:
        return
    left, top = box.left + gutter.names_width(stretch, grades=False), box.top + gutter.HEAD_HEIGHT
    between = gutter.bars_width(stretch) + _APART
    rows, columns = np.transpose([hu.shape for hu, _ in crops])
    room = box.right - left - between * (len(crops) - 1)
    zoom = min(_MAX_PX_PER_MM * MPR_MM, room / columns.sum(), (box.bottom - top) / rows.max())
    canvas.scale_bar(canvas.text(left, box.top, "Curved", style.SMALL) + 14, box.top, zoom / MPR_MM)
    for number, (hu, course) in enumerate(crops):
        picture = Box(left, top, int(hu.shape[1] * zoom), int(hu.shape[0] * zoom))
        canvas.image.paste(window.picture(hu, picture[2:]), picture.corners)
        xs, ys = ((course + 0.5) * zoom + picture[:2]).T
        gutter.draw_bars(canvas, picture, stretch, ys)
        if not number:
            gutter.draw_names(canvas, picture, box.bottom, stretch, ys, grades=False)
        for mark in reversed(stretch.marks):
            canvas.arrowhead(xs[mark.point], top - 2, style.stenosis_colour(mark.lesion.stenosis_percent), down=True)
        left = picture.right + between


def _cropped(view: CurvedView, stretch: Stretch) -> tuple[Array, Array]:
    """The HU around the stretch, and the course within them."""
    own, setting = view.course[stretch.start : stretch.stop], np.divide(_SETTING_MM, MPR_MM)
    low, high = np.maximum(own.min(axis=0) - setting, 0).astype(int), (own.max(axis=0) + setting).astype(int)
    return view.hu[low[1] : high[1], low[0] : high[0]], view.course - low
