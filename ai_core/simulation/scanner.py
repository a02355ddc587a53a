"""What a CT scanner does to the truth: blur, motion, steps, streaks and noise."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import correlate1d, gaussian_filter, shift

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import unit
from ai_core.geometry.volume import AIR_HU, Grid, Volume
from ai_core.simulation.shapes import Random, coordinates

READABLE_MOTION_MM = 1.3  # up to here an artery stays readable


@dataclass(frozen=True, eq=False)
class Motion:
    """Everything within `radius_mm` of a point travels `travel_mm` while the scanner looks."""

    centre_mm: Point
    radius_mm: float
    travel_mm: float

    def weight(self, distance_mm: Array) -> Array:
        return np.clip((self.radius_mm - distance_mm) / 6 + 0.5, 0, 1)

    def travel_at(self, points: Points) -> Profile:
        return self.travel_mm * self.weight(np.linalg.norm(points - self.centre_mm, axis=1)) ** 2

    def apply(self, rng: Random, image: Array, grid: Grid) -> None:
        """Each view angle fills one plane of the spectrum, so a moving object gets a phase that varies by angle."""
        centre, reach = grid.to_index(self.centre_mm), (self.radius_mm + 4) / grid.spacing_mm
        box = tuple(slice(max(int(c - r), 0), max(int(c + r), 0)) for c, r in zip(centre, reach, strict=True))
        if min(image[box].shape) < 4:
            return
        part = np.pad(image[box], [(6, fft.next_fast_len(n + 12, True) - n - 6) for n in image[box].shape], "edge")
        kz, ky, kx = np.ix_(*(fft.fftfreq(n, d).astype("f") for n, d in zip(part.shape, grid.spacing_mm, strict=True)))
        kx = np.abs(kx[..., : part.shape[2] // 2 + 1])
        first, second = (unit(rng.normal(0, 1, 3) * [0.5, 1, 1]) * self.travel_mm).tolist(), rng.normal(0, 0.35, 3)
        along = kz * first[0] + ky * first[1] + kx * first[2]
        aside = (kz * float(second[0]) + ky * float(second[1]) + kx * float(second[2])) * self.travel_mm
        kind = rng.random()
        if kind < 0.65:  # stars and crescents
            time = (np.arctan2(ky, kx) / np.pi + rng.random()) % 1 - 0.5
            phase = 2 * np.pi * (along * time * 1.3 + aside * (4 * time**2 - 1 / 3))
            response = np.cos(phase) + 1j * np.sin(phase)
        elif kind < 0.8:  # a double image
            response = np.cos(0.8 * np.pi * along) * np.sinc(aside)
        else:  # a smear
            response = np.sinc(along) * np.exp(-2 * (np.pi * 0.25 * self.travel_mm) ** 2 * (kz**2 + ky**2 + kx**2))
        moved = fft.irfftn(fft.rfftn(part) * response, part.shape)[tuple(slice(6, 6 + n) for n in image[box].shape)]
        x, y, z = (axis - float(c) for axis, c in zip(coordinates(grid), self.centre_mm, strict=True))
        distance = np.sqrt(x[:, :, box[2]] ** 2 + y[:, box[1]] ** 2 + z[box[0]] ** 2)
        image[box] += (moved - image[box]) * self.weight(distance)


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
    unseen: bool  # a kernel and a noise model that training never draws

    @classmethod
    def random(cls, rng: Random, lumen_hu: float, *, harsh: bool, unseen: bool = False) -> "Scanner":
        """Settings that leave arteries readable; with `harsh`, sometimes well past what a clinic would accept."""
        harsh = harsh and rng.random() < 0.25
        slice_mm = rng.uniform(0.5, 1.5) if harsh else rng.uniform(0.45, 0.95)
        noisiest = min(lumen_hu / (6 if harsh else 10), 75 if harsh else 50)
        return cls(
            pixel_mm=rng.uniform(0.35, 0.85) if harsh else rng.uniform(0.35, 0.55),
            slice_mm=slice_mm,
            increment_mm=max(slice_mm * rng.uniform(0.55, 1.0), 0.4),
            blur_mm=rng.uniform(0.2, 0.7 if harsh else 0.55),
            sharpening=rng.choice([0, rng.uniform(0, 0.7)]),
            noise_hu=rng.uniform(3 if harsh else 10, noisiest),
            grain_mm=rng.uniform(0.12, 0.6),
            streak_hu=rng.choice([0, rng.uniform(5, 45)]),
            step_mm=rng.choice([0, 0, rng.uniform(0.2, 1.3)]),
            unseen=unseen,
        )

    @property
    def thin_slices(self) -> int:
        """How many rendered slices make one of the scanner's."""
        return int(np.ceil(self.increment_mm / 0.62))

    def render_grid(self, low_mm: Point, high_mm: Point) -> Grid:
        return Grid.axial(low_mm, high_mm, (self.increment_mm / self.thin_slices, self.pixel_mm, self.pixel_mm))

    def acquire(self, rng: Random, image: Array, grid: Grid) -> Volume:
        """Scan an image that was rendered on `render_grid`."""
        image = gaussian_filter(image, (self.slice_mm / 2.6 / grid.spacing_mm[0], 0, 0), truncate=3)[
            :: self.thin_slices
        ]
        grid = Grid(image.shape, grid.affine * [self.thin_slices, 1, 1, 1])
        if self.step_mm:
            self._add_steps(rng, image)
        for axis in (1, 2):
            image = correlate1d(image, self._kernel(), axis)
        if self.streak_hu:
            image += self._streaks(rng, grid)
        image += self._noise(rng, image.shape)
        return Volume(np.clip(np.rint(image), AIR_HU, 3071).astype(np.int16), grid.affine)

    def _kernel(self) -> Array:
        x = np.arange(-5, 6) * self.pixel_mm / self.blur_mm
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

    def _add_steps(self, rng: Random, image: Array) -> None:
        slab = int(rng.uniform(18, 45) / self.increment_mm)
        for start in range(-rng.integers(slab), len(image), slab):
            part = image[max(start, 0) : start + slab]
            offset = rng.uniform(-0.5, 0.5, 2) * self.step_mm / self.pixel_mm
            for axis, pixels in enumerate(offset, start=1):
                part[:] = correlate1d(part, shift([0.0, 0, 1, 0, 0], pixels, order=1), axis)
            part += np.maximum(part - 50, 0) * rng.uniform(-0.12, 0.12)

    def _streaks(self, rng: Random, grid: Grid) -> Array:
        """Rays from the dense contrast in the superior vena cava."""
        x, y, z = coordinates(grid)
        angle, distance = np.arctan2(y - 12, x + 33), np.hypot(y - 12, x + 33)
        rays = sum(np.cos(int(count) * angle + rng.uniform(0, 7)) for count in rng.integers(4, 40, 5)) / 1.6
        return rays * self.streak_hu * np.minimum(25 / (distance + 1), 1.5) * np.cos(z / rng.uniform(3, 15))
