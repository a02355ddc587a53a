"""Finds where the left and the right coronary artery leave the aorta."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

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
_TRIES = 5


@dataclass(frozen=True, eq=False)
class Ostium:
    node: int  # where the artery's evidence begins
    wall_mm: Point
    joined: float  # 0 to 1: contrast runs unbroken from the aorta into an artery that leads away


def find_ostia(
    graph: VesselGraph, volume: Volume, aorta: Aorta, stray: Callable[[Array], int | None]
) -> list[Ostium | None]:
    """Left, then right: in each sinus, the start near the wall from which the best artery leads away."""
    wall = aorta.wall_mm.reshape(-1, 3)
    nodes = np.array(graph.index.query_ball_point(aorta.root_mm, 42), int)
    nodes = nodes[graph.strength[nodes] > 0.15]
    points = graph.points[nodes]
    wall_index = KDTree(wall)
    gap, nearest = wall_index.query(points)
    centre = aorta.axis_mm[nearest // aorta.wall_mm.shape[1]]
    outward = unit(points - centre)
    height = np.sign(centre[:, 2] - aorta.root_mm[2]) * np.linalg.norm(centre - aorta.root_mm, axis=1)
    spoke = centre[:, None] + (points - centre)[:, None] * np.linspace(0.3, 1, 24)[:, None]
    unbroken = np.interp(relative_brightness(volume.sample(spoke), aorta.lumen_hu).min(axis=1), [0.2, 0.65], [0, 1])
    merit = (0.1 + unbroken) * np.sqrt(graph.strength[nodes]) * np.exp(-gap / 3 - ((height - 6) / 22) ** 2)
    merit[gap > _FARTHEST_START_MM] = 0

    def best_in(sinus_deg: float) -> Ostium | None:
        turn = (np.degrees(np.arctan2(outward[:, 1], outward[:, 0])) - sinus_deg + 180) % 360 - 180
        untried = np.where(np.abs(turn) < _SINUS_WIDTH_DEG, merit * np.exp(-((turn / 75) ** 2)), 0)
        best, best_score = None, 0.0
        for _ in range(_TRIES):
            if not untried.any() or np.sqrt(untried.max()) < best_score:
                break
            n = int(untried.argmax())
            for path in graph.paths([nodes[n]], 2.0, 1, stray):
                early = path[arc_length(graph.points[path]) < 40]
                away_mm = wall_index.query(graph.points[early])[0].max()
                artery = min(graph.strength[early].sum() / 35, 1) * min(away_mm / 10, 1)
                if (score := np.sqrt(untried[n]) * artery) > best_score:
                    on_wall = points[n] - outward[n] * max((points[n] - wall[nearest[n]]) @ outward[n], 0.01)
                    best, best_score = Ostium(int(nodes[n]), on_wall, float(unbroken[n] * artery)), score
            untried[np.linalg.norm(points - points[n], axis=1) < 5] = 0
        return best

    return [best_in(_LEFT_SINUS_DEG), best_in(_RIGHT_SINUS_DEG)]
