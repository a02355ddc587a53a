"""Finding cases, and what listings say about them, as values ready for JSON."""

import json
import re
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session, aliased

from ai_core.errors import ProductError
from dicomnode.database.states import State
from dicomnode.database.tables import AuditEntry, Case, Instance, Run

Row = dict[str, Any]


def find_case(session: Session, name: str) -> Case:
    """By case id, accession number or Study Instance UID. Several matches are an error that lists them."""
    name = name.strip()
    matches = [Case.study_instance_uid == name, Case.accession_number == name]
    if re.fullmatch(r"[1-9][0-9]{0,8}", name):
        matches.append(Case.id == int(name))
    cases = session.scalars(select(Case).where(or_(*matches)).order_by(Case.id)).all() if name else []
    if not cases:
        raise ProductError("no_such_case", f"No case has the id, accession number or Study Instance UID {name!r}.")
    if len(cases) > 1:
        lines = (f"  case {case.id}, accession {case.accession_number!r}, {case.study_instance_uid}" for case in cases)
        advice = f"{name!r} matches {len(cases)} cases, so nothing was done. Name one by its Study Instance UID:"
        raise ProductError("ambiguous_case", "\n".join([advice, *lines]))
    return cases[0]


def list_cases(session: Session, state: State | None = None, limit: int | None = None) -> list[Row]:
    """Newest first."""
    query = _summaries().order_by(Case.id.desc()).limit(limit)
    return [_plain(row) for row in session.execute(query.where(Case.state == state) if state else query).mappings()]


def describe_case(session: Session, case: Case) -> Row:
    counts = select(Instance.series_id, func.count()).where(Instance.case_id == case.id).group_by(Instance.series_id)
    instances = dict(session.execute(counts).all())
    run = case.last_run
    return _plain(session.execute(_summaries().where(Case.id == case.id)).mappings().one()) | {
        "series": [
            _columns(series, "series_instance_uid number modality description code reason")
            | {"instances": instances.get(series.id, 0)}
            for series in sorted(case.series, key=lambda series: series.number or 0)
        ],
        "runs": [_describe_run(run) for run in case.runs],
        "reviews": [_columns(each, "reader category segments agatston created_at") for each in case.reviews],
        "findings": run.findings.content if run and run.findings else None,
        "timeline": list_audit(session, case.id),
    }


def list_audit(session: Session, case_id: int | None = None, limit: int | None = None) -> list[Row]:
    """The latest entries, oldest first."""
    query = select(AuditEntry).order_by(AuditEntry.number.desc()).limit(limit)
    entries = session.scalars(query if case_id is None else query.where(AuditEntry.case_id == case_id)).all()
    return [
        _columns(entry, "number at actor action case_id digest") | {"detail": json.loads(entry.detail)}
        for entry in reversed(entries)
    ]


def _summaries() -> Select[Any]:
    other = aliased(Run)
    last = select(func.max(other.number)).where(other.case_id == Case.id, other.ending.is_not(None)).scalar_subquery()
    columns: list[Any] = [*Case.__table__.columns, Run.category.label("cad_rads"), Run.cad_rads_text]
    return select(*columns).select_from(Case).outerjoin(Run, (Run.case_id == Case.id) & (Run.number == last))


def _describe_run(run: Run) -> Row:
    facts = "number requested_by ending cad_rads_text code reason model_checksum device created_at ended_at"
    return _columns(run, facts) | {
        "objects": [_columns(each, "sop_instance_uid sop_class_uid path") for each in run.objects],
        "deliveries": [
            _columns(each, "destination state failures code reason due_at ended_at") | {"stored": len(each.receipts)}
            for each in run.deliveries
        ],
    }


def _columns(row: object, names: str) -> Row:
    return _plain({name: getattr(row, name) for name in names.split()})


def _plain(row: Any) -> Row:
    return {
        name: value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
        for name, value in row.items()
    }
