from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest

from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import CadRads
from ai_core.geometry.volume import Grid
from reporting import build_results
from tests.reporting import cases
from tests.reporting.sources import RUN, classic, enhanced, named, oblique_grid, reread, values
from tests.support.analyses import BUILDERS, GRID

CATEGORY, STENOSIS_MODIFIER, MODIFIER = "130720", "130722", "130721"
GROUP, TRACKING_NAME, TRACKING_UID, REGION, EVALUATIONS = "125007", "112039", "112040", "111030", "C0034375"
STENOSIS, SITE, FINDING, MORPHOLOGY, COMMENT = "408715008", "363698007", "121071", "116676008", "121106"
CALCIUM_SCORE = "450360000"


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
    source_uids = {source.SOPInstanceUID for source in cases.headers() + cases.calcium_headers()}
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
    assert [values(narrowed, code) for code in codes] == [[9], [0.78], [0.48], [3], [0.9]]
    assert [values(occluded, code) for code in codes[:3]] == [[], [0], [0]]


def test_under_n_the_first_group_says_so_and_no_group_has_a_score_for_the_patient():
    assert values(groups(report_of("diseased"))["Summary"], "WORSTSTENOSIS") == [74]
    no_calcium = replace(cases.analysis("calcified").calcium, deposits=())
    analysis = replace(cases.analysis("partial_tree"), calcium=no_calcium, readings=())
    report = build_results(analysis, cases.headers(), RUN, calcium_sources=cases.calcium_headers()).objects[0]
    first = named(report, GROUP)[0]
    numbers = [item.ConceptNameCodeSequence[0].CodeMeaning for item in first.ContentSequence if item.ValueType == "NUM"]
    assert numbers == ["CAD-RADS N, NOT DIAGNOSTIC. Segments unread", "Segments graded"]
    assert values(first, "NUNREAD") == [5]
    assert (values(report, "SIS"), values(report, CALCIUM_SCORE)) == ([0], [0] * 5)
    assert not [group for group in named(report, GROUP) if named(group, "SIS") + named(group, CALCIUM_SCORE)]


@pytest.mark.parametrize("kind", ["classic", "enhanced"])
def test_calcium_has_its_method_and_volume_and_a_box_per_artery_on_its_own_series(kind):
    report, unenhanced = report_of("calcified", kind), cases.calcium_headers(kind)
    by_name = groups(report)
    (total,) = named(by_name["Summary"], CALCIUM_SCORE)
    assert (values(by_name["Summary"], CALCIUM_SCORE), values(total, "370129005")) == ([412], ["112055"])
    assert values(by_name["Summary"], "122660") == [329]
    assert [values(each, SITE) for each in named(named(report, "UNBOXED")[0], CALCIUM_SCORE)] == [
        ["3227004"],
        ["13647002"],
    ]
    for deposit in cases.analysis("calcified").calcium.deposits:
        image, centre = box_of(by_name[f"Calcium {deposit.artery}"])
        index = cases.CALCIUM_GRID.to_index(deposit.position_mm)
        assert image.ReferencedSOPInstanceUID == unenhanced[round(index[0]) if kind == "classic" else 0].SOPInstanceUID
        assert image.get("ReferencedFrameNumber") == (None if kind == "classic" else round(index[0]) + 1)
        assert centre == pytest.approx(index[:0:-1] + 0.5, abs=0.01)


@pytest.mark.parametrize("name", ["calcified", "treated"])
def test_the_calcium_series_is_evidence_only_if_it_was_scored(name):
    scored = [cases.calcium_headers()] * (name == "calcified")
    for report in cases.results(name).objects[:2]:
        listed = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        assert [(each.SeriesInstanceUID, len(each.ReferencedSOPSequence)) for each in listed] == [
            (series[0].SeriesInstanceUID, len(series)) for series in (cases.headers(), *scored)
        ]


def test_high_risk_plaque_stents_grafts_and_quality_have_standard_codes():
    report = report_of("calcified")
    risky = groups(report)["Lesion 1"]
    assert [values(risky, code) for code in (MORPHOLOGY, "122345")] == [["26242008", "122389"], [1.25]]
    assert values(groups(report)["Summary"], "122376") == [207]
    assert values(report, "122739") == ["122741"]
    assert "napkin" in values(report, "373121007")[0]
    by_name = groups(report_of("treated"))
    assert [values(by_name["Stent 1"], code) for code in (FINDING, SITE, "408706001")] == [
        ["65818007"],
        ["91083009"],
        [3.6],
    ]
    assert values(by_name["Graft 1"], FINDING) == ["264293000"]


def test_what_is_not_graded_says_so_in_a_number_that_viewers_show():
    ungraded = [name for name, group in groups(report_of("treated")).items() if values(group, "LUNGRADED")]
    assert ungraded == ["Stent 2", "Graft 1", "Segment 7 mLAD"]


@pytest.mark.parametrize("grid", [GRID, oblique_grid()], ids=["axial", "oblique"])
@pytest.mark.parametrize("make", [classic, enhanced])
def test_box_is_centred_on_the_lesion_in_the_right_slice(grid, make):
    analysis, sources = cases.analysis("diseased"), make(grid)
    by_name = groups(reread(build_results(analysis, sources[::-1], RUN).objects[0]))
    for number, lesion in enumerate(analysis.lesions, 1):
        index = round(grid.to_index(lesion.position_mm)[0])
        image, (column, row) = box_of(by_name[f"Lesion {number}"])
        assert image.ReferencedSOPInstanceUID == sources[index if make is classic else 0].SOPInstanceUID
        assert image.get("ReferencedFrameNumber") == (None if make is classic else index + 1)
        offset = grid.to_lps([index, row - 0.5, column - 0.5]) - lesion.position_mm
        assert offset @ grid.affine[:3, 1:3] == pytest.approx([0, 0], abs=0.02)


def test_a_segment_s_box_is_at_its_worst_lesion_but_on_a_slice_of_its_own():
    boxes = {name: box_of(group) for name, group in groups(report_of("diseased", "enhanced")).items()}
    assert len({image.ReferencedFrameNumber for image, _ in boxes.values()}) == len(boxes)
    for lesion in cases.analysis("diseased").lesions:
        image, (column, row) = boxes[f"Segment {lesion.segment:d} {lesion.segment.label}"]
        offset = GRID.to_lps([image.ReferencedFrameNumber - 1, row - 0.5, column - 0.5]) - lesion.position_mm
        assert (np.abs(offset) <= [0.02, 0.02, 1.5]).all()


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
    assert values(report, "111003") == [ours.SoftwareVersions] == [report.SoftwareVersions]
    assert values(report, "121058") == ["25045-6"]
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
