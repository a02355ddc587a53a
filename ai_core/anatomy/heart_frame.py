"""Coordinates on the heart, in which each coronary artery has its usual place."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import evenly_spaced, tangents, unit
from ai_core.threads import side_by_side

# A typical heart. Its axes are in LPS, and its grooves in mm along those axes from the centre of the mitral valve.
_AXES = np.array([[0.595, -0.672, -0.441], [-0.750, -0.661, -0.004], [0.289, -0.333, 0.897]])
_LENGTH_MM = 92.0
_ROOT_MM = np.array([-7.5, 25.5, 23.5])
_ANTERIOR_GROOVE = [(-9, 14, 36), (3, 4, 34), (20, 8, 35), (37, 15, 32), (54, 18, 27), (72, 16, 19), (88, 8, 9)]
_LEFT_GROOVE = [(-5, 8, 36), (-5, -7, 29), (1, -21, 23), (1, -30, 8), (3, -31, -9), (2, -20, -26), (2, 0, -33)]
_RIGHT_GROOVE = [(-1, 40, 30), (6, 48, 22), (8, 55, 8), (8, 60, -8), (9, 56, -24), (9, 43, -35), (6, 11, -34)]
_POSTERIOR_GROOVE = [(10, 9, -34), (35, 9, -36), (62, 8, -28)]

MARGIN_DEG, CRUX_DEG = -28, -76  # the acute margin and the posterior groove, about the long axis

_SPREAD = np.array([0.24, 0.24, 0.24, 0.11, 0.09, 3.5, 3.5, 3.5])  # between patients: turn, size, elongation, shift
_STEP_MM = 9.0
_HEADING_MM = 9.0  # running across a groove counts as being this far from it
_NEAR_MM = 7.0


def _with_headings(line: Points) -> Array:
    return np.hstack([line, _HEADING_MM * tangents(line)])


def _posed(poses: Array, points: Points) -> Array:
    """(poses, points, 3) from the root. A pose counts in standard deviations from the typical heart."""
    turn, size, elongation, shift = np.split(poses * _SPREAD, [3, 4, 5], axis=1)
    sized = (points - _ROOT_MM) * np.exp(size + elongation * [1, -0.5, -0.5])[:, None]
    return (sized + shift[:, None]) @ _AXES @ Rotation.from_rotvec(turn).as_matrix()


def usual_course(root_mm: Point) -> Points:
    """Where a typical heart's main arteries run, as far as they are wide."""
    knots = np.array([*_ANTERIOR_GROOVE[:5], *_LEFT_GROOVE[:4], *_RIGHT_GROOVE])
    return root_mm + _posed(np.zeros((1, len(_SPREAD))), knots)[0]


def _closeness(poses: Array, near_mm: float, target: tuple[Points, KDTree]) -> Array:
    """Of a groove to its paths, in each pose."""
    groove, paths = target
    lines = _posed(poses, groove)
    headings = _HEADING_MM * unit(np.gradient(lines, axis=1))
    apart = paths.query(np.concatenate([lines, headings], axis=-1), distance_upper_bound=3 * near_mm)[0]
    return 1.5 * np.exp(-0.5 * (apart / near_mm) ** 2).sum(axis=1)


def _likeliest_pose(left: list[Points], right: list[Points]) -> Array:
    """The mean of the poses that lay the typical grooves on the paths, by annealed importance sampling.

    A mean, unlike the best pose, changes little when a path is added or lost.
    """
    grooves = [
        (_ANTERIOR_GROOVE, left),
        (_LEFT_GROOVE, left),
        (_RIGHT_GROOVE, right),
        (_POSTERIOR_GROOVE, left + right),
    ]
    targets = [
        (evenly_spaced(np.array(groove, float), _STEP_MM), KDTree(np.vstack([_with_headings(p)[::6] for p in paths])))
        for groove, paths in grooves
        if paths
    ]
    draws = np.random.default_rng(0).standard_normal((150, len(_SPREAD)))
    draws = np.vstack([draws, -draws])
    mean, width = np.zeros(len(_SPREAD)), np.ones(len(_SPREAD))
    for near_mm in _NEAR_MM * np.array([2, 1.6, 1.3, 1, 1, 1]):
        poses = mean + width * draws
        merit = ((draws**2).sum(axis=1) - (poses**2).sum(axis=1)) / 2
        merit += sum(side_by_side(partial(_closeness, poses, near_mm), targets))
        weights = softmax(merit)
        mean = weights @ poses
        width = np.sqrt(0.5 * width**2 + 0.5 * weights @ (poses - mean) ** 2)
    return mean


@dataclass(frozen=True, eq=False)
class HeartFrame:
    base_mm: Point
    axes: Array  # rows: to the apex, to the septum, to the anterior wall
    length_mm: float  # from the base to the apex

    @classmethod
    def fit(cls, root_mm: Point, left: list[Points], right: list[Points]) -> HeartFrame:
        """A typical heart at this root, turned and sized to the paths from the two ostia, as far as they go."""
        pose = _likeliest_pose([path - root_mm for path in left], [path - root_mm for path in right])
        base, *ends = _posed(pose[None], np.vstack([np.zeros(3), _LENGTH_MM * np.eye(3)]))[0]
        return cls(root_mm + base, unit(ends - base), float(np.linalg.norm(ends[0] - base)))

    def height_mm(self, points: Points) -> Profile:
        """From the plane of the atrioventricular grooves towards the apex."""
        return (points - self.base_mm) @ self.axes[0]

    def angle_deg(self, path: Points) -> Profile:
        """About the long axis, continuous along a path: 0 septal, 90 anterior, 180 lateral, -90 or 270 inferior."""
        _, septal, anterior = self.axes @ (path - self.base_mm).T
        return np.degrees(np.unwrap(np.arctan2(anterior, septal)))

    def outward(self, point: Point) -> Point:
        return unit(point - self.base_mm - self.height_mm(point) * self.axes[0])

    def short_of_apex_mm(self, point: Point) -> float:
        """A cautious guess at how much further an artery would have to run to reach the apex."""
        return max(0.95 * self.length_mm - float(self.height_mm(point)), 0.0)
