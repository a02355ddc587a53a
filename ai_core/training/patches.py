"""Cubes for the vessel network, from simulated and from real chests."""

from collections.abc import Iterator, Sequence

import numpy as np

from ai_core.anatomy.evidence import EVIDENCE_MM, relative_brightness
from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.volume import Grid
from ai_core.simulation.chest import Chest
from ai_core.simulation.host import Host
from ai_core.simulation.kernels import BONE
from ai_core.simulation.motion import Motion
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.scene import Scene
from ai_core.simulation.shapes import NO_CAPSULES, Random, capsules, tube_distance
from ai_core.training.exposure import body_of, expose, scanner_for
from ai_core.training.samples import VesselPatch

_STREAM = 2  # whole studies, for tuning and testing, have stream 1
VOXELS = 56
_REACH_MM = 5.0


def _nearest(grid: Grid, lines: list[Points]) -> tuple[Array, Array]:
    """Each voxel's distance to the lines, and the index of the nearest point among all of theirs."""
    firsts = np.cumsum([0, *map(len, lines)])
    tubes = [capsules(line, 0.0, first + np.arange(len(line))) for line, first in zip(lines, firsts, strict=False)]
    nearest = np.zeros((2, *grid.shape), np.float32)
    distance = tube_distance(grid, np.vstack([NO_CAPSULES, *tubes]), _REACH_MM, nearest)
    return np.where(distance < _REACH_MM, distance, np.float32(99)), nearest[1].astype(int)


def ridge(distance_mm: Array, radius_mm: Array, travel_mm: Array | float = 0.0) -> Array:
    """1 on a centerline. It falls off more slowly for a wide vessel, and for one whose place motion makes unsure."""
    return np.exp(-0.5 * (distance_mm / (0.45 + 0.18 * np.minimum(radius_mm, 2.5) + 0.08 * travel_mm)) ** 2)


def _targets(scene: Scene, grid: Grid, scanner: Scanner, motion: Motion) -> Array:
    arteries = scene.arteries
    distance, nearest = _nearest(grid, [scanner.seen_at(a.lumen_points) for a in arteries])
    columns = [(a.healthy.radius_mm, a.stenosis, a.filling, motion.travel_at(a.lumen_points)) for a in arteries]
    radius, stenosis, filling, travel = np.hstack(columns).astype(np.float32)[:, nearest]
    veins = scene.veins[grid.margin_mm(scene.veins[:, :3]) > -_REACH_MM]
    to_vein, vein = _nearest(grid, list(scanner.seen_at(veins[:, :6].reshape(-1, 2, 3))))
    vein_radius = np.append(np.repeat(veins[:, 6], 2), 0)[vein]

    close = distance < radius + 1.5 + 0.25 * travel
    weight = np.where(close, np.interp(radius, [0.5, 1.3], [0.7, 1.6]) + 1.5 * stenosis, 1.0)
    weight[close & ((filling == 0) | (travel > 10 * radius - 3) & (travel > 2))] = 0  # there is nothing left to see
    if isinstance(scene.body, Host):
        voxels = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
        weight[scene.body.in_coronary_zone(voxels) & ~close & (to_vein > vein_radius + 0.5)] = 0
        weight[close] *= ~scene.body.in_blood(voxels[close])
    return np.stack([ridge(distance, radius, travel), ridge(to_vein, vein_radius), radius, weight])


def _centres(rng: Random, scene: Scene, count: int) -> Iterator[Points]:
    """Most on an artery, the wider the likelier; some at an ostium, a fork or a lesion; some on a look-alike."""
    body, arteries = scene.body, scene.arteries
    points = np.vstack([artery.lumen_points for artery in arteries])
    radii = np.concatenate([artery.healthy.radius_mm for artery in arteries])
    disease = np.concatenate([artery.stenosis**3 + 0.1 * artery.stented + 1e-6 for artery in arteries])
    ostia = np.array([artery.lumen_points[0] for artery in arteries if artery.parent is None])
    forks = np.array([artery.lumen_points[0] for artery in arteries if artery.healthy.segments[0]])
    look_alikes = [scene.veins[:, :3]]
    if isinstance(body, Chest):
        bone = body.grid.to_lps(np.argwhere(np.abs(body.fields[..., BONE]) < 1))
        look_alikes += [bone[bone[:, 1] < 60], scene.lung_vessels[:, :3], scene.chamber_strands[:, :3]]
    else:
        look_alikes = [rng.choice(points, 200) + rng.normal(0, 22, (200, 3))]
    for kind in rng.random(count):
        if kind < (0.2 if isinstance(body, Chest) else 0.45):
            yield rng.choice(look_alikes[rng.integers(len(look_alikes))])
        elif kind < 0.72:
            yield rng.choice(points, p=radii**1.5 / (radii**1.5).sum())
        elif kind < 0.82:
            yield rng.choice(points, p=disease / disease.sum())
        else:
            yield rng.choice(ostia if kind < 0.92 else forks)


def vessel_patches(seed: int, hosts: Sequence[Host] = (), count: int = 32) -> Iterator[VesselPatch]:
    """Cubes from one patient, who has more lesions than most."""
    rng = np.random.default_rng([_STREAM, seed])
    body = body_of(rng, seed, hosts)
    lesions = rng.choice([1, 2, 3, 4, 5], rng.integers(0, 14), p=[0.2, 0.2, 0.2, 0.29, 0.11]).tolist()
    scene = Scene.random(rng, body, lesions, int(rng.integers(0, 3)))
    half = (VOXELS - 1) / 2 * EVIDENCE_MM
    for place in _centres(rng, scene, count):
        centre = place + rng.normal(0, 4, 3)
        grid = Grid.axial(centre - half, centre + half, EVIDENCE_MM)
        contrast = body.contrast(rng)
        scanner = scanner_for(rng, body, contrast, finest_pixel_mm=0.42)
        exposure = expose(rng, scene, contrast, scanner, centre[None], half + 1.5, rough=0.26)
        brightness = relative_brightness(exposure.scan.resample(grid).values, contrast.aorta * rng.uniform(0.92, 1.1))
        yield VesselPatch.of(brightness, _targets(scene, grid, scanner, exposure.motion))
