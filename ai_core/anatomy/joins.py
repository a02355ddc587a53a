"""The places where a path may have stepped from one vessel to another, and what can be seen at each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ai_core.anatomy.evidence import Evidence
from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import evenly_spaced, unit
from ai_core.geometry.volume import Volume

STEP_MM = 0.5
_WEAK = 0.25  # evidence
_RAY_MM = np.arange(4.0, 12.0)
_FAN = np.array([(a, b) for a in range(-4, 5) for b in range(-4, 5) if a * a + b * b <= 17]) * 0.15


@dataclass(frozen=True)
class Join:
    """A dip in the evidence, or a bend. It may be a fork, a stenosis or an artefact, or a step onto a neighbour."""

    at: int
    depth: float  # the evidence here, as a share of that on either side
    clarity: float  # the evidence on its weaker side; low under motion
    gap_mm: float  # how much of the way has next to none
    bend_deg: float
    turn_deg: float  # the same over 10 mm each way
    radius_before_mm: float
    radius_after_mm: float
    widening_mm: float  # of the radius, right here
    venous_before: float  # the share of the evidence that says vein
    venous_here: float
    venous_after: float
    dimming: float  # enhancement after, relative to before
    darkest_hu: float
    other_origin: float  # evidence that what follows comes from somewhere else
    vein_behind: float  # evidence that it drains into a vein here
    other_way_on: float  # evidence that what came before goes on somewhere else


@dataclass(frozen=True, eq=False)
class Walk:
    """What lies along a path, every `STEP_MM`."""

    line: Points
    vessel: Profile
    vein: Profile
    radius_mm: Profile
    hu: Profile
    evidence: Evidence

    @classmethod
    def along(cls, path: Points, volume: Volume, evidence: Evidence) -> Walk:
        line = evenly_spaced(path, STEP_MM)
        vessel, vein, radius = (each.sample(line, 0.0) for each in (evidence.vessel, evidence.vein, evidence.radius_mm))
        return cls(line, vessel, vein, radius, volume.sample(line, 0.0), evidence)

    def _bend_deg(self, steps: int) -> Profile:
        line, index = self.line, np.arange(len(self.line))
        arriving, leaving = line - line[(index - steps).clip(0)], line[(index + steps).clip(0, len(line) - 1)] - line
        return np.degrees(np.arccos((unit(arriving) * unit(leaving)).sum(axis=1).clip(-1, 1)))

    def _venous(self, stretch: slice) -> float:
        return float(self.vein[stretch].sum() / (self.vessel[stretch].sum() + 0.1))

    def _elsewhere(self, start: Point, heading: Point, own: Points) -> tuple[float, float]:
        """The most vessel along any ray of a fan, and the most vein near its start, leaving out what lies on `own`."""
        across = unit(np.eye(3)[axis := np.abs(heading).argmin()] - heading[axis] * heading)
        rays = start + unit(heading + _FAN @ [across, np.cross(heading, across)])[:, None] * _RAY_MM[:, None]
        apart = (cdist(rays.reshape(-1, 3), own[::2]).min(axis=1).reshape(rays.shape[:2]) - 1).clip(0, 1)
        vessel, vein = (each.sample(rays, 0.0) * apart for each in (self.evidence.vessel, self.evidence.vein))
        return float(vessel[:, 2:].mean(axis=1).max()), float(vein[:, :5].max())

    def joins(self, first: int = 0) -> Iterator[Join]:
        line, vessel, count = self.line, self.vessel, len(self.line)
        bend, turn = self._bend_deg(7), self._bend_deg(20)
        usual = ndimage.grey_closing(ndimage.median_filter(vessel, 5), 25, mode="nearest")
        strangeness = ndimage.uniform_filter1d(bend, 3) / 100 + 1 - vessel / np.maximum(usual, 0.3)
        nearby_radius = ndimage.median_filter(self.radius_mm, 7, mode="nearest")
        index = np.arange(count)
        widening = nearby_radius[(index + 6).clip(0, count - 1)] - nearby_radius[(index - 6).clip(0)]
        strangeness += widening.clip(0, 0.3)
        peaks = (strangeness == ndimage.maximum_filter1d(strangeness, 13)) & (strangeness > 0.45)
        gaps = ndimage.label(vessel < _WEAK)[0]
        for at in np.flatnonzero(peaks).tolist():
            gap: Array = np.flatnonzero(gaps == gaps[at]) if gaps[at] else np.array([at])
            start, stop = int(gap[0]), int(gap[-1])
            if start < 8 or stop < first or stop > count - 7:
                continue
            before, after = slice(max(start - 24, 0), start - 2), slice(stop + 3, stop + 30)
            came, goes = line[max(start - 14, 0)], line[min(stop + 14, count - 1)]
            nearby = slice(max(start - 3, 0), stop + 4)
            origin = self._elsewhere(line[stop + 4], unit(line[stop + 4] - goes), line[max(start - 40, 0) : stop])
            way_on = self._elsewhere(line[start - 4], unit(line[start - 4] - came), line[start : stop + 40])
            clarity = float(min(np.median(vessel[before]), np.median(vessel[after])))
            yield Join(
                at=start + int(vessel[start : stop + 1].argmin()),
                depth=float(vessel[nearby].min() / max(clarity, 0.2)),
                clarity=clarity,
                gap_mm=float((1 - vessel[gap] / _WEAK).clip(0).sum() * STEP_MM),
                bend_deg=float(bend[nearby].max()),
                turn_deg=float(turn[nearby].max()),
                radius_before_mm=float(np.median(self.radius_mm[before])),
                radius_after_mm=float(np.median(self.radius_mm[after])),
                widening_mm=float(widening[nearby].max()),
                venous_before=self._venous(before),
                venous_here=self._venous(slice(stop, stop + 12)),
                venous_after=self._venous(slice(stop + 3, stop + 60)),
                dimming=float(max(np.median(self.hu[after]), 20) / max(np.median(self.hu[before]), 20)),
                darkest_hu=float(self.hu[nearby].min()),
                other_origin=origin[0],
                vein_behind=origin[1],
                other_way_on=way_on[0],
            )
