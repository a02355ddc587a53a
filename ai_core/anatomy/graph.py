"""The voxels with artery evidence as a graph, and the cheapest paths through it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np
from numba import njit
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from ai_core.anatomy.evidence import VEIN_DISCOUNT, Evidence
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, at_length, unit

_FAINTEST = 0.07  # evidence below this is a gap
_FLANK = 0.45  # a voxel with less than this share of its neighbour's evidence is left out, to save time
_BREAK_EVEN = 0.24  # a path gains where its evidence is above this, and loses elsewhere
_LONGEST_GAP_MM = 36.0
_COST_PER_GAP_MM = 250.0  # about that of the faintest evidence, so that a bridge cuts no corner
_LOSS_PER_GAP_MM = 0.25
_NEIGHBOURHOOD = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
_BARRED = -1e6
# Given a path and how many of its nodes earlier paths share: the place, if any, at which it stops being an artery.
Stray = Callable[[Array, int], int | None]


@njit(cache=True, nogil=True)
def _richest_path(order: Array, parent: Array, gain: Array, total: Array) -> Array:
    """From a source to the node with the most gain on the way there. `total` receives that sum for every node."""
    best = order[0]
    for node in order:
        total[node] = gain[node] + (total[parent[node]] if parent[node] >= 0 else 0.0)
        if total[node] > total[best]:
            best = node
    path = [best]
    while parent[path[-1]] >= 0:
        path.append(parent[path[-1]])
    return np.array(path[::-1])


@njit(cache=True, nogil=True)
def _leads_to_gain(order: Array, parent: Array, gain: Array, total: Array) -> Array:
    """Which nodes of `order` could still lie on a path worth taking. Most cannot, and dropping them saves time."""
    useful = np.zeros(len(gain), np.bool_)
    for node in order[::-1]:
        useful[node] |= parent[node] < 0 or (gain[node] > 0 and total[node] > _BARRED / 2)
        if useful[node] and parent[node] >= 0:
            useful[parent[node]] = True
    return useful[order]


def _ridge_voxels(evidence: Evidence) -> tuple[Array, Array, Array]:
    """The voxels that are neither gaps nor flanks, in the arrays' order; their evidence of an artery; its radius."""
    flat, shape = evidence.vessel.above(_FAINTEST), evidence.vessel.grid.shape
    voxels = np.column_stack(np.unravel_index(flat, shape))

    def artery(at: Array) -> Array:
        return evidence.vessel.at(at) - VEIN_DISCOUNT * evidence.vein.at(at)

    strength, beside = artery(flat), np.zeros(len(flat), np.float32)
    for along, size, stride in zip(voxels.T, shape, (shape[1] * shape[2], shape[2], 1), strict=True):
        for neighbour in (flat - stride * (along > 0), flat + stride * (along < size - 1)):
            beside = np.maximum(beside, artery(neighbour))
    keep = (strength > _FAINTEST) & (strength > _FLANK * beside)
    return voxels[keep], strength[keep], evidence.radius_mm.at(flat[keep])


@njit(cache=True, nogil=True)
def _link(flat: Array, steps: Array, points: Array, ease: Array, starts: Array, others: Array, costs: Array) -> None:
    """Fills in a sparse matrix of the voxels that touch. `flat` and `steps` must ascend."""
    candidates, count = np.zeros(len(steps), np.int64), 0
    for a in range(len(flat)):
        for n in range(len(steps)):
            b = candidates[n]
            while b < len(flat) - 1 and flat[b] < flat[a] + steps[n]:
                b += 1
            candidates[n] = b
            if flat[b] == flat[a] + steps[n]:
                x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
                others[count], costs[count] = b, (x * x + y * y + z * z) ** 0.5 / ((ease[a] + ease[b]) / 2) ** 3
                count += 1
        starts[a + 1] = count


def _costs(voxels: Array, shape: tuple[int, ...], points: Points, ease: Array) -> csr_array:
    """Of the step between each two voxels that touch. The voxels must be in the array's order."""
    strides = np.array([(shape[1] + 1) * (shape[2] + 1), shape[2] + 1, 1])  # so that no row touches the next
    most = len(voxels) * len(_NEIGHBOURHOOD)
    starts, others, costs = np.zeros(len(voxels) + 1, np.int32), np.empty(most, np.int32), np.empty(most)
    _link(voxels @ strides, _NEIGHBOURHOOD @ strides, points, ease, starts, others, costs)
    return csr_array((costs[: starts[-1]], others[: starts[-1]], starts), shape=(len(voxels),) * 2)


def _index(points: Points) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)  # far quicker to build


