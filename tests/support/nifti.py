"""Volumes saved as NIfTI."""

import nibabel
import numpy as np


def nifti_of(volume):
    """With x as the first axis and RAS coordinates, as converters write them."""
    return nibabel.Nifti1Image(volume.values.T, np.diag([-1, -1, 1, 1]) @ volume.affine[:, [2, 1, 0, 3]])


def write_nifti(volume, path):
    nifti_of(volume).to_filename(path)
    return path
