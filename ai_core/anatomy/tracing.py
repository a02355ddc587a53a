"""From evidence to unlabelled centerlines: the two ostia, and every path that leads away from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import Evidence, relative_brightness
from ai_core.anatomy.graph import VesselGraph
from ai_core.anatomy.plausibility import first_stray
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import (
    arc_length,
    evenly_spaced,
    rotation_minimising_frames,
    smoothed,
    tangents,
    unit,
)
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Volume

# Where each ostium lies around the aorta, in degrees from the patient's left towards the back.
_LEFT_SINUS_DEG, _RIGHT_SINUS_DEG = 22.0, -105.0
_SINUS_WIDTH_DEG = 68.0
_FARTHEST_START_MM = 9.0  # from the aortic wall; an ostial occlusion longer than this leaves the ostium unfound


@dataclass(frozen=True, eq=False)
class Traced:
    """Paths from each ostium to an end, with points `MPR_MM` apart; the path with the most evidence comes first."""

    left: list[Points]
    right: list[Points]

    @property
    def extent_mm(self) -> float:
        """How far both trees reach, as a test of whether they grew from the true aorta."""
        return sum(min(len(side[0]) * MPR_MM, 60) for side in (self.left, self.right) if side)


def _ostium(
    graph: VesselGraph, volume: Volume, aorta: Aorta, sinus_deg: float, stray: Callable[[Array], int | None]
) -> tuple[int, Points] | None:
    """The node where the best artery leaves that sinus, and the point on the wall that it comes from."""
    wall = aorta.wall_mm.reshape(-1, 3)
    near = np.array(graph.index.query_ball_point(aorta.root_mm, 42), int)
    near = near[graph.strength[near] > 0.15]
    gap, nearest = KDTree(wall).query(graph.points[near])
    centre = aorta.axis_mm[nearest // aorta.wall_mm.shape[1]]
    outward = unit(graph.points[near] - centre)
    turn = (np.degrees(np.arctan2(outward[:, 1], outward[:, 0])) - sinus_deg + 180) % 360 - 180
    height = np.sign(centre[:, 2] - aorta.root_mm[2]) * np.linalg.norm(centre - aorta.root_mm, axis=1)
    prior = np.exp(-((turn / 75) ** 2) - ((height - 6) / 22) ** 2)
    line = centre[:, None] + (graph.points[near] - centre)[:, None] * np.linspace(0.3, 1, 24)[:, None]
    joined = np.clip(relative_brightness(volume.sample(line), aorta.lumen_hu).min(axis=1), 0, 0.7) + 0.3
    merit = prior * joined * np.sqrt(graph.strength[near]) * np.exp(-gap / 3)
    merit[(np.abs(turn) > _SINUS_WIDTH_DEG) | (gap > _FARTHEST_START_MM)] = 0
    best, best_score = None, 0.0
    for _ in range(6):
        if not merit.any():
            break
        n = int(merit.argmax())
        for path in graph.paths([near[n]], 2.0, 1, stray):
            line = graph.points[path]
            early = path[arc_length(line) < 50]
            away = np.linalg.norm(graph.points[early] - aorta.root_mm, axis=1).max() - np.linalg.norm(
                line[0] - aorta.root_mm
            )
            score = merit[n] ** 0.5 * graph.strength[early].sum() * np.clip(away / 12, 0, 1)
            if score > best_score:
                best, best_score = n, score
        merit[np.linalg.norm(graph.points[near] - graph.points[near[n]], axis=1) < 5] = 0
    if best is None:
        return None
    start = graph.points[near[best]]
    return int(near[best]), start - outward[best] * max((start - wall[nearest[best]]) @ outward[best], 0.01)


def _centred(path: Points, evidence: Volume) -> Points:
    """Move a path of voxels onto the evidence's ridge."""
    offsets = np.array([(a, b) for a in range(-3, 4) for b in range(-3, 4) if a * a + b * b <= 10]) * 0.35
    points = smoothed(evenly_spaced(path, MPR_MM), 2.5)
    for _ in range(2):
        u, v = rotation_minimising_frames(tangents(points))
        disc = offsets[:, :1] * u[:, None] + offsets[:, 1:] * v[:, None]
        weight: Array = evidence.sample(points[:, None] + disc, 0.0) ** 4
        pull = (weight[..., None] * disc).sum(axis=1) / (weight.sum(axis=1, keepdims=True) + 1e-3)
        points = smoothed(points + pull, 1.8)
    return evenly_spaced(points, MPR_MM)


def trace(volume: Volume, aorta: Aorta, evidence: Evidence) -> Traced:
    graph = VesselGraph.of(evidence.artery).bridged()

    def stray(path: Array) -> int | None:
        return first_stray(graph.points[path], volume, aorta, evidence)

    ostia = [_ostium(graph, volume, aorta, sinus, stray) for sinus in (_LEFT_SINUS_DEG, _RIGHT_SINUS_DEG)]
    sources = [ostium[0] for ostium in ostia if ostium]
    paths = graph.paths(sources, 2.0, 40, stray) if sources else []
    left, right = (
        [_centred(np.vstack([ostium[1], graph.points[p]]), evidence.artery) for p in paths if p[0] == ostium[0]]
        if ostium
        else []
        for ostium in ostia
    )
    return Traced(left, right)
