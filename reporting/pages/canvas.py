"""Drawing with Pillow and its bundled font, so that pages look the same on every machine."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.optimize import isotonic_regression

from ai_core.geometry.arrays import Array
from reporting.pages import style
from reporting.pages.style import Colour

ARROWHEAD = 12  # its length

_OVERSAMPLING = 2
_HATCH_PERIOD = 10
_UNBROKEN = re.compile(r"\S*\d (?:mm[23]?\b|HU\b|%)\S*|\S+")  # a word, or a number with its unit


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.right, self.bottom


def line_height(size: int) -> int:
    return round(1.3 * size)


LINE = line_height(style.SMALL)


def text_width(text: str, size: int) -> int:
    return sum(_word(word, size).width for word in text.split(" ")) + text.count(" ") * _space(size)


def wrapped(text: str, size: int, width: int) -> list[str]:
    """Lines no wider than `width`. A word that is wider by itself is cut."""
    lines: list[str] = []
    for word in _UNBROKEN.findall(text):
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
            continue
        while len(word) > 1 and (whole := text_width(word, size)) > width:
            cut = max(1, int(0.8 * len(word) * width / whole))
            lines += wrapped(word[:cut], size, width)
            word = word[cut:].lstrip()
        lines.append(word)
    return lines


def shortened(text: str, size: int, width: int, most: int) -> list[str]:
    """At most `most` lines, for text that the reports give in full."""
    lines = wrapped(text, size, width)
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], wrapped(lines[most - 1], size, width - 2 * size)[0] + " ..."]


def spread(centres: Sequence[float], widths: Sequence[int], low: int, high: int) -> list[float]:
    """Leading edges that keep labels apart and between `low` and `high`, near their ascending `centres`."""
    if not widths:
        return []
    # Less the widths before it, an edge only has to ascend: the least movement is an isotonic regression.
    before = np.cumsum(widths) - widths
    slack = isotonic_regression(np.subtract(centres, np.divide(widths, 2)) - before).x
    return (np.round(np.clip(slack, low, high - sum(widths))) + before).tolist()


class Pen:
    """Draws smooth lines in page coordinates. `Canvas.pen` makes one."""

    def __init__(self, layer: Image.Image, box: Box) -> None:
        self._draw = ImageDraw.Draw(layer)
        self._origin = np.array([box.left, box.top])

    def line(self, points: Array, colour: Colour, width: float, dash: int = 0) -> None:
        """`dash` is the length of dashes and gaps, in pixels."""
        arc = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])
        pieces = [points]
        if dash:
            starts = np.arange(0, arc[-1], 2 * dash)
            steps = np.column_stack([starts, np.minimum(starts + dash, arc[-1])])
            pieces = list(np.stack([np.interp(steps, arc, axis) for axis in points.T], axis=-1))
        for piece in pieces:
            scaled = ((piece - self._origin) * _OVERSAMPLING).ravel().tolist()
            self._draw.line(scaled, colour, round(width * _OVERSAMPLING), joint="curve")

    def disc(self, centre: Array, radius: float, fill: Colour, outline: Colour) -> None:
        x, y = (centre - self._origin) * _OVERSAMPLING
        self._draw.circle((x, y), radius * _OVERSAMPLING, fill, outline, 2 * _OVERSAMPLING)


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), style.BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)
        self.written: list[str] = []

    def text(
        self,
        x: float,
        top: float,
        text: str,
        size: int = style.BODY,
        colour: Colour = style.INK,
        align: Literal["left", "centre", "right"] = "left",
        bold: bool = False,
    ) -> int:
        """Write one line and return its right edge."""
        left = round(x - text_width(text, size) * {"left": 0, "centre": 0.5, "right": 1}[align])
        for word in text.split(" "):
            mask = _word(word, size)
            for shift in range(1 + bold):
                self.image.paste(colour, (left + shift, round(top)), mask)
            left += mask.width + _space(size)
        self.written.append(text)
        return left - _space(size)

    def lines(self, x: int, top: int, lines: Sequence[str], size: int = style.BODY, colour: Colour = style.INK) -> int:
        """Write lines one under another and return their bottom edge."""
        for line in lines:
            self.text(x, top, line, size, colour)
            top += line_height(size)
        return top

    def fill(self, box: Box, colour: Colour) -> None:
        self.image.paste(colour, box.corners)

    def hatch(self, box: Box, colour: Colour, thickness: int = 3) -> None:
        """Diagonal stripes over whatever is there: the mark of something that was not graded."""
        stripes = np.add.outer(np.arange(box.top, box.bottom), np.arange(box.left, box.right)) % _HATCH_PERIOD
        self.image.paste(colour, box.corners, Image.fromarray(stripes < thickness))

    def ladder(self, box: Box) -> None:
        """The mark of a stent."""
        self.draw.rectangle((box.left, box.top, box.right - 1, box.bottom - 1), style.BACKGROUND, style.INK, 2)
        for y in range(box.top + 6, box.bottom - 3, 6):
            self.fill(Box(box.left, y, box.width, 2), style.INK)

    def arrowhead(self, x: float, y: float, colour: Colour) -> None:
        """Pointing right, with its tip at a point."""
        self.draw.polygon([(x - ARROWHEAD, y - 8), (x - ARROWHEAD, y + 8), (x, y)], colour)

    def key(self, left: int, top: int, sample_width: int, name: str) -> int:
        """Name a sample that the caller draws at `left`, on a line of small text. Returns where the next can start."""
        return self.text(left + sample_width + 5, top, name, style.SMALL, style.MUTED) + 14

    def stenosis_keys(self, left: int, top: int) -> int:
        for band in style.BANDS:
            self.fill(Box(left, top + (LINE - band.width) // 2, 20, band.width), band.colour)
            left = self.key(left, top, 20, band.legend)
        return left

    def scale_bar(self, left: int, top: int, px_per_mm: float, mm: int = 10) -> int:
        """On a line of small text. Returns its right edge."""
        bar = Box(left, top + LINE // 2 - 1, round(mm * px_per_mm), 4)
        self.fill(bar, style.INK)
        return self.text(bar.right + 8, top, f"{mm} mm", style.SMALL, style.MUTED)

    def swatch(self, box: Box, colour: Colour, graded: bool) -> None:
        if graded:
            self.fill(box, colour)
        else:
            self.hatch(box, colour)

    @contextmanager
    def pen(self, box: Box) -> Iterator[Pen]:
        """Pillow's lines are jagged, so the pen draws on an enlarged copy of `box`, which is then reduced."""
        size = (box.width * _OVERSAMPLING, box.height * _OVERSAMPLING)
        layer = self.image.crop(box.corners).resize(size, Image.Resampling.NEAREST)
        yield Pen(layer, box)
        self.image.paste(layer.reduce(_OVERSAMPLING), box.corners)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _space(size: int) -> int:
    return round(0.3 * size)


@lru_cache(maxsize=4096)
def _word(word: str, size: int) -> Image.Image:
    """Rendering type is the slowest part of a page, and pages share most of their words."""
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(word)) + 1, line_height(size)))
    ImageDraw.Draw(mask).text((0, 0), word, 255, font)
    return mask
