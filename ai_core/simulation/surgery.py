"""What a bypass operation leaves: grafts, clips and sternal wires."""

from dataclasses import dataclass, field

import numpy as np

from ai_core.findings.segments import Segment
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.curves import evenly_spaced, smoothed, unit
from ai_core.geometry.mpr import MPR_MM
from ai_core.simulation.body import Body, Heart
from ai_core.simulation.chest import Chest
from ai_core.simulation.disease import DiseasedArtery
from ai_core.simulation.kernels import BONE
from ai_core.simulation.shapes import FAR_MM, NO_CAPSULES, Random, capsules, noise_along, spline

_LAD = (Segment.M_LAD, Segment.D_LAD)
_RIGHT, _LEFT = (Segment.D_RCA, Segment.R_PDA, Segment.M_RCA), (Segment.D1, Segment.OM1, Segment.OM2, *_LAD)
_TOP_MM = 74.0  # above the root


@dataclass(frozen=True, eq=False)
class Graft:
    kind: str  # vein or mammary
    points: Points  # from the aorta, or from the top of the chest, to the artery
    radius_mm: float
    fat_mm: float  # around it


@dataclass(frozen=True, eq=False)
class Surgery:
    grafts: tuple[Graft, ...] = ()
    metal: Array = field(default_factory=lambda: NO_CAPSULES)  # with its HU


def _course(rng: Random, heart: Heart, start: Points, end: Points, clearance_mm: float) -> Points:
    """From the two points of `start` to those of `end`, passing around the heart and the great vessels."""
    points = evenly_spaced(np.vstack([start[1], end[0]]), 4.0)
    centre = (heart.base_mm + 0.2 * heart.length_mm * heart.axes[0]) * [0.6, 0.5, 0]
    for _ in range(70):
        lacking = clearance_mm - heart.epicardium.sample(points, FAR_MM)
        inner = points[1:-1] + unit((points - centre) * [1, 1, 0])[1:-1] * lacking[1:-1, None].clip(0, 2)
        points = evenly_spaced(smoothed(np.vstack([start[1], inner, end[0]]), 0.7), 3.0)
    points = points + noise_along(rng, len(points), 3, 3) * np.sin(np.linspace(0, np.pi, len(points)))[:, None]
    return spline(np.vstack([start[0], points[:-1], end]), MPR_MM)


def _anastomosis(
    rng: Random, heart: Heart, arteries: list[DiseasedArtery], segments: tuple[Segment, ...]
) -> Points | None:
    """A point on one of the segments, after one just above the heart's surface and upstream of it."""
    sites = [
        (artery.lumen_points[at - 10], artery.lumen_points[at])
        for artery in arteries
        for at in np.flatnonzero(np.isin(artery.healthy.segments, segments) & (artery.healthy.radius_mm > 0.8))
        if at > 40 and artery.filling[at] > 0 and artery.wall_radius_mm[at] == 0
    ]
    if not sites:
        return None
    upstream, site = sites[rng.integers(len(sites))]
    uphill = unit(heart.epicardium.sample(site + np.eye(3), FAR_MM) - heart.epicardium.sample(site - np.eye(3), FAR_MM))
    return np.array([site + 2 * (upstream - site) + 5.5 * uphill, site])


def _on_aorta(rng: Random, heart: Heart, angle_deg: float) -> Points:
    """Just inside the ascending aorta's wall, and just outside it. The angle is from the front towards the left."""
    level = np.stack(np.meshgrid(np.arange(-40, 25), np.arange(-35, 25), rng.uniform(26, 52)), -1).reshape(-1, 3)
    centre = level[heart.aorta.sample(level, FAR_MM).argmin()]
    outward = np.array([np.sin(np.radians(angle_deg)), -np.cos(np.radians(angle_deg)), 0])
    ray = centre + np.arange(0, 35, 0.5)[:, None] * outward
    wall = ray[np.argmax(heart.aorta.sample(ray, FAR_MM) > 0)]
    return np.array([wall - 3 * outward, wall + 6 * outward])


def _clips(rng: Random, graft: Graft, count: int) -> list[Array]:
    at = rng.choice(graft.points[30:-30], count) + unit(rng.normal(0, 1, (count, 3))) * (graft.radius_mm + 2.5)
    return [
        capsules(each + np.outer([-1.2, 1.2], unit(rng.normal(0, 1, 3))), 0.45, rng.uniform(4e3, 9e3)) for each in at
    ]


def _sternal_wires(rng: Random, chest: Chest) -> list[Array]:
    bone = chest.grid.to_lps(np.argwhere(chest.fields[..., BONE] < 0))
    if not len(sternum := bone[(np.abs(bone[:, 0]) < 30) & (bone[:, 1] < 0)]):  # it lies outside the simulated box
        return []
    x, y, _ = np.median(sternum, axis=0)
    turn = np.linspace(0, 2 * np.pi, 20)
    loop = np.column_stack([x + 10 * np.cos(turn), y + 6.5 * np.sin(turn), 2 * np.cos(turn)])
    heights = np.arange(rng.uniform(-70, -50), _TOP_MM, rng.uniform(18, 28))
    return [capsules(loop + np.array([0, 0, z]), 0.45, 15000) for z in heights]


def _under_chest_wall(rng: Random, end: Point) -> Points:
    top = np.array([rng.uniform(15, 40), rng.uniform(-55, -38), _TOP_MM + 6])
    return np.array([top, top + 12 * unit(unit(end - top) + np.array([0, 0, -2]))])


def random_surgery(rng: Random, body: Body, arteries: list[DiseasedArtery]) -> Surgery:
    """One to three open grafts. Some hearts have no metal, so that finding a graft cannot lean on it."""
    heart, grafts = body.heart, []
    plans = [("mammary", _LAD, 0.7), ("vein", _RIGHT, 0.45), ("vein", _LEFT, 0.45)]
    for attempt in range(10):
        for kind, segments, chance in plans:
            if (
                rng.random() < chance + 0.1 * attempt
                and (end := _anastomosis(rng, heart, arteries, segments)) is not None
            ):
                if kind == "mammary":
                    start, radius_mm, fat_mm = (
                        _under_chest_wall(rng, end[0]),
                        rng.uniform(1.0, 1.6),
                        rng.uniform(1.5, 6),
                    )
                else:
                    start = _on_aorta(rng, heart, rng.uniform(-55, -10) if segments is _RIGHT else rng.uniform(-10, 35))
                    radius_mm, fat_mm = rng.uniform(1.4, 2.7), rng.uniform(0.7, 5)
                grafts.append(
                    Graft(kind, _course(rng, heart, start, end, radius_mm + rng.uniform(1.5, 4)), radius_mm, fat_mm)
                )
        if grafts:
            break
    if rng.random() < 0.2:
        return Surgery(tuple(grafts))
    metal = [
        clip for each in grafts for clip in _clips(rng, each, int(rng.integers(0, 12 if each.kind == "mammary" else 3)))
    ]
    wires = _sternal_wires(rng, body) if isinstance(body, Chest) else []
    return Surgery(tuple(grafts), np.vstack([NO_CAPSULES, *metal, *wires]))
