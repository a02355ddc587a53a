"""Ranking the stacks of a study that could be its CCTA, and saying why each other series cannot be."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from pydicom import Dataset

from ai_core.errors import UnsuitableInput
from dicomnode.intake import hints
from dicomnode.intake.attributes import text
from dicomnode.intake.frames import Frame, image_type, read_frames
from dicomnode.intake.instances import Instance, Study, series_number
from dicomnode.intake.stacks import Stack, check_geometry, split_into_stacks

_NOT_SLICES = frozenset({"not_ct", "localizer", "rendering", "not_hounsfield", "bolus_tracking", "single_image"})
_MORE_IMAGES_MAY_HELP = frozenset({"too_short", "too_sparse", "gap"})
_HEART_LENGTH_MM = 90  # a shorter stack may show no contrast only because its aorta has not arrived


@dataclass(frozen=True)
class Rejection:
    """Why some images of a series are not analysed."""

    header: Dataset
    images: int
    error: UnsuitableInput
    looks_like_ccta: bool
    key: str  # the stack's, or the series' when the images form no stack
    incomplete: bool = False  # more slices could make the stack suitable

    @classmethod
    def of(cls, stack: Stack, error: UnsuitableInput) -> Rejection:
        if hints.is_calcium_scan(stack.header) and error.code in ("too_thick", "no_contrast"):
            error = UnsuitableInput("calcium_scan", f"A calcium scan. {error.message}")
        elif error.code == "no_contrast" and stack.has_gap:
            error = UnsuitableInput("gap", "Slices are missing, and the longest unbroken part shows no enhanced aorta.")
        plausible = error.code not in _NOT_SLICES and hints.looks_like_ccta(
            stack.header, stack.gated, stack.thickness_mm
        )
        partial = error.code in _MORE_IMAGES_MAY_HELP or (
            error.code == "no_contrast" and stack.length_mm < _HEART_LENGTH_MM
        )
        return cls(stack.header, len(stack.frames), error, plausible, stack.key, plausible and partial)

    @property
    def weight(self) -> tuple[bool, bool, bool, int]:
        """Highest for the rejection that best explains why a whole study has no result."""
        code = self.error.code
        return self.looks_like_ccta, code not in _NOT_SLICES, code != "too_thick", self.images


@dataclass(frozen=True)
class Selection:
    candidates: tuple[Stack, ...]  # the most promising first; only their pixels can tell more
    rejections: tuple[Rejection, ...]
    incomplete: bool  # the stack that would be first is still missing slices
    stacks: tuple[Stack, ...]  # all of the study's, also those that cannot be its CCTA


def select(study: Study, chosen: str | None = None) -> Selection:
    """With the UID of a series that the operator has `chosen`, only its stacks can be candidates."""
    series = defaultdict(list)
    for instance in study.instances:
        series[text(instance.header, "SeriesInstanceUID")].append(instance)
    stacks, candidates, rejections = [], [], []
    for uid, instances in series.items():
        frames, unusable = _frames(instances)
        rejections += unusable
        for stack in split_into_stacks(frames):
            stacks.append(stack)
            try:
                check_geometry(stack)
                if chosen not in (None, uid):
                    raise UnsuitableInput("other_series_chosen", "The operator chose another series.")
                candidates.append(stack)
            except UnsuitableInput as error:
                rejections.append(Rejection.of(stack, error))
    candidates.sort(key=_preference)
    incomplete = bool(candidates) and candidates[0].has_gap
    candidates.sort(key=lambda stack: stack.has_gap)
    return Selection(tuple(candidates), tuple(rejections), incomplete, tuple(stacks))


def _frames(instances: list[Instance]) -> tuple[list[Frame], list[Rejection]]:
    """Filter before stacking, so that a stray object in a series costs no slice."""
    frames = []
    failures = defaultdict(list)
    for instance in instances:
        try:
            frames += read_frames(instance)
        except UnsuitableInput as error:
            failures[error.code, error.message].append(instance.header)
    rejections = []
    for (code, message), headers in failures.items():
        header = headers[0]
        plausible = code not in _NOT_SLICES and hints.looks_like_ccta(header, False, hints.stated_thickness_mm(header))
        key = sha256(text(header, "SeriesInstanceUID").encode()).hexdigest()
        rejections.append(Rejection(header, len(headers), UnsuitableInput(code, message), plausible, key))
    return frames, rejections


def _preference(stack: Stack) -> tuple[Any, ...]:
    """Lowest for the likeliest CCTA. The key at the end makes the order independent of the order of arrival."""
    header = stack.header
    return (
        hints.is_calcium_scan(header),
        hints.is_other_body_part(header, stack.gated),
        not hints.is_cardiac(header, stack.gated),
        abs(stack.normal[2]) < 0.8,  # a coronal or sagittal reformat
        not hints.has_contrast_tag(header),
        stack.thickness_mm > 1.0,
        stack.stillness_rank,
        round(stack.thickness_mm, 1),
        round(float(np.linalg.norm(stack.frames[0].steps_mm[0])), 2),
        image_type(header)[0] == "DERIVED",
        series_number(header) or 0,  # among equals the first one made, so that a late twin changes nothing
        stack.key,
    )
