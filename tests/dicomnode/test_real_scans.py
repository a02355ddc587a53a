"""Four real chest CTs from The Cancer Imaging Archive (LIDC-IDRI and NSCLC Radiogenomics, CC BY 3.0), none gated.

The landmarks are model-labelled: each was checked in axial and coronal pictures.
"""

import json
import subprocess

import numpy as np
import pytest

from ai_core.anatomy.aorta import find_aortas
from dicomnode.intake.frames import read_frames
from dicomnode.intake.instances import find_files, read_study
from dicomnode.intake.pixels import load_volume
from dicomnode.intake.stacks import split_into_stacks
from tests.support.serving import COMMAND


def analyze(folder, out):
    return subprocess.run([COMMAND, "analyze", folder, "--out", out], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "root_mm", "left_ostium_mm"),
    [
        ("contrast-ge-1.25mm", (0, 6, -181), (8, 15, -170)),
        ("contrast-calcified-1mm", (-3, -170, -172), (7, -168, -161)),
    ],
)
def test_an_ungated_scan_has_its_root_and_left_ostium_found_and_is_n(scans, tmp_path, name, root_mm, left_ostium_mm):
    result = analyze(scans / name, tmp_path)
    assert result.returncode == 0, result.stderr
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert findings["cad_rads"]["category"] == "N"
    assert np.linalg.norm(np.subtract(findings["root_lps_mm"], root_mm)) < 10
    assert np.linalg.norm(np.subtract(findings["ostia_lps_mm"]["left"], left_ostium_mm)) < 6


@pytest.mark.parametrize(
    ("name", "code"), [("contrast-ge-2.5mm", "too_thick"), ("unenhanced-philips-1mm", "no_contrast")]
)
def test_an_unsuitable_scan_is_refused_with_its_reason(scans, tmp_path, name, code):
    result = analyze(scans / name, tmp_path)
    assert (result.returncode, code in result.stderr) == (3, True)
    assert not (tmp_path / "findings.json").exists()


def test_the_root_is_found_in_thick_slices_beside_a_bright_right_heart(scans):
    instances = read_study(find_files(scans / "contrast-ge-2.5mm")).instances
    (stack,) = split_into_stacks(frame for instance in instances for frame in read_frames(instance))
    aorta = find_aortas(load_volume(stack))[0]
    assert np.linalg.norm(aorta.root_mm - [21, -21, -165]) < 10 and 330 < aorta.lumen_hu < 440
