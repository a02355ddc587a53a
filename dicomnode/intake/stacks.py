"""Sorting the frames of a series into stacks: parallel slices of one cardiac phase, one at each position."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
from pydicom import Dataset

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point
from dicomnode.intake.attributes import text
from dicomnode.intake.frames import Frame
from dicomnode.intake.limits import (
    MAX_FIELD_MM,
    MAX_LENGTH_MM,
    MAX_SLICE_MM,
    MAX_TILT_DEGREES,
    MAX_VOXELS,
    MIN_LENGTH_MM,
)
from dicomnode.intake.phases import likely_percent, phase_rank

_SAME_POSITION_MM = 0.02
_GAP_SPACINGS = 1.6  # one missing slice gives 2; positions rounded by the scanner stay far below
_ROUNDING_MM = 0.01


@dataclass(frozen=True, eq=False)
class Stack:
    frames: tuple[Frame, ...]  # of one size and orientation, in order along the normal

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Stack:
        normal = _normal(frames[0])
        return cls(tuple(sorted(frames, key=lambda frame: float(frame.position_mm @ normal))))

    @property
    def header(self) -> Dataset:
        return self.frames[0].instance.header

    @property
    def headers(self) -> list[Dataset]:
        """Each instance's header once."""
        return [instance.header for instance in dict.fromkeys(frame.instance for frame in self.frames)]

    @property
    def frame_numbers(self) -> dict[str, list[int]]:
        """The frames of each instance by its UID, counted from 1 as in DICOM."""
        numbers = defaultdict(list)
        for frame in self.frames:
            numbers[text(frame.instance.header, "SOPInstanceUID")].append(frame.index + 1)
        return dict(numbers)

    @property
    def normal(self) -> Point:
        return _normal(self.frames[0])

    @cached_property
    def positions_mm(self) -> Array:
        return np.array([frame.position_mm for frame in self.frames])

    @cached_property
    def heights_mm(self) -> Array:
        """Along the normal, from the first slice."""
        return (self.positions_mm - self.positions_mm[0]) @ self.normal

    @property
    def length_mm(self) -> float:
        return float(self.heights_mm[-1])

    @cached_property
    def spacing_mm(self) -> float:
        """The usual distance between neighbours. It is taken low, so that many missing slices still show as gaps."""
        steps = np.diff(self.heights_mm)
        steps = steps[steps > _SAME_POSITION_MM]
        if not len(steps):
            return 0.0
        return float(np.median(steps[steps < _GAP_SPACINGS * np.quantile(steps, 0.15, method="lower")]))

    @cached_property
    def thickness_mm(self) -> float:
        return max(frame.thickness_mm or 0.0 for frame in self.frames) or self.spacing_mm

    @cached_property
    def phase_percent(self) -> float | None:
        return _median(frame.phase_percent for frame in self.frames)

    @cached_property
    def delay_ms(self) -> float | None:
        return _median(frame.delay_ms for frame in self.frames)

    @property
    def stillness_rank(self) -> tuple[int, float]:
        percent = self.phase_percent
        return phase_rank(likely_percent(self.delay_ms, self.header) if percent is None else percent)

    @property
    def gated(self) -> bool:
        return self.phase_percent is not None or self.delay_ms is not None

    @cached_property
    def repeats(self) -> int:
        """The most frames that share a position."""
        position = np.cumsum(np.diff(self.heights_mm, prepend=0.0) > _SAME_POSITION_MM)
        return int(np.bincount(position).max())

    @cached_property
    def key(self) -> str:
        """Equal for two stacks exactly when they are made of the same frames of the same instances."""
        names = sorted(f"{uid}/{number}" for uid, numbers in self.frame_numbers.items() for number in numbers)
        return sha256("\n".join(names).encode()).hexdigest()

    @cached_property
    def parts(self) -> tuple[Stack, ...]:
        """The stretches between gaps."""
        starts = np.flatnonzero(np.diff(self.heights_mm) > _GAP_SPACINGS * self.spacing_mm) + 1
        bounds = zip((0, *starts), (*starts, len(self.frames)), strict=True)
        return tuple(Stack(self.frames[start:stop]) for start, stop in bounds)

    @property
    def has_gap(self) -> bool:
        return len(self.parts) > 1

    @property
    def longest_part(self) -> Stack:
        return max(self.parts, key=lambda part: part.length_mm)


