"""Cheap changes to a straightened stretch of artery that leave its disease as it is."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ai_core.geometry.arrays import Array
from ai_core.geometry.kernels import sample_points
from ai_core.simulation.shapes import Random, noise_along
from ai_core.training.samples import SAMPLE_WIDTH, LabelledView

_ACROSS = (np.arange(SAMPLE_WIDTH) - (SAMPLE_WIDTH - 1) / 2).astype(np.float32)
_ROWS, _COLUMNS = _ACROSS[None, :, None], _ACROSS[None, None, :]


def mirrored(rng: Random, sections: Array, lumen_hu: float) -> tuple[Array, float]:
    """Mirrored, shifted by up to a pixel, and with a little more or less contrast."""
    sections = sections[:, :: rng.choice([1, -1]), :: rng.choice([1, -1])].transpose(0, *(1 + rng.permutation(2)))
    if rng.random() < 0.1:
        sections = np.roll(sections, 1, axis=1)
    gain = np.float32(rng.uniform(0.88, 1.14))
    return np.multiply(sections, gain, order="C"), float(lumen_hu * gain)


def varied(rng: Random, sample: LabelledView, lifelike: float) -> LabelledView:
    """`lifelike` is the chance of the costlier changes."""
    sections, lumen_hu = mirrored(rng, sample.sections, sample.lumen_hu[0])
    sample = replace(sample, sections=sections, lumen_hu=np.array([lumen_hu]))
    sample = _true_to_life(rng, sample) if rng.random() < lifelike else sample
    return _softened(rng, sample) if rng.random() < 1.2 * lifelike else sample


def _softened(rng: Random, sample: LabelledView) -> LabelledView:
    """As a soft cardiac kernel and a beating heart leave it. A stenosis then dims the lumen more than it narrows it."""
    sigmas = rng.uniform(0.7, 1.7) * rng.uniform(0.75, 1.2, 3)
    noise_hu = np.float32(rng.uniform(0, 0.35) * sample.lumen_hu[0] * sigmas.prod() ** 0.5)
    sections = sample.sections + noise_hu * (rng.random(sample.sections.shape, np.float32) - 0.5) * 3.5
    along, rows, columns = (
        gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, 0)
        for size, sigma in zip(sections.shape, sigmas, strict=True)
    )
    return replace(sample, sections=np.tensordot(along, rows @ sections @ columns.T, 1))


def _uneven(rng: Random, sample: LabelledView) -> LabelledView:
    """Oval in places, and of uneven calibre with steps in it, as healthy arteries are."""
    count = len(sample.sections)
    along = np.arange(count)
    size = rng.uniform(0.01, 0.07) * noise_along(rng, count, rng.uniform(4, 14))[:, 0]
    size += rng.normal(0, 0.06) * np.tanh((along - rng.uniform(0, count)) / rng.uniform(2, 12))
    oval = rng.uniform(0, 0.16) * noise_along(rng, count, rng.uniform(6, 25), 2)
    shrink, stretch, shear = (each.astype(np.float32)[:, None, None] for each in (np.exp(-size), *oval.T))
    index = np.empty((*sample.sections.shape, 3), np.float32)
    index[..., 0] = along[:, None, None]
    index[..., 1] = shrink * (1 + stretch) * _ROWS + (shear * _COLUMNS - _ACROSS[0])
    index[..., 2] = shrink / (1 + stretch) * _COLUMNS + (shear * _ROWS - _ACROSS[0])
    index[..., 1:].clip(0, SAMPLE_WIDTH - 1, out=index[..., 1:])
    sections = sample_points(sample.sections, index.reshape(-1, 3), 0.0).reshape(index.shape[:3])
    return replace(sample, sections=sections, reference_mm=sample.reference_mm * np.exp(size))


def _true_to_life(rng: Random, sample: LabelledView) -> LabelledView:
    """With what passes for plaque in healthy people: an uneven lumen, soft tissue in the fat, and bands of artefact."""
    sample = _uneven(rng, sample) if rng.random() < 0.7 else sample
    sections, count = sample.sections, len(sample.sections)
    along = np.arange(count, dtype=np.float32)[:, None, None]
    if rng.random() < 0.6:
        row, column, reach = (
            (rng.uniform(2, 6) * noise_along(rng, count, rng.uniform(6, 25), 3)).astype("f").T[..., None, None]
        )
        depth = reach + np.float32(rng.uniform(4, 13)) - np.hypot(_ROWS - row, _COLUMNS - column)
        fat = (sections > -200) * np.maximum(np.float32(rng.uniform(0, 90)) - sections, 0)
        sections = sections + fat * (depth / 4).clip(0, rng.uniform(0.5, 0.9))
    if rng.random() < 0.25:
        tilt_row, tilt_column = rng.normal(0, 0.5, 2).tolist()
        middle, width = rng.uniform(0, count), rng.uniform(2, 14)
        band = np.exp(-(((along + tilt_row * _ROWS + tilt_column * _COLUMNS - middle) / width) ** 2))
        sections = sections + band * (np.maximum(sections, 0) + rng.uniform(0, 250)) * rng.uniform(-0.18, 0.12)
    return replace(sample, sections=sections)
