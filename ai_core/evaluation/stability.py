"""Whether the findings in one real scan survive being turned, scaled, brightened, noised and resampled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ai_core.findings.analysis import Analysis
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.segments import main_segments
from ai_core.findings.tree import MAIN_VESSELS, CoronaryTree
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.curves import unit
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import AIR_HU, Grid, Volume

_STREAM = 5
_SAME_COURSE_MM = 2.5
_ENOUGH = 0.9  # of each main vessel's course
_REACH_MM = 150  # from the root; the heart ends well before


@dataclass(frozen=True, eq=False)
class Perturbed:
    volume: Volume
    from_original: Array  # 4 x 4, LPS mm to LPS mm


def perturb(scan: Volume, root_mm: Point, seed: int) -> Perturbed:
    """Turned by up to 15 degrees, 0.85-1.2 times the size, 0.7-1.4 times the contrast, on a new grid, with noise."""
    rng = np.random.default_rng([_STREAM, seed])
    turn = Rotation.from_rotvec(unit(rng.normal(0, 1, 3)) * rng.uniform(0, 15), degrees=True)
    move = np.eye(4)
    move[:3, :3] = turn.as_matrix() * rng.uniform(0.85, 1.2)
    move[:3, 3] = root_mm - move[:3, :3] @ root_mm
    moved = Volume(scan.values, move @ scan.affine)
    low, high = np.clip(moved.grid.bounds_mm, root_mm - _REACH_MM, root_mm + _REACH_MM)
    pixel_mm = rng.uniform(0.4, 0.65)
    grid = Grid.axial(low, high, (rng.uniform(0.5, 1.0), pixel_mm, pixel_mm))
    hu = moved.resample(grid).values
    hu += np.maximum(hu - 50, 0) * np.float32(rng.uniform(0.7, 1.4) - 1)
    noise = gaussian_filter(rng.standard_normal(grid.shape, np.float32), (0, 0.5, 0.5))
    hu += noise * np.float32(rng.uniform(5, 25) / noise[0].std())
    return Perturbed(Volume(hu.clip(AIR_HU, 3071).astype(np.int16), grid.affine), move)


def kept_course(original: CoronaryTree, again: CoronaryTree, from_original: Array) -> dict[str, float]:
    """For each main vessel, the share of its original course that a vessel of the same name follows again."""
    before, after = ({v.name: v for v in tree.vessels} for tree in (original, again))
    shares = dict.fromkeys(MAIN_VESSELS, 0.0)
    for name in shares.keys() & before.keys() & after.keys():
        course = before[name].own_mm @ from_original[:3, :3].T + from_original[:3, 3]
        shares[name] = float(np.mean(KDTree(after[name].centerline_mm).query(course)[0] <= _SAME_COURSE_MM))
    return shares


def summarise(original: CoronaryTree, kept: Sequence[dict[str, float]]) -> dict[str, str]:
    lengths = {vessel.name: len(vessel.own_mm) * MPR_MM for vessel in original.vessels}
    figures = {f"{name}, followed for": f"{length:.0f} mm" for name, length in lengths.items()}
    for name in MAIN_VESSELS:
        figures[f"{name} keeps its name and course"] = f"{sum(k[name] >= _ENOUGH for k in kept)} of {len(kept)}"
    figures["All three do"] = f"{sum(min(k.values()) >= _ENOUGH for k in kept)} of {len(kept)}"
    return figures


def summarise_grades(copies: Sequence[Analysis]) -> dict[str, str]:
    categories = Counter(copy.cad_rads.category for copy in copies)
    figures = {"Categories": ", ".join(f"{category}: {count}" for category, count in sorted(categories.items()))}
    figures["With a stent"] = f"{sum(bool(copy.stents) for copy in copies)} of {len(copies)}"
    figures["With a graft"] = f"{sum(bool(copy.tree.grafts_mm) for copy in copies)} of {len(copies)}"
    for segment in sorted(main_segments(None)):
        percents = [p for copy in copies if (p := copy.segments[segment - 1].stenosis_percent) is not None]
        clear, obstructed = percents.count(0), sum(percent >= OBSTRUCTIVE_PERCENT for percent in percents)
        counts = clear, len(percents) - clear - obstructed, obstructed, len(copies) - len(percents)
        figures[f"{segment.label}: 0 %, under 50 %, 50 % or more, not graded"] = ", ".join(map(str, counts))
    return figures
