"""Healthy coronary arteries, cardiac veins and lung vessels, laid onto a chest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.findings.segments import Dominance, Segment
from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import evenly_spaced, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.simulation.chest import Chest
from ai_core.simulation.kernels import AORTA, LEFT_BLOOD, LUNG, RIGHT_BLOOD
from ai_core.simulation.shapes import FAR_MM, Random, capsules, noise_along, spline

Course = list[tuple[float, float]]  # knots on the ventricles: share of the way to the apex, angle from the septum


@dataclass(eq=False)
class Artery:
    """A healthy artery from its origin, with points `MPR_MM` apart. The LAD starts with the left main."""

    points: Points
    radius_mm: Profile
    segments: Array  # SCCT number per point; 0 on branches that have none
    parent: "Artery | None" = None
    origin: int = 0  # index of the parent's point that it leaves from


def _drape(rng: Random, chest: Chest, knots: Points, clearance_mm: float, wiggle_mm: float) -> Points:
    """A curve from `knots[0]` that settles onto the heart, winds, and sometimes dips into the muscle."""
    points = spline(knots, 1.0)
    count = len(points)
    free = np.clip((np.arange(count) - 2) / 9, 0, 1)[:, None]
    points += noise_along(rng, count, rng.uniform(2.5, 6), 3) * wiggle_mm * free
    height = clearance_mm + np.abs(noise_along(rng, count, 12)[:, 0]) * min(chest.fat_mm, 6) * 0.35
    if rng.random() < 0.15:
        height -= rng.uniform(2, 5) * np.exp(-(((np.arange(count) - rng.uniform(0.4, 0.8) * count) / 9) ** 2))
    probes = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    for _ in range(5):
        distance = chest.epicardium.sample(points[:, None] + probes, FAR_MM)
        push = np.clip(height - distance[:, 0], -1.0, 1.5)[:, None] * (distance[:, 1:4] - distance[:, 4:]) / 2
        points = points + smoothed(push * free, 2.0) * free
    return evenly_spaced(smoothed(evenly_spaced(smoothed(points, 1.2), MPR_MM), 2.0), MPR_MM)


class _Tree:
    def __init__(self, rng: Random, chest: Chest) -> None:
        self.rng, self.chest = rng, chest
        self.size = rng.uniform(0.85, 1.33)
        self.wiggle_mm = rng.uniform(0.4, 2.0)
        self.arteries: list[Artery] = []

    def knots(self, course: Sequence[tuple[float, float]]) -> Points:
        normal = self.rng.normal
        return np.array([self.chest.on_ventricles(t + normal(0, 0.012), a + normal(0, 2.5)) for t, a in course])

    def clear_points(self, course: Points, radii: tuple[float, float]) -> int:
        """How far a new branch runs before it touches an artery, leaving aside its own origin."""
        others = np.vstack([np.column_stack([a.points, a.radius_mm]) for a in self.arteries])
        distance, nearest = KDTree(others[:, :3]).query(course)
        touches = distance < others[nearest, 3] + np.linspace(*radii, len(course)) + 0.5
        touches[: points_in(12)] = False
        return max(int(touches.argmax()) - points_in(4), points_in(12)) if touches.any() else len(course)

    def grow(self, knots: Points, radii: tuple[float, float], segment: int, parent: Artery | None, at: int) -> Artery:
        rng = self.rng
        points = np.empty((0, 3))
        for attempt in range(6):  # arteries do not run through each other: try other courses, then stop short
            moved = np.vstack([knots[0], knots[1:] + rng.normal(0, 0.8 * attempt, knots[1:].shape)])
            course = _drape(rng, self.chest, moved, radii[0] * rng.uniform(0.5, 1.0) + 0.3, self.wiggle_mm)
            clear = self.clear_points(course, radii) if parent and segment != Segment.D_LCX else len(course)
            points = max(points, course[:clear], key=len)
            if clear > 0.75 * len(course):
                break
        along = np.linspace(0, 1, len(points))
        radius = radii[0] + (radii[1] - radii[0]) * along ** rng.uniform(0.7, 1.4)
        radius *= 1 + rng.uniform(0.01, 0.06) * noise_along(rng, len(points), rng.uniform(5, 18))[:, 0]
        for at_twig in rng.uniform(0, len(points), rng.integers(0, 3)):  # past a branch too fine to draw
            radius *= 1 - rng.uniform(0, 0.13) * np.clip((np.arange(len(points)) - at_twig) / points_in(3), 0, 1)
        if parent is None:
            radius *= 1 + rng.uniform(0, 0.8) * np.exp(-np.arange(len(points)) * MPR_MM / rng.uniform(0.7, 2.5))
        self.arteries.append(Artery(points, radius, np.full(len(points), segment), parent, at))
        return self.arteries[-1]

    def branch(self, parent: Artery, at: int, knots: Points, radius_mm: float, segment: int) -> Artery:
        """A side branch. The parent narrows past it, as it does in life."""
        at = min(at, len(parent.points) - 2)
        radius_mm = min(radius_mm * self.size, 0.92 * parent.radius_mm[at])
        knots = knots[
            (np.linalg.norm(knots - parent.points[at], axis=1) > 8) | (np.arange(len(knots)) == len(knots) - 1)
        ]
        loss = self.rng.uniform(0.03, 0.33) * (radius_mm / parent.radius_mm[at]) ** 2
        parent.radius_mm[at:] *= 1 - loss * np.clip(np.arange(len(parent.points) - at) / points_in(3), 0, 1)
        tip = min(self.rng.uniform(0.3, 0.5), radius_mm)
        return self.grow(np.vstack([parent.points[at], knots]), (radius_mm, tip), segment, parent, at)

    def surface_branch(
        self, parent: Artery, at: int, level: float, turn_deg: float, radius: float, segment: int
    ) -> None:
        """A branch that heads for a level nearer the apex while it turns about the long axis."""
        at = min(at, len(parent.points) - 2)
        height, septal, anterior = self.chest.axes @ (parent.points[at] - self.chest.base_mm)
        start, angle = max(height / self.chest.length_mm, 0), np.degrees(np.arctan2(anterior, septal))
        level = min(max(level, start + 0.22), 0.95)
        course = [(start + (level - start) * t, angle + turn_deg * t**0.6) for t in (0.25, 0.6, 1.0)]
        self.branch(parent, at, self.knots(course), radius, segment)

    def nearest(self, artery: Artery, level: float, angle_deg: float) -> int:
        target = self.chest.on_ventricles(level, angle_deg)
        return int(np.argmin(np.linalg.norm(artery.points - target, axis=1)))

    def ostium(self, direction: Point) -> Points:
        """The ostium on the aortic wall, and a point just outside it."""
        ray = np.arange(0, 40, 0.2)[:, None] * direction
        ostium = ray[np.argmax(self.chest.field(AORTA).sample(ray, FAR_MM) > 0)]
        return np.array([ostium, ostium + 4 * unit(direction * [1, 1, 0.3] + self.rng.normal(0, 0.2, 3))])

    def left(self, dominance: Dominance) -> None:
        rng, uniform = self.rng, self.rng.uniform
        start = self.ostium(self.chest.sinus_directions[0])
        course: Course = [(0.05, 88), (0.25, 76), (0.45, 62), (0.65, 54), (0.82, 50), (0.95, 45)]
        knots = self.knots(course)
        left_main_mm = uniform(3.5, 16)
        knots[0] = start[1] + unit(knots[0] - start[1] + 6 * unit(start[1] - start[0])) * max(left_main_mm - 4, 2.5)
        if rng.random() < 0.6:
            tip = self.chest.base_mm + self.chest.axes[0] * (self.chest.length_mm + 2)
            knots = np.vstack([knots, tip, self.knots([(uniform(0.85, 0.95), -80)])])
        lad = self.grow(np.vstack([start, knots]), (uniform(1.6, 2.1) * self.size, 0.6), Segment.D_LAD, None, 0)
        split = 0 if rng.random() < 0.02 else points_in(left_main_mm)
        lad.radius_mm *= 1 + uniform(0.08, 0.3) * np.clip(
            (split - np.arange(len(lad.points))) / points_in(3) + 0.7, 0, 1
        )

        end = uniform(170, 220) if dominance is Dominance.RIGHT else 275
        groove = self.knots([(0.02, angle) for angle in np.linspace(135, end, 4)])
        backward = unit(groove[0] - lad.points[split]) - uniform(0.2, 0.8) * self.chest.axes[0]
        groove = np.vstack([lad.points[split] + 10 * unit(backward), groove])
        if dominance is Dominance.RIGHT:
            groove = np.vstack([groove, self.knots([(uniform(0.12, 0.3), end + 14)])])
        radius = uniform(1.25, 1.9) if dominance is Dominance.RIGHT else uniform(1.7, 2.1)
        if split:
            lcx = self.branch(lad, split, groove, radius, Segment.D_LCX)
        else:
            own = self.ostium(unit(self.chest.sinus_directions[0] + [0, 0.33, 0]))
            lcx = self.grow(np.vstack([own, groove]), (radius * self.size, 0.5), Segment.D_LCX, None, 0)
        if dominance is not Dominance.RIGHT:
            lcx.radius_mm[:] = np.maximum(lcx.radius_mm, np.linspace(lcx.radius_mm[0] * 0.9, 1.1, len(lcx.points)))
            self.surface_branch(
                lcx, self.nearest(lcx, 0.02, 238), uniform(0.35, 0.6), 3, uniform(0.7, 1.1), Segment.L_PLB
            )
            self.descending(lcx, Segment.L_PDA, -92 if dominance is Dominance.BALANCED else -80)
        if split and rng.random() < 0.25:
            ramus = self.knots([(0.18, 116), (0.38, 130), (uniform(0.5, 0.75), 138)])
            self.branch(lad, split, ramus, uniform(0.7, 1.3), Segment.RAMUS)

        first = split + points_in(uniform(10, 32))
        self.surface_branch(lad, first, uniform(0.4, 0.8), uniform(28, 55), uniform(0.75, 1.45), Segment.D1)
        if rng.random() < 0.6:
            second = first + points_in(uniform(12, 32))
            self.surface_branch(lad, second, uniform(0.7, 0.9), uniform(30, 55), uniform(0.65, 1.15), Segment.D2)
        for _ in range(rng.integers(1, 4)):
            at = split + points_in(uniform(12, 60))
            inward = self.chest.axes.T @ [uniform(0.2, 0.8), 0.45, -1]
            septal = lad.points[at] + np.outer([0, 7, uniform(12, 22)], unit(inward)) + rng.normal(0, 0.6, (3, 3))
            points = spline(np.vstack([lad.points[at], septal[1:]]), MPR_MM)
            radii = np.linspace(uniform(0.4, 0.7), 0.25, len(points))
            self.arteries.append(Artery(points, radii, np.zeros(len(points), int), lad, at))
        middle = (first + self.nearest(lad, 0.99, 45)) // 2
        lad.segments[:middle], lad.segments[:first], lad.segments[:split] = Segment.M_LAD, Segment.P_LAD, Segment.LM

        marginal = min(points_in(uniform(14, 40)), len(lcx.points) // 2)
        lcx.segments[:marginal] = Segment.P_LCX
        self.surface_branch(lcx, marginal, uniform(0.35, 0.8), uniform(8, 32), uniform(0.8, 1.45), Segment.OM1)
        second = marginal + points_in(uniform(12, 25))
        if rng.random() < 0.5 and second < 0.72 * len(lcx.points):
            self.surface_branch(lcx, second, uniform(0.45, 0.7), uniform(10, 28), uniform(0.7, 1.2), Segment.OM2)

    def descending(self, parent: Artery, segment: Segment, angle: float) -> None:
        course: Course = [(0.2, angle), (0.4, angle), (self.rng.uniform(0.55, 0.8), angle)]
        self.branch(parent, len(parent.points), self.knots(course), self.rng.uniform(0.85, 1.3), segment)

    def right(self, dominance: Dominance) -> None:
        rng, uniform = self.rng, self.rng.uniform
        small = dominance is Dominance.LEFT
        groove = [(0.1, 17), (0.09, 0), (0.09, -18), (0.09, -38), (0.08, -56), (0.07, -73)]
        knots = np.vstack([self.ostium(self.chest.sinus_directions[1]), self.knots(groove[: 3 if small else 6])])
        radii = (uniform(0.95, 1.3), 0.45) if small else (uniform(1.55, 2.2), uniform(1.3, 1.75))
        rca = self.grow(knots, (radii[0] * self.size, radii[1] * self.size), Segment.D_RCA, None, 0)
        margin = len(rca.points) if small else self.nearest(rca, 0.09, -28)
        rca.segments[:margin], rca.segments[: margin // 2] = Segment.M_RCA, Segment.P_RCA
        for share, turn, chance in ((0.12, 8, 0.5), (0.55, 0, 0.6), (0.9, -8, 0.7)):
            if rng.random() < chance:
                at = int(margin * share * uniform(0.8, 1.1))
                self.surface_branch(rca, at, uniform(0.2, 0.3 + 0.4 * share), turn, uniform(0.45, 0.9), 0)
        if not small:
            self.descending(rca, Segment.R_PDA, -72)
        if dominance is Dominance.RIGHT and rng.random() < 0.95:
            course: Course = [(0.03, -95), (0.08, -110), (uniform(0.25, 0.5), -118)]
            self.branch(rca, len(rca.points), self.knots(course), uniform(0.8, 1.3), Segment.R_PLB)


def random_arteries(rng: Random, chest: Chest) -> tuple[list[Artery], Dominance]:
    """The coronary arteries, parents before their branches."""
    dominance = list(Dominance)[rng.choice(3, p=[0.8, 0.12, 0.08])]
    tree = _Tree(rng, chest)
    tree.left(dominance)
    tree.right(dominance)
    return tree.arteries, dominance


def _step_aside(vein: Points, radius_mm: Profile, arteries: list[Artery], outward: Points) -> Points:
    """The vein moved just clear of the arteries; where it crosses one, it climbs over."""
    others = np.vstack([np.column_stack([a.points, a.radius_mm]) for a in arteries])
    index = KDTree(others[:, :3])
    for _ in range(10):
        distance, nearest = index.query(vein)
        overlap = np.maximum(others[nearest, 3] + radius_mm + 0.3 - distance, 0)
        vein = vein + smoothed(unit(vein - others[nearest, :3] + 0.7 * outward) * overlap[:, None], 2.0)
    return vein


def random_veins(rng: Random, chest: Chest, arteries: list[Artery]) -> Array:
    """Cardiac veins as capsules. They run beside the arteries, and cross and touch them."""
    tree, uniform = _Tree(rng, chest), rng.uniform
    side = rng.choice([-9, 12, 16])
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
    veins = []
    for course, tip_mm, mouth_mm in courses:
        points = _drape(rng, chest, tree.knots(course), uniform(0.8, 2.5), 1.0)[::3]
        radius = tip_mm + (mouth_mm - tip_mm) * np.linspace(0, 1, len(points)) ** 1.4
        points = _step_aside(points, radius, arteries, unit(points - chest.base_mm - 30 * chest.axes[0]))
        veins.append(capsules(points, radius * (1 + 0.1 * noise_along(rng, len(points), 4)[:, 0])))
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


def lead_in(artery: Artery, length_mm: float) -> Points:
    """Points that continue an artery backwards from its ostium, into the aorta."""
    steps = np.arange(points_in(length_mm), 0, -1)[:, None]
    return artery.points[0] - steps * MPR_MM * tangents(artery.points)[0]
