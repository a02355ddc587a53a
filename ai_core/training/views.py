"""Straightened stretches of simulated artery for the graders, with what passes for a stenosis in healthy ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import smoothed
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, VesselView
from ai_core.grading.inputs import LONGEST_PIECE, PROBE, with_probe
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine
from ai_core.models.onnx_engine import OnnxEngine
from ai_core.simulation.arteries import lead_in
from ai_core.simulation.composition import composition
from ai_core.simulation.disease import DiseasedArtery, vary_plaque
from ai_core.simulation.host import Host
from ai_core.simulation.scene import Scene
from ai_core.simulation.shapes import Random, noise_along
from ai_core.training.courses import extracted, imitated
from ai_core.training.exposure import body_of, expose, scanner_for
from ai_core.training.samples import SAMPLE_WIDTH, LabelledView

_STREAM, _WALL_STREAM = 6, 7
_STRETCH = LONGEST_PIECE + 14  # points of true lumen; a traced line is shorter
_EDGE = (MPR_WIDTH - SAMPLE_WIDTH) // 2
_EXTRACTED_SHARE = 0.36
_IN_AORTA = (0, 0, 0, 0, 1, 0, 0, 0, 0)  # the rest of a row of `_path`


def _vary_calibre(rng: Random, artery: DiseasedArtery) -> None:
    """Healthy arteries are not even cones: they swell and thin, and a branch may start with a neck or a flare."""
    count = len(artery.filling)
    along_mm = np.arange(count) * MPR_MM
    change = rng.uniform(0, 0.06) * noise_along(rng, count, rng.uniform(6, 25))[:, 0]
    change += rng.uniform(-0.26, 0.14) * np.exp(-(((along_mm - rng.uniform(2, 6)) / rng.uniform(2, 8)) ** 2))
    without_plaque = smoothed((artery.wall_radius_mm == 0)[:, None] * 1.0, 3.0)[:, 0].clip(0, 1) ** 2
    artery.healthy.radius_mm *= 1 + change * without_plaque


@lru_cache(maxsize=64)
def _path(artery: DiseasedArtery) -> Array:
    """Rows of position (3), healthy radius, stenosis, soft plaque, calcium score and wall (6), from the ostium on."""
    wall = composition(artery)
    areas = np.array([wall.non_calcified_mm2, wall.low_attenuation_mm2, wall.calcified_mm2])
    rows = np.column_stack(
        [
            artery.lumen_points,
            artery.healthy.radius_mm,
            np.where(artery.filling > 0, artery.stenosis, 1),
            artery.soft,
            artery.calcium_score + 1e-3 * artery.stented,  # a stent counts as calcified plaque
            *(artery.stented, wall.remodelling, wall.spotty),
            *areas / (2 * artery.healthy.radius_mm) ** 2,
        ]
    )
    if artery.parent is None:
        return rows
    parent = _path(artery.parent)
    return np.vstack([parent[: len(parent) - len(artery.parent.filling) + artery.healthy.origin], rows])


def _stretch(rng: Random, artery: DiseasedArtery) -> Array:
    """Rows of `_path`, most of them on the artery itself."""
    path = _path(artery)
    if artery.parent is None and rng.random() < 0.5:  # tracing may start a little inside the aorta
        inside = lead_in(artery.healthy, rng.uniform(0, 2.5))
        path = np.vstack([np.column_stack([inside, np.tile([path[0, 3], *_IN_AORTA], (len(inside), 1))]), path])
    own = len(artery.filling)
    start = int(np.clip(len(path) - own + rng.uniform(-80, 0.75 * own), 0, max(len(path) - _STRETCH, 0)))
    return path[start : start + _STRETCH]


def _ended(rng: Random, line: Points, lumen: Points, stenosis: Array) -> Points:
    """The line as it is read at a vessel's end: cut off, most often at an occlusion, and probed straight on."""
    stop = len(line) - int(rng.integers(12))
    if stenosis.max() == 1:
        stop = int(KDTree(line).query(lumen[np.argmax(stenosis > rng.uniform(0.6, 0.99))])[1])
    return with_probe(line[:stop])[-LONGEST_PIECE:] if stop >= LONGEST_PIECE - PROBE else line


