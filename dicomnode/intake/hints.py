"""What a header suggests about a scan. Hints order the candidates and word the reasons; they never admit a scan."""

import re

from pydicom import Dataset

from dicomnode.intake.attributes import text
from dicomnode.intake.limits import MAX_SLICE_MM

_HEART = re.compile(r"heart|cardi|coronar|koronar|cor_?cta|ccta|ctca|herz|diast|syst", re.IGNORECASE)
_ANGIOGRAPHY = re.compile(r"cta|ctca|angio", re.IGNORECASE)
_CALCIUM = re.compile(r"ca[ _-]?sc|calcium|agatston|smart ?score|\bcacs?\b", re.IGNORECASE)
_GATED = re.compile(r"gated|gating|ecg|ekg|spective|diast|syst|TP\d+MS|snapshot", re.IGNORECASE)
_UNGATED = re.compile(r"\b(un|non?|not)[ _-]?(gat|ecg|ekg)", re.IGNORECASE)
_CHEST = re.compile(r"chest|thora|heart|cardi|coronar|aort|lung|mediast|body|trunk", re.IGNORECASE)


def has_contrast_tag(header: Dataset) -> bool:
    agent = text(header, "ContrastBolusAgent").upper()
    return agent not in ("", "NONE", "NO") or "ContrastBolusAgentSequence" in header


def is_calcium_scan(header: Dataset) -> bool:
    return bool(_CALCIUM.search(text(header, "SeriesDescription")))


def is_gated(header: Dataset) -> bool:
    """For a series that names no phase. One described as a calcium scan is gated unless it says otherwise."""
    keywords = ("SeriesDescription", "ScanOptions", "ImageComments", "CardiacSynchronizationTechnique")
    timed = any(text(header, keyword) for keyword in ("TriggerTime", "NominalCardiacTriggerDelayTime"))
    said = " ".join(text(header, keyword) for keyword in keywords)
    return not _UNGATED.search(said) and bool(timed or is_calcium_scan(header) or _GATED.search(said))


def is_cardiac(header: Dataset, gated: bool) -> bool:
    """Whether the series is gated, or is named after the heart."""
    keywords = ("SeriesDescription", "ProtocolName", "BodyPartExamined")
    return gated or any(_HEART.search(text(header, keyword)) for keyword in keywords)


def is_other_body_part(header: Dataset, gated: bool) -> bool:
    part = text(header, "BodyPartExamined")
    named_after_heart = is_cardiac(header, gated) or _HEART.search(text(header, "StudyDescription"))
    return bool(part) and not _CHEST.search(part) and not named_after_heart


def looks_like_ccta(header: Dataset, gated: bool, thickness_mm: float) -> bool:
    """Whether a reader may be waiting for a result on these slices, and so must be told when there is none."""
    if is_calcium_scan(header) or is_other_body_part(header, gated):
        return False
    if thickness_mm <= MAX_SLICE_MM:
        return True
    if is_cardiac(header, gated):
        return has_contrast_tag(header) or bool(_ANGIOGRAPHY.search(text(header, "SeriesDescription")))
    return has_contrast_tag(header) and thickness_mm <= 2 * MAX_SLICE_MM


def stated_thickness_mm(header: Dataset) -> float:
    """For images that form no stack. Without a readable value they count as thin."""
    try:
        return float(text(header, "SliceThickness"))
    except ValueError:
        return 0.0
