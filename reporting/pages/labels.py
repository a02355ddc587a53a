"""Names beside the things in a picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ai_core.geometry.arrays import Array
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas, text_width
from reporting.pages.style import Colour

_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_FRACTION, _REACH, _ANGLE = (x.ravel() for x in np.meshgrid([0.5, 0.3, 0.75], [14, 28, 48, 76, 110], _ANGLES))
_AROUND = np.stack([np.cos(_ANGLE), np.sin(_ANGLE)], axis=1)
_OUTWARD = _AROUND / np.abs(_AROUND).max(axis=1, keepdims=True)
_MOST_AVOIDED = 700  # points


class Label(NamedTuple):
    text: str
    pixels: Array  # (n, 2): what it names, in order
    colour: Colour = style.INK


class Placed(NamedTuple):
    label: Label
    anchor: Array
    box: Box

    @property
    def leader(self) -> Array:
        return np.array([self.anchor, np.clip(self.anchor, self.box[:2], (self.box.right, self.box.bottom))])

    def write(self, canvas: Canvas, ground: Colour) -> None:
        canvas.fill(self.box, ground)
        canvas.text(self.box.left + 3, self.box.top, self.label.text, style.SMALL, self.label.colour)


def place(labels: Sequence[Label], area: Box) -> list[Placed]:
    """For each label, the nearest box that covers nothing named and no other label."""
    if not labels:
        return []
    named = np.concatenate([label.pixels for label in labels])
    named = named[:: 1 + len(named) // _MOST_AVOIDED]
    placed: list[Placed] = []
    for label in sorted(labels, key=lambda label: len(label.pixels)):  # small things leave least choice
        size = np.array([text_width(label.text, style.SMALL) + 6, LINE])
        anchors = label.pixels[(_FRACTION * len(label.pixels)).astype(int)]
        centres = anchors + _AROUND * _REACH[:, None] + _OUTWARD * size / 2
        centres = np.clip(centres, area[:2] + size / 2, (area.right, area.bottom) - size / 2)
        cost = _REACH + 30 * np.abs(_FRACTION - 0.5)
        covered = _within(centres, named, size / 2 + 9)
        cost += 100 * (covered > 0) + 5 * covered
        for other in placed:
            other_size = np.array(other.box[2:])
            middle = (other.box[:2] + other_size / 2)[None]
            cost += 10_000 * _within(centres, middle, (size + other_size) / 2 + 2)
            cost += 60 * (_within(centres, np.linspace(other.anchor, other.leader[1], 8), size / 2 + 2) > 0)
            for way in (0.3, 0.6, 0.9):  # nor should its own leader pass under the other
                cost += 40 * _within(anchors + way * _AROUND * _REACH[:, None], middle, other_size / 2)
        best = np.argmin(cost)
        left, top = np.round(centres[best] - size / 2).astype(int).tolist()
        placed.append(Placed(label, anchors[best], Box(left, top, *size.tolist())))
    return placed


def _within(centres: Array, points: Array, half_size: Array) -> Array:
    """How many points a box holds at each centre."""
    across, down = (np.abs(centres[:, None, axis] - points[:, axis]) < half_size[axis] for axis in (0, 1))
    return (across & down).sum(axis=1)
