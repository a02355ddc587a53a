"""Decoding a stack into a Volume of Hounsfield units."""

from collections import defaultdict

import numpy as np
from pydicom.uid import DeflatedExplicitVRLittleEndian, JPEGLSNearLossless

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.geometry.volume import AIR_HU, Volume
from ai_core.threads import cores, side_by_side
from dicomnode.intake.attributes import text
from dicomnode.intake.codestreams import Damaged
from dicomnode.intake.decoding import stored_frames
from dicomnode.intake.frames import Frame
from dicomnode.intake.instances import is_passing
from dicomnode.intake.stacks import Stack

_MAX_SHARES = 8
_EVEN_ENOUGH_SPACINGS = 0.2
_SAMPLES_A_SIDE = 32
_ODD_SLICE_HU = 50
_TISSUE_HU = -900, 2000


def load_volume(stack: Stack) -> Volume:
    """The stack as int16 HU. It must have passed `check_geometry` and have no gap."""
    if stack.has_gap:
        raise ValueError("a volume cannot be loaded across a gap")
    first, count = stack.frames[0], len(stack.frames)
    values = np.empty((count, *first.shape), np.int16)
    side_by_side(lambda batch: _decode(stack, batch, values), _batches(stack, min(cores(), _MAX_SHARES)))
    _check_continuity(values)
    affine = np.eye(4)
    affine[:3, 0] = (stack.positions_mm[-1] - first.position_mm) / (count - 1)
    affine[:3, 1:3] = first.steps_mm.T
    affine[:3, 3] = first.position_mm
    return Volume(_evenly_spaced(values, stack.heights_mm), affine).upright()


def is_lossy(stack: Stack) -> bool:
    return any(
        text(instance.header, "LossyImageCompression") == "01" or instance.syntax == JPEGLSNearLossless
        for instance in {frame.instance for frame in stack.frames}
    )


def _batches(stack: Stack, threads: int) -> list[list[int]]:
    """Slice numbers to decode together: those of one file, with a multi-frame file shared out among the threads."""
    slices = defaultdict(list)
    for number, frame in enumerate(stack.frames):
        slices[frame.instance].append(number)
    batches = []
    for instance, numbers in slices.items():
        shares = 1 if instance.syntax == DeflatedExplicitVRLittleEndian else min(threads, len(numbers))
        batches += [numbers[share::shares] for share in range(shares)]
    return batches


def _decode(stack: Stack, numbers: list[int], values: Array) -> None:
    waiting = dict(sorted((stack.frames[number].index, number) for number in numbers))
    try:
        for index, stored in stored_frames(stack.frames[numbers[0]].instance, frozenset(waiting)):
            number = waiting.pop(index)
            values[number] = _hounsfield(stored, stack.frames[number])
    except Exception as error:  # each codec has error types of its own
        if is_passing(error):
            raise
        cause = str(error) if isinstance(error, Damaged) else "they are cut short, or cannot be decoded"
        raise _damaged(next(iter(waiting.values()), numbers[0]), cause) from error


def _check_continuity(values: Array) -> None:
    """Most damage decodes without an error. Anatomy never sets one slice far apart from two that are alike."""
    stride = max(min(values.shape[1:]) // _SAMPLES_A_SIDE, 1)
    sample = values[:, ::stride, ::stride].astype(np.float32)
    low, high = np.minimum(sample[:-2], sample[2:]), np.maximum(sample[:-2], sample[2:])
    outside_hu = np.abs(sample[1:-1] - sample[1:-1].clip(low, high)).mean(axis=(1, 2))
    if len(odd := np.flatnonzero(outside_hu > 2 * (high - low).mean(axis=(1, 2)) + _ODD_SLICE_HU)):
        raise _damaged(odd[0] + 1, "they are unlike the slices on both sides")


def _damaged(number: int, cause: str) -> UnsuitableInput:
    return UnsuitableInput("unreadable_pixels", f"The pixels of slice {number + 1} are damaged: {cause}.")


def _hounsfield(stored: Array, frame: Frame) -> Array:
    hu = stored.astype(np.float32)
    hu *= frame.slope
    hu += frame.intercept
    if padding := _padding_range(frame, stored.dtype):
        hu[(stored >= padding[0]) & (stored <= padding[1])] = AIR_HU
    return np.rint(np.clip(hu, AIR_HU, np.iinfo(np.int16).max, out=hu), out=hu)


def _padding_range(frame: Frame, dtype: np.dtype) -> tuple[int, int] | None:
    """In stored values. The cast mends the common case of a signed value written as unsigned."""
    if not frame.padding:
        return None
    ends = np.array(frame.padding).astype(dtype)
    ends_hu = ends * frame.slope + frame.intercept
    if ends_hu.max() > _TISSUE_HU[0] and ends_hu.min() < _TISSUE_HU[1]:  # it would punch holes into the patient
        return None
    return int(ends.min()), int(ends.max())


def _evenly_spaced(values: Array, heights_mm: Array) -> Array:
    """Interpolate where the spacing changes, as it does between the slabs of a step-and-shoot scan."""
    even_mm = np.linspace(0, heights_mm[-1], len(heights_mm))
    if np.abs(heights_mm - even_mm).max() <= _EVEN_ENOUGH_SPACINGS * even_mm[1]:
        return values
    even = np.empty_like(values)
    for number, place in enumerate(np.interp(even_mm, heights_mm, np.arange(len(values)))):
        below = min(int(place), len(values) - 2)
        even[number] = np.rint(values[below] * (below + 1 - place) + values[below + 1] * (place - below))
    return even
