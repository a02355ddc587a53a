"""Colours and type sizes. No colour stands alone: a number, a word or a pattern always says the same."""

from typing import TypeAlias

from ai_core.findings.analysis import SegmentFinding, Status

Colour: TypeAlias = tuple[int, int, int]

BACKGROUND = (0, 0, 0)
PANEL = (24, 27, 32)
RULE = (72, 78, 88)
MUTED = (170, 176, 186)
INK = (240, 240, 240)
CAUTION = (255, 214, 110)
LUMEN = (120, 205, 255)
GRAFT = (225, 190, 255)

SMALL, BODY, LARGE, TITLE, HEADLINE = 18, 21, 26, 32, 64

# Lowest percent, legend and colour. Blue against yellow to red holds under red-green colour blindness.
STENOSIS_BANDS = (
    (0, "0%", (70, 140, 220)),
    (1, "1-24%", (160, 220, 250)),
    (25, "25-49%", (245, 235, 90)),
    (50, "50-69%", (245, 160, 20)),
    (70, "70-100%", (255, 84, 62)),
)
CATEGORY_COLOURS = {
    category: STENOSIS_BANDS[min(int(category[0]), 4)][2] for category in ("0", "1", "2", "3", "4A", "4B", "5")
}


def stenosis_colour(percent: int) -> Colour:
    return next(colour for lowest, _, colour in reversed(STENOSIS_BANDS) if percent >= lowest)


def segment_colour(finding: SegmentFinding) -> Colour:
    """An ungraded segment has no hue: white when it could hide disease, and grey when it is too small or absent."""
    if finding.stenosis_percent is not None:
        return stenosis_colour(finding.stenosis_percent)
    return MUTED if finding.status in (Status.TOO_SMALL, Status.ABSENT) else INK
