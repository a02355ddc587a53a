"""Debian's Orthanc routes a simulated study to the node, and later routes the node's results back to it."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from pydicom import dcmread

from tests.interop.orthanc import run_in_own_network
from tests.support.tools import require


@pytest.fixture(scope="module")
def exchange(tmp_path_factory, simulated_study):
    folder = tmp_path_factory.mktemp("exchange")
    require("echoscu")
    run_in_own_network("tests.interop.orthanc_exchange", folder, *simulated_study.ccta)
    held = [dcmread(path, stop_before_pixels=True) for path in (folder / "held").iterdir()]
    return SimpleNamespace(
        **json.loads((folder / "seen.json").read_text()),
        images=[each for each in held if each.Modality == "CT"],
        results=[each for each in held if each.Modality != "CT"],
    )


def test_orthanc_holds_the_results_in_the_source_study(exchange):
    case = exchange.before
    (run,) = case["runs"]
    assert (case["state"], run["ending"]) == ("done", "reported")
    assert case["findings"]["source"]["slices"] == len(exchange.images)
    assert {each.SOPInstanceUID for each in exchange.results} == {each["sop_instance_uid"] for each in run["objects"]}
    assert {"SR", "OT"} == {each.Modality for each in exchange.results}


def test_routing_the_results_back_starts_no_loop(exchange):
    assert len(exchange.images) + len(exchange.results) in exchange.forwarded
    assert exchange.after == [exchange.before]
    assert exchange.exit_status == 0


def errors(validator, *datasets):
    require(validator)
    checked = subprocess.run([validator, *(each.filename for each in datasets)], capture_output=True, text=True)
    return [line for line in checked.stderr.splitlines() if checked.returncode or "Error" in line]


def test_dciodvfy_finds_no_error_in_any_result_or_in_a_simulated_image(exchange):
    assert [line for each in (*exchange.results, exchange.images[0]) for line in errors("dciodvfy", each)] == []


def test_results_agree_with_their_source_on_patient_and_study(exchange):
    assert errors("dcentvfy", exchange.images[0], *exchange.results) == []
