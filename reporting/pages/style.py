"""Colours and type sizes. No colour stands alone: a number, a word or a pattern always says the same."""

from typing import NamedTuple

from ai_core.findings.analysis import SegmentFinding, Status
from ai_core.findings.cad_rads import category_of

type Colour = tuple[int, int, int]

BACKGROUND = (0, 0, 0)
PANEL = (24, 27, 32)
RULE = (72, 78, 88)
MUTED = (170, 176, 186)
INK = (240, 240, 240)
CAUTION = (255, 214, 110)
LUMEN = (120, 205, 255)
GRAFT = (225, 190, 255)

SMALL, BODY, LARGE, TITLE, HEADLINE = 18, 21, 26, 32, 64


class Band(NamedTuple):
    legend: str
    colour: Colour
    width: int  # of its lines and bars, so that the grade reads on a grey monitor too


# By CAD-RADS category, with 5 in the last. Blue against yellow to red holds under red-green colour blindness.
BANDS = (
    Band("0%", (70, 140, 220), 4),
    Band("1-24%", (160, 220, 250), 5),
    Band("25-49%", (250, 245, 140), 7),
    Band("50-69%", (250, 170, 20), 9),
    Band("70-100%", (255, 80, 70), 11),
)
CATEGORY_COLOURS = {
    category: BANDS[min(int(category[0]), 4)].colour for category in ("0", "1", "2", "3", "4A", "4B", "5")
}


def band(percent: int) -> Band:
    return BANDS[min(category_of(percent), 4)]


def segment_colour(finding: SegmentFinding) -> Colour:
    """An ungraded segment has no hue: white when it could hide disease, and grey when it is too small or absent."""
    if finding.stenosis_percent is not None:
        return band(finding.stenosis_percent).colour
    return MUTED if finding.status in (Status.TOO_SMALL, Status.ABSENT) else INK
