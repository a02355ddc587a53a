"""A site's way from the bundled weights to its own, by the commands alone."""

import importlib.util
import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
from pydicom import dcmread

from ai_core.geometry.volume import Volume
from ai_core.models.bundle import Bundle, Network
from ai_core.simulation.shapes import capsules, tube_distance
from ai_core.simulation.study import simulate
from tests.support.nifti import write_nifti
from tests.support.peers import store
from tests.support.serving import COMMAND, Served, write_config
from tests.support.tools import unavailable

if not importlib.util.find_spec("torch"):
    unavailable('the extra "train" is not installed')

SEEDS = {"a": 20004, "b": 20011, "c": 20007, "e": 20013}  # "d" is the shared study


@pytest.fixture(scope="module")
def site(tmp_path_factory, simulated_study):
    """Four studies as NIfTI and one as DICOM, one lumen mask, and reads of which some are partial."""
    folder = tmp_path_factory.mktemp("site")
    data, truths = folder / "data", {"d": simulated_study.truth}
    (data / "d").mkdir(parents=True)
    for path in simulated_study.ccta:
        shutil.copy(path, data / "d")
    for name, seed in SEEDS.items():
        scan = simulate(seed)
        truths[name] = scan.truth.as_json()
        write_nifti(scan.volume, data / f"{name}.nii")
        if name == "b":
            tubes = np.vstack([capsules(a.lumen_points, a.lumen_radius_mm, 1) for a in scan.truth.scene.arteries])
            lumen = tube_distance(scan.volume.grid, tubes, 1.0) < 0
            write_nifti(Volume(lumen.astype(np.uint8), scan.volume.affine), data / "b.label.nii")
    rows = ["Study;CAD-RADS;pLAD;mLAD;Agatston;Remark"]
    for name, truth in sorted(truths.items()):
        percent = {each["name"]: f"{each['stenosis_percent']} %" for each in truth["segments"] if name in "abd"}
        grades = f"{percent.get('pLAD', '')};{percent.get('mLAD', '')};{truth['agatston_estimate']}"
        rows.append(f"{name.upper()};CAD-RADS {truth['category']};{grades};")
    (folder / "reads.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def run(site, cli):
    def at_the_site(*arguments):
        with chdir(site):
            result = cli(*arguments)
        assert result.status == 0, result.err
        return result

    return at_the_site


@pytest.fixture(scope="module")
def tuned(site, run):
    result = run("train", "data", "--reads", "reads.csv", "--out", "tuned", "--effort", "0.02", "--name", "ours")
    assert "not used: Remark" in result.err and "training convmixer" in result.err
    assert "Patients: 0-2 vs 3-5 (1)" in result.out
    return Bundle.load(site / "tuned")


def test_reads_change_the_graders_and_the_bundle_says_what_it_learnt_from(tuned):
    bundled = Bundle.load()
    assert {kind for kind in Network if tuned.graphs[kind] == bundled.graphs[kind]} == {Network.VESSELS, Network.WALL}
    assert tuned.info.trained_on.startswith("A site's reads of 4 studies; before that: Simulated")
    assert not tuned.info.evaluated_on_patients and [score.studies for score in tuned.manifest.scores] == [1]


def test_evaluate_gives_tables_and_plots_and_never_counts_a_training_study(site, run, tuned):
    command = "evaluate", "data", "--reads", "reads.csv", "--work", "training-work", "--json"
    tables = json.loads(run(*command, "--out", "scores").out)["tables"]
    assert (tables["Patients: 0-2 vs 3-5"][0]["cases"], tables["Segments: 0-2 vs 3-5"][0]["cases"]) == (5, 6)
    assert tables["Patients: 0-2 vs 3-5"][0]["auc"] == 1
    assert {path.name for path in (site / "scores").iterdir()} == {"scores.json", "roc.png", "confusion.png"}
    own = run(*command, "--bundle", "tuned")
    assert "4 of the 5 studies are left out" in own.err
    assert json.loads(own.out)["tables"]["Patients: 0-2 vs 3-5"][0]["cases"] == 1


def test_masks_tune_the_vessel_network_and_analyze_takes_that_bundle_and_nifti(site, run):
    run("train", "data", "--masks", "data", "--out", "masked", "--effort", "0.02")
    masked = Bundle.load(site / "masked")
    assert [kind for kind in Network if masked.graphs[kind] != Bundle.load().graphs[kind]] == [Network.VESSELS]
    run("analyze", "data/a.nii", "--bundle", "masked", "--out", "results")
    findings = json.loads((site / "results/findings.json").read_text())
    assert findings["model"]["checksum"] == masked.info.checksum and findings["cad_rads"]["category"] in ("0", "1")
    assert len(list(site.glob("results/*.png"))) > 3 and not list(site.glob("results/*.dcm"))


def test_a_running_node_reprocesses_with_the_activated_bundle_and_its_reviews_can_be_scored(site, run, tuned, request):
    config = "--config", write_config(site, data_dir="node", quiet_seconds=3)
    node = Served(config[1], (COMMAND, "serve"))
    request.addfinalizer(node.kill)
    store(node.port, [dcmread(path) for path in sorted((site / "data/d").iterdir())])
    node.wait_for_state("done")
    run("models", "activate", "tuned", *config)
    run("reprocess", "1", *config)
    case = node.wait_for_state("done")
    assert [each["model_checksum"] for each in case["runs"]] == [Bundle.load().info.checksum, tuned.info.checksum]
    report = dcmread(site / "node" / case["runs"][1]["objects"][1]["path"])
    assert "A site's reads of 4 studies" in "".join(e.value for e in report.iterall() if e.keyword == "TextValue")

    run("review", "1", "--category", "4a", *config)
    scores = json.loads(run("evaluate", "--reviewed", "--json", *config).out)
    assert scores["tables"]["Patients: 0-2 vs 3-5"][0]["sensitivity"] == 1
