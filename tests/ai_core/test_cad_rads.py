import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ai_core.findings.analysis import CadRads, SegmentFinding, Status
from ai_core.findings.cad_rads import assess, plaque_grade, with_calcium, with_unread
from ai_core.findings.management import advise
from ai_core.findings.segments import Dominance, main_segments
from ai_core.findings.segments import Segment as S

ORDER = ["0", "1", "2", "3", "4A", "4B", "5"]
percents = st.dictionaries(st.sampled_from(S), st.integers(0, 100))
quick = settings(derandomize=True, deadline=None, database=None)


def findings(changes):
    """All segments graded at 0 %, but for the given percentages and statuses."""
    values = {segment: changes.get(segment, 0) for segment in S}
    return [
        SegmentFinding(segment, value, np.empty((0, 3)))
        if isinstance(value, Status)
        else SegmentFinding(segment, Status.GRADED, np.empty((0, 3)), value)
        for segment, value in values.items()
    ]


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({}, "0"),
        ({S.P_LAD: 1}, "1/P1"),
        ({S.P_LAD: 24}, "1/P1"),
        ({S.P_LAD: 25}, "2/P1"),
        ({S.P_LAD: 49, S.LM: 49, S.D1: 5}, "2/P2"),
        ({S.P_LAD: 50}, "3/P1"),
        ({S.P_LAD: 69}, "3/P1"),
        ({S.P_LAD: 70, S.D1: 99, S.M_RCA: 80}, "4A/P2"),
        ({S.D1: 70, S.OM1: 70, S.R_PDA: 70}, "4B/P2"),
        ({S.LM: 50}, "4B/P1"),
        ({S.LM: 60, S.M_RCA: 100}, "5/P1"),
        (dict.fromkeys(list(S)[:5], 10), "1/P3"),
        (dict.fromkeys(list(S)[:8], 10), "1/P4"),
        ({S.M_RCA: Status.NOT_FOUND}, "N"),
        ({S.P_LCX: Status.TOO_SMALL}, "N"),
        ({S.D1: Status.NON_DIAGNOSTIC, S.P_LAD: 30}, "N/P1"),
        ({S.M_RCA: Status.NON_DIAGNOSTIC, S.P_LAD: 55}, "3/P1/N"),
        ({S.LM: Status.ABSENT, S.D2: Status.ABSENT, S.D1: Status.TOO_SMALL}, "0"),
    ],
)
def test_the_table(changes, text):
    assert assess(findings(changes), Dominance.RIGHT).text == f"CAD-RADS {text}"


def test_left_dominance_needs_the_whole_lcx_but_not_the_whole_rca():
    short_rca = findings({S.M_RCA: Status.TOO_SMALL, S.D_RCA: Status.ABSENT})
    assert [assess(short_rca, d).category for d in (Dominance.LEFT, Dominance.RIGHT, None)] == ["0", "N", "N"]
    assert assess(findings({S.D_LCX: Status.NOT_FOUND}), Dominance.LEFT).category == "N"


def test_a_partly_read_obstruction_keeps_its_category_and_gains_n():
    assert assess(findings({S.P_LAD: 80}), Dominance.RIGHT, [S.P_LAD]).text == "CAD-RADS 4A/P1/N"


def test_a_missing_finding_is_refused():
    with pytest.raises(ValueError, match="18 segments"):
        assess(findings({})[1:], Dominance.RIGHT)


@quick
@given(percents, st.sampled_from([None, *Dominance]), st.data())
def test_an_unread_main_segment_never_looks_normal(changes, dominance, data):
    segment = data.draw(st.sampled_from(sorted(main_segments(dominance))))
    status = data.draw(st.sampled_from([Status.NON_DIAGNOSTIC, Status.NOT_FOUND, Status.TOO_SMALL]))
    result = assess(findings(changes | {segment: status}), dominance)
    assert result.category not in "012" and "N" in (result.category, *result.modifiers)


@quick
@given(percents, st.sampled_from(S), st.integers(0, 100))
def test_more_stenosis_never_lowers_the_category(changes, segment, percent):
    worse = changes | {segment: max(percent, changes.get(segment, 0))}
    before, after = (ORDER.index(assess(findings(c), Dominance.RIGHT).category) for c in (changes, worse))
    assert after >= before


@pytest.mark.parametrize(
    ("involved", "agatston", "grade"),
    [
        *[(0, 0, None), (0, 1, 1), (0, 100, 1), (0, 101, 2), (0, 300, 2), (0, 301, 3), (0, 999, 3), (0, 1000, 4)],
        *[(2, 0, 1), (3, 0, 2), (4, 0, 2), (5, 0, 3), (7, 0, 3), (8, 0, 4), (8, 50, 4), (1, 400, 3)],
    ],
)
def test_the_plaque_grade_is_the_higher_of_the_two_methods(involved, agatston, grade):
    assert plaque_grade(involved, agatston) == grade


@pytest.mark.parametrize(
    ("changes", "flags", "text"),
    [
        ({S.P_LAD: 55}, {"high_risk": True, "stent": True}, "3/P1/HRP/S"),
        ({S.P_LAD: 55, S.D1: Status.NON_DIAGNOSTIC}, {"high_risk": True, "stent": True}, "3/P1/N/HRP/S"),
        ({S.P_LAD: 30, S.M_RCA: Status.NON_DIAGNOSTIC}, {"stent": True}, "N/P1/S"),
        ({S.P_LAD: 100}, {"graft": True}, "N/P1/G"),
        ({}, {"graft": True}, "N/G"),
    ],
)
def test_modifiers(changes, flags, text):
    assert assess(findings(changes), Dominance.RIGHT, **flags).text == f"CAD-RADS {text}"


@pytest.mark.parametrize(("before", "agatston", "text"), [("0", 0, "0"), ("0", 3, "1/P1"), ("N", 420, "N/P3")])
def test_calcium_rules_out_category_0_but_never_lifts_n(before, agatston, text):
    assert with_calcium(CadRads(before), agatston).text == f"CAD-RADS {text}"


@quick
@given(
    st.dictionaries(st.sampled_from(S), st.integers(0, 100) | st.just(Status.NON_DIAGNOSTIC)),
    st.fixed_dictionaries(dict.fromkeys(("high_risk", "stent", "graft"), st.booleans())),
    st.integers(0, 3000),
)
def test_the_string_is_always_well_formed_and_its_steps_commute(changes, flags, agatston):
    plain = assess(findings(changes), Dominance.RIGHT, **flags)
    result = with_calcium(plain, agatston)
    assert re.fullmatch(r"CAD-RADS (0|[12]/P[1-4]|N(/P[1-4])?|([35]|4[AB])/P[1-4](/N)?)(/HRP)?(/S)?(/G)?", result.text)
    assert (result.plaque_grade or 0) >= (plain.plaque_grade or 0) and result.has_n == plain.has_n
    assert with_unread(result) == with_calcium(with_unread(plain), agatston) == with_unread(with_unread(result))
    assert advise(result)
