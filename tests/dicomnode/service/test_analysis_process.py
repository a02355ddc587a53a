import multiprocessing
from functools import partial

import pytest

from ai_core.errors import ProductError
from dicomnode.processing.outcome import Ending, History
from dicomnode.service.analysis_process import AnalysisProcess, Job
from reporting import RunInfo
from tests.support.stand_in import Script, fail_to_load
from tests.support.studies import series, write


def job(folder, script):
    return Job(tuple(write(series(script), folder / script.name)), RunInfo("seed"), History())


@pytest.fixture
def start_process(request):
    def start(load_analyzer, timeout_s=240):
        process = AnalysisProcess(load_analyzer, timeout_s)
        request.addfinalizer(process.stop)
        process.start()
        return process

    return start


def test_the_child_stays_warm_and_is_replaced_after_a_crash(tmp_path, analyzer, start_process):
    process = start_process(analyzer)
    assert process.run(job(tmp_path, Script.NO_CONTRAST)).ending is Ending.REFUSED
    with pytest.raises(ProductError) as caught:
        process.run(job(tmp_path, Script.CRASH))
    assert caught.value.code == "analysis_crashed"
    assert process.run(job(tmp_path, Script.NOTHING_FOUND)).ending is Ending.REPORTED
    first, second, third = analyzer.calls
    assert first == second != third


def test_a_hung_analysis_is_stopped(tmp_path, analyzer, start_process):
    with pytest.raises(ProductError) as caught:
        start_process(analyzer, timeout_s=0.5).run(job(tmp_path, Script.GATED))
    assert caught.value.code == "analysis_timeout"
    assert multiprocessing.active_children() == []


def test_models_that_cannot_load_stop_the_start(start_process):
    with pytest.raises(ProductError, match="CUDA is missing"):
        start_process(partial(fail_to_load, "CUDA is missing."))
