import errno
import os
from copy import deepcopy
from random import Random

import pytest
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from sqlalchemy import func, select

from ai_core.errors import PassingFault
from dicomnode.database.tables import Case, Instance
from dicomnode.network.listener import Listener
from dicomnode.service.inbox import Inbox
from dicomnode.settings import Listen
from tests.support.peers import associate, store
from tests.support.studies import encoded, screenshot, series


def count(bench, table):
    with bench.database.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def stored_files(bench):
    return [path for path in (bench.settings.data_dir / "cases").rglob("*") if path.is_file()]


def test_the_file_and_its_name_are_synced_before_the_case_is_recorded(bench, monkeypatch):
    synced, fsync = {}, os.fsync

    def watch(descriptor):
        fsync(descriptor)
        synced[os.fstat(descriptor).st_ino] = count(bench, Instance)

    monkeypatch.setattr(os, "fsync", watch)
    image = series()[0]
    bench.receive([image])
    (path,) = stored_files(bench)
    assert path.read_bytes() == encoded(image)
    assert [synced[each.stat().st_ino] for each in (path, *path.parents[:4])] == [0] * 5
    assert count(bench, Instance) == 1


def test_a_full_disk_is_a_passing_fault_that_leaves_nothing_behind(bench, monkeypatch):
    first, second = series(slices=2)
    bench.receive([first])

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PassingFault, match="No space left"):
        bench.receive([second])
    assert len(stored_files(bench)) == count(bench, Instance) == 1


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_no_header_value_reaches_a_path(bench, tmp_path):
    image = series(StudyInstanceUID="../../study", SeriesInstanceUID="../series")[0]
    image.SOPInstanceUID = "../../../image"
    bench.receive([image])
    (path,) = tmp_path.rglob("*.dcm")
    assert path.parents[2] == bench.settings.data_dir / "cases"
    assert path.stem.isalnum() and path.parents[1].name.isalnum()


def test_only_the_owner_can_read_the_data(bench):
    bench.receive(series(slices=2))
    data_dir = bench.settings.data_dir
    assert {path.stat().st_mode & 0o077 for path in (data_dir, *data_dir.rglob("*"))} == {0}


def test_only_new_ct_images_restart_the_quiet_period(bench):
    images = series(slices=3)
    bench.receive(images[:1])
    bench.pass_time(2000)
    bench.receive(images[1:2])
    bench.pass_time(2000)
    bench.inbox.queue_quiet_cases()
    assert bench.case["state"] == "receiving"
    bench.receive([*images[:2], *screenshot()])
    bench.pass_time(1000)
    bench.inbox.queue_quiet_cases()
    assert bench.case["state"] == "queued"
    assert len(stored_files(bench)) == 3


def test_downtime_does_not_count_as_quiet(bench):
    bench.receive(series(slices=2))
    bench.pass_time(9000)
    restarted = Inbox(bench.settings, bench.database)
    restarted.restart_quiet_periods()
    restarted.queue_quiet_cases()
    assert bench.case["state"] == "receiving"


def test_each_study_is_a_case(bench):
    bench.receive([*series(slices=2), *series(slices=2, StudyInstanceUID="1.2.3"), *series(slices=2)])
    assert (count(bench, Case), count(bench, Instance)) == (2, 6)


def test_own_results_are_dropped(bench, pacs):
    before = bench.take(series())
    files = len(stored_files(bench))
    bench.receive(deepcopy(pacs.stored))
    assert (bench.case, len(stored_files(bench))) == (before, files)


def test_single_images_an_aborted_transfer_and_its_repetition_make_one_run(bench, request):
    listener, images = Listener(Listen(port=0), (), bench.inbox.receive), series(slices=31)
    request.addfinalizer(listener.close)
    for image in images[:3]:
        store(listener.port, [image])
    association = associate(listener.port, [(CTImageStorage, ExplicitVRLittleEndian)])
    assert [association.send_c_store(image).Status for image in images[3:9]] == [0] * 6
    association.abort()
    assert bench.work()["state"] == "receiving"
    store(listener.port, images[::-1])
    case = bench.take([])
    assert (len(case["runs"]), case["findings"]["source"]["slices"], count(bench, Instance)) == (1, 31, 31)


@pytest.mark.filterwarnings("ignore:The value length")
def test_an_absurd_value_fits_any_database(make_bench, any_database):
    bench, number = make_bench(database_url=any_database), Random(0).randbytes(9000).hex()
    bench.receive(series(slices=2, AccessionNumber=number, PatientID="a\0b"))
    assert (bench.case["accession_number"], bench.case["patient_id"]) == (number[:256], "ab")
