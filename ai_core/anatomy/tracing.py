"""From evidence to unlabelled centerlines: every path that leads away from the two ostia."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import Evidence, relative_brightness
from ai_core.anatomy.graph import VesselGraph
from ai_core.anatomy.ostia import find_ostia
from ai_core.anatomy.plausibility import first_stray
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import (
    evenly_spaced,
    rotation_minimising_frames,
    smoothed,
    tangents,
)
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Volume

_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Traced:
    """Paths from each ostium to an end, with points `MPR_MM` apart; the path with the most evidence comes first."""

    left: list[Points]
    right: list[Points]
    joined: float  # 0 to 2: how plainly the two arteries open into this aorta


def _centred(path: Points, evidence: Volume, volume: Volume, lumen_hu: float) -> Points:
    """Move a path of voxels onto the evidence's ridge, and off calcium, which draws that ridge to itself."""
    offsets = np.array([(a, b) for a in range(-3, 4) for b in range(-3, 4) if a * a + b * b <= 10]) * 0.35
    points = smoothed(evenly_spaced(path, MPR_MM), 2.5)
    for _ in range(2):
        u, v = rotation_minimising_frames(tangents(points))
        disc = offsets[:, :1] * u[:, None] + offsets[:, 1:] * v[:, None]
        calcium = np.maximum(relative_brightness(volume.sample(points[:, None] + disc), lumen_hu) - 1.2, 0)
        weight: Array = evidence.sample(points[:, None] + disc, 0.0) ** 4 * np.exp(-30 * calcium)
        pull = (weight[..., None] * disc).sum(axis=1) / (weight.sum(axis=1, keepdims=True) + 1e-3)
        points = smoothed(points + pull, 1.8)
    return evenly_spaced(points, MPR_MM)


def trace(volume: Volume, aorta: Aorta, evidence: Evidence) -> Traced:
    graph = VesselGraph.of(evidence.artery).bridged()

    wrong_turns: list[Points] = []

    def stray(path: Array) -> int | None:
        if (at := first_stray(graph.points[path], volume, aorta, evidence)) is not None:
            wrong_turns.append(graph.points[path[at : at + 8]])
        return at

    ostia = find_ostia(graph, volume, aorta, stray)
    sources = [ostium.node for ostium in ostia if ostium]
    paths: list[Array] = []
    for _ in range(_ROUNDS if sources else 0):  # what lay beyond a wrong turn may have a right way to it
        wrong_turns.clear()
        paths = graph.paths(sources, 2.0, 40, stray)
        if not paths or not wrong_turns:
            break
        beyond = np.unique(np.concatenate(graph.index.query_ball_point(np.vstack(wrong_turns), 1.6))).astype(int)
        clearance = KDTree(graph.points[np.concatenate(paths)]).query(graph.points[beyond])[0]
        graph = graph.without(beyond[clearance > 1.3])
    left, right = (
        [
            _centred(np.vstack([ostium.wall_mm, graph.points[p]]), evidence.artery, volume, aorta.lumen_hu)
            for p in paths
            if p[0] == ostium.node
        ]
        if ostium
        else []
        for ostium in ostia
    )
    return Traced(left, right, sum(ostium.joined for ostium in ostia if ostium))
