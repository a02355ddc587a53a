import errno
import shutil

import pytest

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.cases import check_reprocess
from dicomnode.database.filters import find_case
from dicomnode.network.listener import Listener
from dicomnode.service import inbox
from dicomnode.service.storage import apply_retention, delete_case
from dicomnode.settings import Listen
from tests.support.bench import too_thick
from tests.support.peers import send
from tests.support.stand_in import Script
from tests.support.studies import PATIENT, changed, screenshot, series

DAY = 86400


@pytest.fixture
def bench(make_bench, pacs):
    return make_bench(pacs.destination(), keep_images_days=30)


def images_after(bench, days):
    bench.pass_time(days * DAY)
    apply_retention(bench.settings, bench.database)
    return len(list(bench.settings.data_dir.glob("cases/*/images/*")) + list(bench.settings.data_dir.glob("trash/*")))


def test_images_go_after_the_set_time_and_all_else_stays(make_bench, pacs, any_database):
    bench = make_bench(pacs.destination(), keep_images_days=30, database_url=any_database)
    before = bench.take(series())
    assert images_after(bench, 29) == 40
    bench.receive(screenshot())
    assert (images_after(bench, 29), images_after(bench, 2)) == (41, 0)
    after = bench.case
    assert (after["findings"], after["state"]) == (before["findings"], "done")
    assert after["images_deleted_at"] and after["timeline"][-1]["action"] == "images_deleted"
    bench.resend("pacs")
    assert bench.work()["state"] == "done"


def test_without_a_set_time_nothing_is_deleted(make_bench):
    bench = make_bench()
    bench.take(too_thick())
    assert images_after(bench, 9999) == 40


@pytest.mark.parametrize("state", ["receiving", "queued", "sending", "failed", "held"])
def test_an_unfinished_case_keeps_its_images(bench, pacs, state):
    images, pacs.answers = (
        series(Script.BUG) if state == "failed" else too_thick(),
        [0xA700] * (state == "sending"),
    )
    (bench.take if state in ("sending", "failed") else bench.receive)(images)
    if state == "queued":
        bench.reprocess()
    if state == "held":
        bench.receive(changed(images[:1], PatientID="OTHER"))
    assert (bench.case["state"], images_after(bench, 9999) >= 40) == (state, True)


def test_after_retention_only_the_whole_series_can_start_a_run(bench, pacs, analyzer):
    images = series()
    bench.take(images)
    images_after(bench, 31)
    for late in (images[:35], series(thickness_mm=3, SeriesNumber=7)):
        case = bench.take(late)
        assert (case["state"], len(case["runs"])) == ("done", 1)
        with bench.database.read() as session, pytest.raises(ProductError, match="fetch"):
            check_reprocess(session, find_case(session, "1"), None)
    assert len(bench.take(images)["runs"]) == len(analyzer.calls) == 1
    bench.reprocess()
    assert [run["ending"] for run in bench.work()["runs"]] == ["reported"] * 2


def test_an_image_that_crosses_the_deletion_is_not_lost(bench, monkeypatch):
    images, sync = too_thick(), inbox.sync_folder
    bench.take(images)

    def sync_and_expire(folder):
        sync(folder)
        monkeypatch.undo()
        assert images_after(bench, 31) == 0

    monkeypatch.setattr(inbox, "sync_folder", sync_and_expire)
    bench.receive(images[:1])
    assert images_after(bench, 0) == 1


def test_a_deleted_case_leaves_no_patient_data_and_a_whole_audit_trail(bench):
    bench.take(series())
    delete_case(bench.settings, bench.database, 1, "user:test")
    left = b"".join(path.read_bytes() for path in bench.settings.data_dir.rglob("*") if path.is_file())
    assert [value for value in PATIENT.values() if value.encode() in left] == []
    with bench.database.read() as session:
        assert audit.verify(session).entries > 5


def test_a_case_deleted_during_its_analysis_stays_deleted(make_bench, pacs, any_database):
    bench = make_bench(pacs.destination(), database_url=any_database)
    bench.receive(too_thick())
    bench.reprocess()
    bench.process.meanwhile = lambda: delete_case(bench.settings, bench.database, 1, "user:test")
    (task,) = bench.runs.due()
    bench.runs.perform(task.row_id, task.attempt)
    assert list(bench.settings.data_dir.glob("cases/*")) == bench.outbox.due() == []


def test_below_the_reserve_images_get_a700_and_what_was_acknowledged_is_finished(bench, monkeypatch, request):
    bench.receive(too_thick())
    usage = shutil.disk_usage(bench.settings.data_dir)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=9 * 10**8))
    listener = Listener(Listen(port=0), (), bench.inbox.receive)
    request.addfinalizer(listener.close)
    (response,) = send(listener.port, series()[:1])
    assert (response.Status, response.ErrorComment) == (0xA700, "The node's disk is full, but for a reserve of 1 GB.")
    assert bench.take([])["state"] == "refused"


def test_results_wait_for_room_however_long_the_disk_is_full(bench, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("dicomnode.service.runs.write_durably", full)
    bench.receive(too_thick())
    for _ in range(5):
        assert bench.take([])["code"] == "disk_full"
    monkeypatch.undo()
    assert (bench.take([])["state"], bench.case["code"]) == ("refused", "too_thick")
