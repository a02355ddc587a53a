"""A NIfTI file as a Volume."""

import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ai_core.errors import UnsuitableInput
from ai_core.geometry.volume import AIR_HU, Volume
from dicomnode.intake.limits import MAX_SLICE_MM, MAX_VOXELS

SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_MM_PER = {"meter": 1000.0, "micron": 0.001}
_RAS_TO_LPS = np.array([-1, -1, 1])


def is_nifti(path: Path) -> bool:
    return bool(SUFFIX.search(path.name)) and path.is_file()


def _bad(path: Path, problem: str) -> UnsuitableInput:
    return UnsuitableInput("bad_nifti", f"Cannot use {path.name}: {problem}.")


def read_nifti(path: Path) -> Volume:
    """Its values as they are, with the slowest axis first."""
    import nibabel

    try:
        image: Any = nibabel.load(path, mmap=False)
        if len(image.shape) < 3 or prod(image.shape[3:]) > 1:
            raise _bad(path, f"it must hold one 3D volume, but has the shape {image.shape}")
        if prod(image.shape) > MAX_VOXELS:
            raise UnsuitableInput("too_large", f"{path.name} has the shape {image.shape}, over {MAX_VOXELS} voxels.")
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise _bad(path, "it has neither sform nor qform, so left and right cannot be told apart")
        affine = image.affine[:, [2, 1, 0, 3]]
        affine[:3] *= _RAS_TO_LPS[:, None] * _MM_PER.get(image.header.get_xyzt_units()[0], 1.0)
        values = image.get_fdata(dtype=np.float32).reshape(image.shape[:3], order="F")
        return Volume(values.T, affine)
    except UnsuitableInput, MemoryError:
        raise
    except Exception as error:  # nibabel, gzip and zlib each have error types of their own
        raise _bad(path, f"it is damaged, or not NIfTI ({error})") from error


def load_ct(path: Path) -> Volume:
    """As int16 HU, under the limits that hold for DICOM."""
    volume = read_nifti(path)
    if (coarsest := volume.grid.spacing_mm.max()) > MAX_SLICE_MM + 0.01:
        message = f"The slices are too thick: {coarsest:.3g} mm, where at most {MAX_SLICE_MM:g} mm is needed."
        raise UnsuitableInput("too_thick", message)
    hu = np.nan_to_num(volume.values, copy=False, nan=AIR_HU)
    if hu.min() > -50:  # every chest has fat, if not lung
        raise _bad(path, f"its values, {hu.min():g} to {hu.max():g}, are not Hounsfield units")
    return Volume(np.rint(hu.clip(AIR_HU, 32767, out=hu), out=hu).astype(np.int16), volume.affine)
