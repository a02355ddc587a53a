"""What a CT scanner does to the truth: blur, steps, streaks and noise."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter

from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.volume import AIR_HU, Grid, Volume
from ai_core.simulation.shapes import Random, coordinates

_FINEST_RENDER_MM = 0.35  # finer pixels and slices are interpolated, as a scanner's are past its resolution


@dataclass(frozen=True)
class Scanner:
    pixel_mm: float
    slice_mm: float
    increment_mm: float
    blur_mm: float  # standard deviation of the kernel in the slice plane
    sharpening: float
    noise_hu: float
    grain_mm: float
    streak_hu: float
    step_mm: float  # misregistration between the slabs of successive heartbeats
    slab_mm: float
    slab_seed: int
    unseen: bool  # a kernel and a noise model that training never draws

    @classmethod
    def random(cls, rng: Random, lumen_hu: float, *, harsh: bool, unseen: bool = False) -> Scanner:
        """Settings that leave arteries readable; with `harsh`, sometimes well past what a clinic would accept."""
        harsh = harsh and rng.random() < 0.25
        slice_mm = rng.uniform(0.5, 1.5) if harsh else rng.triangular(0.25, 0.6, 1.25)
        noisiest = min(lumen_hu / (5 if harsh else 10), 80 if harsh else 60)
        return cls(
            pixel_mm=rng.uniform(0.35, 0.85) if harsh else rng.triangular(0.2, 0.45, 0.7),
            slice_mm=slice_mm,
            increment_mm=max(slice_mm * rng.uniform(0.55, 1.0), min(slice_mm, 0.4)),
            blur_mm=rng.uniform(0.2, 0.7 if harsh else 0.55),
            sharpening=float(rng.choice([0, rng.uniform(0, 0.7)])),
            noise_hu=rng.uniform(3 if harsh else 10, noisiest),
            grain_mm=rng.uniform(0.12, 0.6),
            streak_hu=float(rng.choice([0, rng.uniform(5, lumen_hu / (8 if harsh else 14))])),
            step_mm=float(rng.choice([0, 0, rng.uniform(0.2, 1.3), rng.uniform(1, 4) * harsh])),
            slab_mm=float(np.exp(rng.uniform(np.log(8), np.log(60)))),
            slab_seed=int(rng.integers(2**31)),
            unseen=unseen,
        )

    def render_grid(self, low_mm: Point, high_mm: Point) -> Grid:
        between_slices = self.increment_mm / np.ceil(self.increment_mm / 0.7)
        z, xy = np.maximum([between_slices, self.pixel_mm], _FINEST_RENDER_MM)
        return Grid.axial(low_mm, high_mm, (z, xy, xy))

    def slabs(self, grid: Grid) -> list[slice]:
        """The slices of an axial grid that each heartbeat gives."""
        starts = np.unique(self._slab_at(coordinates(grid)[2].ravel()), return_index=True)[1].tolist()
        return [slice(start, stop) for start, stop in pairwise([*starts, grid.shape[0]])]

    def seen_at(self, points: Points) -> Points:
        """Where the steps between slabs put these points."""
        return points + self._slab_errors(points[..., 2]) * [self.step_mm, self.step_mm, 0]

    def acquire(self, rng: Random, image: Array, grid: Grid) -> Volume:
        """Scan an image that was rendered on `render_grid`."""
        if self.step_mm:
            self._add_steps(image, grid)
        image = gaussian_filter(image, (self.slice_mm / 2.6 / grid.spacing_mm[0], 0, 0), truncate=3)
        for axis in (1, 2):
            image = correlate1d(image, self._kernel(grid.spacing_mm[axis]), axis)
        scanned = Grid.axial(*grid.bounds_mm, (self.increment_mm, self.pixel_mm, self.pixel_mm))
        image = Volume(image, grid.affine).resample(scanned).values
        if self.streak_hu:
            image += self._streaks(rng, scanned)
        image += self._noise(rng, image.shape)
        return Volume(np.clip(np.rint(image, out=image), AIR_HU, 3071, out=image).astype(np.int16), scanned.affine)

    def _kernel(self, spacing_mm: float) -> Array:
        x = np.arange(-5, 6) * spacing_mm / self.blur_mm
        if self.unseen:  # a band limit, which rings
            kernel = np.sinc(x / 2.2) * np.sinc(np.clip(x / 6.6, -1, 1))
            return kernel / kernel.sum()
        narrow, wide = np.exp(-(x**2) / 2), np.exp(-(x**2) / 8)
        return (1 + self.sharpening) * narrow / narrow.sum() - self.sharpening * wide / wide.sum()

    def _noise(self, rng: Random, shape: tuple[int, ...]) -> Array:
        noise = rng.standard_normal(shape, np.float32)
        grain = self.grain_mm / self.pixel_mm
        sigma = (self.slice_mm / 3 / self.increment_mm, grain, grain)
        if self.unseen:  # heavy tails, drawn out from side to side
            noise *= np.abs(noise)
            sigma = (0.3, grain * 0.6, grain * 2 + 0.5)
        noise = gaussian_filter(noise, sigma, truncate=2.5)
        return noise * (self.noise_hu / noise[::3, ::3].std())

    def _slab_at(self, z_mm: Array) -> Array:
        return np.floor(z_mm / self.slab_mm + self.slab_seed / 2**31).astype(int)

    def _slab_errors(self, z_mm: Array) -> Array:
        """The shift in x and y and the change in enhancement at each height, from -0.5 to 0.5."""
        return np.random.default_rng(self.slab_seed).uniform(-0.5, 0.5, (64, 3))[self._slab_at(z_mm) % 64]

    def _add_steps(self, image: Array, grid: Grid) -> None:
        heights = coordinates(grid)[2].ravel()
        for slab in self.slabs(grid):
            right, back, gain = self._slab_errors(heights[slab.start])
            for axis, share in ((2, right), (1, back)):
                pixels = share * self.step_mm / grid.spacing_mm[axis]
                taps = np.arange(-np.ceil(abs(pixels)), np.ceil(abs(pixels)) + 1)
                image[slab] = correlate1d(image[slab], np.maximum(1 - np.abs(taps + pixels), 0), axis)
            image[slab] += np.maximum(image[slab] - 50, 0) * np.float32(0.24 * gain)

    def _streaks(self, rng: Random, grid: Grid) -> Array:
        """Rays from the dense contrast in the superior vena cava."""
        x, y, z = coordinates(grid)
        angle, distance = np.arctan2(y - 12, x + 33), np.hypot(y - 12, x + 33)
        rays = sum(np.cos(int(count) * angle + rng.uniform(0, 7)) for count in rng.integers(4, 40, 5)) / 1.6
        return rays * self.streak_hu * np.minimum(25 / (distance + 1), 1.5) * np.cos(z / rng.uniform(3, 15))
