"""`reprocess`, `resend` and `fetch`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ai_core.models.bundle import BUNDLED
from dicomnode.database import workers
from dicomnode.network.listener import Listener
from dicomnode.service.storage import apply_retention
from dicomnode.settings import Listen
from tests.support.bench import too_thick
from tests.support.stand_in import Script
from tests.support.studies import PATIENT, STUDY_UID, changed, series
from tests.support.waiting import wait_for


def sign_on(node):
    with node.database.write() as session:
        workers.Heart(workers.SERVER).beat(session)


@pytest.fixture
def node(open_node, pacs):
    return open_node(pacs.destination(), keep_images_days=1, heartbeat_seconds=3000)


def test_another_series_is_tried_out_and_then_run_and_compared(node, pacs, analyzer, monkeypatch, tmp_path):
    images = series(SeriesNumber=5) + series(Script.DISEASED, SeriesNumber=6)
    before, sent = node.take(images), pacs.uids
    assert "has no series '7'" in node.ask("reprocess", "1", "--series", 7).err

    with monkeypatch.context() as patch:
        patch.setattr("dicomnode.processing.analyzer.load_analyzer", lambda *arguments: analyzer)
        (tried,) = node.ask_json("reprocess", "1", "--series", 6, "--dry-run", "--compare")
    assert {"CAD-RADS", "Series"} < {change["what"] for change in tried["changes"]}
    assert (node.work()["runs"], node.case["series"], pacs.uids) == (before["runs"], before["series"], sent)

    sign_on(node)
    with ThreadPoolExecutor() as pool:
        pool.submit(wait_for, lambda: node.work()["runs"][-1]["number"] == 2 and node.case["state"] == "done")
        (done,) = node.ask_json("reprocess", "1", "--series", 6, "--model", "bundled", "--compare")
    assert done == tried | {"run": 2}
    assert (node.case["changes"], (tmp_path / "bundle").read_text()) == (tried["changes"], str(BUNDLED))
    assert "Previous run" in node.ask("cases", "show", "1").out
    assert len(node.take(series(slices=2, SeriesNumber=9))["runs"]) == 2


def test_a_filter_passes_over_what_is_held_or_unfinished_and_a_dry_run_queues_nothing(node):
    node.take(too_thick())
    held, arriving = (series(slices=2, StudyInstanceUID=uid) for uid in ("1.2.3", "1.2.4"))
    node.receive(held + arriving)
    node.receive(changed(held, PatientName="Other^Person"))
    assert node.ask("reprocess").status == 2
    before = node.ask_json("audit", "list")
    assert "1 of 3 matching cases could be" in node.ask("reprocess", "--all", "--dry-run").out
    assert node.ask_json("audit", "list") == before
    rows = node.ask_json("reprocess", "--patient", PATIENT["PatientID"])
    assert [row.get("run") or row["reason"] for row in rows] == [2, "It is held.", "It is receiving."]


def test_resend_is_refused_in_shadow_mode(open_node, pacs):
    node = open_node(pacs.destination(), shadow=True)
    node.take(too_thick())
    assert "Error (shadow)" in node.ask("resend", "1").err


@pytest.fixture
def listening(node, pacs, request):
    listener = Listener(Listen(port=0), (), node.inbox.receive)
    request.addfinalizer(listener.close)
    pacs.movers["CCTA_NODE"] = listener.port
    sign_on(node)


@pytest.mark.usefixtures("listening")
def test_fetch_brings_a_new_study_and_brings_it_back_after_retention(node, pacs):
    pacs.archive = series()
    assert "sent 40 objects, which is case 1" in node.ask("fetch", PATIENT["AccessionNumber"]).out
    assert node.take([])["state"] == "done"
    node.pass_time(90000)
    apply_retention(node.settings, node.database)
    assert "Error (images_deleted)" in node.ask("reprocess", "1").err
    assert f"reprocess {STUDY_UID}" in node.ask("fetch", "1").out
    node.ask("reprocess", STUDY_UID)
    assert (len(node.work()["runs"]), node.case["changes"]) == (2, [])


@pytest.mark.usefixtures("listening")
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("--patient", PATIENT["PatientID"]), "2 such studies"),
        (("*",), "no such study"),
        (("1.2.3.9",), "no such study"),
        (("1.2.3.4",), "does not know CCTA_NODE"),
        (("1.2.3.4", "--from", "other"), "no destination named"),
    ],
)
def test_fetch_says_why_it_brought_nothing(node, pacs, arguments, complaint):
    pacs.archive, pacs.movers = series(slices=2) + series(slices=2, StudyInstanceUID="1.2.3.4"), {}
    result = node.ask("fetch", *arguments)
    assert (result.status, complaint in result.err, node.ask_json("cases", "list")) == (1, True, [])


def test_fetch_needs_a_running_node(node):
    assert "Error (not_serving)" in node.ask("fetch", "1.2.3.4").err
