"""Real scans as plain volumes, for training and evaluation. Their slices may be thicker than an analysis admits."""

from pathlib import Path

from ai_core.errors import UnsuitableInput
from ai_core.geometry.volume import Volume
from dicomnode.intake import nifti
from dicomnode.intake.frames import read_frames
from dicomnode.intake.instances import find_files, is_ct, read_study
from dicomnode.intake.pixels import load_volume
from dicomnode.intake.stacks import split_into_stacks


def read_scan(folder: Path) -> Volume:
    """The folder's one CT volume, or a NIfTI file's."""
    if nifti.is_nifti(folder):
        return nifti.load_ct(folder)
    instances = [instance for instance in read_study(find_files(folder)).instances if is_ct(instance.header)]
    stacks = split_into_stacks(frame for instance in instances for frame in read_frames(instance))
    if len(stacks) != 1 or stacks[0].has_gap or stacks[0].repeats > 1 or len(stacks[0].frames) < 2:
        raise UnsuitableInput("not_one_volume", f"{folder} must hold the slices of exactly one CT volume, with no gap.")
    return load_volume(stacks[0])
