"""Rows of cross-sections: through each lesion beside its reference, and through each stent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ai_core.findings.analysis import Analysis
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, points_in
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas, wrapped
from reporting.pages.shading import SOFT_PLAQUE_WINDOW, Window
from reporting.pages.sheet import Column, Sheet
from reporting.pages.stretch import Mark, Stented, Stretch
from reporting.run import RunInfo

_SIDE, _PITCH, _TILES = 192, 198, 6
_ROW_HEIGHT = _SIDE + 2 * LINE + 10
_CROP = 4  # pixels off each edge
_ASIDE_MM = 2
_TICK = 8


class _Tile(NamedTuple):
    role: str
    point: int | None
    window: Window
    repeat: bool = False  # of the lesion's section, in another window


def section_sheets(stretches: Sequence[Stretch], analysis: Analysis, run: RunInfo) -> list[Sheet]:
    column, window = Column("Cross-sections", analysis, run), Window.for_lumen(analysis.lumen_hu)
    for stretch, mark in sorted(((x, mark) for x in stretches for mark in x.marks), key=lambda each: each[1].number):
        lesion = mark.lesion
        said = [(wording.narrowing(lesion), style.INK), (wording.risk(lesion), style.CAUTION)]
        said.append((wording.reason(analysis.segments[lesion.segment - 1]), style.CAUTION))
        said += [(size, style.MUTED) for size in wording.sizes(lesion)]
        _draw_row(column, stretch, f"#{mark.number} {lesion.segment.label}", said, _lesion_tiles(stretch, mark, window))
    for stretch, stented in sorted(
        ((x, each) for x in stretches for each in x.stents), key=lambda each: each[1].number
    ):
        stent = stented.stent
        said = [(f"in the {wording.stent_site(stent)}", style.INK)]
        said.append((wording.stent_result(stent), style.MUTED if stent.readable else style.CAUTION))
        _draw_row(column, stretch, f"Stent {stented.number}", said, _stent_tiles(stented, window.wide))
    return column.sheets


def _lesion_tiles(stretch: Stretch, mark: Mark, usual: Window) -> list[_Tile]:
    window, aside = usual.wide if mark.lesion.in_stent else usual, points_in(_ASIDE_MM)
    others = (
        {"Usual window": usual}
        if mark.lesion.in_stent
        else {"Wide window": usual.wide, "Soft plaque window": SOFT_PLAQUE_WINDOW}
    )
    return [
        _Tile("Reference", stretch.reference_point(mark), window),
        _Tile("Proximal", mark.point - aside, window),
        _Tile("Lesion", mark.point, window),
        _Tile("Distal", mark.point + aside, window),
        *(_Tile(role, mark.point, other, repeat=True) for role, other in others.items()),
    ]


def _stent_tiles(stented: Stented, window: Window) -> list[_Tile]:
    inside = np.linspace(stented.first, stented.last, 9)[1::2].round().astype(int).tolist()
    return [
        _Tile("Proximal", stented.first - points_in(_ASIDE_MM), window),
        *(_Tile("Stent", point, window) for point in inside),
        _Tile("Distal", stented.last + points_in(_ASIDE_MM), window),
    ]


def _draw_row(
    column: Column, stretch: Stretch, title: str, said: list[tuple[str, style.Colour]], tiles: list[_Tile]
) -> None:
    width = column.width - _TILES * _PITCH - 10
    paragraphs = [(wrapped(wording.capitalised(text), style.SMALL, width), colour) for text, colour in said]
    row = column.take(max(_ROW_HEIGHT, LINE * (3 + sum(len(lines) for lines, _ in paragraphs))))
    canvas = column.sheet
    canvas.fill(row._replace(height=1), style.RULE)
    canvas.text(row.left, row.top + 3, title, style.LARGE, bold=True)
    top = row.top + 38
    for lines, colour in paragraphs:
        top = canvas.lines(row.left, top, lines, style.SMALL, colour)
    bottom = row.bottom - LINE - 5
    right = canvas.scale_bar(row.left, bottom, _SIDE / ((MPR_WIDTH - 2 * _CROP) * MPR_MM), 5)
    canvas.text(right + 20, bottom, str(tiles[0].window), style.SMALL, style.MUTED)
    for place, tile in enumerate(tiles):
        _draw_tile(
            canvas, Box(row.right - (_TILES - place) * _PITCH + 6, row.top + LINE + 4, _SIDE, _SIDE), stretch, tile
        )


def _draw_tile(canvas: Canvas, box: Box, stretch: Stretch, tile: _Tile) -> None:
    point, reading = tile.point, stretch.reading
    place = "" if point is None or tile.repeat else f", at {round((point - stretch.origin) * MPR_MM)} mm"
    canvas.text(box.left, box.top - LINE, tile.role + place, style.SMALL, bold=tile.role == "Lesion")
    if point is None or not 0 <= point < stretch.stop:
        canvas.fill(box, style.PANEL)
        why = "none in this vessel" if point is None else "not traced"
        canvas.text(box.left + _SIDE / 2, box.top + (_SIDE - LINE) / 2, why, style.SMALL, style.MUTED, "centre")
        return
    section = reading.view.sections[point, _CROP:-_CROP, _CROP:-_CROP]
    canvas.image.paste(tile.window.picture(section, box[2:]), box.corners)
    for x in (box.left, box.right - _TICK):  # they point at the vessel, which may have a vein or a branch beside it
        canvas.fill(Box(x, box.top + _SIDE // 2 - 1, _TICK, 2), style.LUMEN)
    for y in (box.top, box.bottom - _TICK):
        canvas.fill(Box(box.left + _SIDE // 2 - 1, y, 2, _TICK), style.LUMEN)
    measured = any(span.start <= point < span.stop for span in stretch.graded)
    caption = str(tile.window) if tile.repeat else f"lumen {reading.lumen_diameter_mm[point]:.1f} mm" * measured
    canvas.text(box.left, box.bottom + 1, caption, style.SMALL, style.MUTED)
