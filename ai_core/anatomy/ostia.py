"""Finds where the left and the right coronary artery leave the aorta."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import relative_brightness
from ai_core.anatomy.graph import VesselGraph
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.curves import arc_length, unit
from ai_core.geometry.volume import Volume

# Where each ostium lies around the aorta, in degrees from the patient's left towards the back.
_LEFT_SINUS_DEG, _RIGHT_SINUS_DEG = 28.0, -105.0
_SINUS_WIDTH_DEG = 74.0
_FARTHEST_START_MM = 9.0  # from the aortic wall; an ostial occlusion longer than this leaves the ostium unfound
_AROUND_MM = 6.0
_TRIES, _MOST_STARTS = 5, 500


@dataclass(frozen=True, eq=False)
class Ostium:
    node: int  # where the artery's evidence begins
    wall_mm: Point
    joined: float  # 0 to 1: contrast runs unbroken from the aorta into an artery that leads away


def _onward(graph: VesselGraph, nodes: Array) -> Array:
    """From each node to the middle of the evidence around it: long where an artery begins, short where it passes."""
    points = graph.points[nodes]
    low, high = points.min(axis=0, initial=np.inf) - _AROUND_MM, points.max(axis=0, initial=-np.inf) + _AROUND_MM
    around = np.flatnonzero(((graph.points >= low) & (graph.points <= high)).all(axis=1))
    weights = (cdist(points, graph.points[around]) <= _AROUND_MM) * graph.strength[around].astype(float) ** 2
    return weights @ graph.points[around] / weights.sum(axis=1, keepdims=True) - points


def find_ostia(whole: VesselGraph, volume: Volume, aorta: Aorta) -> list[Ostium | None]:
    """Left, then right: in each sinus, the start near the wall from which the best artery leads away."""
    in_whole = np.array(whole.index.query_ball_point(aorta.root_mm, 55), int)
    graph, wall = whole.part(in_whole), aorta.wall_mm.reshape(-1, 3)
    wall_index = KDTree(wall)
    nodes = np.flatnonzero(graph.strength > 0.15)
    gap, nearest = wall_index.query(graph.points[nodes], distance_upper_bound=_FARTHEST_START_MM)
    nodes, gap, nearest = (each[np.isfinite(gap)] for each in (nodes, gap, nearest))
    points = graph.points[nodes]
    centre = aorta.axis_mm[nearest // aorta.wall_mm.shape[1]]
    outward = unit(points - centre)
    height = np.sign(centre[:, 2] - aorta.root_mm[2]) * np.linalg.norm(centre - aorta.root_mm, axis=1)
    spoke = centre[:, None] + (points - centre)[:, None] * np.linspace(0.3, 1, 24)[:, None]
    unbroken = np.interp(relative_brightness(volume.sample(spoke), aorta.lumen_hu).min(axis=1), [0.2, 0.65], [0, 1])
    merit = (0.1 + unbroken) * np.sqrt(graph.strength[nodes]) * np.exp(-gap / 3)
    merit *= np.exp(-(((height - 6) / np.where(height > 6, 24, 15)) ** 2))
    brightest = volume.sample(points[:, None] + 0.8 * np.vstack([np.eye(3), -np.eye(3)])).max(axis=1)
    merit *= np.interp(relative_brightness(brightest, aorta.lumen_hu), [1.2, 1.4], [1, 0.4])  # calcium in the wall
    merit *= np.interp(graph.radius_mm[nodes], [0.6, 1.6], [0.1, 1])  # twigs end near the aorta too

    def leaps_at_once(path: Array, _: int) -> int | None:
        leaps = np.flatnonzero(np.diff(arc_length(graph.points[path[:8]])) > 8)
        return int(leaps[0]) + 1 if len(leaps) else None

    def best_in(sinus_deg: float) -> Ostium | None:
        turn = (np.degrees(np.arctan2(outward[:, 1], outward[:, 0])) - sinus_deg + 180) % 360 - 180
        untried = np.where(np.abs(turn) < _SINUS_WIDTH_DEG, merit * np.exp(-((turn / 75) ** 2)), 0)
        untried[np.argsort(-untried)[_MOST_STARTS:]] = 0
        starts = np.flatnonzero(untried)
        untried[starts] *= np.interp(np.linalg.norm(_onward(graph, nodes[starts]), axis=1), [0.5, 3], [0.2, 1])
        best, best_score = None, 0.0
        for _ in range(_TRIES):
            if not untried.any() or np.sqrt(untried.max()) < best_score:
                break
            n = int(untried.argmax())
            for path in graph.paths([nodes[n]], 2.0, 1, leaps_at_once):
                early = path[arc_length(graph.points[path]) < 30]
                away_mm = wall_index.query(graph.points[path[:70]])[0].max()
                start = np.percentile(graph.strength[early[:16]], 25)  # or it is a blemish that merely leads to one
                artery = min(graph.strength[early].sum() / 25, 1) * min(away_mm / 8, 1) * min(0.45 + 1.5 * start, 1)
                artery *= min(np.percentile(graph.radius_mm[early[:16]], 25) + 0.1, 1)
                if (score := np.sqrt(untried[n]) * artery) > best_score:
                    on_wall = points[n] - outward[n] * max((points[n] - wall[nearest[n]]) @ outward[n], 0.01)
                    best, best_score = Ostium(int(in_whole[nodes[n]]), on_wall, float(unbroken[n] * artery)), score
            untried[np.linalg.norm(points - points[n], axis=1) < 5] = 0
        return best

    return [best_in(_LEFT_SINUS_DEG), best_in(_RIGHT_SINUS_DEG)]
