"""The results as dicom3tools and DCMTK judge them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from pydicom import dcmread

from reporting import RunInfo, build_not_analysed, build_results
from tests.reporting import cases
from tests.reporting.sources import RUN, classic, encoded
from tests.support.analyses import BUILDERS


def run_tool(tool, *arguments):
    if shutil.which(tool) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, errors="replace")
    return done.returncode, (done.stdout + done.stderr).splitlines()


def complaints(objects, sources, folder):
    """Every error line of dciodvfy, dsrdump and dcentvfy."""
    paths = [folder / f"{i}.dcm" for i in range(len(objects) + len(sources))]
    for path, instance in zip(paths, (*objects, *sources), strict=True):
        path.write_bytes(encoded(instance))
    commands = [("dcentvfy", *paths)]
    for path, instance in zip(paths, objects, strict=False):
        commands += [("dciodvfy", "-new", path)] + [("dsrdump", path)] * (instance.Modality == "SR")
    found = []
    for command in commands:
        status, lines = run_tool(*command)
        errors = [line for line in lines if line.startswith(("Error", "E:", "F:"))]
        found += errors or [f"{command[0]} exited with {status}"] * bool(status)
    return found


def every_kind(sources):
    refusal = build_not_analysed("Slices are 2.5 mm thick.", sources[0], RUN)
    earlier = (refusal.reference, cases.results("no_tree").reference)
    later = build_results(cases.analysis("no_tree"), sources, RunInfo("later", 3, replaces=earlier))
    return [*refusal.objects, *later.objects]


@pytest.mark.parametrize("kind", ["classic", "enhanced"])
@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_every_case_is_valid(name, kind, tmp_path):
    assert complaints(cases.results(name, kind).objects, cases.headers(kind), tmp_path) == []


@pytest.mark.parametrize(
    "attributes",
    [
        dict.fromkeys(("PatientName", "PatientSex", "PatientBirthDate", "AccessionNumber", "StudyID", "StudyTime")),
        {
            "SpecificCharacterSet": "ISO_IR 100",
            "PatientName": "\u00c4neas^R\u00fcdiger",
            "StudyDescription": "C\u00f4te",
        },
        {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Yamada^Tarou=\u5c71\u7530^\u592a\u90ce"},
    ],
    ids=["type 2 missing", "Latin-1", "Japanese"],
)
def test_awkward_sources_give_valid_results(attributes, tmp_path):
    sources = classic(cases.COARSE, **attributes)
    assert complaints(every_kind(sources), sources, tmp_path) == []


def test_an_invalid_sex_is_kept_and_is_the_only_error(tmp_path):
    sources = classic(cases.COARSE, PatientSex="U")
    found = complaints(every_kind(sources), sources, tmp_path)
    assert found
    assert all("PatientSex" in line and "<U>" in line for line in found)


def test_the_check_notices_a_changed_issuer(tmp_path):
    sources = classic(cases.COARSE)
    objects = build_not_analysed("No.", sources[0], RUN).objects
    objects[0].IssuerOfPatientID = "ELSEWHERE"
    assert any("IssuerOfPatientID" in line for line in complaints(objects, sources, tmp_path))


@pytest.mark.parametrize(
    "scan", ["contrast-ge-1.25mm", "contrast-calcified-1mm", "contrast-ge-2.5mm", "unenhanced-philips-1mm"]
)
def test_real_headers_give_valid_results(scan, tmp_path):
    if "CCTA_TEST_SCANS" not in os.environ:
        pytest.skip("CCTA_TEST_SCANS does not name the folder of real scans")
    files = sorted(Path(os.environ["CCTA_TEST_SCANS"], scan).glob("*.dcm"))
    sources = [dcmread(file, stop_before_pixels=True) for file in files]
    assert complaints(every_kind(sources), sources, tmp_path) == []
