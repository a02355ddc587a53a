"""Commands on a large database."""

import json
from contextlib import closing
from datetime import timedelta

from sqlalchemy import insert

from dicomnode.database.engine import Database
from dicomnode.database.tables import AuditEntry, Case, Findings, Run, Series, now
from tests.benchmarks.measuring import command_seconds, spread
from tests.support.serving import COMMAND, write_config

CASES = 100_000
_ENTRIES_A_CASE = 8
_ROUNDS = 7


def fill(data_dir, count, findings):
    """Finished cases, each with a series, a run and its audit entries. The last has the findings."""
    numbers, start = range(1, count + 1), now() - timedelta(hours=count)
    cases = (
        {"id": n, "study_instance_uid": f"2.25.{n * 7**30}", "accession_number": f"A{n}", "patient_id": f"P{n}"}
        | {"patient_name": f"Simulated^{n}", "study_date": "20240101", "study_description": "Coronary CTA"}
        | {"state": "done", "created_at": start + timedelta(hours=n)}
        for n in numbers
    )
    series = ({"case_id": n, "series_instance_uid": "2.25.1", "modality": "CT", "description": ""} for n in numbers)
    runs = (
        {"id": n, "case_id": n, "number": 1, "uid_seed": "", "ending": "reported"}
        | {"category": str(n % 4), "cad_rads_text": f"CAD-RADS {n % 4}"}
        for n in numbers
    )
    entries = (
        {"number": n, "case_id": n // _ENTRIES_A_CASE, "at": start, "actor": "node", "action": "completed"}
        | {"detail": "{}", "digest": ""}
        for n in range(_ENTRIES_A_CASE, (count + 1) * _ENTRIES_A_CASE)
    )
    with closing(Database(data_dir)) as database, database.write() as session:
        for table, rows in ((Case, cases), (Series, series), (Run, runs), (AuditEntry, entries)):
            session.connection().execute(insert(table), list(rows))
        session.add(Findings(run_id=count, content=findings))


def commands(setup):
    (folder := setup.folder / "commands").mkdir()
    command_seconds(COMMAND, "analyze", setup.studies[0], "--out", folder)
    fill(folder / "data", CASES, json.loads((folder / "findings.json").read_text()))
    config = str(write_config(folder))
    lists = (f"cases list {options}".strip() for options in ("", "--patient P7", f"--limit {CASES}", "--json"))
    for command in ("--help", f"cases show {CASES}", *lists):
        environment = {"CCTA_NODE_CONFIG": config, "PYTHONDONTWRITEBYTECODE": ""}
        times = [command_seconds(COMMAND, *command.split(), **environment) for _ in range(_ROUNDS + 1)][1:]
        yield f"`{command}`" + f", of {CASES:,} cases" * command.startswith("cases"), spread(times)