def split_into_stacks(frames: Iterable[Frame]) -> list[Stack]:
    """Group by size and orientation, then by phase or acquisition, but only where positions repeat."""
    groups: list[list[Frame]] = []
    for frame in frames:
        group = next((group for group in reversed(groups) if _parallel(group[0], frame)), None)
        if group is None:
            groups.append([frame])
        else:
            group.append(frame)
    return [stack for group in groups for stack in _split_repeats(Stack.of(group))]


def check_geometry(stack: Stack, thickest_mm: float = MAX_SLICE_MM) -> None:
    """Raise UnsuitableInput unless the stack's longest part is a volume that can be analysed."""
    if stack.length_mm <= _SAME_POSITION_MM or (stack.repeats > 1 and stack.length_mm < MIN_LENGTH_MM):
        if stack.repeats > 1:
            raise UnsuitableInput("bolus_tracking", "The same place is imaged again and again, as in bolus tracking.")
        raise UnsuitableInput("single_image", "Single images, not a stack of parallel slices.")
    limit = f"at most {thickest_mm:g} mm is needed."
    if stack.thickness_mm > thickest_mm + _ROUNDING_MM:
        raise UnsuitableInput("too_thick", f"The slices are too thick: {stack.thickness_mm:.3g} mm, where {limit}")
    if stack.repeats > 1:
        raise UnsuitableInput("repeated_positions", "Slice positions repeat, and no tag tells the phases apart.")
    if stack.spacing_mm > thickest_mm + _ROUNDING_MM:
        raise UnsuitableInput("too_sparse", f"The slice spacing is {stack.spacing_mm:.3g} mm, where {limit}")
    part = stack.longest_part
    if part.length_mm < MIN_LENGTH_MM:
        covered = f"{part.length_mm:.0f} mm without a gap, where at least {MIN_LENGTH_MM:g} mm is needed"
        raise UnsuitableInput("too_short", f"The slices cover {covered}.")
    _check_size(part)
    _check_alignment(part)


def _check_size(part: Stack) -> None:
    rows, columns = part.frames[0].shape
    if len(part.frames) * rows * columns > MAX_VOXELS:
        raise UnsuitableInput(
            "too_large", f"{len(part.frames)} slices of {rows} x {columns} exceed {MAX_VOXELS} voxels."
        )
    field_mm = (np.linalg.norm(part.frames[0].steps_mm, axis=1) * (rows, columns)).max()
    if field_mm > MAX_FIELD_MM or part.length_mm > MAX_LENGTH_MM:
        limits = f"at most {MAX_FIELD_MM:g} and {MAX_LENGTH_MM:g} mm are allowed"
        raise UnsuitableInput(
            "too_large", f"The scan is {field_mm:.0f} mm wide and {part.length_mm:.0f} mm long, where {limits}."
        )


def _check_alignment(part: Stack) -> None:
    offsets_mm = part.positions_mm - part.positions_mm[0]
    aside_mm = offsets_mm - np.outer(part.heights_mm / part.length_mm, offsets_mm[-1])
    if np.linalg.norm(aside_mm, axis=1).max() > np.linalg.norm(part.frames[0].steps_mm, axis=1).min() / 2:
        raise UnsuitableInput("misaligned", "The slices are shifted against each other.")
    if part.length_mm < np.linalg.norm(offsets_mm[-1]) * np.cos(np.radians(MAX_TILT_DEGREES)):
        raise UnsuitableInput("misaligned", f"The slices are tilted by more than {MAX_TILT_DEGREES:g} degrees.")


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _split_repeats(stack: Stack, level: int = 0) -> list[Stack]:
    if stack.repeats == 1 or stack.length_mm < MIN_LENGTH_MM or level == len(stack.frames[0].repeat_keys):
        return [stack]
    groups = defaultdict(list)
    for frame in stack.frames:
        groups[frame.repeat_keys[level]].append(frame)
    if level > 0 and len(groups) > stack.repeats:  # the tag changes along the stack, so it does not name a phase
        return _split_repeats(stack, level + 1)
    return [part for group in groups.values() for part in _split_repeats(Stack.of(group), level + 1)]


def _parallel(first: Frame, second: Frame) -> bool:
    """Whether the two grids stay within a quarter of a millimetre of each other out to their far corners."""
    return first.shape == second.shape and np.abs(first.steps_mm - second.steps_mm).max() * max(first.shape) < 0.25


def _normal(frame: Frame) -> Point:
    normal = np.cross(frame.steps_mm[1], frame.steps_mm[0])
    return normal / np.linalg.norm(normal)
