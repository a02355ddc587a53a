"""Labelled samples, whatever their source, and their cache on disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from ai_core.geometry.arrays import Array

SAMPLE_WIDTH = 36  # pixels kept of each cross-section: enough for every grader after a shift
TARGET_SCALES = (255, 255, 64, 64)  # what 1 is stored as, in each of a patch's targets


@dataclass(frozen=True, eq=False)
class VesselPatch:
    """A cube on the vessel network's grid."""

    brightness: Array  # relative to the aorta
    targets: Array  # (4, *cube) bytes: nearness to an artery's centerline, to a vein's, healthy radius in mm, weight

    @classmethod
    def of(cls, brightness: Array, targets: Array) -> VesselPatch:
        scaled = targets * np.reshape(TARGET_SCALES, (-1, 1, 1, 1))
        return cls(brightness.astype(np.float16), scaled.clip(0, 255).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class LabelledView:
    """A straightened stretch of artery, with one label per cross-section."""

    sections: Array  # HU, as in `VesselView`
    lumen_hu: Array
    stenosis: Array  # share of the diameter
    reference_mm: Array  # healthy diameter
    soft: Array  # 1 along non-calcified plaque
    calcium_score: Array
    unreadable: Array  # 1, 0, or NaN where it could be either
    wall: Array  # (points, 6): stented, remodelling, spotty, and three plaque areas over `reference_mm` squared

    def part(self, points: slice) -> LabelledView:
        along = {field.name: getattr(self, field.name)[points] for field in fields(self) if field.name != "lumen_hu"}
        return LabelledView(lumen_hu=self.lumen_hu, **along)


def cached[Sample: (VesselPatch, LabelledView)](
    kind: type[Sample], folder: Path, make: Callable[[], Iterable[Sample]]
) -> list[Sample]:
    """One shard of equally sized samples: made if `folder` is missing, then mapped from it."""
    names = [field.name for field in fields(kind)]
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(0o700, parents=True, exist_ok=True)
        samples = list(make())
        for name in names:
            np.save(partial / f"{name}.npy", np.stack([getattr(sample, name) for sample in samples]))
        partial.rename(folder)
    columns = [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names]
    return [kind(*row) for row in zip(*columns, strict=True)]
