"""From a position in the patient to a place on a source image."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom import Dataset

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point, Points

type FrameChoice = Mapping[str, Collection[int]]  # frame numbers, from 1, by SOP Instance UID


@dataclass(frozen=True, eq=False)
class Plane:
    """A classic slice, or one frame of an Enhanced CT."""

    instance: Dataset
    frame_number: int | None

    @cached_property
    def origin_mm(self) -> Point:
        return self._geometry("PlanePositionSequence", "ImagePositionPatient", 3)

    @cached_property
    def directions(self) -> Array:
        """Unit vectors towards the next column and the next row."""
        return self._geometry("PlaneOrientationSequence", "ImageOrientationPatient", 6).reshape(2, 3)

    @cached_property
    def spacing_mm(self) -> Array:
        """To the next column and the next row."""
        return self._geometry("PixelMeasuresSequence", "PixelSpacing", 2)[::-1]

    def to_pixels(self, lps_mm: Points) -> Array:
        """The (column, row) indices of points, projected onto the plane."""
        return (lps_mm - self.origin_mm) @ self.directions.T / self.spacing_mm

    def to_lps(self, pixels: Array) -> Points:
        return self.origin_mm + pixels * self.spacing_mm @ self.directions

    def reference(self) -> Dataset:
        """An item for a sequence of referenced images."""
        item = Dataset()
        item.ReferencedSOPClassUID = self.instance.SOPClassUID
        item.ReferencedSOPInstanceUID = self.instance.SOPInstanceUID
        if self.frame_number is not None:
            item.ReferencedFrameNumber = self.frame_number
        return item

    def box(self, centre_mm: Point, side_mm: float) -> Array:
        """A closed square of (column, row) points, where a pixel's centre is its index + 0.5, kept on the image."""
        centre, half = np.clip(self.to_pixels(centre_mm) + 0.5, 0, self.size), side_mm / 2 / self.spacing_mm
        return self._rectangle(centre - half, centre + half)

    def margin_mark(self) -> Array:
        """A small box at the left edge, below the corner where viewers print the study's details."""
        return self._rectangle(self.size * (0, 0.16), self.size * (0.02, 0.18))

    @cached_property
    def size(self) -> Array:
        """Columns and rows."""
        return np.array([self.instance.Columns, self.instance.Rows])

    def _rectangle(self, low: Array, high: Array) -> Array:
        (left, top), (right, bottom) = np.clip([low, high], 0.5, self.size - 0.5).round(2)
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
        planes = [Plane(source, number) for source in sources for number in _frame_numbers(source, frames)]
        if not planes:
            raise ValueError("results need at least one source image to refer to")
        self.normal = np.cross(*planes[0].directions)
        self.stack = sorted(planes, key=lambda plane: plane.origin_mm @ self.normal)
        self.heights_mm = np.array([plane.origin_mm for plane in self.stack]) @ self.normal

    def distances_mm(self, position_mm: Point) -> Array:
        return np.abs(self.heights_mm - position_mm @ self.normal)

    def index(self, position_mm: Point) -> int:
        """Of the nearest plane in `stack`."""
        return int(np.argmin(self.distances_mm(position_mm)))

    def middle(self) -> Plane:
        return self.stack[len(self.stack) // 2]


def _frame_numbers(source: Dataset, frames: FrameChoice) -> Sequence[int | None]:
    if "PerFrameFunctionalGroupsSequence" not in source:
        return [None]
    return sorted(frames.get(source.SOPInstanceUID, range(1, len(source.PerFrameFunctionalGroupsSequence) + 1)))
