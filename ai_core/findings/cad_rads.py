"""CAD-RADS 2.0 (Cury et al. 2022): the patient's category follows from the segments and from nothing else."""

from bisect import bisect_right
from collections.abc import Collection, Sequence

from ai_core.findings.analysis import CadRads, SegmentFinding, Status
from ai_core.findings.segments import Dominance, Segment, main_segments

OBSTRUCTIVE_PERCENT = 50
GRADED_FROM_MM = 1.5  # only wider vessels count
_CATEGORY_STARTS = (1, 25, OBSTRUCTIVE_PERCENT, 70, 100)
_PLAQUE_GRADE_STARTS = (1, 3, 5, 8)  # segments with plaque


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


def assess(
    findings: Sequence[SegmentFinding], dominance: Dominance | None, partly_read: Collection[Segment] = ()
) -> CadRads:
    """`partly_read` segments have a grade, from a clear obstruction, but also a stretch that could hide a worse one."""
    if {finding.segment for finding in findings} != set(Segment):
        raise ValueError("CAD-RADS needs a finding for each of the 18 segments")
    graded = {f.segment: f.stenosis_percent for f in findings if f.stenosis_percent is not None}
    worst = category_of(max(graded.values(), default=0))
    plaque = bisect_right(_PLAQUE_GRADE_STARTS, sum(percent > 0 for percent in graded.values())) or None
    incomplete = bool(partly_read or unread_segments(findings, dominance))
    if worst < 3:
        return CadRads("N" if incomplete else str(worst), plaque)
    severe = {segment.territory for segment, percent in graded.items() if category_of(percent) >= 4}
    category = {3: "3", 4: "4A", 5: "5"}[worst]
    if worst < 5 and (graded.get(Segment.LM, 0) >= OBSTRUCTIVE_PERCENT or len(severe) >= 3):
        category = "4B"
    return CadRads(category, plaque, ("N",) if incomplete else ())
