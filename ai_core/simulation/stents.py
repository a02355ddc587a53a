"""The metal of simulated stents, in the patterns that makers use."""

import numpy as np

from ai_core.geometry.arrays import Array, Points, Profile
from ai_core.geometry.curves import arc_length, rotation_minimising_frames, tangents
from ai_core.geometry.mpr import MPR_MM
from ai_core.simulation.shapes import Random, capsules

_STRUT_MM = 0.2  # the radius drawn; real struts are thinner and denser, which no scanner can tell apart


def _wires(rng: Random, length_mm: float) -> list[tuple[Array, Array]]:
    """Each wire as distances along the stent and angles about it."""
    along, kind = np.arange(0, length_mm, MPR_MM), rng.choice(4, p=[0.3, 0.4, 0.15, 0.15])
    if kind == 0:  # a braid
        count, twist = 2 * rng.integers(4, 8), rng.uniform(0.35, 0.9)
        return [(along, 2 * np.pi * wire / count + (-1) ** wire * twist * along) for wire in range(count)]
    if kind == 1:  # zigzag hoops
        pitch_mm, corners = rng.uniform(1.0, 2.6), np.arange(2 * rng.integers(6, 10) + 1)
        crown = corners % 2 * pitch_mm * rng.uniform(0, 0.85)
        starts = np.arange(0, length_mm - crown.max(), pitch_mm)
        return [(start + crown, 2 * np.pi * corners / corners[-1] + rng.uniform(0, 1)) for start in starts]
    if kind == 2:  # a coil
        turns = np.arange(0, length_mm / (pitch_mm := rng.uniform(1.0, 2.5)), 1 / 16)
        return [(turns * pitch_mm, 2 * np.pi * turns)]
    return [(along, np.full(len(along), angle)) for angle in np.linspace(0, 2 * np.pi, 24, endpoint=False)]  # a sleeve


def struts(rng: Random, centerline: Points, radius_mm: Profile) -> Array:
    """Capsules with their HU, around a lumen."""
    arc = arc_length(centerline)
    rows = np.column_stack([centerline, *rotation_minimising_frames(tangents(centerline)), radius_mm + _STRUT_MM])
    wires = []
    for along, angle in _wires(rng, arc[-1]):
        centre, u, v, radius = np.split(np.column_stack([np.interp(along, arc, each) for each in rows.T]), [3, 6, 9], 1)
        wires.append(centre + (np.cos(angle)[:, None] * u + np.sin(angle)[:, None] * v) * radius)
    # How thick the metal would be as an even sleeve, though wires that nearly touch are not drawn in full.
    sleeve_mm = sum(arc_length(wire)[-1] for wire in wires) * _STRUT_MM**2 / (2 * rows[:, -1].mean() * arc[-1])
    hu = np.exp(rng.uniform(np.log(400), np.log(1900))) / min(sleeve_mm, 0.2)
    return np.vstack([capsules(wire, _STRUT_MM, hu) for wire in wires])
