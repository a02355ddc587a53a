"""Training samples from the simulator, randomised well past what clinics produce."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ai_core.anatomy.evidence import EVIDENCE_MM, relative_brightness
from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import arc_length, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, VesselView
from ai_core.geometry.volume import Grid, Volume
from ai_core.grading.inputs import LONGEST_PIECE
from ai_core.simulation.chest import FIELD_GRID
from ai_core.simulation.disease import DiseasedArtery
from ai_core.simulation.kernels import BONE
from ai_core.simulation.scanner import Motion, Scanner
from ai_core.simulation.scene import Contrast, Scene
from ai_core.simulation.shapes import Random, capsules, noise_along, tube_distance
from ai_core.simulation.vessels import lead_in
from ai_core.training.samples import LabelledView, VesselPatch

_PATCH_STREAM, _VIEW_STREAM, _LOOK_ALIKE_STREAM = 2, 3, 4  # whole studies, for tuning and testing, have stream 1
_PATCH_VOXELS = 64
_LOWEST_AORTA_HU = 190


def _scan(
    rng: Random,
    scene: Scene,
    contrast: Contrast,
    scanner: Scanner,
    points: Points,
    margin_mm: float,
    slabs: bool = False,
) -> tuple[Volume, Profile]:
    """A scan around the points, often with motion, and whether motion spoilt each point: 1, 0, or NaN if unclear.

    With `slabs`, the motion stops dead at a slice, as between the heartbeats of a gated scan.
    """
    grid = scanner.render_grid(points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm + 1)
    unrest = Motion(rng.choice(points), 60, rng.uniform(1, 4)) if rng.random() < 0.35 else None
    image = scene.render(rng, grid, contrast, unrest)
    spoilt = np.zeros(len(points))
    if (kind := rng.random()) < 0.55:
        travel_mm = rng.uniform(2.5, 8) if kind < 0.22 else rng.uniform(0.4, 2.2)
        motion = Motion(rng.choice(points), rng.uniform(6, 35), travel_mm)
        around = points[:, None] + rng.normal(0, 1.0, (40, 3))
        still = Volume(image, grid.affine).sample(around)
        calm = slice(int(grid.to_index(motion.centre_mm)[0]), None, rng.choice([1, -1])) if slabs else slice(0)
        calm_slices = image[calm].copy()
        motion.apply(rng, image, grid)
        image[calm] = calm_slices
        change = gaussian_filter1d(np.abs(Volume(image, grid.affine).sample(around) - still).mean(axis=1), 5)
        damage, travel = change / contrast.aorta, motion.travel_at(points)
        spoilt = np.select([(travel < 1.7) | (damage < 0.14), (travel > 2.5) & (damage > 0.21)], [0, 1], np.nan)
    return scanner.acquire(rng, image, grid), spoilt


def _ridge(grid: Grid, tubes: list[Array]) -> Array:
    """1 on the tubes' centerlines, falling off faster for thinner tubes."""
    lines = np.vstack([np.empty((0, 9)), *tubes])
    lines[:, 8], lines[:, 6:8] = lines[:, 6], 0
    nearest = np.zeros((2, *grid.shape), np.float32)
    distance = tube_distance(grid, lines, 3.0, nearest)
    return np.exp(-0.5 * (distance / (0.45 + 0.2 * np.minimum(nearest[1], 2.5))) ** 2)


def vessel_patches(seed: int, count: int = 24) -> Iterator[VesselPatch]:
    """Cubes from one simulated patient: most on an artery, some at an ostium, some on what looks like an artery."""
    rng = np.random.default_rng([_PATCH_STREAM, seed])
    scene = Scene.random(rng, rng.choice([1, 2, 3, 4, 5], rng.integers(0, 12), p=[0.2, 0.2, 0.2, 0.32, 0.08]).tolist())
    points = np.vstack([artery.lumen_points for artery in scene.arteries])
    radii = np.concatenate([artery.healthy.radius_mm for artery in scene.arteries])
    ostia = np.array([artery.lumen_points[0] for artery in scene.arteries if artery.parent is None])
    bone = FIELD_GRID.to_lps(np.argwhere(np.abs(scene.chest.fields[..., BONE]) < 1))
    look_alikes = [
        bone[bone[:, 1] < 60],
        bone,
        scene.lung_vessels[:, :3],
        scene.chamber_strands[:, :3],
        scene.veins[:, :3],
    ]
    tubes = [(capsules(a.lumen_points, a.healthy.radius_mm), a.filling[1:] > 0) for a in scene.arteries]
    for _ in range(count):
        kind = rng.random()
        centre = rng.choice(ostia) if kind < 0.13 else rng.choice(points, p=radii / radii.sum())
        if kind > 0.76:
            centre = rng.choice(look_alikes[rng.integers(len(look_alikes))])
        centre = centre + rng.normal(0, 4, 3)
        half = (_PATCH_VOXELS - 1) / 2 * EVIDENCE_MM
        grid = Grid.axial(centre - half, centre + half, EVIDENCE_MM)
        contrast = Contrast.random(rng, _LOWEST_AORTA_HU)
        scanner = Scanner.random(rng, contrast.aorta, harsh=True)
        scan, _ = _scan(rng, scene, contrast, scanner, centre[None], half + 1)
        targets = [
            _ridge(grid, [tube[filled] for tube, filled in tubes]),
            _ridge(grid, [scene.veins]),
            _ridge(grid, [tube[~filled] for tube, filled in tubes]) > 0.02,
        ]
        brightness = relative_brightness(scan.resample(grid).values, contrast.aorta * rng.uniform(0.92, 1.1))
        yield VesselPatch(brightness.astype(np.float16), (np.stack(targets) * 255).astype(np.uint8))


