"""What can pass for an artery or for its plaque, as capsules: veins, lung vessels, trabeculae, nodes and calcium."""

import numpy as np
from scipy.spatial import KDTree

from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import smoothed, tangents, unit
from ai_core.geometry.mpr import points_in
from ai_core.simulation.arteries import Artery, Course, drape, knots_on
from ai_core.simulation.body import Heart
from ai_core.simulation.chest import Chest
from ai_core.simulation.kernels import LEFT_BLOOD, LUNG, RIGHT_BLOOD
from ai_core.simulation.shapes import FAR_MM, Random, capsules, noise_along


def _step_aside(vein: Points, radius_mm: Profile, arteries: list[Artery], outward: Points) -> Points:
    """The vein moved just clear of the arteries; where it crosses one, it passes over or under."""
    others = np.vstack([np.column_stack([a.points, a.radius_mm]) for a in arteries])
    index = KDTree(others[:, :3])
    for _ in range(10):
        distance, nearest = index.query(vein)
        overlap = np.maximum(others[nearest, 3] + radius_mm + 0.3 - distance, 0)
        vein = vein + smoothed(unit(vein - others[nearest, :3] + 0.7 * outward) * overlap[:, None], 2.0)
    return vein


def random_veins(rng: Random, heart: Heart, arteries: list[Artery]) -> Array:
    """Cardiac veins, with their share of the veins' enhancement. They run beside arteries, and cross and touch them."""
    uniform = rng.uniform
    side = int(rng.choice([-9, 12, 16]))
    great: Course = [(uniform(0.5, 0.8), 55 + side), (0.4, 66 + side), (0.22, 88), (0.08, 112)]
    great += [(uniform(-0.07, 0.02), angle) for angle in (140, 175, 210, 245, 280)]
    courses: list[tuple[Course, float, float]] = [
        (great, 0.7, uniform(3, 5)),
        ([(0.8, -82), (0.5, -84), (0.25, -85), (-0.03, -82)], 0.6, uniform(1.5, 2.6)),
    ]
    for angle in rng.uniform(150, 245, rng.integers(1, 4)):
        courses.append(([(uniform(0.5, 0.8), angle - 20), (0.3, angle - 8), (-0.02, angle)], 0.5, uniform(1, 2)))
    for angle in rng.uniform(-35, 15, rng.integers(0, 3)):
        courses.append(([(0.5, angle + 5), (0.25, angle), (0.0, angle)], 0.4, uniform(0.6, 1.1)))
    lines = [(drape(rng, heart, knots_on(rng, heart, c), uniform(0.8, 2.5), 1.0), a, b) for c, a, b in courses]
    for artery in arteries:  # a companion, which drains into the great vein
        if artery.segments[-1] > 8 and len(artery.points) > points_in(35) and rng.random() < 0.2:
            beside = artery.points[: points_in(12) : -points_in(7)] + rng.normal(0, 2.0, 3)
            mouth = lines[0][0][np.linalg.norm(lines[0][0] - beside[-1], axis=1).argmin()]
            if 4 < np.linalg.norm(mouth - beside[-1]) < 25:
                lines.append((drape(rng, heart, np.vstack([beside, mouth]), 1.0, 1.0), 0.4, uniform(0.7, 1.4)))
    veins = []
    for line, tip_mm, mouth_mm in lines:
        points = line[::3]
        radius = tip_mm + (mouth_mm - tip_mm) * np.linspace(0, 1, len(points)) ** 1.4
        outward = unit(points - heart.base_mm - 30 * heart.axes[0]) * rng.choice([1, 1, -1])
        points = _step_aside(points, radius, arteries, outward)
        uneven = 1 + 0.1 * noise_along(rng, len(points), 4, 2)
        veins.append(capsules(points, radius * uneven[:, 0], uniform(0.8, 1.1) * uneven[:, 1].clip(0.8, 1.1)))
    return np.vstack(veins)


