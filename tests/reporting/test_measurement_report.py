from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import CadRads
from ai_core.geometry.volume import Grid
from reporting import build_results
from tests.reporting import cases
from tests.reporting.sources import RUN, classic, enhanced, named, reread, values
from tests.support.analyses import BUILDERS, GRID

CATEGORY, STENOSIS_MODIFIER, MODIFIER = "130720", "130722", "130721"
GROUP, TRACKING_NAME, TRACKING_UID, REGION, EVALUATIONS = "125007", "112039", "112040", "111030", "C0034375"
STENOSIS, SITE, FINDING, MORPHOLOGY, COMMENT = "408715008", "363698007", "121071", "116676008", "121106"


def report_of(name, kind="classic"):
    return reread(cases.results(name, kind).objects[0])


def groups(report):
    return {values(group, TRACKING_NAME)[0]: group for group in named(report, GROUP)}


def box_of(group):
    """The referenced image and the box's centre as (column, row)."""
    (region,) = named(group, REGION)
    corners = np.reshape(region.GraphicData, (-1, 2))
    assert region.GraphicType == "POLYLINE"
    assert (corners[0] == corners[-1]).all()
    return region.ContentSequence[0].ReferencedSOPSequence[0], corners[:4].mean(axis=0)


@pytest.mark.parametrize(
    ("cad_rads", "category", "stenosis_modifier", "modifiers", "plaque"),
    [
        (CadRads("0"), "130723", [], [], []),
        (CadRads("1", 1), "130724", [], [], ["P1"]),
        (CadRads("2", 2), "130725", [], [], ["P2"]),
        (CadRads("3", 3, ("N", "HRP", "S")), "130726", [], ["130732", "HRP", "130733"], ["P3"]),
        (CadRads("4A", 2), "130727", ["130728"], [], ["P2"]),
        (CadRads("4B", 4), "130727", ["130729"], [], ["P4"]),
        (CadRads("5", 1), "130730", [], [], ["P1"]),
        (CadRads("N", None, ("G",)), "130731", [], ["130734"], []),
    ],
)
def test_category_is_coded_and_spelled_out(cad_rads, category, stenosis_modifier, modifiers, plaque):
    analysis = replace(cases.analysis("no_tree"), cad_rads=cad_rads)
    (evaluations,) = named(reread(build_results(analysis, cases.headers(), RUN).objects[0]), EVALUATIONS)
    assert values(evaluations, CATEGORY) == [category]
    assert values(evaluations, STENOSIS_MODIFIER) == stenosis_modifier
    assert values(evaluations, MODIFIER) == modifiers
    assert values(evaluations, "PLAQUEGRADE") == plaque
    assert values(evaluations, "CADRADS") == [cad_rads.text]


def test_category_0_does_not_claim_absence_of_disease():
    (category,) = named(report_of("normal"), CATEGORY)
    assert category.ConceptCodeSequence[0].CodeMeaning == "0 - no plaque or stenosis detected by the algorithm"


@pytest.mark.parametrize("name", BUILDERS)
def test_each_segment_is_a_group_if_traced_and_in_the_root_container_if_not(name):
    report = report_of(name)
    by_name = groups(report)
    untraced = {int(values(item, "SCCTSEGMENT")[0]): item for item in named(named(report, EVALUATIONS)[0], "STATUS")}
    for finding in cases.analysis(name).segments:
        group = by_name.get(f"Segment {finding.segment:d} {finding.segment.label}")
        assert (group is not None) == bool(len(finding.centerline_mm)) == (finding.segment not in untraced)
        item = group or untraced[finding.segment]
        graded = finding.stenosis_percent is not None
        assert values(item, STENOSIS) == ([finding.stenosis_percent] if graded else [])
        assert (values(item, "STATUS") == ["GRADED"]) == graded
        assert graded or finding.reason in values(item, COMMENT)[0]
        assert len(values(item, SITE)) == 1


@pytest.mark.parametrize("name", BUILDERS)
def test_every_group_has_a_box_and_its_own_tracking_uid(name):
    by_name = groups(report_of(name))
    source_uids = {source.SOPInstanceUID for source in cases.headers()}
    assert "Summary" in by_name
    assert all(box_of(group)[0].ReferencedSOPInstanceUID in source_uids for group in by_name.values())
    assert len({values(group, TRACKING_UID)[0] for group in by_name.values()}) == len(by_name)


def test_lesions_carry_site_kind_and_plaque():
    worst = groups(report_of("diseased"))["Lesion 1"]
    assert [values(worst, code) for code in (STENOSIS, SITE, FINDING, MORPHOLOGY)] == [
        [74],
        ["68787002"],
        ["415582006"],
        ["26242008"],
    ]
    assert values(groups(report_of("occluded"))["Lesion 1"], FINDING) == ["26036001"]


