"""The cardiac phase of an image, wherever its vendor put it."""

import re
from collections.abc import Iterable

from pydicom import Dataset

from dicomnode.intake.attributes import text

DIASTOLE_PERCENT, SYSTOLE_PERCENT = 75, 40
_GE, _CANON = "GEMS_HELIOS_01", ("TOSHIBA_MEC_CT3", "CANON_MEC_CT3")
_PERCENT_TAGS = ((0x0045, _GE, 0x33), (0x01F1, "ELSCINT1", 0x41), *((0x7005, creator, 0x04) for creator in _CANON))
_DELAY_TAGS = ((0x0045, _GE, 0x3F), *((0x7005, creator, 0x05) for creator in _CANON))
_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_SIGNED = r"[+-]?\d{1,4}(?:[.,]\d+)?"
_SIEMENS_PERCENT = re.compile(rf"TP({_NUMBER})PC")
_SIEMENS_DELAY = re.compile(rf"TP({_SIGNED})MS")
_PRIVATE_PERCENT = re.compile(rf"\s*({_NUMBER})\s*%?[\s\0]*")
_DELAY_VALUE = re.compile(rf"\s*({_SIGNED})\s*(?:ms)?[\s\0]*", re.IGNORECASE)
_RANGE = re.compile(rf"{_NUMBER}(?:\s*%|\s*ms)?-{_NUMBER}\s*(?:%|ms)|(?<![\w.,])\d?[05]\s*%? - {_NUMBER}\s*%")
_PERCENT = re.compile(rf"(?<![\d.,])({_NUMBER})\s*%")
_DELAY = re.compile(rf"(?<![\d.,])({_SIGNED})\s*ms\b")
_LONGEST_BEAT_MS, _USUAL_BEAT_MS = 2000, 1000


def vendor_phase_percent(header: Dataset) -> float | None:
    """Percent of the R-R interval from the vendor's tags, else from free text. A range such as 0-95% says nothing."""
    matches = [
        _SIEMENS_PERCENT.match(text(header, "ScanOptions")),
        *map(_PRIVATE_PERCENT.fullmatch, _private_texts(header, _PERCENT_TAGS)),
        *(_PERCENT.search(_RANGE.sub("", text(header, keyword))) for keyword in ("ImageComments", "SeriesDescription")),
    ]
    return next((percent for percent in _values(matches) if percent <= 100), None)


def phase_delay_ms(header: Dataset) -> float | None:
    """After the R peak, or before it if negative. Not from ImageComments, where the time can be the resolution."""
    matches = [
        _DELAY_VALUE.fullmatch(text(header, "NominalCardiacTriggerDelayTime")),
        _SIEMENS_DELAY.match(text(header, "ScanOptions")),
        *map(_DELAY_VALUE.fullmatch, _private_texts(header, _DELAY_TAGS)),
        _DELAY.search(_RANGE.sub("", text(header, "SeriesDescription"))),
    ]
    return next((delay for delay in _values(matches) if 0 < abs(delay) <= _LONGEST_BEAT_MS), None)


def likely_percent(delay_ms: float | None, header: Dataset) -> float | None:
    """For ranking a series that gives no percentage: from its delay at 60 beats a minute, or from its description."""
    if delay_ms is not None:
        return 100 * (delay_ms / _USUAL_BEAT_MS % 1)
    description = text(header, "SeriesDescription").lower()
    named = [
        percent for word, percent in (("diast", DIASTOLE_PERCENT), ("syst", SYSTOLE_PERCENT)) if word in description
    ]
    return named[0] if len(named) == 1 else None


def phase_rank(percent: float | None) -> tuple[int, float]:
    """Lowest for the stillest heart: diastole near 75 %, an unknown phase, systole near 40 %, then the rest."""
    if percent is None:
        return 1, 0.0
    if 60 <= percent <= 85:
        return 0, abs(percent - DIASTOLE_PERCENT)
    return (2 if 30 <= percent <= 50 else 3), min(abs(percent - SYSTOLE_PERCENT), abs(percent - DIASTOLE_PERCENT))


def _values(matches: Iterable[re.Match[str] | None]) -> list[float]:
    return [float(match[1].replace(",", ".")) for match in matches if match]


def _private_texts(header: Dataset, tags: Iterable[tuple[int, str, int]]) -> list[str]:
    groups = {tag >> 16 for tag in header.keys()}  # noqa: SIM118 (a Dataset yields its elements)
    return [_private_text(header, *tag) for tag in tags if tag[0] in groups]


def _private_text(header: Dataset, group: int, creator: str, offset: int) -> str:
    try:
        value = header.get_private_item(group, offset, creator).value
    except Exception:  # absent, or damaged: a phase is never worth a slice
        return ""
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