def _view(rng: Random, scene: Scene, stretch: Array, engine: Engine) -> LabelledView | None:
    lumen, (radius, stenosis, soft, calcium) = stretch[:, :3], stretch[:, 3:7].T
    contrast = scene.body.contrast(rng)
    scanner = scanner_for(rng, scene.body, contrast, finest_pixel_mm=0.33)
    if drowned := rng.random() < 0.035:
        scanner = replace(scanner, noise_hu=contrast.aorta / rng.uniform(2.5, 4.5), grain_mm=rng.uniform(0.3, 0.7))
    if rng.random() < 0.12:
        scanner = replace(scanner, step_mm=rng.uniform(0.8, 2.2))
    exposure = expose(rng, scene, contrast, scanner, lumen, 7, rough=0.15, mild=0.36, seams=0.3)
    lumen, lumen_hu = scanner.seen_at(lumen), contrast.aorta * rng.uniform(0.94, 1.07)
    line = extracted(engine, exposure.scan, lumen, lumen_hu) if rng.random() < _EXTRACTED_SHARE else None
    if line is None or len(line) < LONGEST_PIECE:
        line = imitated(rng, lumen, radius)
    if rng.random() < (0.7 if stenosis.max() == 1 else 0.08):
        line = _ended(rng, line, lumen, stenosis)
    line = line[:LONGEST_PIECE]
    if len(line) < LONGEST_PIECE:
        return None
    off_mm, at = KDTree(smoothed(lumen, 1.5)).query(line)
    beyond_wall_mm = np.where(stenosis[at] > 0.97, 0, off_mm - radius[at])
    unreadable = np.select([drowned | (beyond_wall_mm > 1.5), beyond_wall_mm > 0.9], [1, np.nan], exposure.spoilt[at])
    sections = VesselView.cut(exposure.scan, line).sections[:, _EDGE:-_EDGE, _EDGE:-_EDGE].astype(np.int16)
    labels = stenosis[at], 2 * radius[at], soft[at], calcium[at], unreadable, stretch[at, 7:]
    return LabelledView(sections, np.array([lumen_hu]), *labels)


def labelled_views(
    seed: int, engine: Engine, hosts: Sequence[Host] = (), count: int = 36, *, for_wall: bool = False
) -> Iterator[LabelledView]:
    """Stretches of artery from one simulated patient who has far more lesions than any real one.

    `engine` runs the vessel network, for the views that are cut along the extractor's own centerline. Patients
    `for_wall` have many stents, and more kinds of plaque.
    """
    rng = np.random.default_rng([_WALL_STREAM if for_wall else _STREAM, seed])
    lesions = rng.choice([1, 2, 3, 4, 5], rng.integers(3, 22), p=[0.22, 0.25, 0.23, 0.2, 0.1])
    scene = Scene.random(rng, body_of(rng, seed, hosts), lesions.tolist(), int(rng.integers(0, 2)) + 3 * for_wall)
    named = [artery for artery in scene.arteries if artery.healthy.segments.any()]
    for artery in named if rng.random() < 0.6 else ():
        _vary_calibre(rng, artery)
    for artery in named if for_wall else ():
        vary_plaque(rng, artery)
    weights = np.array([np.clip(artery.healthy.radius_mm - 0.55, 0.01, 0.6).sum() for artery in named])
    while count:
        stretch = _stretch(rng, named[rng.choice(len(named), p=weights / weights.sum())])
        buried = isinstance(scene.body, Host) and scene.body.in_blood(stretch[:, :3]).mean() > 0.15
        if len(stretch) < _STRETCH or ((stretch[0, 4] == 1 or buried) and rng.random() < 0.97):
            continue
        if not (stretch[:, 4].any() or (for_wall and stretch[:, 7].any())) and rng.random() < 0.6:
            continue
        if view := _view(rng, scene, stretch, engine):
            yield view
            count -= 1


@dataclass(frozen=True)
class ViewMaker:
    """`labelled_views` in a form that can go to another process."""

    vessel_graph: bytes
    hosts: Sequence[Host]
    for_wall: bool

    @cached_property
    def _engine(self) -> Engine:
        return OnnxEngine({Network.VESSELS: self.vessel_graph}, "cpu")

    def __call__(self, seed: int) -> Iterator[LabelledView]:
        return labelled_views(seed, self._engine, self.hosts, for_wall=self.for_wall)
