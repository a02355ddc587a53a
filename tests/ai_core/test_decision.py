"""The rules that turn the graders' opinions into a finding, on a straight 3 mm vessel with set opinions."""

from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ai_core.anatomy.labelling import Labelled
from ai_core.evaluation.cache import NOTHING_TRACED
from ai_core.findings.analysis import Plaque, Status
from ai_core.findings.segments import Dominance, Segment
from ai_core.findings.tree import CoronaryTree, Ending, Span, Vessel
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid
from ai_core.grading.decision import decide
from ai_core.grading.endings import ending_of
from ai_core.grading.graders import Opinions, Piece
from ai_core.grading.inputs import grade_of
from ai_core.grading.measurement import Measured
from ai_core.grading.straightened import Straightened
from ai_core.grading.wall import Wall
from ai_core.models.settings import Calibration

POINTS = np.arange(200)
SCAN = Grid.axial(np.full(3, -100.0), np.full(3, 100.0), 1.0)


def hump(at, height, half_width=6):
    return height * np.exp(-(((POINTS - at) / half_width) ** 2))


def judged(
    segment=Segment.P_LAD,
    votes=(0, 0, 0),
    scan=SCAN,
    unfinished=(),
    bridged=(),
    last=Segment.D_LAD,
    stump=False,
    wall=(),
    **profiles,
):
    """The ending and the verdicts. `segment` has the first 120 points; the lesion, if any, is at point 30."""
    line = np.outer(POINTS * MPR_MM, [1, 0, 0])
    spans = (Span(segment, 0, 120), Span(last, 120, 200))
    vessel = Vessel("LAD", line, spans)
    none = np.zeros(200)
    rows = {
        "reference_mm": np.linspace(3, 1.6, 200),
        "stenosis": hump(30, votes[0]),
        "soft": hump(30, votes[0] > 0, 12),
    }
    measured = Measured(**{"lumen_mm": none, "calcium": none, "unreadable": none, "doubt": none, **rows, **profiles})
    classes = np.clip(1 - np.abs(np.arange(6) - grade_of(votes[1])), 0, 1)
    pieces = [
        Piece(spans[0], slice(0, 120), classes, grade_of(votes[2])),
        Piece(spans[1], spans[1].points, np.eye(6)[5 * stump], 0),
    ]
    wall = Wall(**{field.name: none for field in fields(Wall)} | dict(wall))
    opinions = Opinions(vessel, measured, wall, pieces, None, stump)
    labelled = Labelled(
        CoronaryTree(vessels=(vessel,), dominance=Dominance.RIGHT), frozenset(unfinished), False, frozenset(bridged)
    )
    ending = ending_of(opinions, labelled, scan)
    verdicts = decide([opinions], [ending], Straightened(labelled, scan, 400, ()), Calibration())
    assert [each.finding.segment for each in verdicts] == list(Segment)
    return ending, verdicts


def verdict(segment=Segment.P_LAD, **case):
    return judged(segment, **case)[1][segment - 1]


WIDE = np.full(200, 3.0)


@pytest.mark.parametrize(
    ("case", "ending", "percent", "beyond"),
    [
        ({}, Ending.TAPERS, 0, "could not be traced"),
        ({"reference_mm": WIDE, "stump": True}, Ending.OCCLUDED, 100, "beyond the occluded mLAD"),
        ({"unreadable": hump(160, 1, 30)}, Ending.TAPERS, None, "the mLAD is lost before it"),
        ({"reference_mm": WIDE}, Ending.LOST, None, "the mLAD is lost before it"),
        ({"unfinished": [Segment.M_LAD]}, Ending.LOST, None, "the mLAD is lost before it"),
        ({"reference_mm": WIDE, "unreadable": hump(199, 1, 30), "stump": True}, Ending.BLURRED, None, "in artefact"),
        ({"scan": Grid.axial(np.full(3, -71.0), np.full(3, 71.0), 1.0)}, Ending.LEAVES_SCAN, None, "out of the scan"),
    ],
)
def test_a_vessels_end_is_explained_and_only_a_taper_is_normal(case, ending, percent, beyond):
    found, verdicts = judged(last=Segment.M_LAD, **case)
    last, next_one = verdicts[Segment.M_LAD - 1].finding, verdicts[Segment.D_LAD - 1].finding
    assert (found, last.stenosis_percent, next_one.status) == (ending, percent, Status.NOT_FOUND)
    assert beyond in next_one.reason


@pytest.mark.parametrize(("votes", "percent"), [((0, 0, 0), 0), ((0.6, 0.6, 0.6), 60), ((0.97, 0.8, 0.8), 100)])
def test_graders_that_agree_give_their_grade(votes, percent):
    finding = verdict(votes=votes).finding
    assert (finding.status, finding.stenosis_percent, finding.reason) == (Status.GRADED, percent, "")


