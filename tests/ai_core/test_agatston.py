"""Agatston's rule, and the slices that it is applied to."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ai_core.calcium.agatston import agatston_map
from ai_core.calcium.slices import standard_slices
from ai_core.errors import UnsuitableInput
from ai_core.geometry.volume import Grid, Volume


def scan(values, spacing_mm=3.0):
    return Volume(values, Grid.axial(np.zeros(3), np.ones(3), (spacing_mm, 0.5, 0.5)).affine)


def deposit(peak_hu, side=4, slices=slice(3, 4), count=12):
    values = np.zeros((count, 16, 20), np.int16)
    values[slices, 2 : 2 + side, 2 : 2 + side] = min(peak_hu, 135)
    values[slices, 2, 2] = peak_hu
    return values


@pytest.mark.parametrize(
    ("peak_hu", "weight"), [(129, 0), (130, 1), (199, 1), (200, 2), (299, 2), (300, 3), (399, 3), (400, 4), (2000, 4)]
)
def test_an_area_counts_by_its_peak(peak_hu, weight):
    assert agatston_map(scan(deposit(peak_hu))).sum() == pytest.approx(4 * weight)


def test_under_a_square_millimetre_does_not_count():
    values = deposit(500, side=2)
    assert agatston_map(scan(values)).sum() == pytest.approx(4)
    values[3, 3, 3] = 0
    assert agatston_map(scan(values)).sum() == 0


def test_each_slice_has_its_own_peak():
    assert agatston_map(scan(deposit(450) + deposit(150, slices=slice(4, 5)))).sum() == pytest.approx(4 * 4 + 4)


@pytest.mark.parametrize(("thickness_mm", "spacing_mm"), [(3, 3), (3, 1.5), (1, 1), (1.5, 1.5), (0.5, 0.5)])
def test_thin_or_overlapping_slices_give_the_score_of_standard_ones(thickness_mm, spacing_mm):
    per_slab = round(3 / spacing_mm)
    values = deposit(250, slices=slice(per_slab, 3 * per_slab), count=4 * per_slab)
    slices = standard_slices(scan(values, spacing_mm), thickness_mm)
    assert agatston_map(slices).sum() == pytest.approx(2 * 4 * 2)
    assert slices.grid.to_lps(np.argwhere(slices.values > 0)).mean(axis=0)[2] == pytest.approx(6 - spacing_mm / 2)


@pytest.mark.parametrize(("thickness_mm", "spacing_mm"), [(5, 5), (1, 3)])
def test_thick_or_sparse_slices_are_refused(thickness_mm, spacing_mm):
    with pytest.raises(UnsuitableInput, match="at most 3 mm, and no space between"):
        standard_slices(scan(deposit(300), spacing_mm), thickness_mm)


@settings(derandomize=True, deadline=None, database=None)
@given(st.tuples(*[st.booleans()] * 4))
def test_however_the_patient_lay_the_slices_come_out_upright(turns):
    upright = scan(deposit(300))
    values, affine = upright.values, upright.affine.copy()
    for axis in np.flatnonzero(turns[:3]):
        affine[:, 3] += affine[:, axis] * (values.shape[axis] - 1)
        values, affine[:, axis] = np.flip(values, axis), -affine[:, axis]
    if turns[3]:
        values, affine = values.swapaxes(1, 2), affine[:, [0, 2, 1, 3]]
    again = standard_slices(Volume(values, affine), 3)
    np.testing.assert_array_equal(again.values, upright.values)
    np.testing.assert_allclose(again.affine, upright.affine)