@dataclass(frozen=True, eq=False)
class VesselGraph:
    points: Points
    strength: Array
    radius_mm: Array
    costs: csr_array  # symmetric
    index: KDTree

    @classmethod
    def of(cls, evidence: Evidence) -> VesselGraph:
        voxels, strength, radius_mm = _ridge_voxels(evidence)
        grid = evidence.vessel.grid
        points = grid.to_lps(voxels)
        ease = (strength + 0.05) * radius_mm.clip(0.5, 1.2)  # blood reaches an artery through wider ones
        return cls(points, strength, radius_mm, _costs(voxels, grid.shape, points, ease), _index(points))

    def near(self, points: Points, reach_mm: Array | float) -> Array:
        """The nodes within reach of each of the points, one point after another."""
        return np.fromiter(chain.from_iterable(self.index.query_ball_point(points, reach_mm, return_sorted=False)), int)

    def paths(self, sources: list[int], least_gain: float, most: int, stray: Stray = lambda *_: None) -> list[Array]:
        """Paths from the sources, as nodes, in order of the evidence that each adds to those before it."""
        cost, parent, _ = dijkstra(self.costs, True, sources, return_predecessors=True, min_only=True)
        order = np.flatnonzero(np.isfinite(cost))
        order = order[np.argsort(cost[order])]
        step = np.zeros(len(cost))
        children = order[parent[order] >= 0]
        step[children] = np.linalg.norm(self.points[children] - self.points[parent[children]], axis=1)
        gain = step * np.where(step > 1.1, -_LOSS_PER_GAP_MM, self.strength - _BREAK_EVEN)
        total, taken = np.zeros(len(cost)), np.zeros(len(cost), bool)
        found: list[Array] = []
        for attempt in range(12 * most):
            path = _richest_path(order, parent, gain, total)
            if total[path[-1]] < least_gain or len(found) == most:
                break
            if attempt % 8 == 0:
                order = order[_leads_to_gain(order, parent, gain, total)]
            if (wrong := stray(path, int(taken[path].sum()))) is not None:
                gain[path[wrong]] = _BARRED
                continue
            found.append(path)
            new = path[~taken[path]]
            reach_mm = 1.3 + self.radius_mm[new].clip(0.6, 1.8)  # so that no second path runs beside it
            claimed = self.near(self.points[new], reach_mm)
            gain[claimed] = np.minimum(gain[claimed], 0)
            gain[path], taken[path] = 0, True
        return found

    def ways(self, starts: list[int], ends: list[int]) -> list[Array]:
        """From each start, the nodes of the cheapest path to any of the ends; none if there is no path."""
        cost, onward, _ = dijkstra(self.costs, True, ends, return_predecessors=True, min_only=True)
        paths = [[start] if np.isfinite(cost[start]) else [] for start in starts]
        for path in paths:
            while path and onward[path[-1]] >= 0:
                path.append(onward[path[-1]])
        return [np.array(path, int) for path in paths]

    def between(self, start: int, end: int) -> Array:
        return self.ways([start], [end])[0]

    def part(self, nodes: Array) -> VesselGraph:
        """Those nodes alone, numbered in that order."""
        points, costs = self.points[nodes], self.costs[nodes][:, nodes]
        return VesselGraph(points, self.strength[nodes], self.radius_mm[nodes], costs, _index(points))

    def without(self, nodes: Array) -> VesselGraph:
        """The graph with those nodes cut off."""
        gone, costs = np.zeros(len(self.points), bool), self.costs.copy()
        gone[nodes] = True
        costs.data[gone[costs.indices]] = np.inf
        return replace(self, costs=costs)

    def bridged(self, aorta_mm: Points) -> VesselGraph:
        """The graph with edges across gaps, such as occlusions and blur, wherever a vessel's end points at more.

        None passes through the aorta, whose axis is given.
        """
        _, piece = connected_components(self.costs, directed=False)
        mass = np.bincount(piece, np.maximum(self.strength - _BREAK_EVEN, 0))
        pieces = np.argsort(-mass)[: min(int((mass > 5).sum()), 80)]
        ridge = np.flatnonzero(np.isin(piece, pieces) & (self.strength > 0.25))
        ends = [end for number in pieces for end in self._ends(np.flatnonzero(piece == number))]
        if not ends or not len(ridge):
            return self
        tips, headings = np.array([tip for tip, _ in ends]), np.array([heading for _, heading in ends])
        sides, edges = _index(self.points[ridge]), {}
        for tip, heading in zip(tips, headings, strict=True):
            ahead = ridge[sides.query_ball_point(self.points[tip] + 9 * heading, 11)]
            targets = np.concatenate([tips, ahead])
            offset = self.points[targets] - self.points[tip]
            gap, direction = np.linalg.norm(offset, axis=1), unit(offset)
            # An end that points back is a far better match than the side of a vessel.
            facing = np.concatenate([-(direction[: len(tips)] * headings).sum(axis=1), np.full(len(ahead), 0.45)])
            effort = gap * (1 + 3 * (1 - direction @ heading) + 3 * (1 - facing))
            # Within one piece, only two ends that face each other can mark a gap; the piece may be joined by a vein.
            effort[(piece[targets] == piece[tip]) & ((facing < 0.7) | (gap < 4))] = np.inf
            best = effort.argmin()
            clear = np.linalg.norm(aorta_mm - self.points[tip] - offset[best] / 2, axis=1).min() > 12
            if clear and effort[best] < 1.6 * _LONGEST_GAP_MM and gap[best] < _LONGEST_GAP_MM:
                edges[min(tip, targets[best]), max(tip, targets[best])] = _COST_PER_GAP_MM * effort[best]
        if not edges:
            return self
        bridges = coo_array((list(edges.values()), tuple(zip(*edges, strict=True))), shape=self.costs.shape)
        return replace(self, costs=(self.costs + bridges + bridges.T).tocsr())

    def _ends(self, nodes: Array) -> list[tuple[int, Array]]:
        """The tips of one connected piece, each with the direction in which it runs out."""
        piece = self.part(nodes)
        first = piece.paths([int(piece.strength.argmax())], 0.2, 1)
        paths = piece.paths([first[0][-1]], 1.5, 30) if first else []
        ends = []
        for path in paths + [path[::-1] for path in paths[:1]]:
            line = piece.points[path]
            ends.append((int(nodes[path[-1]]), unit(line[-1] - at_length(line, arc_length(line)[-1] - 6))))
        return ends
