"""The voxels with artery evidence as a graph, and the cheapest paths through it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numba import njit
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, at_length, unit
from ai_core.geometry.volume import Volume

_FAINTEST = 0.05  # evidence below this is a gap
_BREAK_EVEN = 0.16  # a path gains where its evidence is above this, and loses elsewhere
_CLAIM_MM = 2.2  # a path claims the evidence this close to it, so that no second path runs beside it
_LONGEST_GAP_MM = 32.0
_COST_PER_GAP_MM = 150.0  # about that of the faintest evidence, so that a bridge cuts no corner
_LOSS_PER_GAP_MM = 0.25
_HALF_NEIGHBOURHOOD = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


@njit(cache=True, nogil=True)
def _accumulate(order: Array, parent: Array, gain: Array) -> Array:
    total = np.zeros(len(gain))
    for node in order:
        total[node] = gain[node] + (total[parent[node]] if parent[node] >= 0 else 0.0)
    return total


@dataclass(frozen=True, eq=False)
class VesselGraph:
    points: Points
    strength: Array
    costs: csr_array
    index: KDTree

    @classmethod
    def of(cls, evidence: Volume) -> "VesselGraph":
        values = np.pad(evidence.values, 1)
        flat = np.flatnonzero(values > _FAINTEST)
        voxels = np.column_stack(np.unravel_index(flat, values.shape))
        points, strength = evidence.grid.to_lps(voxels - 1), values.ravel()[flat]
        node = np.full(values.size, -1, np.int32)
        node[flat] = np.arange(len(flat))
        neighbours = node[flat[:, None] + _HALF_NEIGHBOURHOOD @ np.array(values.strides) // values.itemsize]
        a, b = np.nonzero(neighbours >= 0)[0], neighbours[neighbours >= 0]
        cost = np.linalg.norm(points[a] - points[b], axis=1) / ((strength[a] + strength[b]) / 2 + 0.05) ** 3
        return cls(points, strength, coo_array((cost, (a, b)), shape=(len(flat),) * 2).tocsr(), KDTree(points))

    def paths(
        self, sources: list[int], least_gain: float, most: int, stray: Callable[[Array], int | None] = lambda _: None
    ) -> list[Array]:
        """Paths from the sources, as nodes, in order of the evidence that each adds to those before it.

        `stray` gives the place, if any, at which a path stops being an artery; nothing beyond it is followed.
        """
        cost, parent, _ = dijkstra(self.costs, False, sources, return_predecessors=True, min_only=True)
        order = np.flatnonzero(np.isfinite(cost))
        order = order[np.argsort(cost[order])]
        step = np.zeros(len(cost))
        children = order[parent[order] >= 0]
        step[children] = np.linalg.norm(self.points[children] - self.points[parent[children]], axis=1)
        gain = step * np.where(step > 1.1, -_LOSS_PER_GAP_MM, self.strength - _BREAK_EVEN)
        found: list[Array] = []
        for _ in range(12 * most):
            total = _accumulate(order, parent, gain)
            path = [int(total.argmax())]
            if total[path[0]] < least_gain or len(found) == most:
                break
            while parent[path[-1]] >= 0:
                path.append(parent[path[-1]])
            path.reverse()
            if (wrong := stray(np.array(path))) is not None:
                gain[path[wrong]] = -1e6
                continue
            found.append(np.array(path))
            claimed = np.concatenate(self.index.query_ball_point(self.points[path], _CLAIM_MM))
            gain[claimed] = np.minimum(gain[claimed], 0)
            gain[path] = 0
        return found

    def without(self, nodes: Array) -> "VesselGraph":
        """The graph with those nodes cut off."""
        edges = self.costs.tocoo()
        keep = ~(np.isin(edges.row, nodes) | np.isin(edges.col, nodes))
        kept = coo_array((edges.data[keep], (edges.row[keep], edges.col[keep])), edges.shape)
        return replace(self, costs=kept.tocsr())

    def bridged(self) -> "VesselGraph":
        """The graph with edges across gaps, such as occlusions and blur, wherever a vessel's end points at more."""
        _, piece = connected_components(self.costs, directed=False)
        mass = np.bincount(piece, np.maximum(self.strength - _BREAK_EVEN, 0))
        pieces = np.argsort(-mass)[: min(int((mass > 5).sum()), 80)]
        ridge = np.flatnonzero(np.isin(piece, pieces) & (self.strength > 0.25))
        ends = [end for number in pieces for end in self._ends(np.flatnonzero(piece == number))]
        if not ends or not len(ridge):
            return self
        tips, headings = np.array([tip for tip, _ in ends]), np.array([heading for _, heading in ends])
        targets = np.concatenate([tips, ridge])
        edges = {}
        for tip, heading in zip(tips, headings, strict=True):
            offset = self.points[targets] - self.points[tip]
            gap, direction = np.linalg.norm(offset, axis=1), unit(offset)
            # An end that points back is a far better match than the side of a vessel.
            facing = np.concatenate([-(direction[: len(tips)] * headings).sum(axis=1), np.full(len(ridge), 0.45)])
            effort = gap * (1 + 3 * (1 - direction @ heading) + 3 * (1 - facing))
            # Within one piece, only two ends that face each other can mark a gap; the piece may be joined by a vein.
            effort[(piece[targets] == piece[tip]) & ((facing < 0.7) | (gap < 4))] = np.inf
            best = effort.argmin()
            if effort[best] < 1.6 * _LONGEST_GAP_MM and gap[best] < _LONGEST_GAP_MM:
                edges[min(tip, targets[best]), max(tip, targets[best])] = _COST_PER_GAP_MM * effort[best]
        if not edges:
            return self
        bridges = coo_array((list(edges.values()), tuple(zip(*edges, strict=True))), shape=self.costs.shape)
        return replace(self, costs=(self.costs + bridges).tocsr())

    def _ends(self, nodes: Array) -> list[tuple[int, Array]]:
        """The tips of one connected piece, each with the direction in which it runs out."""
        piece = VesselGraph(
            self.points[nodes], self.strength[nodes], self.costs[nodes][:, nodes], KDTree(self.points[nodes])
        )
        first = piece.paths([int(piece.strength.argmax())], 0.2, 1)
        paths = piece.paths([first[0][-1]], 1.5, 30) if first else []
        ends = []
        for path in paths + [path[::-1] for path in paths[:1]]:
            line = piece.points[path]
            ends.append((int(nodes[path[-1]]), unit(line[-1] - at_length(line, arc_length(line)[-1] - 6))))
        return ends
