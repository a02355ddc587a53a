"""What the wall network's reading does to a finding, on the straight vessel of `test_decision`."""

import numpy as np
import pytest

from ai_core.findings.analysis import Status
from ai_core.findings.plaque import Feature
from ai_core.geometry.mpr import MPR_MM
from tests.ai_core.test_decision import POINTS, WIDE, hump, verdict

STENT = ((POINTS > 10) & (POINTS < 60)) * 0.999
MIXED = {"votes": (0.4, 0.4, 0.4), "calcium": hump(32, 1, 3)}


def stented(wall=(), **profiles):
    return verdict(**{"reference_mm": WIDE, **profiles}, wall={"stent": STENT, **dict(wall)})


def test_an_open_stent_is_graded_and_counts_as_disease_though_its_struts_look_like_a_narrowing():
    finding = stented(votes=(0.35, 0.3, 0.3), wall={"calcified_mm2": 9 * STENT}).finding
    assert (finding.stenosis_percent, finding.involved, finding.plaque.total_mm3) == (0, True, 0)


def test_a_narrowing_in_a_readable_stent_is_a_lesion():
    result = stented({"stent_stenosis": hump(30, 0.72)})
    (lesion,) = (each.lesion for each in result.graded)
    assert (result.finding.stenosis_percent, lesion.in_stent, lesion.features) == (72, True, ())
    assert result.finding.grading.obstruction_probability > 0.9


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"reference_mm": np.full(200, 2.2)}, "too narrow"),
        ({"wall": {"stent_doubt": hump(30, 0.2)}}, "cannot be read"),
        ({"wall": {"stent_doubt": hump(30, 0.2), "stent_stenosis": hump(30, 0.8)}}, "may be obstructed"),
        ({"wall": {"stent_doubt": hump(30, 0.1), "stent_stenosis": hump(30, 0.42)}}, "may be obstructed"),
        ({"unreadable": hump(30, 0.9, 3)}, "cannot be read"),
        ({"votes": (0.7, 0.7, 0.7)}, "50 % or more"),  # calcium taken for a stent must not hide its stenosis
    ],
)
def test_a_stent_that_cannot_be_read_never_gets_a_number(case, reason):
    finding = stented(**case).finding
    assert (finding.status, finding.involved) == (Status.NON_DIAGNOSTIC, True) and reason in finding.reason


def test_a_short_ring_of_calcium_is_no_stent():
    ring = (np.abs(POINTS - 30) < 6) * 0.999
    assert not verdict(votes=(0.4, 0.4, 0.4), wall={"stent": ring}).graded[0].lesion.in_stent


@pytest.mark.parametrize(
    ("wall", "features"),
    [
        ({"remodelling": np.full(200, 1.1)}, ()),
        ({"remodelling": np.full(200, 1.3)}, (Feature.POSITIVE_REMODELLING,)),
        ({"low_attenuation": hump(30, 1), "spotty": hump(32, 1)}, (Feature.LOW_ATTENUATION, Feature.SPOTTY_CALCIUM)),
        ({"low_attenuation": hump(30, 1), "spotty": hump(100, 1)}, (Feature.LOW_ATTENUATION,)),
    ],
)
def test_two_features_in_one_plaque_make_it_high_risk(wall, features):
    lesion = verdict(**MIXED, wall=wall).graded[0].lesion
    assert (lesion.features, lesion.high_risk) == (features, len(features) > 1)


def test_a_degraded_image_shows_no_features():
    wall = {"low_attenuation": hump(30, 1), "spotty": hump(32, 1)}
    assert verdict(**MIXED, unreadable=hump(30, 0.6), wall=wall).graded[0].lesion.features == ()


def test_plaque_is_measured_only_at_reported_lesions():
    wall = {"non_calcified_mm2": hump(30, 4) + hump(100, 1)}
    assert verdict(wall=wall).finding.plaque.total_mm3 == 0
    assert verdict(**MIXED, wall=wall).finding.plaque.total_mm3 == pytest.approx(hump(30, 4).sum() * MPR_MM, rel=0.01)


def test_plain_calcium_counts_as_involvement_in_a_blurred_segment():
    blurred = {"unreadable": np.ones(200), "calcium": hump(30, 1, 20)}
    assert not verdict(**blurred).finding.involved
    assert verdict(**blurred, wall={"calcified_mm2": hump(30, 5)}).finding.involved
