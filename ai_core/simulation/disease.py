"""Plaque, stenoses, occlusions and stents in simulated arteries."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import rotation_minimising_frames, tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.simulation.arteries import Artery
from ai_core.simulation.shapes import Random, capsules, noise_along
from ai_core.simulation.stents import struts

STENOSIS_RANGES = {1: (0.08, 0.24), 2: (0.25, 0.49), 3: (0.50, 0.69), 4: (0.70, 0.95), 5: (1.0, 1.0)}
HEALTHY_WALL_MM = 0.25
_SMALLEST_DISEASED_RADIUS_MM = 0.85
_SCORE_PER_MM2 = MPR_MM * 4 / 3  # Agatston's densest weight, for one point's share of a 3 mm slice


@dataclass(eq=False)
class DiseasedArtery:
    """An artery and, for each of its points, what disease has made of it."""

    healthy: Artery
    parent: DiseasedArtery | None
    lumen_points: Points
    stenosis: Profile  # share of the diameter that is lost
    wall_radius_mm: Profile  # 0 where there is no plaque
    plaque_hu: Profile
    soft: Profile  # 1 along non-calcified plaque
    calcium_score: Profile  # each point's part of the Agatston score, from the deposits' volume
    filling: Profile  # enhancement relative to the ostium; low beyond an occlusion
    stented: Profile  # 1 inside a stent
    calcium: list[Array] = field(default_factory=list)  # capsules with their HU, as are the next two
    cores: list[Array] = field(default_factory=list)
    struts: list[Array] = field(default_factory=list)

    @property
    def lumen_radius_mm(self) -> Profile:
        return self.healthy.radius_mm * (1 - self.stenosis)


def _add_calcium(
    rng: Random, artery: DiseasedArtery, plaque: Array, sides: Points, across: Points, heavy: bool
) -> None:
    """Deposits in the plaque: between the lumen and the outer wall, mostly on its thick side."""
    healthy = artery.healthy
    spread = rng.choice([0.4, 0.8, 2.0])
    for _ in range((rng.integers(3, 9) if heavy else rng.integers(1, 4)) * (1 + len(plaque) // 45)):
        middle, half = rng.choice(plaque), rng.integers(1, 12 if heavy else 5)
        at = np.arange(max(middle - half, plaque[0]), min(middle + half, plaque[-1]) + 1)
        angle = rng.normal(0, spread)
        outward = np.cos(angle) * sides[at] + np.sin(angle) * across[at]
        inner = artery.lumen_points[at] + outward * artery.lumen_radius_mm[at, None]
        outer = healthy.points[at] + outward * artery.wall_radius_mm[at, None]
        radius = np.linalg.norm(outer - inner, axis=1) / 2 * rng.uniform(0.7, 1.15) * (1 if heavy else 0.75)
        radius = np.clip(radius, rng.uniform(0.45, 0.7), 1.7)
        hu = rng.uniform(500, 1800)
        artery.calcium.append(
            capsules(np.where(radius[:, None] < 0.71, inner + outward * 0.5, (inner + outer) / 2), radius, hu)
        )
        artery.calcium_score[at] = np.maximum(artery.calcium_score[at], np.pi * radius**2 * _SCORE_PER_MM2)


def _lesion_shape(rng: Random, healthy: Artery, at: int, stenosis: float, unseen_shape: bool) -> Profile:
    """From 0 to 1 along the artery, and 1 at point `at`."""
    half_mm = max(np.exp(rng.uniform(np.log(2.2), np.log(12))), 1.35 * healthy.radius_mm[at])
    x = (np.arange(len(healthy.points)) - at) * MPR_MM
    x /= half_mm * np.where(x < 0, 1, rng.uniform(1, 1.5))
    if unseen_shape:  # a shelf, then a long ramp with a second hump
        shape = np.interp(x, [-1.1, -0.15, 0.1, 0.5, 0.8, 1.4], [0, 1, 1, 0.5, 0.65, 0])
    else:
        plateau = rng.uniform(0.4, 0.7) if stenosis == 1 else rng.choice([0, 0, rng.uniform(0.1, 0.7)])
        shape = np.cos(np.pi / 2 * np.clip(np.abs(x) - plateau, 0, 1)) ** 2
    if rng.random() < 0.2:  # diffuse: an uneven stretch of 20 to 50 mm around the tightest place
        reach = np.abs(np.arange(len(x)) - at) * MPR_MM / rng.uniform(10, 25)
        uneven = 0.45 + 0.15 * noise_along(rng, len(x), rng.uniform(5, 12))[:, 0]
        shape = np.maximum(shape, uneven.clip(0.1, 0.8) * np.clip(4 - 4 * reach, 0, 1))
    return shape


def add_lesion(rng: Random, artery: DiseasedArtery, at: int, stenosis: float, unseen_shape: bool) -> None:
    """Narrow the artery about point `at`, unless plaque is there already."""
    healthy = artery.healthy
    shape = _lesion_shape(rng, healthy, at, stenosis, unseen_shape)
    plaque = np.flatnonzero(shape > 0.02)
    if artery.wall_radius_mm[plaque].any():
        return
    u, v = rotation_minimising_frames(tangents(healthy.points[plaque]))
    angle = (rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.03) * plaque)[:, None]
    sides, across = np.zeros((2, *healthy.points.shape))
    sides[plaque], across[plaque] = np.cos(angle) * u + np.sin(angle) * v, np.cos(angle) * v - np.sin(angle) * u

    artery.stenosis[plaque] = stenosis * shape[plaque]
    eccentricity = rng.choice([0, rng.uniform(0.3, 1), 1])
    artery.lumen_points -= sides * (eccentricity * artery.stenosis * healthy.radius_mm)[:, None]
    remodelling = rng.uniform(0.15, 0.55) if stenosis < 0.25 else rng.uniform(-0.12, 0.5) * (1 - stenosis / 3)
    artery.wall_radius_mm[plaque] = (healthy.radius_mm * (1 + remodelling * shape**0.5) + HEALTHY_WALL_MM)[plaque]
    artery.plaque_hu[plaque] = rng.uniform(5, 120) + 12 * noise_along(rng, len(plaque), 4)[:, 0]
    kind = rng.choice(3, p=[0.42, 0.3, 0.28])  # soft, mixed, calcified
    body = np.flatnonzero(shape > 0.3)
    artery.soft[body] = kind < 2
    if kind == 0 and stenosis >= 0.25 and rng.random() < 0.2:  # a waist, with hardly any plaque to see
        artery.plaque_hu[plaque] = rng.uniform(-90, 0)
    if kind == 2 and stenosis < 1 and rng.random() < 0.25:  # calcified throughout
        artery.plaque_hu[body] = rng.uniform(600, 1200)
        artery.calcium_score[body] = (
            np.pi * (artery.wall_radius_mm**2 - artery.lumen_radius_mm**2)[body] * _SCORE_PER_MM2
        )
    elif kind and len(body) > 1:
        _add_calcium(rng, artery, body, sides, across, heavy=kind == 2)
    if stenosis == 1:
        artery.filling[at:] *= rng.uniform(0.45, 0.95) if rng.random() < 0.8 else 0.0


def _add_stent(rng: Random, artery: DiseasedArtery, at: int, worst_category: int) -> bool:
    """A stent from point `at` on, if no plaque is in its way. Some have narrowed again, by up to that category."""
    healthy = artery.healthy
    inside = np.arange(at, min(at + points_in(rng.triangular(8, 16, 42)), len(healthy.points)))
    if len(inside) < points_in(8) or artery.wall_radius_mm[inside].any() or healthy.radius_mm[inside[-1]] < 1:
        return False
    if rng.random() < 0.6:  # the balloon leaves a cylinder
        healthy.radius_mm[inside] = healthy.radius_mm[inside].mean() * rng.uniform(0.97, 1.15)
    artery.stented[inside], artery.plaque_hu[inside] = 1, rng.uniform(30, 110)
    artery.wall_radius_mm[inside] = healthy.radius_mm[inside] + rng.uniform(0.3, 1.0)
    artery.struts.append(struts(rng, healthy.points[inside], healthy.radius_mm[inside]))
    artery.filling[inside] *= 1 - rng.uniform(0, 0.25) * rng.random()  # beam hardening
    u, v = np.zeros((2, *healthy.points.shape))
    u[inside], v[inside] = rotation_minimising_frames(tangents(healthy.points[inside]))
    if rng.random() < 0.45:
        _add_calcium(rng, artery, inside, u, v, heavy=rng.random() < 0.5)
    if worst_category and rng.random() < 0.45:
        stenosis, middle = (
            rng.uniform(*STENOSIS_RANGES[int(rng.integers(1, worst_category + 1))]),
            int(rng.choice(inside[8:-8])),
        )
        artery.stenosis[inside] = stenosis * _lesion_shape(rng, healthy, middle, stenosis, False)[inside]
        artery.lumen_points -= u * (rng.choice([0, rng.random()]) * artery.stenosis * healthy.radius_mm)[:, None]
        if stenosis == 1:
            artery.filling[middle:] *= rng.uniform(0.45, 0.95)
    return True


def vary_plaque(rng: Random, artery: DiseasedArtery) -> None:
    """Necrotic cores, specks of calcium, and the long rails of it that can pass for a stent."""
    healthy = artery.healthy
    plaques, count = ndimage.label((artery.wall_radius_mm > 0) & (artery.stented == 0))
    u, v = rotation_minimising_frames(tangents(healthy.points))
    for at in (np.flatnonzero(plaques == number) for number in range(1, count + 1)):
        if len(at) < 9 or not 0 < artery.plaque_hu[at].mean() < 150 or artery.plaque_hu[at].max() > 300:
            continue
        thick = healthy.points - artery.lumen_points
        sides = unit(thick + 1e-3 * u)
        depth_mm = artery.wall_radius_mm + np.linalg.norm(thick, axis=1) - artery.lumen_radius_mm
        middle = artery.lumen_points + sides * (artery.lumen_radius_mm + depth_mm / 2)[:, None]
        if rng.random() < 0.3 and len(core := at[depth_mm[at] > max(0.7 * depth_mm[at].max(), 1.2)]) > 3:
            core = core[: np.append(np.diff(core) > 1, True).argmax() + 1]
            artery.cores.append(capsules(middle[core], depth_mm[core] * rng.uniform(0.3, 0.45), rng.uniform(-20, 22)))
        if rng.random() < 0.25:
            speck = rng.choice(at[2:-2]) + np.arange(2)
            artery.calcium.append(capsules(middle[speck], rng.uniform(0.45, 0.9), rng.uniform(450, 1400)))
        if rng.random() < 0.3 and artery.calcium_score[at].any():
            for _ in range(rng.integers(1, 5)):
                _add_calcium(rng, artery, at, u, v, heavy=True)


def without_disease(rng: Random, arteries: list[Artery]) -> list[DiseasedArtery]:
    made: dict[Artery | None, DiseasedArtery] = {}
    for artery in arteries:
        stenosis, wall, hu, soft, score, stented = np.zeros((6, len(artery.points)))
        uneven = 1 + rng.uniform(0, 0.09) * noise_along(rng, len(soft), rng.uniform(6, 25))[:, 0]  # beam hardening
        made[artery] = DiseasedArtery(
            artery, made.get(artery.parent), artery.points.copy(), stenosis, wall, hu, soft, score, uneven, stented
        )
    return list(made.values())


def add_disease(
    rng: Random, arteries: list[DiseasedArtery], categories: list[int], stents: int, unseen_shape: bool
) -> None:
    """One lesion for each CAD-RADS category listed, then the stents, where there is room. The first always has room."""
    sites = [
        (artery, int(at))
        for artery in arteries
        for at in np.flatnonzero(
            (artery.healthy.radius_mm > _SMALLEST_DISEASED_RADIUS_MM) & (artery.healthy.segments > 0)
        )
        if at >= (4 if artery.parent is None else 12)  # a branch's first points lie inside its parent
    ]
    origins = [(artery, at) for artery, at in sites if at == (6 if artery.parent is None else 14)]
    for category in categories:
        place, stenosis = rng.random(), rng.uniform(*STENOSIS_RANGES[category])
        choice = origins if place < 0.2 and category < 5 else sites
        artery, at = choice[rng.integers(len(choice))]
        add_lesion(rng, artery, at, stenosis, unseen_shape)
        if place < 0.12 and choice is origins and artery.parent:  # a bifurcation lesion, not just an ostial one
            add_lesion(rng, artery.parent, artery.healthy.origin, stenosis * rng.uniform(0.6, 1), unseen_shape)
    wide = [(artery, at) for artery, at in sites if artery.healthy.radius_mm[at] > 1.2]
    for _ in range(stents):
        for choice_at in rng.permutation(len(wide))[:200]:
            artery, at = wide[choice_at]
            if _add_stent(rng, artery, at, max(categories, default=0)):
                break
    for artery in arteries:
        if artery.parent:
            artery.filling *= artery.parent.filling[artery.healthy.origin]
            shift = (artery.parent.lumen_points - artery.parent.healthy.points)[artery.healthy.origin]
            artery.lumen_points += shift * np.clip(1 - np.arange(len(artery.filling)) / 10, 0, 1)[:, None]
