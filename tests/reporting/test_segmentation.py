from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from scipy.ndimage import label
from scipy.spatial import KDTree

from ai_core.findings.segments import Segment
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid
from reporting.dicom.header import Header
from reporting.dicom.planes import SourcePlanes
from reporting.dicom.segmentation import segmentation
from tests.reporting import cases
from tests.reporting.sources import FRAME_UID, RUN, classic, enhanced, oblique_grid, reread
from tests.support.analyses import GRID, MODEL


def segmented(name, sources=None, frames=None):
    sources = sources or cases.headers()
    made = segmentation(cases.analysis(name), SourcePlanes(sources, frames or {}), Header(sources[0], RUN, MODEL))
    return made and reread(made)


def masks(result, sources, grid=GRID):
    """By SCCT number, placed on the source stack by each frame's reference alone."""
    slices = [
        (source.SOPInstanceUID, frame)
        for source in sources
        for frame in (range(1, source.NumberOfFrames + 1) if "NumberOfFrames" in source else [None])
    ]
    numbers = {each.SegmentNumber: int(each.SegmentLabel.split()[0]) for each in result.SegmentSequence}
    found = {number: np.zeros(grid.shape, bool) for number in numbers.values()}
    for frame, pixels in zip(result.PerFrameFunctionalGroupsSequence, result.pixel_array, strict=True):
        (image,) = frame.DerivationImageSequence[0].SourceImageSequence
        index = slices.index((image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber"))) % grid.shape[0]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(
            grid.to_lps([index, 0, 0]), abs=1e-3
        )
        found[numbers[frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber]][index] = pixels
    return found


def pieces(mask):
    return label(mask, np.ones((3, 3, 3)))[1]


@pytest.mark.parametrize("grid", [GRID, oblique_grid()], ids=["axial", "oblique"])
@pytest.mark.parametrize("make", [classic, enhanced])
def test_each_segment_lies_along_its_centerline_with_the_measured_volume(grid, make):
    sources, analysis = make(grid), cases.analysis("normal")
    found = masks(segmented("normal", sources), sources, grid)
    assert list(found) == [finding.segment for finding in analysis.segments if len(finding.centerline_mm)]
    for reading in analysis.readings:
        for span in reading.vessel.spans:
            voxels_mm = grid.to_lps(np.argwhere(found[span.segment]))
            diameters_mm = reading.lumen_diameter_mm[span.points]
            distances_mm = KDTree(reading.vessel.centerline_mm[span.points]).query(voxels_mm)[0]
            assert distances_mm.max() < diameters_mm.max() / 2 + 0.1
            volume_mm3 = len(voxels_mm) * abs(np.linalg.det(grid.affine))
            assert volume_mm3 == pytest.approx((np.pi / 4 * diameters_mm**2).sum() * MPR_MM, rel=0.25)


def test_a_stenosis_is_narrow_but_open_and_an_occlusion_is_closed():
    def near_worst_lesion(name, segment):
        mask = masks(segmented(name), cases.headers())[segment]
        offsets_mm = GRID.to_lps(np.argwhere(mask)) - cases.analysis("treated").lesions[0].position_mm
        return pieces(mask), (np.linalg.norm(offsets_mm, axis=1) < 1.6).sum()

    (_, healthy), (parts, narrowed) = (near_worst_lesion(name, Segment.P_LAD) for name in ("normal", "treated"))
    assert parts == 1
    assert 0 < narrowed < healthy / 5
    assert pieces(masks(segmented("occluded"), cases.headers())[Segment.M_RCA]) == 2


def test_an_ungraded_segment_is_a_grey_centerline_and_says_so():
    result = segmented("partial_tree")
    described = {each.SegmentLabel: each for each in result.SegmentSequence}
    graded, blurred = described["6 pLAD 0%"], described["7 mLAD non-diagnostic, centerline only"]
    kinds = [each.SegmentedPropertyTypeCodeSequence[0].CodeMeaning for each in (graded, blurred)]
    assert kinds == ["Lumen of artery", "Centerline"]
    assert graded.AnatomicRegionSequence[0].CodeValue == "68787002"
    assert np.ptp(hd.color.CIELabColor.from_dicom_value(blurred.RecommendedDisplayCIELabValue).to_rgb()) <= 1
    on_course = np.rint(GRID.to_index(cases.analysis("partial_tree").segments[Segment.M_LAD - 1].centerline_mm))
    assert set(map(tuple, np.argwhere(masks(result, cases.headers())[Segment.M_LAD]))) <= set(map(tuple, on_course))


def test_frames_refer_to_the_analysed_phase_and_highdicom_finds_them_by_it():
    (source,), count = enhanced(phases=2), GRID.shape[0]
    second = range(count + 1, 2 * count + 1)
    result = segmented("diseased", [source], {source.SOPInstanceUID: second})
    assert result.FrameOfReferenceUID == FRAME_UID
    (listed,) = result.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    assert (listed.ReferencedSOPClassUID, listed.ReferencedSOPInstanceUID) == (
        source.SOPClassUID,
        source.SOPInstanceUID,
    )
    pixels = hd.seg.Segmentation.from_dataset(result).get_pixels_by_source_frame(
        source.SOPInstanceUID, list(second), combine_segments=True, assert_missing_frames_are_empty=True
    )
    assert np.array_equal(pixels > 0, np.any(list(masks(segmented("diseased"), cases.headers()).values()), axis=0))


def test_a_stack_in_two_enhanced_instances_gives_the_same_masks():
    lower = replace(GRID, shape=(40, *GRID.shape[1:]))
    upper = Grid.axial(GRID.to_lps([40, 0, 0]), GRID.bounds_mm[1], tuple(GRID.spacing_mm))
    halves = enhanced(lower) + enhanced(upper)
    split, whole = masks(segmented("diseased", halves), halves), masks(segmented("diseased"), cases.headers())
    assert all(np.array_equal(split[number], mask) for number, mask in whole.items())


def test_nothing_traced_means_no_segmentation():
    assert [each.Modality for each in cases.all_results("no_tree").objects if each.Modality not in ("SR", "OT")] == [
        "DOC"
    ]
