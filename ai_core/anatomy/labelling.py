"""Names the traced paths, and divides them into SCCT segments, by their shape and their place on the heart."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import Evidence
from ai_core.anatomy.heart_frame import CRUX_DEG, MARGIN_DEG, HeartFrame
from ai_core.anatomy.tracing import Traced
from ai_core.findings.segments import Dominance, Segment
from ai_core.findings.tree import MAIN_VESSELS, CoronaryTree, Span, Vessel
from ai_core.geometry.arrays import Points, Profile
from ai_core.geometry.curves import unit
from ai_core.geometry.mpr import MPR_MM, points_in

_SHORTEST_BRANCH = points_in(10)
_TRIFURCATION = points_in(8)  # a branch that parts this soon after the left main's end is the ramus
_LONGEST_LEFT_MAIN = points_in(32)
_MARGINAL_MM = 28  # an LCx that runs this far towards the apex has become a marginal
_UNSEEN = 0.12  # evidence
_WRAP_MM = 8


@dataclass(frozen=True)
class Labelled:
    tree: CoronaryTree
    unfinished: frozenset[Segment] = frozenset()  # lost before the place where they should end
    separate_left_ostia: bool = False
    bridged: frozenset[Segment] = frozenset()  # their centerline crosses a stretch where no vessel was seen


@dataclass(frozen=True, eq=False)
class _Branch:
    path: Points
    start: int  # where it leaves its parent

    @property
    def own(self) -> Points:
        return self.path[self.start :]


def _first(where: Profile) -> int:
    """The index of the first true value; the length if there is none."""
    return int(np.append(where, True).argmax())


def _fork(path: Points, other: Points) -> int:
    """The index at which `path` leaves `other`; its length if it never does."""
    apart = KDTree(other).query(path)[0]
    if apart.max() < 2.0:
        return len(path)
    return int(np.flatnonzero(np.append(True, apart[1 : np.argmax(apart >= 2.0)] < 0.5))[-1])


@dataclass
class _Labeller:
    evidence: Evidence
    frame: HeartFrame
    vessels: list[Vessel] = field(default_factory=list)
    unfinished: set[Segment] = field(default_factory=set)

    def add(self, name: str, path: Points, starts: dict[Segment, int]) -> None:
        bounds = np.minimum([*starts.values(), len(path)], len(path)).tolist()
        spans = [Span(s, a, b) for s, a, b in zip(starts, bounds, bounds[1:], strict=False) if b - a >= points_in(1.5)]
        if spans:
            self.vessels.append(Vessel(name, path, tuple(spans)))

    def add_branch(self, segment: Segment, branch: _Branch) -> None:
        self.add(
            segment.label, self.until_it_turns_back(branch.path, branch.start + points_in(20)), {segment: branch.start}
        )

    def until_it_turns_back(self, path: Points, start: int) -> Points:
        """Arteries run towards the apex and at most a little way round it. What leads on to the base is a vein."""
        height = self.frame.height_mm(path[start:])
        return path[: start + _first(height < np.maximum.accumulate(height) - _WRAP_MM)]

    def radius(self, points: Points) -> float:
        return float(np.median(self.evidence.radius_mm.sample(points, 0.0)))

    def is_no_artery(self, points: Points) -> bool:
        """A small vein, or a path through nothing but haze."""
        vein, vessel = (each.sample(points, 0.0).sum() for each in (self.evidence.vein, self.evidence.vessel))
        return bool((vein > 0.45 * vessel and self.radius(points) < 0.7) or vessel < 0.4 * len(points))

    def is_stump(self, own: Points) -> bool:
        """A limb that ends while it is still wide, as an occluded branch does."""
        return len(own) >= points_in(4) and self.radius(own[-points_in(4) :]) > 0.85

    def size(self, branch: _Branch) -> float:
        return self.radius(branch.own[: points_in(20)]) ** 2 * min(len(branch.own) * MPR_MM, 30)

    def branches(self, paths: list[Points], parent: Points, others: list[Points]) -> list[_Branch]:
        """The longest path of each limb that leaves `parent` later than it leaves `others`, in order along it."""
        limbs: list[_Branch] = []
        for path in sorted(paths, key=len, reverse=True):
            start = _fork(path, parent)
            rivals = [*others, *(limb.path for limb in limbs)]
            own = path[start:]
            counts = (len(own) >= _SHORTEST_BRANCH or self.is_stump(own)) and not self.is_no_artery(own)
            if counts and all(_fork(path, rival) < start + points_in(2) for rival in rivals):
                limbs.append(_Branch(path, start))
        return sorted(limbs, key=lambda limb: limb.start)

    def two_largest(self, branches: list[_Branch]) -> list[_Branch]:
        return sorted(sorted(branches, key=self.size)[-2:], key=lambda branch: branch.start)

    def descent_mm(self, branch: _Branch) -> float:
        height = self.frame.height_mm(branch.own)
        return float(height.max() - height[0])

    def more_like_lad(self, a: Points, b: Points) -> Points:
        """At their fork, the LAD keeps nearer the septum than a diagonal and further out than a septal branch."""
        own_a, own_b = a[_fork(a, b) :], b[_fork(b, a) :]
        reach = min(len(own_a), len(own_b), points_in(25))
        if reach < points_in(4):
            return a if len(own_a) >= len(own_b) else b
        apart = (own_a[reach - 1] - own_b[reach - 1]) / (reach * MPR_MM)
        outward = self.frame.outward(own_a[0])
        lead = 50 * apart @ np.cross(self.frame.axes[0], outward) + 35 * apart @ outward
        lead *= min(reach / points_in(15), 1)
        lead += 1.0 * (self.frame.height_mm(own_a).max() - self.frame.height_mm(own_b).max())
        lead += 40 * (self.radius(own_a[:reach]) - self.radius(own_b[:reach]))
        return a if lead >= 0 else b

    def along_groove(self, path: Points, sense: int) -> Profile:
        """How well a path has followed the atrioventricular groove by each point: turning gains, leaving it loses."""
        height = self.frame.height_mm(path)
        return sense * self.frame.angle_deg(path) - 1.3 * np.maximum(height - 15, 0) - np.maximum(-20 - height, 0)

    def in_groove(self, paths: list[Points], sense: int) -> Points:
        return max(
            paths, key=lambda path: self.along_groove(path, sense).max() + 20 * self.radius(path[len(path) // 2 :])
        )

    def leaves_groove(self, path: Points, start: int) -> int:
        """Where a path in the left groove turns for the apex for good."""
        start = min(start + points_in(12), len(path) - 1)
        height = self.frame.height_mm(path[start:])
        return start + int(np.argmax(0.35 * MPR_MM * np.arange(len(height)) - np.maximum(height, 0)))

    def right(self, paths: list[Points]) -> tuple[bool, bool]:
        """Label the RCA. Returns whether it reaches the crux, and whether it goes on to the left ventricle."""
        groove = self.in_groove(paths, -1)
        angle = self.frame.angle_deg(groove)
        turn = int(self.along_groove(groove, -1).argmax())
        candidates = [*self.branches(paths, groove, []), _Branch(groove, turn)]
        descending = [
            branch
            for branch in candidates
            if self.descent_mm(branch) > 12 and -100 < self.frame.angle_deg(branch.path)[branch.start :].mean() < -45
        ]
        # The PDA lies in the posterior groove, to the right of the posterolateral branches.
        pda = min(
            descending,
            key=lambda b: abs(self.frame.angle_deg(b.path)[b.start :].mean() + 72) - self.descent_mm(b),
            default=None,
        )
        at_crux = pda is not None or angle[turn] < -55
        end = min(turn + 1, _first(angle < CRUX_DEG)) if at_crux else len(groove)
        if pda and -95 < angle[min(pda.start, turn)] < -50:  # some leave as early as the margin
            end = pda.start
        margin = max(_first(angle < MARGIN_DEG), points_in(45)) if angle[turn] < MARGIN_DEG else max(end, points_in(70))
        margin = min(margin, int(0.8 * end)) if at_crux else margin
        starts = {Segment.P_RCA: 0, Segment.M_RCA: margin // 2, Segment.D_RCA: margin}
        self.add("RCA", groove[:end], starts)
        if not at_crux:
            self.unfinished.add(self.vessels[-1].spans[-1].segment)
        if pda:
            self.add_branch(Segment.R_PDA, pda)
        beyond = at_crux and len(groove) - end >= _SHORTEST_BRANCH and angle[end:].min() < CRUX_DEG - 12
        beyond = beyond and not (pda and pda.path is groove)
        stumps = [
            b for b in candidates[:-1] if b is not pda and self.is_stump(b.own) and angle[min(b.start, turn)] < -55
        ]
        if beyond or stumps:
            self.add_branch(Segment.R_PLB, _Branch(groove, end) if beyond else stumps[-1])
        return at_crux, beyond

    def dominance_by_calibre(self) -> Dominance | None:
        """When neither artery was followed to the crux: the side of the one that is still wide, if the other is not."""
        lines = {vessel.name: vessel.own_mm for vessel in self.vessels if len(vessel.own_mm) > points_in(30)}
        if not {"RCA", "LCx"} <= lines.keys():
            return None
        rca, lcx = (self.radius(lines[name][-points_in(25) :]) for name in ("RCA", "LCx"))
        if rca > max(lcx + 0.3, 1.1):
            return Dominance.RIGHT
        return Dominance.LEFT if rca < min(lcx + 0.1, 0.8) and len(lines["RCA"]) > points_in(45) else None

    def circumflex(self, paths: list[Points], lcx: Points, lad: Points, split: int, may_dominate: bool) -> bool:
        """Label the LCx and its branches. Returns whether it reaches the crux."""
        angle = self.frame.angle_deg(lcx)
        turn = int(self.along_groove(lcx, 1).argmax())
        limbs = [
            b for b in self.branches(paths, lcx, [lad]) if self.descent_mm(b) > 6 and b.start > split + _TRIFURCATION
        ]
        tail = _Branch(lcx, turn)
        # A dominant LCx is still wide at the crux, or goes on as a PDA; a twig that gets there does neither.
        wide = self.radius(lcx[max(turn - points_in(30), 0) : turn + 1]) > (0.65 if may_dominate else 0.8)
        at_crux = (wide or self.descent_mm(tail) > (12 if may_dominate else 25)) and angle[turn] > 250
        end = len(lcx)
        if at_crux:
            inferior = [limb for limb in limbs if angle[min(limb.start, turn)] > angle[turn] - 55]
            limbs = [limb for limb in limbs if limb not in inferior]
            pda = tail if self.descent_mm(tail) > 12 else inferior.pop() if inferior else None
            end = pda.start if pda else end
        elif self.descent_mm(tail := _Branch(lcx, self.leaves_groove(lcx, split))) > _MARGINAL_MM:
            earlier = [limb for limb in limbs if limb.start < tail.start]
            limbs, end = [*sorted(earlier, key=self.size)[-1:], tail], tail.start
        marginals = self.two_largest(limbs)
        first = marginals[0].start if marginals else split + points_in(25)
        self.add("LCx", lcx[:end], {Segment.P_LCX: split, Segment.D_LCX: first})
        if len(lcx) < split + points_in(20) and not marginals:
            self.unfinished.add(Segment.P_LCX)
        for segment, branch in zip((Segment.OM1, Segment.OM2), marginals, strict=False):
            self.add_branch(segment, branch)
        if at_crux and pda:
            self.add_branch(Segment.L_PDA, pda)
        if at_crux and inferior:
            self.add_branch(Segment.L_PLB, max(inferior, key=self.size))
        return bool(at_crux)

    def left(self, paths: list[Points], may_dominate: bool) -> tuple[bool, bool]:
        """Label the left tree. Returns whether the LCx reaches the crux, and whether there is no left main."""
        lad = reduce(self.more_like_lad, paths)
        lad = self.until_it_turns_back(lad, int(self.frame.height_mm(lad).argmax()))
        early = [path for path in paths if _fork(path, lad) < min(_LONGEST_LEFT_MAIN, len(path) - points_in(8))]
        backward = [path for path in early if self.runs_back(path[_fork(path, lad) :])]
        lcx = self.in_groove(backward, 1) if backward else None
        split = _fork(lad, lcx) if lcx is not None else points_in(10)

        sides = [b for b in self.branches(paths, lad, [] if lcx is None else [lcx]) if self.is_diagonal(b, lad)]
        if lcx is not None:
            sides += [
                b
                for b in self.branches(paths, lcx, [lad])
                if b.start <= split + _TRIFURCATION and self.descent_mm(b) > 6
            ]
        ramus = max((b for b in sides if b.start <= split + _TRIFURCATION), key=self.size, default=None)
        diagonals = self.two_largest([b for b in sides if b.start > split + _TRIFURCATION])
        first = min(diagonals[0].start, split + points_in(45)) if diagonals else split + points_in(25)
        apex = int(self.frame.height_mm(lad).argmax())
        middle = (first + apex + points_in(1.5 * self.frame.short_of_apex_mm(lad[apex]))) // 2
        middle = max(middle, first + points_in(15))
        self.add("LAD", lad, {Segment.LM: 0, Segment.P_LAD: split, Segment.M_LAD: first, Segment.D_LAD: middle})
        if len(lad) < min(middle, split + points_in(60)):
            self.unfinished.add(self.vessels[-1].spans[-1].segment)
        for segment, branch in zip((Segment.D1, Segment.D2), diagonals, strict=False):
            self.add_branch(segment, branch)
        if ramus:
            self.add_branch(Segment.RAMUS, ramus)
        at_crux = lcx is not None and self.circumflex(paths, lcx, lad, _fork(lcx, lad), may_dominate)
        return at_crux, split < points_in(1.5)

    def runs_back(self, own: Points) -> bool:
        """Whether a limb of the left main sets off along the atrioventricular groove rather than for the apex."""
        start = own[: points_in(45)]
        angle, height = self.frame.angle_deg(start), self.frame.height_mm(start)
        progress = angle - angle[0] - 1.3 * np.maximum(height - max(height[0], 0) - 6, 0)
        return bool(progress.max() > min(22, 1.1 * len(start) * MPR_MM))

    def is_diagonal(self, branch: _Branch, lad: Points) -> bool:
        tip = branch.own[min(points_in(25), len(branch.own) - 1)]
        beside = lad[np.linalg.norm(lad - tip, axis=1).argmin()]
        around = np.cross(self.frame.outward(beside), self.frame.axes[0])
        return bool(unit(tip - beside) @ around > 0.25 and self.descent_mm(branch) > 3)


def label(aorta: Aorta, traced: Traced) -> Labelled:
    left, right = (side[0][0] if side else None for side in (traced.left, traced.right))
    root = aorta.root_mm
    if left is not None and right is not None:  # the ostia lie just above the middle of the sinuses
        root = aorta.axis_mm[np.linalg.norm(aorta.axis_mm - (left + right) / 2 + [0, 0, 5], axis=1).argmin()]
    labeller = _Labeller(traced.evidence, HeartFrame.fit(root, traced.left, traced.right))
    right_crux, right_beyond = labeller.right(traced.right) if traced.right else (False, False)
    left_crux, separate = labeller.left(traced.left, not right_crux) if traced.left else (False, False)
    dominance = Dominance.LEFT if left_crux else labeller.dominance_by_calibre()
    if right_crux:
        dominance = Dominance.BALANCED if left_crux and not right_beyond else Dominance.RIGHT
    if dominance is Dominance.LEFT:
        labeller.unfinished -= {Segment.P_RCA, Segment.M_RCA, Segment.D_RCA}
        labeller.unfinished |= set() if left_crux else {Segment.D_LCX}
    vessels = sorted(labeller.vessels, key=lambda v: (0 if v.name in MAIN_VESSELS else v.spans[0].segment, v.name))
    tree = CoronaryTree(root, left, right, tuple(vessels), dominance, traced.grafts)
    bridged = frozenset(
        span.segment
        for vessel in vessels
        for span in vessel.spans
        if (traced.evidence.vessel.sample(vessel.centerline_mm[span.points], 0.0) < _UNSEEN).sum() > points_in(5)
    )
    return Labelled(tree, frozenset(labeller.unfinished), separate, bridged)