def test_every_lesion_has_its_place_plaque_and_sizes_that_agree_with_its_grade():
    two = {"stenosis": hump(30, 0.6) + hump(85, 0.3, 12), "soft": hump(30, 1) + hump(85, 1, 16), "calcium": hump(32, 1)}
    worst, lesser = (each.lesion for each in verdict(votes=(0.6, 0.6, 0.6), reference_mm=WIDE, **two).graded)
    assert (worst.position_mm[0], lesser.position_mm[0]) == pytest.approx((30 * MPR_MM, 85 * MPR_MM))
    assert (worst.plaque, lesser.plaque, lesser.stenosis_percent) == (Plaque.MIXED, Plaque.NON_CALCIFIED, 31)
    assert (worst.length_mm, lesser.length_mm) == pytest.approx((5, 10), abs=0.5)
    assert (worst.minimal_diameter_mm, worst.minimal_area_mm2) == pytest.approx((1.2, 1.13), abs=0.01)
    assert worst.likely_percent[0] < 60 < worst.likely_percent[1]
    assert lesser.obstruction_probability < 0.1 < 0.9 < worst.obstruction_probability


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.tuples(*[st.floats(0, 1)] * 3), st.floats(0, 0.29), st.floats(0, 1))
def test_a_finding_never_contradicts_its_lesions_and_a_measured_obstruction_never_looks_normal(votes, doubt, plaque):
    result = verdict(votes=votes, doubt=hump(30, doubt), soft=hump(30, plaque, 12))
    lesions, percent = [each.lesion for each in result.graded], result.finding.stenosis_percent
    assert (percent or 0) == max((lesion.stenosis_percent for lesion in lesions), default=0)
    assert all(x.likely_percent[0] <= x.stenosis_percent <= x.likely_percent[1] for x in lesions)
    assert votes[0] < 0.5 or percent is None or percent >= 50


@pytest.mark.parametrize("votes", [(0.55, 0.2, 0.2), (0.38, 0.6, 0.6)])
def test_disagreement_is_flagged_and_never_lowers_an_obstruction(votes):
    finding = verdict(votes=votes).finding
    assert finding.stenosis_percent >= 50 and "disagree" in finding.reason


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"unreadable": hump(80, 1, 20)}, "blurred"),
        ({"unreadable": hump(60, 0.8, 60)}, "blurred"),
        ({"unfinished": [Segment.P_LAD]}, "lost before its end"),
        ({"bridged": [Segment.P_LAD]}, "not seen all the way"),
        ({"scan": Grid.axial(np.full(3, -50.0), np.full(3, 30.0), 1.0)}, "out of the scan"),
        ({"votes": (0.6, 0.3, 0.5), "doubt": hump(30, 0.25)}, "could be an artefact"),
        ({"votes": (0.52, 0.1, 0.1)}, "could be an artefact"),
        ({"votes": (0.35, 0.3, 0.3), "unreadable": hump(30, 0.7), "doubt": hump(30, 0.2)}, "could be 50 % or more"),
        ({"votes": (0.9, 0.95, 0.9), "unreadable": hump(30, 0.72, 40)}, "could be an artefact"),
        ({"votes": (0.02, 0.7, 0.7)}, "could be an artefact"),
        ({"votes": (0.6, 0.3, 0.5), "unreadable": hump(30, 0.7)}, "could be an artefact"),
        ({"votes": (0.8, 0.8, 0.8), "unreadable": hump(30, 1, 2)}, "could be an artefact"),
        ({"votes": (0.8, 0.8, 0.8), "unreadable": (POINTS > 50) * 1.0}, "blurred"),
    ],
)
def test_what_cannot_be_read_is_non_diagnostic(case, reason):
    result = verdict(**case)
    assert (result.finding.status, result.graded) == (Status.NON_DIAGNOSTIC, ())
    assert reason in result.finding.reason


def test_a_grade_just_short_of_obstruction_is_flagged():
    finding = verdict(votes=(0.45, 0.45, 0.45), doubt=hump(30, 0.1)).finding
    assert (finding.stenosis_percent, finding.reason) == (45, "may be 50 % or more")


def test_a_segment_that_is_degraded_but_readable_is_graded_and_flagged():
    finding = verdict(unreadable=hump(80, 0.7, 20)).finding
    assert (finding.stenosis_percent, finding.reason) == (0, "image quality is limited")


def test_a_clear_obstruction_stands_beside_a_blurred_stretch():
    result = verdict(votes=(0.8, 0.8, 0.8), unreadable=hump(90, 1, 20))
    assert (result.finding.stenosis_percent, result.partly_read) == (80, True)


def test_only_a_side_branch_can_be_too_small():
    thin = np.full(200, 1.3)
    assert verdict(Segment.D1, reference_mm=thin).finding.status is Status.TOO_SMALL
    assert verdict(Segment.M_LAD, reference_mm=thin).finding.status is Status.GRADED


def test_with_no_tree_nothing_is_absent():
    assert {each.finding.status for each in decide([], [], NOTHING_TRACED, Calibration())} == {Status.NOT_FOUND}