def test_a_lesion_has_its_length_lumen_reference_and_probability():
    codes = "408716009", "397413000", "397415007", "REFDIAMETER", "POBSTRUCTION"
    narrowed, occluded = (groups(report_of(name))["Lesion 1"] for name in ("diseased", "occluded"))
    assert [values(narrowed, code) for code in codes] == [[9], [0.8], [0.5], [3], [0.9]]
    assert [values(occluded, code) for code in codes[:3]] == [[], [0], [0]]


def test_summary_of_category_n_has_no_reassuring_number():
    assert values(groups(report_of("diseased"))["Summary"], "WORSTSTENOSIS") == [74]
    summary = groups(report_of("partial_tree"))["Summary"]
    assert values(summary, "WORSTSTENOSIS") == values(summary, "DIRECTSCORE") == []
    assert values(summary, "NUNREAD") == [5]


def oblique_grid():
    """Rotated, with falling slice positions, a shear and oblong pixels, and large enough to hold the tree."""
    shape, affine = (75, 200, 260), np.eye(4)
    steps = np.array([[0, 0.3, -2.0], [0, 0.9, 0], [0.7, 0, 0]]).T
    affine[:3, :3] = Rotation.from_euler("xz", [15, 25], degrees=True).as_matrix() @ steps
    affine[:3, 3] = np.mean(GRID.bounds_mm, axis=0) - affine[:3, :3] @ shape / 2
    return Grid(shape, affine)


@pytest.mark.parametrize("grid", [GRID, oblique_grid()], ids=["axial", "oblique"])
@pytest.mark.parametrize("make", [classic, enhanced])
def test_box_is_centred_on_the_lesion_in_the_right_slice(grid, make):
    analysis, sources = cases.analysis("diseased"), make(grid)
    by_name = groups(reread(build_results(analysis, sources[::-1], RUN).objects[0]))
    for number, lesion in enumerate(analysis.lesions, 1):
        index = round(grid.to_index(lesion.position_mm)[0])
        for name in (f"Lesion {number}", f"Segment {lesion.segment:d} {lesion.segment.label}"):
            image, (column, row) = box_of(by_name[name])
            assert image.ReferencedSOPInstanceUID == sources[index if make is classic else 0].SOPInstanceUID
            assert image.get("ReferencedFrameNumber") == (None if make is classic else index + 1)
            offset = grid.to_lps([index, row - 0.5, column - 0.5]) - lesion.position_mm
            assert offset @ grid.affine[:3, 1:3] == pytest.approx([0, 0], abs=0.02)


def test_boxes_go_on_the_frames_of_the_analysed_phase():
    (source,), count = enhanced(phases=2), GRID.shape[0]
    second = range(count + 1, 2 * count + 1)
    results = build_results(cases.analysis("diseased"), [source], RUN, frames={source.SOPInstanceUID: second})
    assert all(box_of(group)[0].ReferencedFrameNumber in second for group in groups(results.objects[0]).values())


def test_boxes_stay_on_an_image_that_the_tree_leaves():
    small = Grid.axial(np.array([0, -20, -120]), np.array([20, 0, -110]), 1)
    report = build_results(cases.analysis("diseased"), classic(small), RUN).objects[0]
    corners = np.concatenate([region.GraphicData for region in named(report, REGION)])
    assert 0 <= corners.min() < corners.max() <= 21


def test_missing_geometry_is_refused_by_name():
    with pytest.raises(UnsuitableInput, match="PixelSpacing"):
        build_results(cases.analysis("normal"), classic(cases.COARSE, PixelSpacing=None), RUN)


def test_highdicom_parses_the_groups():
    content = hd.sr.ComprehensiveSR.from_dataset(report_of("diseased")).content
    assert len(content.get_planar_roi_measurement_groups()) == 3 + 12 + 1


def test_observer_and_algorithm_agree_with_the_equipment():
    report = report_of("normal")
    (ours,) = [item for item in report.ContributingEquipmentSequence if item.Manufacturer == "ccta-node"]
    assert ours.PurposeOfReferenceCodeSequence[0].CodeValue == "109102"
    assert values(report, "121012") == [ours.DeviceUID] == [report.DeviceUID]
    assert values(report, "111001") == values(report, "121015") == [ours.ManufacturerModelName]
    assert values(report, "111003") == ["\\".join(ours.SoftwareVersions)]
    assert values(report, "121058") == ["25045-6"]
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
