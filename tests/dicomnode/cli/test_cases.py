import json
from contextlib import closing

import pytest
from sqlalchemy import text

from ai_core.evaluation.reads import Read, SegmentRead
from ai_core.findings.segments import Segment
from dicomnode.database import workers
from dicomnode.database.engine import Database
from dicomnode.database.reviews import latest_reads
from dicomnode.service.inbox import Inbox
from dicomnode.settings import load_settings
from tests.benchmarks.commands import fill
from tests.support.serving import write_config
from tests.support.studies import PATIENT, STUDY_UID, encoded, series

MARKUP = "[bold]A[/bold]:smile:\x1b[2J\x07"


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, [{"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": 104}])


@pytest.fixture
def database(config):
    """Two cases that are still receiving, with one accession number."""
    settings = load_settings(config)
    with closing(Database(settings.data_dir)) as database:
        for image in (series(slices=2)[0], series(slices=2, StudyInstanceUID="1.2.3", PatientID="OTHER")[0]):
            Inbox(settings, database).receive(encoded(image), "SCANNER@127.0.0.1")
        yield database


@pytest.fixture
def ask(cli, config, database):
    return lambda *arguments: cli(*arguments, "--config", config)


def test_a_new_node_has_no_cases(cli, config):
    assert json.loads(cli("cases", "list", "--json", "--config", config).out) == []


def test_cases_are_listed_newest_first_and_can_be_filtered(ask):
    ask("reprocess", STUDY_UID)
    cases = json.loads(ask("cases", "list", "--json").out)
    assert [(case["study_instance_uid"], case["state"], case["cad_rads"]) for case in cases] == [
        ("1.2.3", "receiving", None),
        (STUDY_UID, "queued", None),
    ]
    for option in (("--state", "receiving"), ("--limit", 1)):
        table = ask("cases", "list", *option).out
        assert "OTHER" in table and PATIENT["PatientID"] not in table


@pytest.mark.parametrize("name", ["1", STUDY_UID])
def test_a_case_is_found_by_id_or_uid(ask, name):
    assert json.loads(ask("cases", "show", name, "--json").out)["patient_name"] == PATIENT["PatientName"]


def test_several_matches_are_listed_and_nothing_is_done(ask):
    result = ask("reprocess", PATIENT["AccessionNumber"])
    assert result.status == 1
    assert STUDY_UID in result.err and "1.2.3" in result.err
    assert "queued" not in ask("cases", "list").out


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("cases", "show", "9" * 30), "no_such_case"),
        (("cases", "show", ""), "no_such_case"),
        (("resend", "1"), "wrong_state"),
        (("resend", "1", "--destination", "archive"), "unknown_destination"),
    ],
)
def test_errors_are_one_line_with_a_code(ask, arguments, code):
    result = ask(*arguments)
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert result.err.startswith(f"Error ({code}): ")


def test_a_request_says_when_no_worker_will_act_on_it(ask, database):
    assert "No worker is running" in ask("reprocess", "1").err
    with database.write() as session:
        workers.Heart("node").beat(session)
    result = ask("reprocess", "2")
    assert (result.out, result.err) == ("Queued run 1 of case 2.\n", "")


@pytest.mark.parametrize("listing", ["cases", "audit"])
def test_a_long_table_says_that_it_is_cut_and_json_has_everything(cli, tmp_path, listing):
    fill(tmp_path / "data", 1001, {})
    table, longer, whole = (
        cli(listing, "list", *options, "--config", write_config(tmp_path))
        for options in ([], ["--limit", 1001], ["--json"])
    )
    assert len(table.out.splitlines()) == 1 + 1000 and "--limit" in table.err
    assert (len(longer.out.splitlines()), longer.err, whole.err) == (1 + 1001, "", "")
    assert len(json.loads(whole.out)) >= 1001


@pytest.mark.parametrize("most_rows", [1, 200])
def test_header_text_is_shown_as_text(ask, database, monkeypatch, most_rows):
    monkeypatch.setattr("dicomnode.cli.terminal._MOST_ROWS_LAID_OUT", most_rows)
    with database.write() as session:
        session.execute(text("UPDATE cases SET patient_id = :value"), {"value": MARKUP})
    for arguments in (("cases", "list"), ("cases", "show", "1")):
        assert r"[bold]A[/bold]:smile:\x1b[2J\x07" in ask(*arguments).out


def test_the_audit_trail_names_who_asked_and_shows_tampering(ask, database, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "operator")
    ask("reprocess", "1")
    entries = json.loads(ask("audit", "list", "--case", "1", "--json").out)
    assert [(entry["actor"], entry["action"]) for entry in entries] == [
        ("SCANNER@127.0.0.1", "case_opened"),
        ("SCANNER@127.0.0.1", "series_opened"),
        ("user:operator", "reprocess_requested"),
    ]
    assert "intact: 5 entries" in ask("audit", "verify").out
    with database.write() as session:
        session.execute(text("DROP TRIGGER audit_no_update"))
        session.execute(text("UPDATE audit_entries SET actor = 'node' WHERE number = 5"))
    result = ask("audit", "verify")
    assert (result.status, "entry 5 was changed" in result.err) == (1, True)


def test_the_latest_review_counts_and_all_stay_on_record(ask, database):
    assert ask("review", STUDY_UID, "--category", "2").status == 0
    ask("review", STUDY_UID, "--category", "CAD-RADS 4a/P2", "--segment", "plad=80%", "--agatston", "120")
    with database.read() as session:
        assert [read for _, read in latest_reads(session)] == [Read(4, {Segment.P_LAD: SegmentRead(80, 80)}, 120)]
    shown = ask("cases", "show", STUDY_UID).out
    assert "category 2." in shown and "category 4, segment 6 80-80 %" in shown and "reviewed" in shown


@pytest.mark.parametrize("arguments", [(), ("--segment", "LAD=3"), ("--category", "1", "--segment", "6=3")])
def test_an_unclear_review_is_not_recorded(ask, database, arguments):
    assert ask("review", STUDY_UID, *arguments).status == 2
    with database.read() as session:
        assert not list(latest_reads(session))
