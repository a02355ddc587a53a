"""Whole simulated scans with their truth, each fixed by its seed. Training draws from another random stream."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ai_core.findings.document import rounded
from ai_core.findings.segments import Segment
from ai_core.geometry.volume import Volume
from ai_core.simulation.body import Contrast
from ai_core.simulation.chest import random_chest
from ai_core.simulation.composition import composition
from ai_core.simulation.host import Host
from ai_core.simulation.motion import READABLE_MOTION_MM, Motion
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.scene import Scene
from ai_core.simulation.surgery import random_surgery

_STUDY_STREAM, _SURGERY_STREAM = 1, 9
_HYBRID_DRAWS = 4


@dataclass(frozen=True, eq=False)
class Truth:
    seed: int
    category: int  # 0 to 5, with 4A and 4B as one
    scene: Scene
    contrast: Contrast
    scanner: Scanner

    def as_json(self) -> dict[str, Any]:
        segments, unnamed = [], []
        for artery in self.scene.arteries:
            wall = composition(artery)
            for number in np.unique(artery.healthy.segments):
                inside = artery.healthy.segments == number
                course = {
                    "centerline_lps_mm": rounded(self.scanner.seen_at(artery.lumen_points[inside])),
                    "healthy_diameter_mm": rounded(2 * artery.healthy.radius_mm[inside]),
                    "enhanced": (artery.filling[inside] > 0).tolist(),
                    "stenosis_percent_along": np.round(100 * artery.stenosis[inside]).astype(int).tolist(),
                    "calcium": (artery.calcium_score[inside] > 0).tolist(),
                    "stented": bool(artery.stented[inside].any()),
                    "in_stent": (artery.stented[inside] > 0).tolist(),
                    "wall": {name: rounded(along[inside]) for name, along in asdict(wall).items()},
                }
                if number:
                    stenosis = round(100 * float(artery.stenosis[inside].max()))
                    name = Segment(number).label
                    segments.append({"number": int(number), "name": name, "stenosis_percent": stenosis, **course})
                else:
                    unnamed.append(course)
        return {
            "seed": self.seed,
            "category": self.category,
            "dominance": self.scene.dominance,
            "agatston_estimate": round(sum(float(artery.calcium_score.sum()) for artery in self.scene.arteries)),
            "aorta_hu": round(self.contrast.aorta),
            "scanner": {name: rounded(value) for name, value in asdict(self.scanner).items()},
            "ostia_lps_mm": [rounded(a.healthy.points[0]) for a in self.scene.arteries if a.parent is None],
            "segments": sorted(segments, key=lambda segment: segment["number"]),
            "unnamed_branches": unnamed,
            "grafts": [
                {"kind": each.kind, "centerline_lps_mm": rounded(self.scanner.seen_at(each.points))}
                for each in self.scene.surgery.grafts
            ],
        }


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    volume: Volume
    slice_thickness_mm: float
    truth: Truth


def is_unseen(seed: int) -> bool:
    """Every third run of six seeds has a kernel, a noise model and a plaque shape that training never draws."""
    return seed // 6 % 3 == 2


def _buried(scene: Scene, host: Host) -> int:
    """How many points of wide artery lie in the real chest's blood, where nobody could see them."""
    return sum(int(host.in_blood(a.lumen_points[a.healthy.radius_mm > 0.75]).sum()) for a in scene.arteries)


def simulate(
    seed: int, category: int | None = None, host: Host | None = None, *, stent: bool = False, graft: bool = False
) -> SimulatedScan:
    """A readable scan whose worst stenosis is uniform within a CAD-RADS category, by default `seed % 6`.

    With a `host` the study is a hybrid: simulated vessels in a real chest, which brings its own noise and artefacts.
    One diseased heart in eight has a stent; `stent` gives it one, in a category of 1 or more. Only `graft` adds grafts.
    """
    category = seed % 6 if category is None else category
    if seed < 0 or category not in range(6):
        raise ValueError(f"need a seed of 0 or more and a category from 0 to 5, not {seed} and {category}")
    category, unseen = max(category, int(stent)), is_unseen(seed)
    rng = np.random.default_rng([_STUDY_STREAM, seed])
    lesser = rng.integers(1, min(category, 4) + 1, rng.integers(0, 2 + category)).tolist() if category else []
    whole_chest, stents = rng.random() < 0.12, int((rng.random() < 0.12 and category > 0) or stent)
    lesions = [category, *lesser] if category else []
    if host:
        scenes = [Scene.random(rng, host.varied(rng), lesions, stents, unseen) for _ in range(_HYBRID_DRAWS)]
        scene = min(scenes, key=lambda each: _buried(each, host))
    else:
        scene = Scene.random(rng, random_chest(rng, whole_chest), lesions, stents, unseen)
    contrast = scene.body.contrast(rng)
    scanner = Scanner.random(rng, contrast.aorta, harsh=False, unseen=unseen)

    points = np.vstack([artery.healthy.points for artery in scene.arteries])
    low = points.min(axis=0) - rng.uniform([25, 15, 6], [40, 30, 15])
    high = points.max(axis=0) + rng.uniform([15, 35, 12], [30, 55, 35])
    if graft:
        own = np.random.default_rng([_SURGERY_STREAM, seed])
        scene = replace(scene, surgery=random_surgery(own, scene.body, scene.arteries))
        low[:2] = np.vstack([low, *(each.points - 12 for each in scene.surgery.grafts)]).min(axis=0)[:2]
        high[2] = max(high[2], own.uniform(35, 72))  # not every protocol reaches up to the grafts' origins
    if host:
        low, high = np.maximum(low, host.smooth.grid.bounds_mm[0]), np.minimum(high, host.smooth.grid.bounds_mm[1])
        scanner = replace(scanner, noise_hu=scanner.noise_hu / 2)
    elif whole_chest:  # 512 pixels across the body
        scanner = replace(scanner, pixel_mm=rng.uniform(0.62, 0.7))
        low[:2], high[:2] = np.array([10, 15]) - 255.5 * scanner.pixel_mm, np.array([10, 15]) + 256 * scanner.pixel_mm
    motions = [Motion(rng.choice(points), rng.uniform(10, 25), rng.uniform(0, READABLE_MOTION_MM)) for _ in range(2)]
    volume = scene.scan(rng, low, high, contrast, scanner, motions)
    return SimulatedScan(volume, round(scanner.slice_mm, 2), Truth(seed, category, scene, contrast, scanner))
