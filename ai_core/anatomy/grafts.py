"""Finds open bypass grafts: wide, bright vessels that come down to the heart from well above its ostia."""

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.aorta import Aorta
from ai_core.anatomy.evidence import relative_brightness
from ai_core.anatomy.graph import VesselGraph
from ai_core.anatomy.ostia import Ostium
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import arc_length, evenly_spaced, tangents, unit
from ai_core.geometry.volume import Volume

_NATIVE_WITHIN_MM = 20.0  # along the aorta; a second ostium that lies higher above the first is a graft's
_ABOVE_OSTIA_MM = 10.0
_ARCH_MM = 17.0  # no wide native branch rises further above the ostia
_LEAST_DESCENT_MM = 15.0
_AT_WALL_MM, _AT_TOP_MM = 9.0, 4.0
_SHORTEST_MM = 35.0
_NARROWEST_RADIUS_MM = 0.95
_TRIES = 12


def _height_mm(points: Points, aorta: Aorta) -> Array:
    """Along the aorta's axis."""
    along, nearest = arc_length(aorta.axis_mm), KDTree(aorta.axis_mm).query(points)[1]
    return -along[nearest] - ((points - aorta.axis_mm[nearest]) * tangents(aorta.axis_mm)[nearest]).sum(axis=-1)


def _to_anastomosis(points: Points) -> int:
    """How many points of the way to an ostium are the graft's. It meets the artery where that way turns back."""
    return int((np.linalg.norm(points - points[0], axis=1) + np.linalg.norm(points - points[-1], axis=1)).argmax()) + 1


def _gaps_mm(graph: VesselGraph, path: Array) -> float:
    steps = np.diff(arc_length(graph.points[path]))
    return float(steps[steps > 1.1].sum())


def _carries_blood(graph: VesselGraph, path: Array, volume: Volume, lumen_hu: float, least_strength: float) -> bool:
    """Whether a path follows one long, wide, enhanced vessel that lies neither in the lung nor on the chest wall.

    A mammary artery in its own place has muscle and cartilage just in front of it; a graft has fat or lung.
    """
    if len(path) < 2 or (length_mm := arc_length(graph.points[path])[-1]) < _SHORTEST_MM:
        return False
    line = evenly_spaced(graph.points[path], 1.0)
    aside = unit(np.cross(tangents(line)[:, None], np.random.default_rng(0).normal(size=(12, 3))))
    in_lung = (volume.sample(line[:, None] + 4 * aside, 0.0) < -400).mean(axis=1) > 0.8
    on_chest_wall = (volume.sample(line[:, None] - np.outer(np.arange(3, 12), [0, 1, 0])) > 20).mean(axis=1) > 0.5
    return bool(
        _gaps_mm(graph, path) < 0.25 * length_mm
        and np.median(graph.strength[path]) > least_strength
        and np.median(graph.radius_mm[path]) > _NARROWEST_RADIUS_MM
        and (relative_brightness(volume.sample(line), lumen_hu) > 0.35).mean() > 0.75
        and in_lung.mean() < 0.4
        and on_chest_wall.mean() < 0.6
    )


def _is_sewn_on(graph: VesselGraph, way: Array, count: int) -> bool:
    """Whether the way runs down, unbroken, into an artery wide enough to graft. The chest wall's touch only twigs."""
    along = arc_length(graph.points[way])
    joint, artery = way[(along > along[count - 1] - 5) & (along < along[count - 1] + 12)], way[count - 1 :]
    return bool(
        along[-1] - along[count - 1] > 15
        and graph.points[way[0], 2] - graph.points[artery[0], 2] > _LEAST_DESCENT_MM
        and _gaps_mm(graph, joint) < 3
        and np.percentile(graph.strength[joint], 20) > 0.33
        and min(np.percentile(graph.radius_mm[joint], 20), np.percentile(graph.radius_mm[artery], 10)) > 0.72
    )


def find_grafts(graph: VesselGraph, volume: Volume, aorta: Aorta, ostia: list[Ostium], top_mm: float) -> list[Array]:
    """Each graft's nodes, from where it is first seen. `top_mm` is the height at which the evidence ends."""
    if not ostia:
        return []
    heights = _height_mm(np.array([ostium.wall_mm for ostium in ostia]), aorta)
    native = [each.node for each, mm in zip(ostia, heights, strict=True) if mm < heights.min() + _NATIVE_WITHIN_MM]
    wall, ostia_z = KDTree(aorta.wall_mm.reshape(-1, 3)), graph.points[native, 2].max()
    wide = (graph.strength > 0.4) & (graph.radius_mm > _NARROWEST_RADIUS_MM)
    nodes = np.flatnonzero(wide & (graph.points[:, 2] > ostia_z + _ABOVE_OSTIA_MM))
    aortic = np.isfinite(wall.query(graph.points[nodes], distance_upper_bound=_AT_WALL_MM)[0])
    foreign = aortic | (graph.points[nodes, 2] > min(top_mm - _AT_TOP_MM, ostia_z + _ARCH_MM))
    untried = sorted(nodes[foreign], key=lambda node: -graph.points[node, 2])
    starts: list[int] = []
    while untried and len(starts) < _TRIES:
        starts.append(int(untried[0]))
        untried = [node for node in untried if np.linalg.norm(graph.points[node] - graph.points[starts[-1]]) > 10]
    grafts: list[Array] = []
    for start, way in zip(starts, graph.ways(starts, native) if starts else [], strict=True):
        if grafts and KDTree(graph.points[np.concatenate(grafts)]).query(graph.points[start])[0] < 4:
            continue
        if len(way) and _is_sewn_on(graph, way, count := _to_anastomosis(graph.points[way])):
            path, least_strength = way[:count], 0.4
        elif start in nodes[aortic]:  # its artery may be closed upstream, or out of the scan
            path, least_strength = _outward(graph, start, graph.points[native]), 0.65
        else:
            continue
        if _carries_blood(graph, path, volume, aorta.lumen_hu, least_strength):
            grafts.append(path)
    return grafts


def _outward(graph: VesselGraph, start: int, ostia_mm: Points) -> Array:
    """The best path from a node, up to its first gap or a native ostium."""
    for path in graph.paths([start], 2.0, 1):
        path = path[: np.append(np.diff(arc_length(graph.points[path])) > 3, True).argmax() + 1]
        path = path[: np.append(KDTree(ostia_mm).query(graph.points[path])[0] < 8, True).argmax()]
        return path[arc_length(graph.points[path]) < 100] if len(path) else path
    return np.empty(0, int)
