"""Which series of a study may be its calcium scan, and what their headers rule out."""

from collections.abc import Iterable

from ai_core.calcium.agatston import STANDARD_SLICE_MM, unscorable
from ai_core.errors import UnsuitableInput
from dicomnode.intake import hints
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import series_number
from dicomnode.intake.limits import MAX_SLICE_MM, MIN_LENGTH_MM
from dicomnode.intake.stacks import Stack, check_geometry

_AGATSTON_KVP = 120


def _may_be_unenhanced(stack: Stack, ccta: Stack) -> bool:
    """Thin slices without a contrast tag count only where the CCTA has one, or every phase would."""
    if hints.is_calcium_scan(stack.header):
        return True
    told_apart = stack.thickness_mm > MAX_SLICE_MM or hints.has_contrast_tag(ccta.header)
    return told_apart and not (hints.has_contrast_tag(stack.header) or hints.is_other_body_part(stack.header, False))


def calcium_candidates(stacks: Iterable[Stack], ccta: Stack) -> list[Stack]:
    """The likeliest first. Only its pixels can tell that a series has no contrast."""
    study_uid = text(ccta.header, "StudyInstanceUID")
    return sorted(
        (
            stack
            for stack in stacks
            if stack is not ccta
            and text(stack.header, "StudyInstanceUID") == study_uid
            and stack.length_mm >= MIN_LENGTH_MM
            and abs(stack.normal[2]) > 0.8
            and _may_be_unenhanced(stack, ccta)
        ),
        key=lambda stack: (
            why_unsuitable(stack) is not None,
            not hints.is_calcium_scan(stack.header),
            round(abs(stack.thickness_mm - STANDARD_SLICE_MM), 1),
            stack.stillness_rank,
            series_number(stack.header) or 0,
            stack.key,
        ),
    )


def why_unsuitable(stack: Stack) -> UnsuitableInput | None:
    if not (stack.gated or hints.is_gated(stack.header)):
        return unscorable("The unenhanced series is not marked as ECG-gated.")
    if (voltages := {frame.kvp for frame in stack.frames}) != {_AGATSTON_KVP}:
        other = next(iter(voltages - {_AGATSTON_KVP}))
        stated = f"was taken at {other:g} kVp" if other else "does not state its kVp"
        return unscorable(f"The unenhanced series {stated}; the score is defined at {_AGATSTON_KVP}.")
    if stack.has_gap:
        return unscorable("Slices are missing from the unenhanced series.")
    try:
        check_geometry(stack, STANDARD_SLICE_MM)
    except UnsuitableInput as error:
        return unscorable(f"The unenhanced series cannot be scored. {error.message}")
    return None
