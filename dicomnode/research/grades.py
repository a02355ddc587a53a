"""Grades as readers write them. Whatever could mean two things raises a ValueError that says how to write it."""

import re
import unicodedata
from collections.abc import Iterable

from ai_core.evaluation.reads import Read, SegmentRead
from ai_core.findings.cad_rads import category_of, percents_of
from ai_core.findings.segments import Segment

_UNKNOWN = {"", "-", "?", "n/a", "na", "#n/a", "nan", "null"}
_CATEGORY = re.compile(
    r"(?:cad[-_]?rads:?)?([0-5](?:[.,]0+)?|4[ab]|n)((?:/(?:p[1-4]|n|hrp|v|i[-+\u00b1]?|i\+/-|s|g|e))*)"
)
_PERCENT = re.compile(r"(?:([0-9]{1,3})%?-)?([0-9]{1,3}(?:[.,][0-9]+)?)%")
_SEGMENTS = {
    name: segment
    for segment in Segment
    for name in (
        segment.label.replace("-", "").lower(),
        *(f"{word}{segment:d}" for word in ("", "seg", "segment", "scct")),
    )
}


def bare(heading: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _compact(text: str) -> str:
    return re.sub("[\u2010-\u2014]", "-", "".join(unicodedata.normalize("NFKC", text).casefold().split()))


def segment_named(name: str) -> Segment | None:
    return _SEGMENTS.get(bare(name))


def parse_category(text: str) -> int | None:
    """None for an empty cell, and for N, which says nothing of the disease."""
    if (compact := _compact(text)) in _UNKNOWN:
        return None
    match = _CATEGORY.fullmatch(compact)
    if not match or (match[1][0] in "012" and "/n/" in f"{match[2]}/"):
        raise ValueError(f"{text!r} is not one CAD-RADS category: write 0 to 5, 4A, 4B or N")
    return None if match[1] == "n" else int(match[1][0])


def parse_segment(text: str) -> SegmentRead | None:
    """A class from 0 to 5, a percentage, or a range of percentages within one class."""
    if match := _PERCENT.fullmatch(_compact(text)):
        high = round(float(match[2].replace(",", ".")))
        low = int(match[1] or high)
        if not low <= high <= percents_of(category_of(low))[1]:
            raise ValueError(f"{text!r} is not within one CAD-RADS class")
        return SegmentRead(low, high)
    try:
        category = parse_category(text)
    except ValueError:
        raise ValueError(
            f"{text!r} is no segment grade: write a class from 0 to 5, or a percentage such as 60%"
        ) from None
    return None if category is None else SegmentRead.of_class(category)


def parse_agatston(text: str) -> float | None:
    if (compact := _compact(text)) in _UNKNOWN:
        return None
    if not re.fullmatch(r"[0-9]{1,5}([.,][0-9]+)?", compact) or re.fullmatch(r"[1-9][0-9]?[.,][0-9]{3}", compact):
        raise ValueError(
            f"{text!r} is no plain Agatston score: write it without a thousands separator, as 1234 or 12.5"
        )
    return float(compact.replace(",", "."))


def parse_read(category: str, segments: Iterable[tuple[Segment, str]], agatston: str) -> Read:
    grades = {segment: grade for segment, text in segments if (grade := parse_segment(text))}
    read = Read(parse_category(category), grades, parse_agatston(agatston))
    for segment, grade in grades.items():
        if read.category is not None and grade.category > read.category:
            raise ValueError(
                f"{segment.label} is in class {grade.category}, above the patient's category {read.category}"
            )
    return read
