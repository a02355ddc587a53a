import numpy as np
import pytest
from pydicom.uid import generate_uid

from ai_core.geometry.volume import Volume
from dicomnode.intake import stacks
from dicomnode.intake.instances import read_study
from dicomnode.intake.phases import phase_delay_ms, vendor_phase_percent
from dicomnode.intake.selection import select
from tests.support.studies import (
    DELAY_TAGS,
    PHASE_TAGS,
    changed,
    enhanced,
    scout,
    screenshot,
    series,
    series_of,
    write,
)

UNGATED = {"SeriesDescription": "Thorax", "BodyPartExamined": "CHEST"}


@pytest.fixture
def choose(tmp_path):
    return lambda images: select(read_study(write(images, tmp_path)))


def numbers(selection):
    return [stack.header.SeriesNumber for stack in selection.candidates]


def phases_in_one_series(mark, percents=(0, 40, 70, 90)):
    uid, images = generate_uid(), []
    for percent in percents:
        for image in series(slices=32, SeriesInstanceUID=uid, SeriesDescription="0-95%"):
            mark(image, percent)
            images.append(image)
    return images


def test_a_mixed_study_gives_its_ccta_and_a_reason_for_every_other_series(choose):
    selection = choose(
        [
            *scout(1),
            *series(thickness_mm=3, SeriesNumber=2, SeriesDescription="CaSc 3,00 BestDiast 75%"),
            *series(slices=9, SeriesNumber=3, ImagePositionPatient=[0, 0, 0]),
            *series(SeriesNumber=4),
            *series(thickness_mm=2, SeriesNumber=5),
            *series(SeriesNumber=6, ImageType=["DERIVED", "SECONDARY", "MIP"]),
            *series(SeriesNumber=7, RescaleType="Z_EFF"),
            *screenshot(8),
        ]
    )
    assert numbers(selection) == [4]
    assert {each.header.SeriesNumber: each.error.code for each in selection.rejections} == {
        1: "localizer",
        2: "calcium_scan",
        3: "bolus_tracking",
        5: "too_thick",
        6: "rendering",
        7: "not_hounsfield",
        8: "not_ct",
    }


