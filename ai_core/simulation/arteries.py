"""Healthy coronary arteries, laid onto a heart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.findings.segments import Dominance, Segment
from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import evenly_spaced, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, points_in
from ai_core.simulation.body import Heart
from ai_core.simulation.shapes import FAR_MM, Random, noise_along, spline

Course = list[tuple[float, float]]  # knots on the ventricles: share of the way to the apex, angle from the septum


@dataclass(eq=False)
class Artery:
    """A healthy artery from its origin, with points `MPR_MM` apart. The LAD starts with the left main."""

    points: Points
    radius_mm: Profile
    segments: Array  # SCCT number per point; 0 on branches that have none
    parent: Artery | None = None
    origin: int = 0  # index of the parent's point that it leaves from


def drape(rng: Random, heart: Heart, knots: Points, clearance_mm: float, wiggle_mm: float) -> Points:
    """A curve from `knots[0]` that settles onto the heart, winds, and sometimes dips into the muscle."""
    points = spline(knots, 1.0)
    count = len(points)
    free = np.clip((np.arange(count) - 2) / 9, 0, 1)[:, None]
    points += noise_along(rng, count, rng.uniform(2.5, 6), 3) * wiggle_mm * free
    if rng.random() < 0.12 * wiggle_mm:  # a corkscrew, as in old age and hypertension
        winding = np.sin(np.arange(count) * 2 * np.pi / rng.uniform(12, 24)) * np.linspace(0, rng.uniform(2, 4), count)
        points += unit(np.cross(tangents(points), points - heart.base_mm - 30 * heart.axes[0])) * winding[:, None]
    height = clearance_mm + np.abs(noise_along(rng, count, 12)[:, 0]) * min(heart.fat_mm, 6) * 0.35
    if rng.random() < 0.15:
        height -= rng.uniform(2, 5) * np.exp(-(((np.arange(count) - rng.uniform(0.4, 0.8) * count) / 9) ** 2))
    probes = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    for _ in range(5):
        distance = heart.epicardium.sample(points[:, None] + probes, FAR_MM)
        push = np.clip(height - distance[:, 0], -1.0, 1.5)[:, None] * (distance[:, 1:4] - distance[:, 4:]) / 2
        points = points + smoothed(push * free, 2.0) * free
    return evenly_spaced(smoothed(evenly_spaced(smoothed(points, 1.2), MPR_MM), 2.0), MPR_MM)


def knots_on(rng: Random, heart: Heart, course: Sequence[tuple[float, float]]) -> Points:
    return np.array([heart.on_ventricles(t + rng.normal(0, 0.012), a + rng.normal(0, 2.5)) for t, a in course])


class _Tree:
    def __init__(self, rng: Random, heart: Heart) -> None:
        self.rng, self.heart = rng, heart
        self.size = rng.uniform(0.85, 1.33)
        self.wiggle_mm = rng.uniform(0.4, 2.0)
        self.arteries: list[Artery] = []

    def knots(self, course: Sequence[tuple[float, float]]) -> Points:
        return knots_on(self.rng, self.heart, course)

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
            course = drape(rng, self.heart, moved, radii[0] * rng.uniform(0.5, 1.0) + 0.3, self.wiggle_mm)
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
    ) -> Artery:
        """A branch that heads for a level nearer the apex while it turns about the long axis."""
        at = min(at, len(parent.points) - 2)
        height, septal, anterior = self.heart.axes @ (parent.points[at] - self.heart.base_mm)
        start, angle = max(height / self.heart.length_mm, 0), np.degrees(np.arctan2(anterior, septal))
        level = min(max(level, start + 0.22), 0.95)
        course = [(start + (level - start) * t, angle + turn_deg * t**0.6) for t in (0.25, 0.6, 1.0)]
        made = self.branch(parent, at, self.knots(course), radius, segment)
        if segment and len(made.points) > points_in(40) and self.rng.random() < 0.3:  # it forks
            fork = int(len(made.points) * self.rng.uniform(0.3, 0.6))
            twig = 0.65 * made.radius_mm[fork] / self.size
            self.surface_branch(made, fork, 0, int(self.rng.choice([-25, 25])), twig, 0)
        return made

    def atrial_branch(self, parent: Artery, at: int) -> None:
        """A twig from an atrioventricular groove that heads away from the apex, such as the sinus node's artery."""
        heading = unit(self.rng.normal(0, 0.4, 3) - self.heart.axes[0])
        knots = parent.points[at] + np.outer([10, self.rng.uniform(18, 40)], heading)
        self.branch(parent, at, knots, self.rng.uniform(0.4, 0.7), 0)

    def nearest(self, artery: Artery, level: float, angle_deg: float) -> int:
        target = self.heart.on_ventricles(level, angle_deg)
        return int(np.argmin(np.linalg.norm(artery.points - target, axis=1)))

    def ostium(self, direction: Point) -> Points:
        """The ostium on the aortic wall, and a point just outside it."""
        ray = np.arange(0, 40, 0.2)[:, None] * direction
        ostium = ray[np.argmax(self.heart.aorta.sample(ray, FAR_MM) > 0)]
        return np.array([ostium, ostium + 4 * unit(direction * [1, 1, 0.3] + self.rng.normal(0, 0.2, 3))])

    def left(self, dominance: Dominance) -> None:
        rng, uniform = self.rng, self.rng.uniform
        start = self.ostium(self.heart.sinus_directions[0])
        course: Course = [(0.05, 88), (0.25, 76), (0.45, 62), (0.65, 54), (0.82, 50), (0.95, 45)]
        knots = self.knots(course)
        left_main_mm = uniform(3.5, 16)
        knots[0] = start[1] + unit(knots[0] - start[1] + 6 * unit(start[1] - start[0])) * max(left_main_mm - 4, 2.5)
        if rng.random() < 0.6:
            tip = self.heart.base_mm + self.heart.axes[0] * (self.heart.length_mm + 2)
            knots = np.vstack([knots, tip, self.knots([(uniform(0.85, 0.95), -80)])])
        lad = self.grow(np.vstack([start, knots]), (uniform(1.6, 2.1) * self.size, 0.6), Segment.D_LAD, None, 0)
        split = 0 if rng.random() < 0.02 else points_in(left_main_mm)
        lad.radius_mm *= 1 + uniform(0.08, 0.3) * np.clip(
            (split - np.arange(len(lad.points))) / points_in(3) + 0.7, 0, 1
        )

        end = uniform(170, 220) if dominance is Dominance.RIGHT else 275
        groove = self.knots([(0.02, angle) for angle in np.linspace(135, end, 4)])
        backward = unit(groove[0] - lad.points[split]) - uniform(0.2, 0.8) * self.heart.axes[0]
        groove = np.vstack([lad.points[split] + 10 * unit(backward), groove])
        if dominance is Dominance.RIGHT:
            groove = np.vstack([groove, self.knots([(uniform(0.12, 0.3), end + 14)])])
        radius = uniform(1.25, 1.9) if dominance is Dominance.RIGHT else uniform(1.7, 2.1)
        if split:
            lcx = self.branch(lad, split, groove, radius, Segment.D_LCX)
        else:
            own = self.ostium(unit(self.heart.sinus_directions[0] + [0, 0.33, 0]))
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
            if rng.random() < 0.25:
                self.surface_branch(lad, second + points_in(uniform(12, 25)), 0.9, 45, uniform(0.4, 0.6), 0)
        for _ in range(rng.integers(1, 4)):
            at = split + points_in(uniform(12, 60))
            inward = self.heart.axes.T @ [uniform(0.2, 0.8), 0.45, -1]
            septal = lad.points[at] + np.outer([0, 7, uniform(12, 22)], unit(inward)) + rng.normal(0, 0.6, (3, 3))
            points = spline(np.vstack([lad.points[at], septal[1:]]), MPR_MM)
            radii = np.linspace(uniform(0.4, 0.7), 0.25, len(points))
            self.arteries.append(Artery(points, radii, np.zeros(len(points), int), lad, at))
        middle = (first + self.nearest(lad, 0.99, 45)) // 2
        lad.segments[:middle], lad.segments[:first], lad.segments[:split] = Segment.M_LAD, Segment.P_LAD, Segment.LM

        marginal = min(points_in(uniform(14, 40)), len(lcx.points) // 2)
        lcx.segments[:marginal] = Segment.P_LCX
        if rng.random() < 0.3:
            self.atrial_branch(lcx, int(marginal * uniform(0.4, 1.4)))
        if dominance is Dominance.RIGHT and rng.random() < 0.3:  # the marginal takes over, and the LCx dwindles
            self.surface_branch(lcx, marginal, uniform(0.65, 0.9), uniform(15, 55), 2.0, Segment.OM1)
            lcx.radius_mm *= np.interp(np.arange(len(lcx.points)) - marginal, [0, 9], [1, uniform(0.6, 0.9)])
        else:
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
        knots = np.vstack([self.ostium(self.heart.sinus_directions[1]), self.knots(groove[: 3 if small else 6])])
        radii = (uniform(0.95, 1.3), 0.45) if small else (uniform(1.55, 2.2), uniform(1.3, 1.75))
        rca = self.grow(knots, (radii[0] * self.size, radii[1] * self.size), Segment.D_RCA, None, 0)
        margin = len(rca.points) if small else self.nearest(rca, 0.09, -28)
        rca.segments[:margin], rca.segments[: margin // 2] = Segment.M_RCA, Segment.P_RCA
        for share, turn, chance in ((0.12, 8, 0.5), (0.55, 0, 0.6), (0.9, -8, 0.7)):
            if rng.random() < chance:
                at = int(margin * share * uniform(0.8, 1.1))
                self.surface_branch(rca, at, uniform(0.2, 0.3 + 0.4 * share), turn, uniform(0.45, 0.9), 0)
        if rng.random() < 0.4:
            self.atrial_branch(rca, int(margin * uniform(0.1, 0.35)))
        if not small:
            self.descending(rca, Segment.R_PDA, -72)
        if dominance is Dominance.RIGHT and rng.random() < 0.95:
            course: Course = [(0.03, -95), (0.08, -110), (uniform(0.25, 0.5), -118)]
            self.branch(rca, len(rca.points), self.knots(course), uniform(0.8, 1.3), Segment.R_PLB)


def random_arteries(rng: Random, heart: Heart) -> tuple[list[Artery], Dominance]:
    """The coronary arteries, parents before their branches."""
    dominance = list(Dominance)[rng.choice(3, p=[0.8, 0.12, 0.08])]
    tree = _Tree(rng, heart)
    tree.left(dominance)
    tree.right(dominance)
    return tree.arteries, dominance


def lead_in(artery: Artery, length_mm: float) -> Points:
    """Points that continue an artery backwards from its ostium, into the aorta."""
    steps = np.arange(points_in(length_mm), 0, -1)[:, None]
    return artery.points[0] - steps * MPR_MM * tangents(artery.points)[0]
