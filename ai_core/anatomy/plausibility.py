"""Tells where a path stops behaving like a coronary artery. The chest is full of other small bright tubes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import Evidence, relative_brightness
from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import arc_length, evenly_spaced, unit
from ai_core.geometry.volume import Volume

_STEP_MM = 0.5
_BALL_MM = 0.9 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_LONGEST_MM = 250
_WEAK = 0.25  # evidence
_NOT_IN_THE_HEART_HU = -300


def bulk(volume: Volume, points: Points, lumen_hu: float) -> Profile:
    """How fully contrast fills a 2 mm ball at each point: a stand-in for calibre, from 0 to 1."""
    return relative_brightness(volume.sample(points[:, None] + _BALL_MM), lumen_hu).clip(0, 1).mean(axis=1)


def _headings(line: Points, steps: int) -> tuple[Points, Points]:
    """The direction in which a path arrives at each point, and in which it leaves."""
    index = np.arange(len(line))
    return unit(line - line[np.maximum(index - steps, 0)]), unit(line[np.minimum(index + steps, len(line) - 1)] - line)


def _unlikely_gaps(line: Points, strength: Profile, calibre: Profile) -> Iterator[int]:
    """A wide artery cannot just end, so it may cross a long gap, straight on. A thin one fades, and may not."""
    arriving, leaving = _headings(line, 12)
    for (gap,) in ndimage.find_objects(ndimage.label(strength < _WEAK)[0]):
        start, stop = gap.start, gap.stop
        if start < 6 or stop > len(line) - 4:
            continue
        missing_mm = float((1 - strength[gap] / _WEAK).sum() * _STEP_MM)
        before = np.percentile(calibre[max(start - 30, 0) : start], 70)
        after = np.percentile(calibre[stop : stop + 30], 70)
        across = unit(line[stop] - line[start - 1]) if stop - start > 6 else leaving[stop]
        straight = min(arriving[start] @ across, across @ leaving[stop])
        allowed_mm = np.interp(min(before, after + 0.25), [0.3, 0.45, 0.7], [1.0, 3.5, 32])
        allowed_mm *= np.interp(straight, [0, 0.5, 0.8], [0.03, 0.25, 1])
        if missing_mm > allowed_mm or (missing_mm > 0.3 and after > before + 0.15 and before < 0.5):
            yield start + int(strength[gap].argmin())


def first_stray(path: Points, volume: Volume, aorta: Aorta, evidence: Evidence) -> int | None:
    """The index of the first point of a path from an ostium that is not to be believed."""
    line = evenly_spaced(path, _STEP_MM)
    artery, vein = evidence.artery.sample(line, 0.0), evidence.vein.sample(line, 0.0)
    calibre = bulk(volume, line, aorta.lumen_hu)
    arriving, leaving = _headings(line, 10)
    along = np.arange(len(line)) * _STEP_MM

    def mean(values: Array, over_mm: float) -> Array:
        return ndimage.uniform_filter1d(values, round(over_mm / _STEP_MM), mode="nearest")

    turn = np.where((along > 4) & (along < along[-1] - 3), (arriving * leaving).sum(axis=1), 1)
    sustained = ndimage.maximum_filter1d(ndimage.median_filter(calibre, 15, mode="nearest"), 70, mode="nearest")
    thinnest = np.minimum.accumulate(sustained)
    wrong = (
        (
            (turn < np.where(mean(artery, 4) > 0.55, -0.6, -0.2)) & (turn == ndimage.minimum_filter1d(turn, 9))
        )  # onto a neighbour
        | ((mean(vein, 15) > 1.5 * mean(artery, 15) + 0.1) & (along > 25))
        | (ndimage.median_filter(calibre, 25, mode="nearest") > 1.5 * thinnest + 0.12)  # arteries only taper
        | (volume.sample(line, 0.0) < _NOT_IN_THE_HEART_HU)
        | (along > _LONGEST_MM)
    )
    first = min([*np.flatnonzero(wrong)[:1], *_unlikely_gaps(line, artery, calibre)], default=None)
    if first is None:
        return None
    return int(np.clip(np.searchsorted(arc_length(path), first * _STEP_MM), 1, len(path) - 1))
