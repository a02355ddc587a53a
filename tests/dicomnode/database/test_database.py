from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import text

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.engine import Database, sqlite_engine
from dicomnode.database.states import TRANSITIONS, Event, State
from dicomnode.database.tables import Base
from dicomnode.database.views import describe_case, find_case


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


def execute(database, statement):
    with database.write() as session:
        session.execute(text(statement))


def test_the_migrations_build_exactly_the_tables(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_of_the_first_revision_opens_with_its_cases(tmp_path):
    engine = sqlite_engine(tmp_path / "cases.sqlite")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "dicomnode.database:migrations")
        command.upgrade(config, "0001")
        columns = "study_instance_uid, accession_number, patient_id, patient_name, study_date, study_description, state"
        values = "'1.2', 'A', 'P', '', '', '', 'done', '2026-01-01 00:00:00', '2026-01-01 00:00:00'"
        connection.execute(text(f"INSERT INTO cases ({columns}, created_at, last_image_at) VALUES ({values})"))
    engine.dispose()
    with closing(Database(tmp_path)) as database, database.read() as session:
        case = describe_case(session, find_case(session, "A"))
    assert (case["patient_id"], case["state"], case["reviews"]) == ("P", "done", [])


def test_a_database_of_a_later_version_is_left_alone(database, tmp_path):
    execute(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ProductError, match="newer version"):
        Database(tmp_path)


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


def test_separate_writers_keep_one_chain(database, tmp_path):
    def write(writer):
        for _ in range(20):
            with writer.write() as session:
                audit.record(session, "user:test", "tested", 1, count=1)

    with closing(Database(tmp_path)) as other, ThreadPoolExecutor() as pool:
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
def test_verify_names_the_entry_that_was_tampered_with(database, tampering, complaint):
    with database.write() as session:
        for case_id in range(3):
            audit.record(session, "user:test", "tested", case_id)
    execute(database, tampering)
    with database.read() as session, pytest.raises(ProductError, match=complaint):
        audit.verify(session)
