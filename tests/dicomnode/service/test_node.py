"""The whole node in its own process, with real sockets, DBOS and signals."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dicomnode.database.states import AT_REST
from tests.support.peers import STALL, store
from tests.support.serving import write_config
from tests.support.stand_in import Script
from tests.support.studies import PATIENT, STUDY_UID, series
from tests.support.waiting import wait_for


def has_ended(pid):
    try:
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def assert_one_result_set(case, pacs):
    (run,) = case["runs"]
    assert (case["state"], pacs.uids) == ("done", [each["sop_instance_uid"] for each in run["objects"]])


def test_kill_9_while_receiving_analysing_and_sending_loses_nothing(tmp_path, serve, pacs, analyzer):
    pacs.answers = [0, 0, STALL]
    images = series(Script.GATED)
    node = serve(write_config(tmp_path, [pacs.destination()], quiet_seconds=3000))
    store(node.port, images[:25])
    node.kill()

    node = serve(write_config(tmp_path, [pacs.destination()]))
    store(node.port, images[25:])
    node.wait_for(lambda: analyzer.calls)
    node.kill()
    wait_for(lambda: has_ended(analyzer.calls[0]))

    analyzer.open_gate()
    node = serve(tmp_path / "node.toml")
    node.wait_for(pacs.stalled.is_set)
    node.kill()

    case = serve(tmp_path / "node.toml").wait_for_state(*AT_REST)
    assert_one_result_set(case, pacs)
    assert case["findings"]["source"]["slices"] == len(images)


def test_sigterm_lets_a_running_analysis_finish(tmp_path, serve, analyzer):
    node = serve(write_config(tmp_path, drain_seconds=240))
    store(node.port, series(Script.GATED, slices=31))
    node.wait_for(lambda: analyzer.calls)
    node.process.terminate()
    node.wait_for(lambda: "stopping" in node.log)
    analyzer.open_gate()
    assert node.process.wait() == 0
    assert node.cases()[0]["state"] == "done"


def test_sigterm_cuts_off_what_hangs_and_the_next_start_resumes_it(tmp_path, serve, pacs, analyzer):
    pacs.answers = [STALL]
    config = write_config(tmp_path, [pacs.destination(timeout_seconds=3000)], drain_seconds=0.2)
    node = serve(config)
    store(node.port, series(Script.GATED, slices=31))
    node.wait_for(lambda: analyzer.calls)
    assert node.terminate() == 0
    assert (node.cases()[0]["state"], node.cases()[0]["code"]) == ("queued", None)
    assert has_ended(analyzer.calls[0])

    analyzer.open_gate()
    node = serve(config)
    node.wait_for(pacs.stalled.is_set)
    assert node.terminate() == 0
    assert "Traceback" not in node.log
    assert_one_result_set(serve(config).wait_for_state(*AT_REST), pacs)


def test_bad_studies_and_a_stalled_destination_hold_up_nothing_else(tmp_path, serve, start_pacs):
    stalling, pacs = start_pacs([STALL]), start_pacs()
    node = serve(write_config(tmp_path, [stalling.destination("slow", timeout_seconds=3000), pacs.destination()]))
    scripts = (Script.CRASH, Script.BUG, Script.NOTHING_FOUND)
    studies = [series(script, slices=31, StudyInstanceUID=f"{STUDY_UID}.{script.value}") for script in scripts]
    port = node.port
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda images: store(port, images), studies))
    node.wait_for(lambda: node.log.count("stored by pacs") == len(studies))

    outcomes = {(case["runs"][0]["code"], case["cad_rads"], case["state"]) for case in node.cases()}
    assert outcomes == {
        ("analysis_crashed", None, "sending"),
        ("internal_error", None, "sending"),
        (None, "N", "sending"),
    }
    assert stalling.stored == []
    assert "KeyError" in node.log
    recorded = node.log + str([case["timeline"] for case in node.cases()])
    assert [value for value in (*PATIENT.values(), STUDY_UID) if value in recorded] == []
