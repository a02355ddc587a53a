import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import SecretStr
from sqlalchemy import text
from sqlalchemy.exc import DatabaseError

from ai_core.errors import ProductError
from dicomnode.database import audit, schema, workers
from dicomnode.database.connections import sqlite_engine
from dicomnode.database.engine import Database
from dicomnode.database.filters import find_case
from dicomnode.database.images import image_paths
from dicomnode.database.states import TRANSITIONS, Event, State
from dicomnode.database.tables import Base
from dicomnode.database.views import describe_case
from tests.support.postgresql import any_database, postgresql  # noqa: F401


@pytest.fixture
def url(any_database):  # noqa: F811
    return any_database and SecretStr(any_database)


@pytest.fixture
def database(tmp_path, url):
    with closing(Database(tmp_path, url)) as database:
        yield database


def execute(database, statement):
    with database.write() as session:
        session.execute(text(statement))


def test_the_migrations_build_exactly_the_tables(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_the_named_revision_is_the_latest():
    assert ScriptDirectory(Path(schema.__file__).with_name("migrations")).get_current_head() == schema.REVISION


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_a_database_of_an_earlier_release_opens_with_its_cases(tmp_path, revision):
    engine = sqlite_engine(tmp_path / "cases.sqlite")
    schema.upgrade(engine, revision)
    with engine.begin() as connection:
        columns = "study_instance_uid, accession_number, patient_id, patient_name, study_date, study_description, state"
        values = "'1.2', 'A', 'P', '', '', '', 'done', '2026-01-01 00:00:00', '2026-01-01 00:00:00'"
        connection.execute(text(f"INSERT INTO cases ({columns}, created_at, last_image_at) VALUES ({values})"))
        connection.execute(text("INSERT INTO series VALUES (1, 1, '1.3', 5, 'CT', '', 'used', '')"))
        connection.execute(text("INSERT INTO instances VALUES (1, 1, 1, '1.4', 'a.dcm', 9, '', '2026-01-01 00:00:00')"))
        columns = "case_id, number, uid_seed, attempt, failures, ending, tried_keys, category, created_at"
        values = "1, 1, 'seed', 1, 0, 'reported', '[]', '4A', '2026-01-01 00:00:00'"
        connection.execute(text(f"INSERT INTO runs ({columns}) VALUES ({values})"))
    engine.dispose()
    with closing(Database(tmp_path)) as database, database.read() as session:
        case = describe_case(session, find_case(session, "A"))
        assert image_paths(session, find_case(session, "A")) == ["a.dcm"]
    assert (case["cad_rads"], case["runs"][0]["shadow"]) == ("4A", False)
    assert (case["patient_id"], case["state"], case["reviews"]) == ("P", "done", [])


def test_a_database_of_a_later_version_is_left_alone(database, tmp_path, url):
    execute(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ProductError, match="newer version"):
        Database(tmp_path, url)


def test_an_unusable_folder_or_file_is_named(tmp_path):
    (tmp_path / "cases.sqlite").write_text("not a database" * 100)
    with pytest.raises(ProductError, match="not a database"):
        Database(tmp_path)
    with pytest.raises(ProductError, match="Cannot use data_dir"):
        Database(tmp_path / "cases.sqlite" / "data")


def test_every_state_can_be_reached_and_only_an_operator_releases_a_held_case():
    assert set(TRANSITIONS.values()) == set(State)
    ways_out = [event for (before, event), after in TRANSITIONS.items() if before is State.HELD is not after]
    assert ways_out == [Event.REPROCESS_REQUESTED]


def test_separate_writers_keep_one_chain(database, tmp_path, url):
    def write(writer):
        for _ in range(20):
            with writer.write() as session:
                audit.record(session, "user:test", "tested", 1, count=1)

    with closing(Database(tmp_path, url)) as other, ThreadPoolExecutor() as pool:
        list(pool.map(write, [database, other, database, other]))
    with database.read() as session:
        assert audit.verify(session).entries == 80


@pytest.mark.parametrize(
    ("tampering", "complaint"),
    [
        ("UPDATE audit_entries SET actor = 'user:other' WHERE number = 2", "entry 2 was changed"),
        ("UPDATE audit_entries SET at = '2001-01-01 00:00:00.000000' WHERE number = 3", "entry 3 was changed"),
        ("DELETE FROM audit_entries WHERE number = 1", "entry 1 is missing"),
        ("DELETE FROM audit_entries WHERE number = 3", "entry 3 is missing"),
        ("UPDATE audit_head SET digest = 'other'", "entry 3 is not the one"),
        ("INSERT INTO audit_entries SELECT 9, at, actor, action, 1, detail, '' FROM audit_entries LIMIT 1", "entry 9"),
    ],
)
@pytest.mark.parametrize("any_database", ["sqlite"], indirect=True)
def test_verify_names_the_entry_that_was_tampered_with(database, tampering, complaint):
    for change in ("update", "delete"):
        execute(database, f"DROP TRIGGER audit_no_{change}")
    with database.write() as session:
        for case_id in range(3):
            audit.record(session, "user:test", "tested", case_id)
    execute(database, tampering)
    with database.read() as session, pytest.raises(ProductError, match=complaint):
        audit.verify(session)


@pytest.mark.parametrize("change", ["UPDATE audit_entries SET actor = 'other'", "DELETE FROM audit_entries"])
def test_the_database_itself_keeps_the_audit_trail_append_only(database, change):
    with database.write() as session:
        audit.record(session, "user:test", "tested")
    with pytest.raises(DatabaseError, match="append-only"):
        execute(database, change)


def test_only_a_worker_that_misses_several_of_anothers_beats_is_struck_off(database):
    watcher, slow, dead = map(workers.Heart, ("watcher", "slow", "dead"))
    lost = []
    for beat in range(12):
        with database.write() as session:
            for heart in [dead] * (beat == 0) + [slow] * (beat % 3 == 0) + [watcher]:
                lost += heart.beat(session)
    with database.read() as session:
        assert (lost, sorted(workers.signed_on(session))) == (["dead"], ["slow", "watcher"])


def test_processes_that_start_together_make_one_schema(tmp_path, postgresql):  # noqa: F811
    opening = "import sys, pathlib, pydantic, dicomnode.database.engine as e; "
    opening += "e.Database(pathlib.Path(sys.argv[1]), pydantic.SecretStr(sys.argv[2]))"
    processes = [subprocess.Popen([sys.executable, "-c", opening, tmp_path, postgresql]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]


def test_a_server_database_is_used_with_its_own_folder_only(tmp_path, postgresql):  # noqa: F811
    url, folder = SecretStr(postgresql), tmp_path / "data"
    with closing(Database(folder, url)) as database:
        with pytest.raises(ProductError, match="not the data folder"):
            Database(tmp_path / "other", url)
        with pytest.raises(ProductError, match="database_url is not set"):
            Database(folder)
        folder.rename(tmp_path / "unmounted")
        with pytest.raises(ProductError, match="mounted"):
            execute(database, "SELECT 1")


def test_a_wrong_password_is_named_but_not_shown(tmp_path, postgresql):  # noqa: F811
    with pytest.raises(ProductError, match="password authentication failed") as caught:
        Database(tmp_path, SecretStr(postgresql.replace("@", "-wrong@")))
    assert "-wrong" not in caught.value.message
