"""Tells which calcium is the coronary arteries', by where it lies in the CCTA."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ai_core.calcium.agatston import agatston_map, unscorable
from ai_core.calcium.alignment import Alignment
from ai_core.calcium.surroundings import Surroundings
from ai_core.findings.calcium import LEFT_OUT
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.volume import Volume

# From the healthy lumen. They allow for blooming, thick slices and what is left of the heart's movement.
_IN_WALL_MM, _BESIDE_MM, _BRANCH_ORIGIN_MM, _BRANCH_REACH_MM = 1.8, 4.5, 6.0, 30.0
_PAST_OSTIUM_MM = 7.0  # calcium on the aortic wall is also an artery's if it reaches this far along one
_BONE_FROM_MM3 = 1500.0  # no calcium off the traced arteries is this large
_MOST_SEARCHES = 40  # for an untraced branch

Piece = tuple[Array, ...]  # the indices of voxels that touch


def pieces_of(mask: Array) -> Iterator[Piece]:
    yield from ndimage.value_indices(ndimage.label(mask, np.ones((3, 3, 3)))[0], ignore_value=0).values()


def _in_wall(apart_mm: Array) -> bool:
    return bool(np.percentile(apart_mm, 25) < _IN_WALL_MM)


class _Calcium:
    """All that Agatston's rule would count in a scan, and where each voxel of it lies."""

    def __init__(self, scan: Volume, alignment: Alignment, heart: Surroundings) -> None:
        self._scan, self._alignment, self._heart = scan, alignment, heart
        self.dense = agatston_map(scan) > 0
        self.apart_mm, self.artery = np.zeros(self.dense.shape, np.float32), np.zeros(self.dense.shape, np.uint8)
        self.bone, self.aortic = np.zeros((2, *self.dense.shape), bool)
        for at in pieces_of(self.dense):
            apart_mm, nearest, in_aorta = heart.beside(self.in_ccta(at))
            self.apart_mm[at], self.artery[at] = apart_mm, heart.artery[nearest]
            self.bone[at] = (apart_mm >= _BESIDE_MM).sum() * abs(np.linalg.det(scan.affine)) > _BONE_FROM_MM3
            if in_aorta.any():
                in_wall = apart_mm < _IN_WALL_MM
                reaches = (heart.from_ostium_mm[nearest[in_wall]] > _PAST_OSTIUM_MM).any()
                ostial = reaches or any(map(heart.has_calcified_lesion, heart.points_mm[np.unique(nearest[in_wall])]))
                self.aortic[at] = (in_aorta & ~in_wall) | (not ostial)

    def in_ccta(self, at: Piece) -> Points:
        points = self._alignment.to_ccta(self._scan.grid.to_lps(np.transpose(at)))
        settled = _in_wall(self._heart.beside(points)[0])
        return points if settled else self._heart.matched(points, self._scan.values[at].astype(float))

    def densest(self, at: Piece) -> Point:
        return self.in_ccta(at)[self._scan.values[at].argmax()]


def _check_not_in_lost_segment(heart: Surroundings, point: Point) -> None:
    if lost := heart.lost_segment_near(point):
        raise unscorable(f"The {lost.label} was not traced in the CCTA, and some calcium could lie in it.")


def attribute(scan: Volume, faint_hu: float, alignment: Alignment, heart: Surroundings) -> Array:
    """`CalciumScore.labels`. What is no denser than `faint_hu` could be noise, and counts only if the CCTA has it."""
    calcium = _Calcium(scan, alignment, heart)
    apart_mm, unsettled = calcium.apart_mm, calcium.dense & ~calcium.aortic
    labels, near = (calcium.dense * LEFT_OUT).astype(np.uint8), apart_mm < _BESIDE_MM
    for at in pieces_of(unsettled & near):
        point = calcium.densest(at)
        if scan.values[at].max() < faint_hu and not heart.shows_calcium(point):
            labels[at] = 0
        elif _in_wall(apart_mm[at]) or (heart.could_be_in_artery(point) and not calcium.bone[at].any()):
            labels[at] = calcium.artery[at]
    counted, searches = ndimage.maximum_filter((labels > 0) & (labels < LEFT_OUT), 3), 0
    for at in sorted(pieces_of(unsettled & ~near & ~calcium.bone), key=lambda at: apart_mm[at].min()):
        joined = counted[at].any()
        if scan.values[at].max() < faint_hu and not joined:
            labels[at] = 0
        elif heart.lacks_an_artery and not joined:  # then no other artery may claim it
            _check_not_in_lost_segment(heart, calcium.densest(at))
        elif heart.could_be_in_artery(point := calcium.densest(at)):
            searches += 1
            may_search = searches <= _MOST_SEARCHES and apart_mm[at].min() < _BRANCH_REACH_MM
            beside = joined or apart_mm[at].min() < _BRANCH_ORIGIN_MM
            if beside or (may_search and heart.has_branch(calcium.in_ccta(at), point)):
                labels[at] = calcium.artery[at]
            else:
                _check_not_in_lost_segment(heart, point)
    return labels
