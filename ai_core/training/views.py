"""Straightened stretches of simulated artery for the graders, cut along imperfect centerlines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ai_core.geometry.arrays import Array
from ai_core.geometry.curves import arc_length, smoothed, tangents, unit
from ai_core.geometry.mpr import MPR_MM, VesselView
from ai_core.grading.inputs import LONGEST_PIECE
from ai_core.simulation.arteries import lead_in
from ai_core.simulation.disease import DiseasedArtery
from ai_core.simulation.host import Host
from ai_core.simulation.scene import Scene
from ai_core.simulation.shapes import Random, noise_along
from ai_core.training.exposure import body_of, expose, scanner_for
from ai_core.training.samples import LabelledView

_STREAM = 3


def _path(artery: DiseasedArtery) -> Array:
    """Rows of position (3), healthy radius, stenosis, soft plaque, calcium score and filling, from the ostium on."""
    rows = np.column_stack(
        [
            artery.lumen_points,
            artery.healthy.radius_mm,
            artery.stenosis,
            artery.soft,
            artery.calcium_score + 1e-3 * artery.stented,  # a stent counts as calcified plaque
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


def labelled_views(seed: int, hosts: Sequence[Host] = (), count: int = 36) -> Iterator[LabelledView]:
    """Stretches of artery from one simulated patient who has far more lesions than any real one.

    Many stretches also have what passes for a stenosis: a step between slabs, or a cut corner.
    """
    rng = np.random.default_rng([_STREAM, seed])
    lesions = rng.choice([1, 2, 3, 4, 5], rng.integers(0, 17), p=[0.2, 0.26, 0.26, 0.2, 0.08])
    scene = Scene.random(rng, body_of(rng, seed, hosts), lesions.tolist(), int(rng.integers(0, 2)))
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
        buried = isinstance(scene.body, Host) and scene.body.in_blood(points).mean() > 0.15
        if (filling[0] == 0 or buried) and rng.random() < 0.95:
            continue
        contrast = scene.body.contrast(rng)
        scanner = scanner_for(rng, scene.body, contrast, finest_pixel_mm=0.3)
        drowned = rng.random() < 0.04
        if drowned:
            scanner = replace(scanner, noise_hu=contrast.aorta / rng.uniform(2.5, 4.5), grain_mm=rng.uniform(0.3, 0.7))
        if rng.random() < 0.12:
            scanner = replace(scanner, step_mm=rng.uniform(0.8, 2.2))
        exposure = expose(rng, scene, contrast, scanner, points, 8, rough=0.17)
        unreadable = exposure.spoilt
        points = smoothed(scanner.seen_at(points), 2.0) if scanner.step_mm else points
        if rng.random() < 0.12:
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
        sections = VesselView.cut(exposure.scan, points).sections.astype(np.int16)
        lumen_hu = np.array([contrast.aorta * rng.uniform(0.94, 1.07)])
        yield LabelledView(
            sections, lumen_hu, np.where(filling > 0, stenosis, 1), 2 * radius, soft, calcium, unreadable
        )
        count -= 1
