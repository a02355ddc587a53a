"""From evidence to unlabelled centerlines: every path that leads away from the two ostia."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.centring import centred
from ai_core.anatomy.detour import find_detour
from ai_core.anatomy.evidence import Evidence
from ai_core.anatomy.grafts import find_grafts
from ai_core.anatomy.graph import VesselGraph
from ai_core.anatomy.heart_frame import HeartFrame
from ai_core.anatomy.ostia import find_ostia
from ai_core.anatomy.plausibility import first_stray
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, evenly_spaced, smoothed
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Volume

_MOST_ROUNDS = 4
_ANASTOMOSIS_MM = 12.0


@dataclass(frozen=True, eq=False)
class Traced:
    """Paths from each ostium to an end, with points `MPR_MM` apart."""

    left: list[Points]
    right: list[Points]
    evidence: Evidence
    joined: float  # 0 to 2: how plainly the two arteries open into this aorta
    grafts: tuple[Points, ...] = ()


def _believable_paths(graph: VesselGraph, sources: list[int], volume: Volume, evidence: Evidence) -> list[Array]:
    """The cheapest way to an artery may be a wrong one. Then it is barred, and the search is made again."""
    beyond_wrong_turns: list[Array] = []
    judged: dict[tuple[bytes, int], int | None] = {}  # most paths come again in the next round

    def stray(path: Array, trusted: int) -> int | None:
        if (key := (path.tobytes(), trusted)) not in judged:
            judged[key] = first_stray(graph.points[path], trusted, volume, evidence)
        if (at := judged[key]) is not None:
            beyond_wrong_turns.append(path[at:])
        return at

    venous = evidence.vein.sample(graph.points, 0.0) / evidence.vessel.sample(graph.points, 1.0)
    for _ in range(_MOST_ROUNDS):
        beyond_wrong_turns.clear()
        paths = graph.paths(sources, 2.0, 40, stray)
        if not paths or not beyond_wrong_turns:
            break
        believed = KDTree(graph.points[np.concatenate(paths)])
        lost = np.unique(np.concatenate(beyond_wrong_turns))
        lost = lost[(venous[lost] < 0.4) & (graph.radius_mm[lost] > 0.6) & (graph.strength[lost] > 0.5)]
        if (believed.query(graph.points[lost])[0] > 2).sum() < 15:
            break
        wrong = np.concatenate([path[(venous[path] > 0.8) | (np.arange(len(path)) < 6)] for path in beyond_wrong_turns])
        barred = np.unique(graph.near(graph.points[np.unique(wrong)], 1.6))
        barred = barred[believed.query(graph.points[barred])[0] > 1.3]
        to_turns = KDTree(graph.points[[path[0] for path in beyond_wrong_turns]]).query(graph.points[barred])[0]
        graph = graph.without(barred[(venous[barred] > 0.5) | (to_turns < 2) | (graph.strength[barred] < 0.5)])
    return paths


def trace(volume: Volume, aorta: Aorta, evidence: Evidence) -> Traced:
    graph = VesselGraph.of(evidence).bridged(aorta.axis_mm)
    ostia = find_ostia(graph, volume, aorta)
    top_mm = evidence.vessel.grid.bounds_mm[1][2]
    grafts = [graph.points[path] for path in find_grafts(graph, volume, aorta, list(filter(None, ostia)), top_mm)]
    if grafts:  # no artery is to be followed up one
        along = np.vstack([course[arc_length(course[::-1])[::-1] > _ANASTOMOSIS_MM] for course in grafts])
        graph = graph.part(np.flatnonzero(KDTree(along).query(graph.points, distance_upper_bound=3.5)[0] > 3.5))
        ostia = find_ostia(graph, volume, aorta)
    sources = [ostium.node for ostium in ostia if ostium]
    paths = _believable_paths(graph, sources, volume, evidence) if sources else []
    nodes = [[path for path in paths if ostium and path[0] == ostium.node] for ostium in ostia]
    left, right = (
        [np.vstack([ostium.wall_mm, graph.points[path]]) for path in side] if ostium else []
        for ostium, side in zip(ostia, nodes, strict=True)
    )
    if right and left:
        frame = HeartFrame.fit(aorta.root_mm, *([evenly_spaced(p, MPR_MM) for p in side] for side in (left, right)))
        if detour := find_detour(graph, nodes[1], np.vstack(left + right), frame):
            behind = graph.near(np.vstack([*left, *right, detour.lead_in[:-6]]), 2.0)
            onward = _believable_paths(graph.without(behind), [detour.node], volume, evidence)
            right += [np.vstack([right[0][0], detour.lead_in, graph.points[path]]) for path in onward]
    left, right = ([centred(path, evidence, volume, aorta.lumen_hu) for path in side] for side in (left, right))
    courses = tuple(evenly_spaced(smoothed(course, 2), MPR_MM) for course in grafts)
    return Traced(left, right, evidence, sum(ostium.joined for ostium in ostia if ostium), courses)
