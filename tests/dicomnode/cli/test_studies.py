import subprocess
import sys

import pytest
from pydicom import dcmread
from pydicom.uid import EnhancedSRStorage

from dicomnode.intake.calcium import calcium_candidates
from dicomnode.intake.instances import find_files, read_study
from dicomnode.intake.selection import select
from dicomnode.processing import analyzer as loading
from dicomnode.processing.calcium import worth_trying
from tests.support.stand_in import Script
from tests.support.studies import calcium_scan, scout, series, write


@pytest.fixture
def analyze(cli, tmp_path, analyzer, monkeypatch):
    monkeypatch.setattr(loading, "load_analyzer", lambda *arguments: analyzer)

    def run(images, *options):
        write(images, tmp_path / "study")
        return cli("analyze", tmp_path / "study", "--out", tmp_path / "out", *options)

    return run


def loaded_libraries(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_help_loads_no_heavy_library():
    assert not loaded_libraries("import dicomnode.cli") & {"numpy", "pydicom", "sqlalchemy", "pydantic", "dbos"}


def test_the_node_leaves_the_analysis_libraries_to_its_child():
    assert not loaded_libraries("import dicomnode.service.node") & {"numba", "scipy", "highdicom", "onnxruntime"}


def test_serving_loads_neither_torch_nor_the_simulator():
    code = "import dicomnode.service.node; dicomnode.processing.analyzer.load_analyzer('cpu')"
    assert not loaded_libraries(code) & {"torch", "ai_core.simulation", "ai_core.training"}


def test_analyze_shows_progress_the_choice_of_series_and_the_findings(analyze):
    result = analyze([*series(Script.DISEASED), *scout()])
    assert result.status == 0
    assert "decoding the slices" in result.err
    assert "A scout image." in result.out and "CAD-RADS 4A/P2" in result.out
    assert ["6", "pLAD", "graded", "74", "%", "mixed"] in [line.split() for line in result.out.splitlines()]


def test_analyze_prints_the_calcium_score_and_writes_the_objects_asked_for(analyze, tmp_path):
    result = analyze([*series(Script.DISEASED), *calcium_scan()], "--pdf", "--segmentation", "--sr-class", "enhanced")
    assert "Agatston score 150 (LM 0, LAD 150, LCx 0, RCA 0)." in result.out
    objects = [dcmread(path) for path in sorted(tmp_path.glob("out/*.dcm"))]
    assert (objects[0].SOPClassUID, [each.Modality for each in objects[-2:]]) == (EnhancedSRStorage, ["DOC", "SEG"])
    assert len(list(tmp_path.glob("out/*.png"))) == len(objects) - 4


def test_category_n_is_a_report(analyze):
    assert analyze(series(Script.NOTHING_FOUND)).status == 0


@pytest.mark.parametrize(("images", "reason"), [(lambda: series(thickness_mm=2.5), "2.5 mm"), (list, "No DICOM image")])
def test_analyze_exits_with_3_and_the_reason(analyze, images, reason):
    result = analyze(images())
    assert (result.status, reason in result.err) == (3, True)


@pytest.mark.parametrize("option", ["--hybrid", "--perturb"])
def test_evaluate_names_a_folder_that_holds_no_volume(cli, tmp_path, option):
    result = cli("evaluate", option, tmp_path)
    assert result.status == 1 and "not_one_volume" in result.err


def test_simulate_writes_a_study_that_intake_admits(simulated_study):
    folder, truth = simulated_study.folder, simulated_study.truth
    selection = select(read_study(find_files(folder)))
    (stack,) = selection.candidates
    (unenhanced,) = worth_trying(calcium_candidates(selection.stacks, stack))
    assert (truth["seed"], truth["category"], "agatston" in truth) == (2, 4, True)
    assert (len(stack.frames + unenhanced.frames), stack.has_gap) == (len(list(folder.glob("*.dcm"))), False)
