"""Small scans for training, with motion well past what clinics produce."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.body import Body, Contrast
from ai_core.simulation.chest import random_chest
from ai_core.simulation.host import Host
from ai_core.simulation.motion import Motion
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.scene import Scene
from ai_core.simulation.shapes import Random

_HYBRID_EVERY = 5  # patients


@dataclass(frozen=True, eq=False)
class Exposure:
    scan: Volume
    motion: Motion
    spoilt: Profile  # whether motion made each point unreadable: 1, 0, or NaN if unclear


def body_of(rng: Random, seed: int, hosts: Sequence[Host]) -> Body:
    if hosts and seed % _HYBRID_EVERY == 1:
        return hosts[seed // _HYBRID_EVERY % len(hosts)].varied(rng)
    return random_chest(rng)


def scanner_for(rng: Random, body: Body, contrast: Contrast, finest_pixel_mm: float) -> Scanner:
    """Pixels much finer than a network's own cost more and teach nothing. A real chest brings its own noise."""
    scanner = Scanner.random(rng, contrast.aorta, harsh=True)
    noise_hu = scanner.noise_hu * (rng.random() if isinstance(body, Host) else 1)
    return replace(scanner, pixel_mm=max(scanner.pixel_mm, finest_pixel_mm), noise_hu=noise_hu)


def _with_seam(rng: Random, image: Array, grid: Grid, through_mm: Point) -> Array:
    """Two heartbeats meet with tissue lost or doubled between them, often in a dark band.

    That thins an artery which runs in the seam's plane, such as the left main.
    """
    slices, step_mm = np.arange(len(image)), grid.spacing_mm[0]
    above_mm = (slices - grid.to_index(through_mm)[0]) * step_mm + rng.normal(0, 0.8)
    source = slices + rng.uniform(-0.5, 0.45) / step_mm * np.tanh(above_mm / rng.uniform(0.2, 1.5))
    image = make_interp_spline(slices, image, k=1)(source.clip(0, slices[-1])).astype(np.float32)
    band = min(rng.uniform(-0.28, 0.1), 0) * np.exp(-((above_mm / rng.uniform(0.8, 4)) ** 2))
    return image + band.astype(np.float32)[:, None, None] * (np.maximum(image, 0) + np.float32(rng.uniform(0, 150)))


def expose(
    rng: Random,
    scene: Scene,
    contrast: Contrast,
    scanner: Scanner,
    points: Points,
    margin_mm: float,
    *,
    rough: float,
    mild: float = 0.26,
    seams: float = 0.0,
) -> Exposure:
    """A scan of the box around the points.

    The last three are the chances of motion that no reader could see through, of less, and of a seam.
    """
    grid = scanner.render_grid(points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm + 1)
    unrest = Motion(rng.choice(points), 60, rng.uniform(1, 4)) if rng.random() < 0.25 else None
    image = scene.render(rng, grid, contrast, unrest)
    travels_mm = [0, rng.uniform(0.4, 2.2), rng.uniform(2.5, 7), rng.uniform(6, 14)]
    travel_mm = rng.choice(travels_mm, p=[1 - mild - rough, mild, rough * 7 / 13, rough * 6 / 13])
    motion = Motion(rng.choice(points), rng.uniform(6, 35) + travel_mm, travel_mm)
    spoilt = np.zeros(len(points))
    if travel_mm:
        around = points[:, None] + rng.normal(0, 1.0, (40, 3))
        still = Volume(image, grid.affine).sample(around)
        motion.apply(rng, image, grid, scanner.slabs(grid))
        change = gaussian_filter1d(np.abs(Volume(image, grid.affine).sample(around) - still).mean(axis=1), 5)
        damage, travel = change / contrast.aorta, motion.travel_at(points)
        spoilt = np.select([(travel < 2.3) | (damage < 0.13), (travel > 3.3) & (damage > 0.2)], [0, 1], np.nan)
    if seams and rng.random() < seams:
        image = _with_seam(rng, image, grid, rng.choice(points))
    return Exposure(scene.acquire(rng, image, grid, scanner), motion, spoilt)
