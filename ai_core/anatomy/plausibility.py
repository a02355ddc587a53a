"""Tells where a path stops behaving like a coronary artery. The chest is full of other small bright tubes."""

import numpy as np
from scipy import ndimage

from ai_core.anatomy.evidence import Evidence
from ai_core.anatomy.joins import STEP_MM, Join, Walk
from ai_core.geometry.arrays import Points, Profile
from ai_core.geometry.curves import arc_length
from ai_core.geometry.volume import Volume

_LONGEST_MM = 250
_NOT_IN_THE_HEART_HU = -300


def _sharp(join: Join) -> float:
    return float(np.interp(join.clarity, [0.65, 0.8], [0, 1]))


def _benefit_of_the_doubt(join: Join) -> float:
    """From 0 to 1. Between wide stretches of artery, motion or an occlusion is far likelier than a step.

    That does not hold if the artery goes on and the path leaves it beside a vein, or if what follows plainly has
    another origin or is wider.
    """
    wide = np.interp(min(join.radius_before_mm - 0.25, join.radius_after_mm), [0.7, 1.0], [0, 1])
    narrower = join.radius_after_mm < 0.85 * join.radius_before_mm
    fork_at_vein = narrower * min(join.vein_behind, join.other_way_on, 0.3) / 0.3
    foreign = np.interp(max(join.other_origin, 2 * join.widening_mm), [0.15, 0.45], [0, 1]) * _sharp(join)
    return float(wide * max(1 - join.venous_after / 0.55, 0) * (1 - max(fork_at_vein, foreign)))


def _log_odds_of_a_step(join: Join) -> float:
    """That the path steps onto another vessel here.

    The weights but the last are rounded from a logistic regression on 3,135 joins in simulated tuning studies.
    """
    return float(
        -3.9
        - 4.2 * min(join.depth, 1)
        + 0.074 * (join.bend_deg - 0.4 * join.turn_deg)
        + 0.03 * max(join.turn_deg - 110, 0)
        + 1.0 * np.clip(join.radius_after_mm / max(join.radius_before_mm, 0.1), 0.5, 1.5)
        + 4.9 * np.clip(join.widening_mm, -0.1, 0.3) * _sharp(join)
        - 3.6 * join.venous_before
        + 3.6 * join.venous_here
        + 1.5 * join.venous_after
        - 0.7 * np.clip(np.log(join.dimming), -1, 0)
        - 0.008 * np.clip(join.darkest_hu, -100, 150)
        + 3.2 * join.other_origin
        + 0.6 * join.vein_behind
        + 1.1 * join.other_way_on
        - 5.0 * _benefit_of_the_doubt(join)
    )


def _bearable_log_odds(join: Join) -> float:
    """Losing a vessel wide enough to be graded costs much, and losing a twig costs nothing."""
    if 1.05 < join.radius_after_mm < join.radius_before_mm - 0.2 and max(join.venous_after, join.vein_behind) < 0.2:
        return 5.0  # so large a branch, with no vein near, has a stenosis at its origin
    beside_vein = (join.vein_behind + join.venous_here) * join.other_way_on
    width = min(join.radius_before_mm, join.radius_after_mm + 0.25)
    lenient = 1.8 - 3 * join.venous_after - 6 * max(join.widening_mm, 0) * _sharp(join)
    broken = np.interp(join.depth, [0.55, 0.85], [1, 0])
    return float(
        np.interp(width, [0.6, 0.8, 1.05], [-2 - broken, -0.4 - 0.6 * broken, lenient]) - 2.5 * beside_vein * broken
    )


def _too_long_a_gap(join: Join) -> bool:
    """A wide artery cannot just end, so it may cross a long gap, straight on. A thin one fades, and may not."""
    allowed_mm = np.interp(min(join.radius_before_mm, join.radius_after_mm + 0.4), [0.55, 0.75, 1.1], [1, 4, 32])
    return bool(join.gap_mm > allowed_mm * np.interp(join.bend_deg, [45, 75, 110], [1, 0.15, 0.05]))


def _unlike_an_artery(walk: Walk) -> Profile:
    """Where it widens, enters the lung, is too long, or turns into a vein for good."""
    along = np.arange(len(walk.line)) * STEP_MM
    radius = ndimage.median_filter(walk.radius_mm, 21, mode="nearest")
    widens = radius > 1.3 * np.minimum.accumulate(ndimage.maximum_filter1d(radius, 70, mode="nearest")) + 0.25
    venous_from_here = (np.cumsum(walk.vein[::-1]) / np.cumsum(walk.vessel[::-1] + 1e-3))[::-1]
    for_good = venous_from_here > np.interp(along[-1] - along, [10, 30], [0.6, 0.8])
    for_good &= (ndimage.uniform_filter1d(walk.vein - 0.6 * walk.vessel, 9) > 0) & (along > 25)
    return widens | for_good | (walk.hu < _NOT_IN_THE_HEART_HU) | (along > _LONGEST_MM)


def first_stray(path: Points, trusted: int, volume: Volume, evidence: Evidence) -> int | None:
    """The index of the first point of a path from an ostium that is not to be believed, after the `trusted` ones."""
    walk, along = Walk.along(path, volume, evidence), arc_length(path)
    first = int(along[min(trusted, len(path) - 1)] / STEP_MM)
    wrong = first + np.flatnonzero(np.append(_unlike_an_artery(walk)[first:], True))[0]
    for join in walk.joins(first - 4):
        if join.at < wrong and (_too_long_a_gap(join) or _log_odds_of_a_step(join) > _bearable_log_odds(join)):
            wrong = join.at
        if join.at >= wrong:
            break
    if wrong >= len(walk.line):
        return None
    return int(np.clip(np.searchsorted(along, wrong * STEP_MM), max(trusted, 1), len(path) - 1))
