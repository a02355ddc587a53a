"""Picks the RCA up again further along its groove. It moves more than any other artery, and is lost most often."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.graph import VesselGraph
from ai_core.anatomy.heart_frame import CRUX_DEG, HeartFrame
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length

_GROOVE_MM = (-10, 26)  # heights above the base
_LONGEST_MM = 48.0
_LEAST_PROGRESS_MM = 12.0
_TRIES = 3


@dataclass(frozen=True, eq=False)
class Detour:
    lead_in: Points  # from the ostium, and across the gap
    node: int  # where the evidence resumes


def _in_groove(frame: HeartFrame, points: Points) -> tuple[Array, Array]:
    """Which points are level with the groove, and their angles about the heart."""
    height, septal, anterior = frame.axes @ (points - frame.base_mm).T
    return (height > _GROOVE_MM[0]) & (height < _GROOVE_MM[1]), np.degrees(np.arctan2(anterior, septal))


def _arc(frame: HeartFrame, ends: Points) -> Points:
    """From one point to the other around the heart, rather than through it."""
    height, septal, anterior = frame.axes @ (ends - frame.base_mm).T
    start, end = np.column_stack([height, np.hypot(septal, anterior), np.arctan2(anterior, septal)])
    height, reach, angle = np.linspace(start, end, 20).T
    return frame.base_mm + np.column_stack([height, reach * np.cos(angle), reach * np.sin(angle)]) @ frame.axes


def find_detour(graph: VesselGraph, right: list[Array], traced: Points, frame: HeartFrame) -> Detour | None:
    """If a wide RCA stops short of the crux, the nearest untraced artery that goes on along the groove."""
    level, angle = _in_groove(frame, graph.points)
    plain = level & (graph.strength > 0.4)
    progress = np.where(plain & (graph.radius_mm > 0.85), angle, 180)
    path = min(right, key=lambda nodes: progress[nodes].min())
    path = path[: progress[path].argmin() + 1]
    tip = path[-1]
    if min(np.where(plain, angle, 180)[nodes].min() for nodes in right) < CRUX_DEG + 16:
        return None
    if len(path) < 20 or np.median(graph.radius_mm[path[-40:]]) < 0.9:
        return None
    gap = np.linalg.norm(graph.points - graph.points[tip], axis=1)
    starts = np.flatnonzero(
        plain & (graph.strength > 0.6) & (graph.radius_mm > 0.65) & (angle < angle[tip] - 4) & (gap < _LONGEST_MM)
    )
    starts = starts[KDTree(traced).query(graph.points[starts])[0] > 3]
    for _ in range(_TRIES):
        if not len(starts):
            break
        start = int(starts[gap[starts].argmin()])
        piece = graph.part(
            near := np.flatnonzero(plain & (np.linalg.norm(graph.points - graph.points[start], axis=1) < 30))
        )
        for onward in (near[nodes] for nodes in piece.paths([int(np.searchsorted(near, start))], 2.0, 3)):
            turned = np.radians(angle[start] - angle[onward[-1]])
            along_mm = arc_length(graph.points[onward])[-1]
            if along_mm > _LEAST_PROGRESS_MM and turned > along_mm / 110 and np.median(graph.strength[onward]) > 0.6:
                return Detour(np.vstack([graph.points[path], _arc(frame, graph.points[[tip, start]])[1:-1]]), start)
        starts = starts[np.linalg.norm(graph.points[starts] - graph.points[start], axis=1) > 6]
    return None
