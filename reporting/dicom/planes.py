"""From a position in the patient to a place on a source image."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from pydicom import Dataset

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point

FrameChoice: TypeAlias = Mapping[str, Collection[int]]  # frame numbers, from 1, by SOP Instance UID


@dataclass(frozen=True, eq=False)
class Plane:
    """A classic slice, or one frame of an Enhanced CT."""

    instance: Dataset
    frame_number: int | None

    @property
    def origin_mm(self) -> Point:
        return self._geometry("PlanePositionSequence", "ImagePositionPatient", 3)

    @property
    def directions(self) -> Array:
        """Unit vectors towards the next column and the next row."""
        return self._geometry("PlaneOrientationSequence", "ImageOrientationPatient", 6).reshape(2, 3)

    def box(self, centre_mm: Point, side_mm: float) -> Array:
        """A closed square of (column, row) points, where a pixel's centre is its index + 0.5, kept on the image."""
        spacing = self._geometry("PixelMeasuresSequence", "PixelSpacing", 2)[::-1]
        centre = np.clip(self.directions @ (centre_mm - self.origin_mm) / spacing + 0.5, 0, self._size)
        return self._rectangle(centre - side_mm / 2 / spacing, centre + side_mm / 2 / spacing)

    def outline(self) -> Array:
        """The box around the whole image."""
        return self._rectangle(np.zeros(2), self._size)

    @property
    def _size(self) -> Array:
        return np.array([self.instance.Columns, self.instance.Rows])

    def _rectangle(self, low: Array, high: Array) -> Array:
        (left, top), (right, bottom) = np.clip([low, high], 0.5, self._size - 0.5).round(2)
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])

    def _geometry(self, group: str, keyword: str, count: int) -> Array:
        holders: list[Any] = [self.instance]
        if self.frame_number is not None:
            frame = self.instance.PerFrameFunctionalGroupsSequence[self.frame_number - 1]
            shared = self.instance.get("SharedFunctionalGroupsSequence") or ()
            holders = [groups[group][0] for groups in (frame, *shared) if groups.get(group)] + holders
        for holder in holders:
            if keyword in holder and count == holder[keyword].VM:
                return np.array(holder[keyword].value, dtype=float)
        raise UnsuitableInput("missing_attribute", f"A source image has no usable {keyword}.")


class SourcePlanes:
    """The parallel planes that were analysed. Of an instance that `frames` names, only those frames count."""

    def __init__(self, sources: Sequence[Dataset], frames: FrameChoice) -> None:
        self._planes = [Plane(source, number) for source in sources for number in _frame_numbers(source, frames)]
        if not self._planes:
            raise ValueError("results need at least one source image to refer to")
        self._normal = np.cross(*self._planes[0].directions)
        self._heights_mm = np.array([plane.origin_mm for plane in self._planes]) @ self._normal

    def nearest(self, position_mm: Point) -> Plane:
        return self._planes[np.argmin(np.abs(self._heights_mm - position_mm @ self._normal))]

    def middle(self) -> Plane:
        return self._planes[np.argsort(self._heights_mm)[len(self._planes) // 2]]


def _frame_numbers(source: Dataset, frames: FrameChoice) -> Sequence[int | None]:
    if "PerFrameFunctionalGroupsSequence" not in source:
        return [None]
    return sorted(frames.get(source.SOPInstanceUID, range(1, len(source.PerFrameFunctionalGroupsSequence) + 1)))