def _strands(rng: Random, starts: Points, headings: Points, radii_mm: Array, values: Array) -> Array:
    """Short tapering tubes as capsules, one tube from each start."""
    steps = headings[:, None] * rng.uniform(2.5, 6, (len(starts), 1, 1)) + rng.normal(0, 0.8, (len(starts), 7, 3))
    points = starts[:, None] + np.cumsum(steps, axis=1) - steps[:, :1]
    taper = np.linspace(1, 0.5, 7)
    return np.vstack([capsules(p, r * taper, v) for p, r, v in zip(points, radii_mm, values, strict=True)])


def random_lung_vessels(rng: Random, chest: Chest) -> Array:
    """Forked vessels that fan out from the hila, as capsules."""
    starts = np.repeat(rng.uniform([-95, -80, -110], [130, 115, 70], (1100, 3)), 2, axis=0)
    outward = unit(unit(starts - [5, 35, 15]) + rng.normal(0, 0.45, starts.shape))
    radii = np.exp(rng.uniform(-0.7, 1.1, len(starts)))
    tubes = _strands(rng, starts - 5 * outward, outward, radii, radii)
    lung = chest.field(LUNG)
    return tubes[np.maximum(lung.sample(tubes[:, :3], FAR_MM), lung.sample(tubes[:, 3:6], FAR_MM)) < -0.8 * tubes[:, 6]]


def random_chamber_strands(rng: Random, chest: Chest) -> Array:
    """Trabeculae and jets of unmixed contrast, as capsules whose value runs from 0 (muscle) to 1 (the densest jet)."""
    starts = rng.uniform([-65, -75, -85], [85, 45, 35], (rng.integers(300, 4000), 3))
    in_right = chest.field(RIGHT_BLOOD).sample(starts, FAR_MM) < 0
    in_left_wall = (np.abs(chest.field(LEFT_BLOOD).sample(starts, FAR_MM) + 2) < 2.5) & (starts[:, 0] > 28)
    keep = in_right | in_left_wall
    keep[0] = True
    count = int(keep.sum())
    values = in_right[keep] * rng.random(count) * (rng.random(count) < rng.uniform(0, 0.5))
    return _strands(rng, starts[keep], unit(rng.normal(0, 1, (count, 3))), rng.uniform(0.6, 2.0, count), values)


def random_soft_strands(rng: Random, arteries: list[Artery]) -> Array:
    """Nodes, nerves and unfilled veins beside the arteries, which can pass for plaque: capsules with their HU."""
    beside = np.vstack([np.column_stack([a.points, tangents(a.points), a.radius_mm]) for a in arteries])
    chosen = rng.choice(beside, rng.integers(1, 70), p=beside[:, 6] ** 2 / (beside[:, 6] ** 2).sum())
    radii = rng.uniform(0.6, 2.6, len(chosen))
    aside = unit(np.cross(chosen[:, 3:6], rng.normal(0, 1, (len(chosen), 3))))
    starts = chosen[:, :3] + aside * (chosen[:, 6] + radii * rng.uniform(0.5, 1.6, len(chosen)))[:, None]
    headings = unit(chosen[:, 3:6] + rng.normal(0, 0.6, starts.shape)) * 0.6
    return _strands(rng, starts, headings, radii, rng.uniform(-10, 90, len(chosen)))


def random_stray_calcium(rng: Random, heart: Heart) -> Array:
    """Calcium in the aortic root and the mitral ring, with its HU. Most hearts have none."""
    rays = unit(rng.normal(0, 1, (12, 3)))[:, None] * np.arange(0, 26, 0.5)[:, None]
    wall = rays[np.arange(12), np.argmax(heart.aorta.sample(rays, FAR_MM) > 0, axis=1)]
    ring = heart.base_mm + unit(rng.normal(0, 1, (6, 2))) @ heart.axes[1:] * 17
    starts = np.vstack([wall, ring])
    tubes = _strands(
        rng, starts, unit(rng.normal(0, 1, (18, 3))) * 0.2, rng.uniform(0.7, 2.4, 18), rng.uniform(450, 1400, 18)
    )
    return tubes[np.repeat(rng.random(18) < rng.choice([0, 0, 0.15, 0.5]), len(tubes) // 18)]
