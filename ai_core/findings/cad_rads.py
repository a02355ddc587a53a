"""CAD-RADS 2.0 (Cury et al. 2022): the patient's category follows from the findings by these rules alone."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ai_core.findings.analysis import CadRads, SegmentFinding, Status
from ai_core.findings.segments import Dominance, Segment, main_segments

OBSTRUCTIVE_PERCENT = 50
GRADED_FROM_MM = 1.5  # only wider vessels count
_CATEGORY_STARTS = (1, 25, OBSTRUCTIVE_PERCENT, 70, 100)
_INVOLVEMENT_STARTS = (1, 3, 5, 8)  # of P1 to P4, in segments with plaque
_AGATSTON_STARTS = (1, 101, 301, 1000)


def category_of(stenosis_percent: int) -> int:
    return bisect_right(_CATEGORY_STARTS, stenosis_percent)


def percents_of(category: int) -> tuple[int, int]:
    """The lowest and the highest stenosis of a class from 0 to 5."""
    starts = (0, *_CATEGORY_STARTS, 101)
    return starts[category], starts[category + 1] - 1


def unread_segments(findings: Sequence[SegmentFinding], dominance: Dominance | None) -> list[SegmentFinding]:
    """The segments in which obstruction cannot be ruled out."""
    main = main_segments(dominance)
    return [
        finding
        for finding in findings
        if finding.status is Status.NON_DIAGNOSTIC
        or (
            finding.segment in main
            and finding.status is not Status.GRADED
            and (finding.segment, finding.status) != (Segment.LM, Status.ABSENT)
        )
    ]


def plaque_grade(segments_involved: int, agatston: int = 0) -> int | None:
    """P1 to P4: the higher of the two methods' grades."""
    return max(bisect_right(_INVOLVEMENT_STARTS, segments_involved), bisect_right(_AGATSTON_STARTS, agatston)) or None


def with_unread(cad_rads: CadRads) -> CadRads:
    """The result when something that could be obstructed was not read: N replaces 0-2, and modifies 3-5."""
    if cad_rads.category in ("0", "1", "2", "N"):
        return replace(cad_rads, category="N")
    return replace(cad_rads, modifiers=tuple(dict.fromkeys(("N", *cad_rads.modifiers))))


def with_calcium(cad_rads: CadRads, agatston: int) -> CadRads:
    """The result once the calcium score is known. Calcium is plaque, so it rules out category 0."""
    grade = max(cad_rads.plaque_grade or 0, plaque_grade(0, agatston) or 0) or None
    return replace(
        cad_rads, category="1" if grade and cad_rads.category == "0" else cad_rads.category, plaque_grade=grade
    )


def _category(graded: Mapping[Segment, int], has_plaque: bool) -> str:
    worst = max(category_of(max(graded.values(), default=0)), has_plaque)
    severe = {segment.territory for segment, percent in graded.items() if category_of(percent) >= 4}
    if worst < 5 and (graded.get(Segment.LM, 0) >= OBSTRUCTIVE_PERCENT or len(severe) >= 3):
        return "4B"
    return "4A" if worst == 4 else f"{worst:d}"


def assess(
    findings: Sequence[SegmentFinding],
    dominance: Dominance | None,
    partly_read: Collection[Segment] = (),
    *,
    high_risk: bool = False,
    stent: bool = False,
    graft: bool = False,
) -> CadRads:
    """`partly_read` segments have a grade, from a clear obstruction, but also a stretch that could hide a worse one.

    Grafts are not graded, and a native stenosis may be bypassed, so a grafted heart is N whatever its segments show.
    """
    if {finding.segment for finding in findings} != set(Segment):
        raise ValueError("CAD-RADS needs a finding for each of the 18 segments")
    graded = {f.segment: f.stenosis_percent for f in findings if f.stenosis_percent is not None}
    grade = plaque_grade(sum(finding.involved for finding in findings))
    modifiers = tuple(letters for letters, present in (("HRP", high_risk), ("S", stent), ("G", graft)) if present)
    result = CadRads("N" if graft else _category(graded, grade is not None), grade, modifiers)
    return with_unread(result) if partly_read or unread_segments(findings, dominance) else result
