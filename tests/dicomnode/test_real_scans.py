"""Four real chest CTs from The Cancer Imaging Archive (LIDC-IDRI and NSCLC Radiogenomics, CC BY 3.0), none gated.

The landmarks are model-labelled: each was checked in axial and coronal pictures.
"""

import json

import numpy as np
import pytest

from ai_core.analyzer import Analyzer
from ai_core.simulation.host import Host
from ai_core.training.patches import vessel_patches
from ai_core.training.samples import TARGET_SCALES
from dicomnode.research.scans import read_scan


@pytest.mark.parametrize(
    ("name", "root_mm", "left_ostium_mm"),
    [
        ("contrast-ge-1.25mm", (0, 6, -181), (8, 15, -170)),
        ("contrast-calcified-1mm", (-3, -170, -172), (7, -168, -161)),
    ],
)
def test_an_ungated_scan_has_its_root_and_left_ostium_found_and_is_n(
    cli, scans, tmp_path, name, root_mm, left_ostium_mm
):
    result = cli("analyze", scans / name, "--out", tmp_path)
    assert result.status == 0, result.err
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert findings["cad_rads"]["category"] == "N"
    assert np.linalg.norm(np.subtract(findings["root_lps_mm"], root_mm)) < 10
    assert np.linalg.norm(np.subtract(findings["ostia_lps_mm"]["left"], left_ostium_mm)) < 6


@pytest.mark.parametrize(
    ("name", "code"), [("contrast-ge-2.5mm", "too_thick"), ("unenhanced-philips-1mm", "no_contrast")]
)
def test_an_unsuitable_scan_is_refused_with_its_reason(cli, scans, tmp_path, name, code):
    result = cli("analyze", scans / name, "--out", tmp_path)
    assert (result.status, code in result.err) == (3, True)
    assert not (tmp_path / "findings.json").exists()


def test_the_root_and_left_ostium_are_found_in_thick_slices_beside_a_bright_right_heart(scans):
    tree = Analyzer("cpu").analyze(read_scan(scans / "contrast-ge-2.5mm")).tree
    assert np.linalg.norm(tree.root_mm - [21, -21, -165]) < 10
    assert np.linalg.norm(tree.left_ostium_mm - [26, -11, -153]) < 6


def test_a_hybrid_teaches_nothing_where_the_real_chests_own_coronaries_may_be(scans):
    scan = read_scan(scans / "contrast-calcified-1mm")
    host = Host.of(scan)
    left_main_mm = np.array([12, -167, -160]) - (scan.affine - host.smooth.affine)[:3, 3]
    assert host.in_coronary_zone(left_main_mm) and not host.in_coronary_zone(np.array([0.0, 80, -20]))
    ridge, _, _, weight = np.stack([patch.targets for patch in vessel_patches(1, [host], 6)], axis=1)
    assert 0.05 < (weight == 0).mean() < 0.8 and (weight[ridge > 0.5 * TARGET_SCALES[0]] > 0).mean() > 0.3


def test_evaluate_finds_simulated_arteries_in_a_real_chest(cli, scans):
    result = cli("evaluate", "--hybrid", scans / "contrast-ge-1.25mm", "--cases", 1, "--first-seed", 0, "--json")
    assert result.status == 0, result.err
    figures = json.loads(result.out)
    assert figures["Both ostia"] == "1 of 1" and float(figures["Centerline overlap"].split()[0]) > 90