def _path(artery: DiseasedArtery) -> Array:
    """Rows of position (3), healthy radius, stenosis, soft plaque, calcium score and filling, from the ostium on."""
    rows = np.column_stack(
        [
            artery.lumen_points,
            artery.healthy.radius_mm,
            artery.stenosis,
            artery.soft,
            artery.calcium_score,
            artery.filling,
        ]
    )
    if artery.parent is None:
        return rows
    parent = _path(artery.parent)
    return np.vstack([parent[: len(parent) - len(artery.parent.filling) + artery.healthy.origin], rows])


def _as_traced(rng: Random, rows: Array) -> Array:
    """The path as the tracer might follow it: smoothed, off centre, and evenly spaced again."""
    points = smoothed(rows[:, :3], rng.uniform(1.5, 5))
    points += noise_along(rng, len(points), rng.uniform(5, 14), 3) * rng.choice([0.07, 0.14, 0.3], p=[0.4, 0.45, 0.15])
    if rng.random() < 0.15:  # a kink, as at a bifurcation or a step between slabs
        kink = np.exp(-(((np.arange(len(points)) - rng.uniform(0, len(points))) / rng.uniform(3, 7)) ** 2))
        points += np.outer(kink, rng.normal(0, 0.5, 3))
    along = arc_length(points)
    even = np.arange(0, along[-1], MPR_MM)
    return np.column_stack([np.interp(even, along, column) for column in (*points.T, *rows[:, 3:].T)])


def labelled_views(seed: int, count: int = 32, look_alikes: bool = False) -> Iterator[LabelledView]:
    """Stretches of artery from one simulated patient who has far more lesions than any real one.

    With `look_alikes`, most stretches also have what passes for a stenosis: a step between slabs, or a cut corner.
    """
    rng = np.random.default_rng([_LOOK_ALIKE_STREAM if look_alikes else _VIEW_STREAM, seed])
    lesions = rng.choice([1, 2, 3, 4, 5], rng.integers(0, 17), p=[0.2, 0.27, 0.27, 0.21, 0.05])
    scene = Scene.random(rng, lesions.tolist())
    named = [artery for artery in scene.arteries if artery.healthy.segments.any()]
    weights = np.array([np.clip(artery.healthy.radius_mm - 0.6, 0.01, 0.7).sum() for artery in named])
    while count:
        artery = named[rng.choice(len(named), p=weights / weights.sum())]
        path = _path(artery)
        if artery.parent is None and rng.random() < 0.5:  # tracing may start a little inside the aorta
            inside = lead_in(artery.healthy, rng.uniform(0, 2.5))
            path = np.vstack([np.column_stack([inside, np.tile([path[0, 3], 0, 0, 0, 1], (len(inside), 1))]), path])
        path = _as_traced(rng, path)
        if len(path) < LONGEST_PIECE:
            continue
        first = max(len(path) - len(artery.filling), 0)
        start = int(np.clip(first + rng.uniform(-70, 0.75 * len(artery.filling)), 0, len(path) - LONGEST_PIECE))
        stretch = path[start : start + LONGEST_PIECE]
        points, (radius, stenosis, soft, calcium, filling) = stretch[:, :3], stretch[:, 3:].T
        if filling[0] == 0 and rng.random() < 0.9:
            continue
        contrast = Contrast.random(rng, _LOWEST_AORTA_HU)
        scanner = Scanner.random(rng, contrast.aorta, harsh=True)
        drowned = rng.random() < 0.04
        if drowned:
            scanner = replace(scanner, noise_hu=contrast.aorta / rng.uniform(2.5, 4.5), grain_mm=rng.uniform(0.3, 0.7))
        if look_alikes and rng.random() < 0.5:
            scanner = replace(scanner, step_mm=rng.uniform(0.8, 2.2))
        scan, unreadable = _scan(rng, scene, contrast, scanner, points, 8, look_alikes)
        if look_alikes and rng.random() < 0.4:
            at = rng.integers(len(points))
            corner = np.exp(-(((np.arange(len(points)) - at) / rng.uniform(3, 9)) ** 2))
            aside = unit(np.cross(tangents(points)[at], rng.normal(0, 1, 3)))
            points = points + np.outer(corner, aside) * (radius[at] + rng.uniform(-0.5, 0.9))
        if drowned:
            unreadable[:] = 1
        if rng.random() < 0.05:  # the tracer has left the artery
            astray = np.clip(
                3 - np.abs(np.arange(len(points)) - rng.uniform(0, len(points))) / rng.uniform(6, 20), 0, 1
            )
            aside = unit(np.cross(tangents(points), rng.normal(0, 1, 3)).mean(axis=0))
            points = smoothed(points + np.outer(astray, aside) * (radius.max() + rng.uniform(1.5, 3)), 2.0)
            unreadable = np.select([astray > 0.8, astray > 0], [1, np.nan], unreadable)
        sections = VesselView.cut(scan, points).sections.astype(np.int16)
        lumen_hu = np.array([contrast.aorta * rng.uniform(0.94, 1.07)])
        yield LabelledView(
            sections, lumen_hu, np.where(filling > 0, stenosis, 1), 2 * radius, soft, calcium, unreadable
        )
        count -= 1
