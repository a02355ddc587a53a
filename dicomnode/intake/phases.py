"""The cardiac phase of an image, wherever its vendor put it."""

import re

from pydicom import Dataset

from dicomnode.intake.instances import text

_PRIVATE_TAGS = (
    (0x0045, "GEMS_HELIOS_01", 0x33),
    (0x01F1, "ELSCINT1", 0x41),
    (0x7005, "TOSHIBA_MEC_CT3", 0x04),
    (0x7005, "CANON_MEC_CT3", 0x04),
)
_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_SIEMENS_OPTION = re.compile(rf"TP({_NUMBER})PC")
_PRIVATE_VALUE = re.compile(rf"\s*({_NUMBER})\s*%?[\s\0]*")
_RANGE = re.compile(rf"{_NUMBER}\s*%?-{_NUMBER}\s*%")
_PERCENT = re.compile(rf"(?<![\d.,])({_NUMBER})\s*%")


def vendor_phase_percent(header: Dataset) -> float | None:
    """Percent of the R-R interval from the vendor's tags, else from free text. A range such as 0-95% says nothing."""
    matches = [
        _SIEMENS_OPTION.match(text(header, "ScanOptions")),
        *(_PRIVATE_VALUE.fullmatch(_private_text(header, *tag)) for tag in _PRIVATE_TAGS),
        *(_PERCENT.search(_RANGE.sub("", text(header, keyword))) for keyword in ("ImageComments", "SeriesDescription")),
    ]
    percents = (float(match[1].replace(",", ".")) for match in matches if match)
    return next((percent for percent in percents if percent <= 100), None)


def phase_rank(percent: float | None) -> tuple[int, float]:
    """Lowest for the stillest heart: diastole near 75 %, an unknown phase, systole near 40 %, then the rest."""
    if percent is None:
        return 1, 0.0
    if 60 <= percent <= 85:
        return 0, abs(percent - 75)
    return (2 if 30 <= percent <= 50 else 3), min(abs(percent - 40), abs(percent - 75))


def _private_text(header: Dataset, group: int, creator: str, offset: int) -> str:
    try:
        value = header.get_private_item(group, offset, creator).value
    except KeyError:
        return ""
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
