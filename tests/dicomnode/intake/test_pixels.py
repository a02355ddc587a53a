import subprocess

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from ai_core.errors import UnsuitableInput
from ai_core.geometry.volume import Volume
from dicomnode.intake.codec_check import ENCODED_RAMPS
from dicomnode.intake.instances import read_study
from dicomnode.intake.pixels import is_lossy, load_volume
from dicomnode.intake.selection import select
from tests.support.studies import (
    assert_same_in_the_patient,
    axial,
    changed,
    enhanced,
    noise,
    rearranged,
    series_of,
    write,
)
from tests.support.tools import require

VOLUME = axial(noise())


def only_stack(paths):
    (stack,) = select(read_study(paths)).candidates
    return stack


def load(images, folder):
    return load_volume(only_stack(write(images, folder)))


@pytest.mark.parametrize("form", [list, enhanced], ids=["classic", "enhanced"])
@pytest.mark.parametrize(
    ("order", "flipped"),
    [((0, 1, 2), ()), ((0, 1, 2), (0,)), ((0, 1, 2), (0, 2)), ((0, 1, 2), (1, 2)), ((0, 2, 1), ())],
    ids=["supine", "head to foot", "feet first", "prone", "on the side"],
)
def test_any_slice_order_and_patient_position_gives_the_same_volume(tmp_path, form, order, flipped):
    images = series_of(rearranged(VOLUME, order, flipped), InstanceNumber=1)
    shuffled = [images[index] for index in np.random.default_rng(1).permutation(len(images))]
    assert_same_in_the_patient(load(form(shuffled), tmp_path), VOLUME)


def test_gantry_tilt_becomes_a_shear(tmp_path):
    affine = VOLUME.affine.copy()
    affine[:3, 1] = 2 * np.array([0, np.cos(0.3), -np.sin(0.3)])
    tilted = Volume(VOLUME.values, affine)
    assert_same_in_the_patient(load(series_of(tilted), tmp_path), tilted)


def test_spacing_comes_from_positions_and_not_from_thickness(tmp_path):
    images = enhanced(series_of(VOLUME, thickness_mm=1.5, SpacingBetweenSlices=3))
    assert load(images, tmp_path).grid.spacing_mm[0] == pytest.approx(1.0)


def test_a_change_of_spacing_is_interpolated(tmp_path):
    heights_mm = np.cumsum([1.0] * 20 + [1.3] * 20)
    images = series_of(axial(np.broadcast_to(np.rint(10 * heights_mm)[:, None, None], (40, 8, 8))))
    for image, height_mm in zip(images, heights_mm, strict=True):
        image.ImagePositionPatient = [0, 0, round(height_mm, 3)]
    volume = load(images, tmp_path)
    centres_mm = volume.grid.to_lps(np.outer(np.arange(40), [1, 0, 0]))
    np.testing.assert_allclose(volume.values[:, 0, 0], 10 * centres_mm[:, 2], atol=1)


@pytest.mark.parametrize("form", [list, enhanced], ids=["classic", "enhanced"])
@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_transfer_syntaxes_give_the_same_values(tmp_path, form, syntax):
    images = form(series_of(VOLUME))
    for image in images:
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
        image.file_meta.TransferSyntaxUID = syntax
    stack = only_stack(write(images, tmp_path))
    assert_same_in_the_patient(load_volume(stack), VOLUME)
    assert not is_lossy(stack)


@pytest.mark.parametrize(
    ("command", "syntax"),
    [
        ("dcmcjpeg +e1", uid.JPEGLosslessSV1),
        ("dcmcjpeg +el", uid.JPEGLossless),
        ("dcmconv +tb", uid.ExplicitVRBigEndian),
    ],
)
def test_syntaxes_written_by_dcmtk_give_the_same_values(tmp_path, command, syntax):
    require(command.split()[0])
    (plain,) = write(enhanced(series_of(VOLUME)), tmp_path)
    subprocess.run([*command.split(), plain, tmp_path / "converted"], check=True)
    assert dcmread(tmp_path / "converted").file_meta.TransferSyntaxUID == syntax
    assert_same_in_the_patient(load_volume(only_stack([tmp_path / "converted"])), VOLUME)


