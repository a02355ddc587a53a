"""Picking cases, exporting them and deleting them."""

import csv
import io
import json
from datetime import date, timedelta
from hashlib import sha256

import pytest

from tests.support.stand_in import Script
from tests.support.studies import STUDY_UID, encoded, series

FORMULA = '=HYPERLINK("x");@SUM(1)'


def take(node, *studies):
    for images in studies:
        node.receive(images)
        node.pass_time(3000)
        node.inbox.queue_quiet_cases()
        for task in node.runs.due():
            node.runs.perform(task.row_id, task.attempt)


def test_cases_are_picked_and_exported_on_any_database(open_node, any_database, tmp_path):
    node = open_node(database_url=any_database)
    other = {"StudyInstanceUID": "1.2.3", "SpecificCharacterSet": "ISO_IR 100", "StudyDate": "20200131"}
    take(node, series(Script.BLURRED))
    node.receive(series(slices=2, PatientName="Müller^Jörg", PatientID=FORMULA, AccessionNumber="100%", **other))
    node.ask("review", "1", "--category", "3")
    today, day = date.today(), timedelta(days=1)
    for options, ids in {
        ("--category", "n"): [1],
        ("--category", "4"): [],
        ("--patient", "PID-4711"): [1],
        ("--patient", "müller j"): [2],
        ("--patient", "%"): [],
        ("--accession", "100%"): [2],
        ("--study-date", "2020-01-31"): [2],
        ("--since", today - day, "--until", today): [2, 1],
        ("--since", today + day): [],
        ("--until", today - 2 * day): [],
        ("--state", "done", "--patient", "Jörg"): [],
    }.items():
        assert [case["id"] for case in node.ask_json("cases", "list", *options)] == ids, options
    assert node.ask("cases", "list", "--patient", " ").status == 2

    node.ask("cases", "export", "--out", out := tmp_path / "cases.csv")
    waiting, reported = csv.DictReader(io.StringIO(out.read_text("utf-8-sig")))
    assert (waiting["patient_name"], waiting["patient_id"]) == ("Müller^Jörg", "'=HYPERLINK(\"x\");'@SUM(1)")
    assert (waiting["cad_rads"], waiting["pLAD"], out.stat().st_mode & 0o077) == ("", "", 0)
    (exported,) = node.ask_json("cases", "export", STUDY_UID)
    assert exported["findings"] == node.ask_json("cases", "show", "1")["findings"]
    for segment in exported["findings"]["segments"]:
        graded = segment["status"] == "graded"
        assert reported[segment["name"]] == str(segment["stenosis_percent" if graded else "status"])
    assert (reported["cad_rads"], reported["reader_category"]) == ("N", "3")
    assert node.ask_json("cases", "export", "--category", "5") == []
    assert [entry["detail"]["cases"] for entry in node.ask_json("audit", "list", "--limit", 3)] == [2, 1, 0]


def test_a_cases_files_are_copied_to_an_empty_folder_only(open_node, tmp_path):
    node, images, folder = open_node(), series(), tmp_path / "copy"
    take(node, images)
    assert node.ask("cases", "export", "1", "--files", folder).status == 0
    assert [path.read_bytes() for path in sorted(folder.glob("images/*"))] == [encoded(each) for each in images]
    case = json.loads((folder / "case.json").read_text())
    assert json.loads((folder / "run-1/findings.json").read_text()) == case["findings"]
    assert len(list(folder.glob("run-1/*.dcm"))) == len(case["runs"][0]["objects"]) > 1
    assert node.ask("cases", "export", "1", "--files", folder).status == 2


@pytest.mark.parametrize("form", ["csv", "json"])
def test_the_exported_audit_trail_can_be_checked_without_the_product(open_node, form):
    node = open_node()
    node.receive(series(slices=2))
    out, digest = node.ask("audit", "export", "--format", form).out, ""
    for entry in json.loads(out) if form == "json" else csv.DictReader(io.StringIO(out)):
        case_id = int(entry["case_id"]) if entry["case_id"] else None
        fields = [digest, int(entry["number"]), entry["at"], entry["actor"], entry["action"], case_id, entry["detail"]]
        digest = sha256(json.dumps(fields).encode()).hexdigest()
        assert digest == entry["digest"]
    assert f"3 entries, last digest {digest}" in node.ask("audit", "verify").out


def test_delete_asks_first_and_the_audit_trail_remembers(open_node, monkeypatch):
    node = open_node()
    node.receive(series(slices=2))
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert (node.ask("cases", "delete", "1").status, len(node.ask_json("cases", "list"))) == (1, 1)
    assert (node.ask("cases", "delete", "1", "--yes").status, node.ask_json("cases", "list")) == (0, [])
    assert node.ask_json("audit", "list", "--case", "1")[-1]["action"] == "case_deleted"


def test_everything_moves_from_sqlite_to_postgresql(open_node, cli, postgresql, pacs, tmp_path, monkeypatch):
    old = open_node(pacs.destination())
    old.take(series())
    old.ask("review", "1", "--category", "0")
    old.receive(series(slices=2, StudyInstanceUID="1.2.3"))
    old.ask("cases", "delete", "2", "--yes")
    before = old.ask_json("cases", "show", "1")
    old.database.close()

    monkeypatch.setenv("CCTA_NODE_DATABASE_URL", postgresql)
    assert "database import" in old.ask("cases", "list").err
    assert "Imported 1 cases" in old.ask("database", "import").out
    new = open_node(pacs.destination())
    assert (new.ask_json("cases", "show", "1"), new.ask("audit", "verify").status) == (before, 0)
    new.ask("reprocess", "1")
    assert (new.work()["state"], new.case["changes"]) == ("done", [])
    new.receive(series(slices=2, StudyInstanceUID="1.2.4"))
    assert new.ask_json("cases", "list")[0]["id"] == 3
    assert new.ask("database", "import").status == 1
