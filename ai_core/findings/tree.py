"""The labelled coronary tree."""

from dataclasses import dataclass
from enum import StrEnum

from ai_core.findings.segments import Dominance, Segment
from ai_core.geometry.arrays import Point, Points
from ai_core.geometry.mpr import points_in

MAIN_VESSELS = ("LAD", "LCx", "RCA")


class Ending(StrEnum):
    """Why a vessel's centerline stops."""

    TAPERS = "tapers"
    DIVIDES = "divides"  # it goes on under another name
    OCCLUDED = "occluded"
    LEAVES_SCAN = "leaves_scan"
    BLURRED = "blurred"
    LOST = "lost"  # while still wide, or short of where it should reach, with no cause to be seen


@dataclass(frozen=True)
class Span:
    """The centerline points `start:stop` of a vessel, which make up one segment."""

    segment: Segment
    start: int
    stop: int

    @property
    def points(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class Vessel:
    """A path from an ostium to a vessel's end, with points `MPR_MM` apart.

    `name` is LAD, LCx, RCA or a branch's segment label. Each segment has its span in one vessel only: the left main
    belongs to the LAD, and the points before a vessel's first span retrace its parent.
    """

    name: str
    centerline_mm: Points
    spans: tuple[Span, ...]

    @property
    def own_mm(self) -> Points:
        return self.centerline_mm[self.spans[0].start :]

    def own_start(self, span: Span) -> int:
        """Where a span's own lumen begins. A branch's first points lie inside its parent, and show that one's."""
        leaves_parent = span == self.spans[0] and span.start > 0
        return min(span.start + points_in(2.5), span.stop - 1) if leaves_parent else span.start


@dataclass(frozen=True, eq=False)
class CoronaryTree:
    """Whatever was found: any field may be empty."""

    root_mm: Point | None = None
    left_ostium_mm: Point | None = None
    right_ostium_mm: Point | None = None
    vessels: tuple[Vessel, ...] = ()
    dominance: Dominance | None = None
    grafts_mm: tuple[Points, ...] = ()  # the course of each bypass graft, as far as it was followed from its origin
