import nibabel
import numpy as np
import pytest

from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import fingerprint
from dicomnode.intake.nifti import load_ct
from tests.support.nifti import nifti_of, write_nifti
from tests.support.studies import axial, noise

VOLUME = axial(noise(), pixel_mm=0.5)


def scaled(image):
    image = nibabel.Nifti1Image((image.get_fdata() + 1024).astype(np.uint16), image.affine)
    image.header.set_slope_inter(1, -1024)
    return image


def in_metres(image):
    image = nibabel.Nifti1Image(image.get_fdata()[..., None], np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine)
    image.header.set_xyzt_units("meter")
    return image


@pytest.mark.parametrize("name", ["scan.nii", "SCAN.NII.GZ"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x,
        nibabel.as_closest_canonical,
        lambda x: x.as_reoriented([[2, 1], [0, -1], [1, 1]]),
        scaled,
        in_metres,
    ],
)
def test_every_layout_puts_the_same_hu_in_the_same_place(tmp_path, name, saved):
    saved(nifti_of(VOLUME)).to_filename(tmp_path / name)
    loaded, index = load_ct(tmp_path / name), np.random.default_rng(0).integers(0, 32, (50, 3))
    assert loaded.sample(VOLUME.grid.to_lps(index)) == pytest.approx(VOLUME.values[*index.T], abs=0.5)
    assert fingerprint(loaded) == fingerprint(VOLUME)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (nifti_of(axial(noise(), 3.0, 0.5)), "too thick: 3 mm"),
        (nifti_of(axial(noise() + 1024, pixel_mm=0.5)), "not Hounsfield units"),
        (nibabel.Nifti1Image(VOLUME.values, None), "left and right cannot be told apart"),
        (nibabel.Nifti1Image(np.stack([VOLUME.values] * 2, -1), np.eye(4)), "one 3D volume"),
    ],
)
def test_an_unsuitable_volume_is_refused_with_the_cause(tmp_path, image, cause):
    image.to_filename(tmp_path / "scan.nii")
    with pytest.raises(UnsuitableInput, match=cause):
        load_ct(tmp_path / "scan.nii")


@pytest.mark.parametrize("kept", [0, 100, 20000])
def test_a_truncated_file_is_named(tmp_path, kept):
    path = write_nifti(VOLUME, tmp_path / "scan.nii.gz")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UnsuitableInput, match=r"scan\.nii\.gz: it is damaged"):
        load_ct(path)


def test_a_header_that_promises_too_much_is_refused_before_any_voxel_is_read(tmp_path):
    header = nifti_of(VOLUME).header
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "scan.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(UnsuitableInput, match="voxels"):
        load_ct(tmp_path / "scan.nii")
