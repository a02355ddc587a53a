"""Coordinates on the heart, in which each coronary artery has its usual place."""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import unit

# A typical heart, in LPS mm from the centre of the aortic sinuses.
_MITRAL_VALVE_MM = np.array([17.0, 20.0, -25.0])
_TO_APEX = unit(np.array([54.0, -61.0, -40.0]))
_TO_ANTERIOR_WALL = np.array([0.29, -0.33, 0.9])
_LENGTH_MM = 92.0


@dataclass(frozen=True, eq=False)
class HeartFrame:
    base_mm: Point
    axes: Array  # rows: to the apex, to the septum, to the anterior wall

    @classmethod
    def fit(cls, root_mm: Point, left_paths: list[Points]) -> "HeartFrame":
        """A typical heart at this root, turned towards the farthest reach of the left tree if that nears an apex."""
        base, to_apex = root_mm + _MITRAL_VALVE_MM, _TO_APEX
        if left_paths:
            offsets = np.vstack(left_paths) - base
            farthest = offsets[np.argmax(offsets @ _TO_APEX + np.linalg.norm(offsets, axis=1))]
            trust = np.interp(np.linalg.norm(farthest), [0.75 * _LENGTH_MM, _LENGTH_MM], [0, 1.5])
            to_apex = unit(_TO_APEX + trust * unit(farthest))
        anterior = unit(_TO_ANTERIOR_WALL - (_TO_ANTERIOR_WALL @ to_apex) * to_apex)
        return cls(base, np.array([to_apex, np.cross(to_apex, anterior), anterior]))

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
        return max(0.85 * _LENGTH_MM - float(self.height_mm(point)), 0.0)
