"""The 18 SCCT segments (Leipsic et al. 2014)."""

from enum import IntEnum, StrEnum


class Dominance(StrEnum):
    RIGHT = "right"
    LEFT = "left"
    BALANCED = "balanced"


class Segment(IntEnum):
    """The value is the SCCT number."""

    P_RCA = 1
    M_RCA = 2
    D_RCA = 3
    R_PDA = 4
    LM = 5
    P_LAD = 6
    M_LAD = 7
    D_LAD = 8
    D1 = 9
    D2 = 10
    P_LCX = 11
    OM1 = 12
    D_LCX = 13
    OM2 = 14
    L_PDA = 15
    R_PLB = 16
    RAMUS = 17
    L_PLB = 18

    @property
    def label(self) -> str:
        """The short name that readers use, such as pLAD."""
        return _LABELS[self - 1]

    @property
    def territory(self) -> str:
        """LM, or the main vessel that the segment counts with. The ramus counts with the LCx."""
        if self is Segment.LM:
            return "LM"
        if self <= 4 or self is Segment.R_PLB:
            return "RCA"
        return "LAD" if self <= 10 else "LCx"


_LABELS = (
    *("pRCA", "mRCA", "dRCA", "R-PDA", "LM", "pLAD", "mLAD", "dLAD", "D1", "D2"),
    *("pLCx", "OM1", "dLCx", "OM2", "L-PDA", "R-PLB", "Ramus", "L-PLB"),
)


def main_segments(dominance: Dominance | None) -> frozenset[Segment]:
    """The segments that must be graded before a scan can be called free of obstruction."""
    always = {Segment.P_RCA, Segment.LM, Segment.P_LAD, Segment.M_LAD, Segment.P_LCX}
    return frozenset(always | ({Segment.D_LCX} if dominance is Dominance.LEFT else {Segment.M_RCA, Segment.D_RCA}))
