"""What the calcium score counted for each artery and what it left out, on the unenhanced scan."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from ai_core.findings.analysis import Analysis
from ai_core.findings.calcium import ARTERIES, CALCIUM_HU, LEFT_OUT, CalciumScore
from ai_core.geometry.arrays import Array
from reporting import outline
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas
from reporting.pages.labels import Label, place
from reporting.pages.shading import UNENHANCED_WINDOW
from reporting.pages.sheet import Column, Sheet
from reporting.run import RunInfo

_COLOURS = ((255, 150, 220), (255, 225, 50), (70, 225, 170), (255, 110, 40), (60, 110, 255))  # by label
_ONE_PAGE, _TWO_PAGES = 3, 7  # slabs, after the view of all slices
_THIN = 3  # slices
_SIDE, _APART = 378, 28
_ONE_NAME_WITHIN_MM = 8
_MOST_NAMES = 4  # for an artery in a picture


def calcium_sheets(analysis: Analysis, run: RunInfo) -> list[Sheet]:
    score, column = analysis.calcium, Column("Calcium score", analysis, run)
    if score is None:
        return []
    views = [slice(0, len(score.labels)), *slabs(score)]
    for first in range(0, len(views), _ONE_PAGE + 1):
        page = replace(column, index=len(column.sheets))
        _draw_head(page, analysis, score)
        side = min(_SIDE, page.room // 2 - LINE - 12)
        for at, slab in enumerate(views[first : first + _ONE_PAGE + 1]):
            left, top = page.left + at % 2 * (2 * _SIDE + 6 + _APART), page.top + at // 2 * (side + LINE + 12)
            _draw_pair(page.sheet, Box(left, top, side, side), score, slab)
    return column.sheets


def slabs(score: CalciumScore) -> list[slice]:
    """The thinnest slabs that hold all that was counted and fit the pages, from the head down."""
    count = len(score.labels)
    counted = np.flatnonzero(((score.labels > 0) & (score.labels < LEFT_OUT)).any(axis=(1, 2))).tolist()

    def cover(slices: list[int], thickness: int) -> list[slice]:
        found: list[slice] = []
        for at in reversed(slices):
            if found and found[-1].stop - at <= thickness:
                found[-1] = slice(at, found[-1].stop)
            else:
                found.append(slice(at, at + 1))
        return found

    if not counted:
        return cover(list(range(count)), -(-count // _ONE_PAGE))
    tries = [(each, _ONE_PAGE) for each in range(1, _THIN + 1)] + [(each, _TWO_PAGES) for each in range(1, count + 1)]
    return next(found for thickness, most in tries if len(found := cover(counted, thickness)) <= most)


def _draw_head(column: Column, analysis: Analysis, score: CalciumScore) -> None:
    canvas, fact, box = column.sheet, outline.calcium(analysis), column.take(48)
    x = canvas.text(box.left, box.top, f"{fact.label}: {fact.value}", style.TITLE, bold=True) + 44
    for artery, colour in zip(ARTERIES, _COLOURS, strict=False):
        canvas.fill(Box(x, box.top + 12, 22, 22), colour)
        x = canvas.text(x + 30, box.top + 5, f"{artery} {score.of(artery)}", style.LARGE) + 34
    canvas.hatch(Box(x, box.top + 12, 22, 22), _COLOURS[-1], 6)
    canvas.text(x + 30, box.top + 5, "left out", style.LARGE)
    how = f"Left out: other areas of {CALCIUM_HU} HU or more, such as aorta, valves and bone."
    views = f"Axial maximum intensity projections, plain and marked, {UNENHANCED_WINDOW} HU."
    column.write(f"{views} {how}", style.SMALL, style.MUTED)
    column.top += 14


def _draw_pair(canvas: Canvas, room: Box, score: CalciumScore, slab: slice) -> None:
    grid, labels = score.scan.grid, score.labels[slab]
    extent_mm = (grid.spacing_mm * grid.shape)[:0:-1]
    px_per_mm = room.width / extent_mm.max()
    plain = Box(room.left, room.top + LINE + 2, *np.maximum(extent_mm * px_per_mm, 1).round().astype(int).tolist())
    marked = plain._replace(left=plain.right + 6)
    high, low = grid.to_lps(np.array([(slab.stop - 1, 0, 0), (slab.start, 0, 0)]))[:, 2]
    count = "All slices" if len(labels) == grid.shape[0] else f"{len(labels)} slices"
    where = f"{count}, z {high:.1f} to {low:.1f} mm" if len(labels) > 1 else f"Slice at z {low:.1f} mm"
    right = canvas.text(room.left, room.top, where, style.SMALL)
    canvas.scale_bar(max(marked.left, right + 20), room.top, px_per_mm, 20)
    picture = UNENHANCED_WINDOW.picture(score.scan.values[slab].max(axis=0), plain[2:])
    canvas.image.paste(picture, plain.corners)
    canvas.image.paste(picture.point(lambda grey: 0.7 * grey), marked.corners)

    names = []
    for label in range(LEFT_OUT, 0, -1):
        if not (present := (labels == label).any(axis=0)).any():
            continue
        mask = np.asarray(Image.fromarray(present.astype(np.float32)).resize(plain[2:], Image.Resampling.BOX)) > 0
        if label == LEFT_OUT:
            stripes = np.add.outer(*map(np.arange, mask.shape)) % 6 < 4
            mask = mask & (stripes | ~ndimage.binary_erosion(mask))
        else:
            groups = _groups(mask, round(_ONE_NAME_WITHIN_MM * px_per_mm))
            names += [Label(ARTERIES[label - 1], pixels + marked[:2], _COLOURS[label - 1]) for pixels in groups]
        canvas.image.paste(_COLOURS[label - 1], marked.corners, Image.fromarray(mask))
    for name in place(names, marked):
        canvas.draw.line(name.leader.ravel().tolist(), name.label.colour)
        name.write(canvas, style.BACKGROUND)


def _groups(mask: Array, within: int) -> list[Array]:
    """The (x, y) pixels of the largest groups of deposits."""
    groups, count = ndimage.label(ndimage.maximum_filter(mask, max(within, 1)))
    found = (np.argwhere(mask & (groups == group))[:, ::-1] for group in range(1, count + 1))
    return sorted(found, key=len, reverse=True)[:_MOST_NAMES]