@pytest.mark.parametrize("syntax", [uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K])
def test_high_throughput_jpeg_2000_is_decoded(tmp_path, syntax):
    images = series_of(axial(np.zeros((36, 4, 4))), PixelData=encapsulate([ENCODED_RAMPS[syntax]]))
    for image in images:
        image.file_meta.TransferSyntaxUID = syntax
    np.testing.assert_array_equal(load(images, tmp_path).values[9].ravel(), np.arange(16) * 250 - 1024)


@pytest.mark.parametrize(
    ("syntax", "loss"), [(uid.JPEGLSNearLossless, {"jls_error": 2}), (uid.JPEG2000, {"j2k_psnr": [95]})]
)
def test_lossy_syntaxes_are_decoded_and_flagged(tmp_path, syntax, loss):
    images = series_of(VOLUME, LossyImageCompression="01")
    for image in images:
        image.compress(syntax, **loss)
    stack = only_stack(write(images, tmp_path))
    np.testing.assert_allclose(load_volume(stack).values, VOLUME.values, atol=10)
    assert is_lossy(stack)


@pytest.mark.parametrize(
    ("stored", "dtype", "padding"),
    [
        (-2000, np.int16, {}),
        (-2000, np.int16, {0x00280120: ("US", 63536)}),
        (63536, np.uint16, {0x00280120: ("US", 63536)}),
        (4090, np.uint16, {0x00280120: ("US", 4095), 0x00280121: ("US", 4080)}),
    ],
)
def test_padding_becomes_air(tmp_path, stored, dtype, padding):
    images = series_of(VOLUME)
    for image in images:
        image.set_pixel_data(np.array([[stored, 1024], [1124, 0]], dtype), "MONOCHROME2", 16)
        for tag, (vr, value) in padding.items():
            image.add_new(tag, vr, value)
    np.testing.assert_array_equal(load(images, tmp_path).values[5], [[-1024, 0], [100, -1024]])


def test_a_padding_value_that_tissue_has_too_is_not_masked(tmp_path):
    images = series_of(axial(np.zeros((22, 4, 4)), 1.5))
    for image in images:
        image.add_new("PixelPaddingValue", "US", 1024)
    assert not load(images, tmp_path).values.any()


def test_each_slice_has_its_own_rescale_and_never_wraps(tmp_path):
    images = series_of(axial(np.full((36, 4, 4), 976)))
    changed(images[:1], RescaleSlope=100)
    changed(images[2:], RescaleSlope=0.5, RescaleIntercept=-1000)
    assert list(load(enhanced(images), tmp_path).values[:3, 0, 0]) == [32767, 976, 0]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless, uid.RLELossless])
def test_a_truncated_file_is_refused(tmp_path, syntax):
    images = series_of(VOLUME)
    if syntax.is_compressed:
        images[7].compress(syntax)
    paths = write(images, tmp_path)
    paths[7].write_bytes(paths[7].read_bytes()[:-700])
    with pytest.raises(UnsuitableInput, match="slice 8") as caught:
        load_volume(only_stack(paths))
    assert caught.value.code == "unreadable_pixels"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"PixelData": bytes(128)}, "unlike"),
        ({"RescaleIntercept": -1924}, "unlike"),
        ({"PixelData": None}, "no PixelData"),
    ],
)
def test_a_ruined_slice_is_refused_although_nothing_fails_to_decode(tmp_path, damage, words):
    images = series_of(axial(np.full((22, 8, 8), 40), 1.5))
    changed(images[7:8], **damage)
    with pytest.raises(UnsuitableInput, match=f"slice 8 .*{words}"):
        load(images, tmp_path)


def test_pixel_data_of_another_size_than_the_header_says_is_refused(tmp_path):
    with pytest.raises(UnsuitableInput, match="92160 bytes, but the header says 89856"):
        load(changed(enhanced(series_of(VOLUME)), Columns=39), tmp_path)


def test_bytes_after_a_single_frame_are_padding(tmp_path):
    assert (load(series_of(axial(np.zeros((22, 4, 4)), 1.5), PixelData=bytes(40)), tmp_path).values == -1024).all()


def test_no_volume_is_made_across_a_gap(tmp_path):
    images = series_of(VOLUME)
    with pytest.raises(ValueError, match="gap"):
        load(images[:2] + images[3:], tmp_path)
