"""The centerlines that training views are cut along: the extractor's own, and imitations of its mistakes."""

import numpy as np

from ai_core.anatomy.centring import centred
from ai_core.anatomy.evidence import evidence_around
from ai_core.anatomy.graph import VesselGraph
from ai_core.geometry.arrays import Points, Profile
from ai_core.geometry.curves import evenly_spaced, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Volume
from ai_core.models.engine import Engine
from ai_core.simulation.shapes import Random, noise_along

_NO_AORTA = np.full((1, 3), 1e4)


def extracted(engine: Engine, scan: Volume, lumen: Points, lumen_hu: float) -> Points | None:
    """The way that the tracer takes between the two ends of a true lumen, if it finds one."""
    evidence = evidence_around(lumen, scan, lumen_hu, engine)
    graph = VesselGraph.of(evidence)
    if len(graph.points) < 2:
        return None
    off_mm, ends = graph.index.query(lumen[[0, -1]])
    if off_mm.max() > 1.5:
        return None
    path = graph.between(*ends)
    path = path if len(path) else graph.bridged(_NO_AORTA).between(*ends)
    return centred(graph.points[path], evidence, scan, lumen_hu) if len(path) > 1 else None


def _bump(rng: Random, count: int, at: float, widths: tuple[float, float]) -> Profile:
    return np.exp(-(((np.arange(count) - at) / rng.uniform(*widths)) ** 2))


def imitated(rng: Random, lumen: Points, radius_mm: Profile) -> Points:
    """Smoothed and off centre; at times with a kink, a cut corner, or a stretch that has left the artery."""
    count = len(lumen)
    points = smoothed(lumen, rng.uniform(1.5, 5))
    points += noise_along(rng, count, rng.uniform(5, 14), 3) * rng.choice([0.07, 0.14, 0.3], p=[0.5, 0.4, 0.1])
    if rng.random() < 0.15:
        points += np.outer(_bump(rng, count, rng.uniform(0, count), (3, 7)), rng.normal(0, 0.5, 3))
    for chance, widths, beyond_wall_mm in ((0.12, (3, 9), (-0.5, 0.9)), (0.06, (12, 40), (1.8, 3.5))):
        if rng.random() < chance:
            at = int(rng.integers(count))
            aside = unit(np.cross(tangents(points)[at], rng.normal(0, 1, 3)))
            points += np.outer(_bump(rng, count, at, widths), aside) * (radius_mm[at] + rng.uniform(*beyond_wall_mm))
    return evenly_spaced(points, MPR_MM)
