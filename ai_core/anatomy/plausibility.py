"""Tells where a path stops behaving like a coronary artery. The chest is full of other small bright tubes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import Evidence, relative_brightness
from ai_core.geometry.arrays import Points, Profile
from ai_core.geometry.curves import arc_length, evenly_spaced, unit
from ai_core.geometry.volume import Volume

_STEP_MM = 0.5
_BALL_MM = 0.9 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_LONGEST_MM = 250
_WEAK = 0.25  # evidence
_FAT_HU = -15
_NOT_IN_THE_HEART_HU = -300


def bulk(volume: Volume, points: Points, lumen_hu: float) -> Profile:
    """How fully contrast fills a 2 mm ball at each point: a stand-in for calibre, from 0 to 1."""
    return relative_brightness(volume.sample(points[:, None] + _BALL_MM), lumen_hu).clip(0, 1).mean(axis=1)


def _headings(line: Points, steps: int) -> tuple[Points, Points]:
    """The direction in which a path arrives at each point, and in which it leaves."""
    index = np.arange(len(line))
    return unit(line - line[np.maximum(index - steps, 0)]), unit(line[np.minimum(index + steps, len(line) - 1)] - line)


def _usual(values: Profile, stretch: slice) -> float:
    return float(np.percentile(values[max(stretch.start, 0) : stretch.stop], 70))


def _unlikely_gaps(line: Points, artery: Profile, calibre: Profile) -> Iterator[int]:
    """A wide artery cannot just end, so it may cross a long gap, straight on. A thin one fades, and may not."""
    arriving, leaving = _headings(line, 12)
    for (gap,) in ndimage.find_objects(ndimage.label(artery < _WEAK)[0]):
        start, stop = gap.start, gap.stop
        if start < 6 or stop > len(line) - 4:
            continue
        missing_mm = float((1 - artery[gap] / _WEAK).sum() * _STEP_MM)
        before, after = _usual(calibre, slice(start - 30, start)), _usual(calibre, slice(stop, stop + 30))
        across = unit(line[stop] - line[start - 1]) if stop - start > 6 else leaving[stop]
        straight = min(arriving[start] @ across, across @ leaving[stop])
        allowed_mm = np.interp(min(before, after + 0.25), [0.3, 0.45, 0.7], [1.0, 3.5, 32])
        if missing_mm > allowed_mm * np.interp(straight, [0, 0.55, 0.85], [0.03, 0.12, 1]):
            yield start + int(artery[gap].argmin())


def _hops(line: Points, artery: Profile, vein: Profile, calibre: Profile, hu: Profile) -> Iterator[int]:
    """A step across to a neighbouring vessel shows as a dip in the evidence at a bend, as a real fork also does.

    It is a step if what follows looks like a vein, is wider than what came before, lies beyond plain fat, or
    runs back the way it came.
    """
    arriving, leaving = _headings(line, 8)
    bend_deg = np.degrees(np.arccos(ndimage.minimum_filter1d((arriving * leaving).sum(axis=1), 11).clip(-1, 1)))
    dips = np.flatnonzero((artery == ndimage.minimum_filter1d(artery, 13)) & (bend_deg > 40))
    for at in dips[(dips >= 10) & (dips < len(line) - 8)].tolist():
        before, after = slice(at - 24, at - 2), slice(at + 3, at + 30)
        depth = artery[at] / max(min(_usual(artery, before), _usual(artery, after)), 0.01)
        was, becomes = _usual(calibre, before), _usual(calibre, after)
        venous = vein[after].mean() / max(artery[after].mean(), 0.01)
        trunk = was > 0.75 and becomes > 0.5  # motion makes a main vessel bend and look like anything
        wider = venous > 0.04 and was < min(0.55, becomes - 0.08)
        beyond_fat = bend_deg[at] > 60 and hu[at - 2 : at + 3].min() < _FAT_HU
        runs_back = bend_deg[at] > np.interp(depth, [0.3, 0.9], [95, 145])
        if runs_back or (depth < 0.75 and not trunk and (venous > 0.3 or wider or beyond_fat)):
            yield at


def first_stray(path: Points, volume: Volume, aorta: Aorta, evidence: Evidence) -> int | None:
    """The index of the first point of a path from an ostium that is not to be believed."""
    line = evenly_spaced(path, _STEP_MM)
    artery, vein = evidence.artery.sample(line, 0.0), evidence.vein.sample(line, 0.0)
    calibre = bulk(volume, line, aorta.lumen_hu)
    hu = volume.sample(line, 0.0)
    along = np.arange(len(line)) * _STEP_MM
    sustained = ndimage.maximum_filter1d(ndimage.median_filter(calibre, 15, mode="nearest"), 70, mode="nearest")
    widens = ndimage.median_filter(calibre, 25, mode="nearest") > 1.5 * np.minimum.accumulate(sustained) + 0.12
    is_vein = (ndimage.uniform_filter1d(vein - 1.5 * artery, 30, mode="nearest") > 0.1) & (along > 25)
    wrong = widens | is_vein | (hu < _NOT_IN_THE_HEART_HU) | (along > _LONGEST_MM)
    suspects = [
        *np.flatnonzero(wrong)[:1],
        *_unlikely_gaps(line, artery, calibre),
        *_hops(line, artery, vein, calibre, hu),
    ]
    if not suspects:
        return None
    return int(np.clip(np.searchsorted(arc_length(path), min(suspects) * _STEP_MM), 1, len(path) - 1))