def test_candidates_are_ranked_for_the_coronaries(choose):
    coronal = Volume(
        np.zeros((40, 8, 8), np.int16), np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    )
    selection = choose(
        [
            *series(SeriesNumber=1, SeriesDescription="Calcium score 75%", ContrastBolusAgent=None),
            *series(SeriesNumber=2, **UNGATED),
            *series_of(coronal, SeriesNumber=3),
            *series(SeriesNumber=4, SeriesDescription="BestSyst 40 %"),
            *series(SeriesNumber=5, SeriesDescription="BestDiast 77 %"),
            *series(slices=70, thickness_mm=0.5, SeriesNumber=6, SeriesDescription="BestDiast 77 %"),
        ]
    )
    assert numbers(selection) == [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("vendor", PHASE_TAGS)
def test_phases_in_one_series_are_split_and_diastole_comes_first(choose, vendor):
    candidates = choose(phases_in_one_series(PHASE_TAGS[vendor])).candidates
    assert [(stack.phase_percent, len(stack.frames)) for stack in candidates] == [(70, 32), (40, 32), (90, 32), (0, 32)]


@pytest.mark.parametrize("vendor", DELAY_TAGS)
def test_phases_in_milliseconds_are_split_and_ranked_too(choose, vendor):
    candidates = choose(phases_in_one_series(DELAY_TAGS[vendor], (300, 700))).candidates
    assert [(stack.delay_ms, len(stack.frames)) for stack in candidates] == [(700, 32), (300, 32)]


def test_without_a_number_the_word_diastole_decides(choose):
    names = {1: "CorCTA Systolic", 2: "CorCTA Diastolic"}
    images = (series(slices=22, thickness_mm=1.5, SeriesNumber=n, SeriesDescription=name) for n, name in names.items())
    assert numbers(choose([image for each in images for image in each])) == [2, 1]


def test_a_range_in_the_description_of_a_single_phase_is_no_obstacle(choose):
    (stack,) = choose(series(slices=32, SeriesDescription="0-95%")).candidates
    assert (stack.phase_percent, len(stack.frames)) == (None, 32)


def test_phases_in_one_enhanced_instance_are_split(choose):
    best = choose(enhanced(phases_in_one_series(PHASE_TAGS["standard"]))).candidates[0]
    assert list(best.frame_numbers.values()) == [list(range(65, 97))]


def test_acquisitions_tell_repeats_apart_when_no_phase_is_given(choose):
    images = phases_in_one_series(lambda image, number: changed([image], AcquisitionNumber=number), (1, 2))
    assert [len(stack.frames) for stack in choose(images).candidates] == [32, 32]


def test_repeats_that_nothing_tells_apart_are_refused(choose):
    images = phases_in_one_series(lambda image, _: changed([image], AcquisitionTime=f"1200{image.InstanceNumber:02}"))
    assert [rejection.error.code for rejection in choose(images).rejections] == ["repeated_positions"]


def test_a_stack_is_not_split_by_exposure_slab_or_rounding(choose):
    images = series(slices=64, thickness_mm=0.625)
    for number, image in enumerate(images):
        changed([image], XRayTubeCurrent=300 + number, AcquisitionNumber=number // 16)
        image.ImagePositionPatient[2] = round(image.ImagePositionPatient[2], 1)
        image.ImageOrientationPatient[1] = 1e-5 * (number % 2)
    (stack,) = choose(images).candidates
    assert (len(stack.frames), stack.has_gap) == (64, False)


def test_other_objects_inside_the_series_cost_no_slice(choose):
    images = series()
    strays = changed([*scout(), *screenshot()], SeriesInstanceUID=images[0].SeriesInstanceUID)
    (stack,) = choose([*strays, *images]).candidates
    assert len(stack.frames) == 40


def test_one_missing_slice_is_a_gap_and_a_whole_series_goes_first(choose):
    broken = series(SeriesNumber=1)
    del broken[4]
    selection = choose([*broken, *series(SeriesNumber=2, SeriesDescription="40%")])
    assert numbers(selection) == [2, 1]
    assert selection.incomplete
    assert [len(part.frames) for part in selection.candidates[1].parts] == [4, 35]


@pytest.mark.parametrize(
    ("images", "code", "words"),
    [
        (lambda: series(thickness_mm=1.6), "too_thick", "1.6 mm"),
        (lambda: series(thickness_mm=2, SliceThickness=None), "too_thick", "2 mm"),
        (lambda: series(slices=80)[::2], "too_sparse", "2 mm"),
        (lambda: series(slices=20), "too_short", "19 mm"),
        (lambda: series(RescaleIntercept=None), "missing_attribute", "RescaleIntercept"),
        (lambda: series(ImagePositionPatient=None), "missing_attribute", "ImagePositionPatient"),
        (lambda: series(PixelSpacing=[0, 0]), "invalid_attribute", "PixelSpacing"),
        (lambda: series(ImageOrientationPatient=[1, 0, 0, 1, 0, 0]), "invalid_attribute", "ImageOrientationPatient"),
        (lambda: series(Rows=30000), "too_large", "2048"),
        (lambda: series(slices=2, NumberOfFrames=20_001), "too_large", "20000 frames"),
        (lambda: series(slices=32, Rows=2000, PixelSpacing=[9, 9]), "too_large", "18000 mm wide"),
        (
            lambda: series(slices=42, thickness_mm=1.5, ImageOrientationPatient=[1, 0, 0, 0, 0.6, 0.8]),
            "misaligned",
            "45 degrees",
        ),
        (lambda: series(slices=2, SamplesPerPixel=3), "invalid_attribute", "SamplesPerPixel"),
        (lambda: changed(enhanced(series()), NumberOfFrames=41), "invalid_attribute", "NumberOfFrames"),
    ],
)
def test_refusals_name_their_cause(choose, images, code, words):
    selection = choose(images())
    (rejection,) = selection.rejections
    assert (selection.candidates, rejection.error.code, rejection.looks_like_ccta) == ((), code, True)
    assert words in rejection.error.message


def test_slices_of_the_greatest_allowed_thickness_are_admitted(choose):
    assert len(choose(series(thickness_mm=1.5)).candidates) == 1


def test_shifted_slices_are_refused(choose):
    images = series()
    images[20].ImagePositionPatient[0] += 5
    assert choose(images).rejections[0].error.code == "misaligned"


def test_too_many_voxels_are_refused_from_the_headers(choose):
    slices = stacks.MAX_VOXELS // 2048**2 + 1
    assert choose(enhanced(series(slices=slices, Rows=2048, Columns=2048))).rejections[0].error.code == "too_large"


@pytest.mark.parametrize(
    ("thickness_mm", "attributes", "expected"),
    [
        (3, {}, True),
        (3, {"ContrastBolusAgent": None, "SeriesDescription": "CorCTA"}, True),
        (2.5, UNGATED, True),
        (5, UNGATED, False),
        (3, {"ContrastBolusAgent": None, "SeriesDescription": "BestDiast 75%"}, False),
        (2, {"SeriesDescription": "CTA", "BodyPartExamined": "HEAD", "StudyDescription": "Stroke"}, False),
    ],
)
def test_which_thick_series_look_like_a_ccta(choose, thickness_mm, attributes, expected):
    assert choose(series(thickness_mm=thickness_mm, **attributes)).rejections[0].looks_like_ccta is expected


@pytest.mark.parametrize(
    ("description", "percent"),
    [
        ("DS_CorCTA  0.6  Bv40  3  BestDiast 77 %", 77),
        ("Fl_CorCTA D 0.6 I26f 4 60%", 60),
        ("Cardiac, 72,5%", 72.5),
        ("0,20 Bv72 Q4 -200ms Matrix 1024", None),
        ("0-95%", None),
        ("Func 0.75 B26f 10 - 100 %", None),
        ("", None),
    ],
)
def test_phase_from_the_description(description, percent):
    assert vendor_phase_percent(series(slices=2, SeriesDescription=description)[0]) == percent


@pytest.mark.parametrize(("description", "ms"), [("0,20 Bv72 Q4 -200ms Matrix 1024", -200), ("200-400ms", None)])
def test_delay_from_the_description(description, ms):
    assert phase_delay_ms(series(slices=2, SeriesDescription=description, ImageComments="186 ms")[0]) == ms


def test_a_private_phase_is_found_by_its_creator_and_without_its_type():
    image = series(slices=2)[0]
    image.private_block(0x0045, "SOMEONE ELSE", create=True).add_new(0x33, "SH", "10")
    image.private_block(0x0045, "GEMS_HELIOS_01", create=True).add_new(0x33, "UN", b"45")
    assert vendor_phase_percent(image) == 45
