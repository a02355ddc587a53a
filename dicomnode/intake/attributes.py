"""Reading attributes quickly. The slices of a series repeat nearly every value, so pydicom converts each only once."""

from functools import cache, lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

_LONGEST_SHARED = 256  # bytes
_ESCAPE = 0x1B  # it switches to another character set


def value_of(header: Dataset, keyword: str) -> Any:
    """As `header.get`. The value may be shared between headers, so it must not be changed."""
    tag, needs_context = _described(keyword)
    element = header.get_item(tag, keep_deferred=True)
    if not isinstance(element, RawDataElement):
        return None if element is None else element.value
    stored = element.value
    if needs_context or not stored or len(stored) > _LONGEST_SHARED or not stored.isascii() or _ESCAPE in stored:
        return header[tag].value
    return _converted(keyword, element.VR, stored, element.is_implicit_VR, element.is_little_endian)


def text(header: Dataset, keyword: str) -> str:
    """An attribute as text, with a backslash between values; empty when it is absent or cannot be parsed."""
    try:
        value = value_of(header, keyword)
    except Exception:  # pydicom parses lazily, and damaged bytes raise errors of many types
        return ""
    if value is None:
        return ""
    if type(value) is MultiValue:
        value = "\\".join(str(item) for item in value if item is not None)
    return str(value).replace("\0", "").strip()


@cache
def _described(keyword: str) -> tuple[BaseTag, bool]:
    """Its tag, and whether its meaning can depend on the rest of the header."""
    tag = Tag(keyword)
    return tag, dictionary_VR(tag) == "SQ" or " or " in dictionary_VR(tag)


@lru_cache(maxsize=512)
def _converted(keyword: str, vr: str | None, stored: bytes, implicit_vr: bool, little_endian: bool) -> Any:
    raw = RawDataElement(_described(keyword)[0], vr, len(stored), stored, 0, implicit_vr, little_endian)
    return convert_raw_data_element(raw).value
