"""What listings say about cases, as values ready for JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, func, select, type_coerce
from sqlalchemy.orm import Session

from dicomnode.database.changes import changes
from dicomnode.database.filters import CaseFilter
from dicomnode.database.tables import AuditEntry, Case, Findings, Instance, Review, Run, UtcTime

Row = dict[str, Any]


def _as_text(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """The database writes times as JSON has them, several times faster than Python would."""
    if isinstance(column.type, UtcTime):
        return (func.replace(func.substr(cast(column, Text), 1, 19), " ", "T", type_=Text) + "+00:00").label(column.key)
    return column


_SUMMARY: dict[str, Any] = {each.key: _as_text(each) for each in Case.__table__.columns} | {
    "state": type_coerce(Case.state, Text),
    "cad_rads": Run.category,
    "cad_rads_text": Run.cad_rads_text,
}
_REVIEW = "reader category segments agatston created_at"
_AT_ONCE = 200


def case_rows(session: Session, wanted: CaseFilter, keys: Iterable[str]) -> Sequence[Sequence[Any]]:
    """Some of the values that `list_cases` gives."""
    return session.connection().execute(wanted.select(*(_SUMMARY[key] for key in keys))).all()


def list_cases(session: Session, wanted: CaseFilter) -> list[Row]:
    return [dict(zip(_SUMMARY, row, strict=True)) for row in case_rows(session, wanted, _SUMMARY)]


def cases_with_findings(session: Session, wanted: CaseFilter) -> Iterator[Row]:
    """A few at a time, as findings are large. Each comes with its latest review."""
    cases = list_cases(session, wanted)
    for start in range(0, len(cases), _AT_ONCE):
        some = {case["id"]: case for case in cases[start : start + _AT_ONCE]}
        latest = CaseFilter().select(Case.id, Run.number, Findings.content).outerjoin(Findings)
        runs = {row.id: (row.number, row.content) for row in session.execute(latest.where(Case.id.in_(some)))}
        reviews = session.scalars(select(Review).where(Review.case_id.in_(some)).order_by(Review.id))
        reviewed = {review.case_id: _columns(review, _REVIEW) for review in reviews}
        for case_id, case in some.items():
            number, findings = runs.get(case_id, (None, None))
            yield case | {"run": number, "findings": findings, "review": reviewed.get(case_id)}


def describe_case(session: Session, case: Case) -> Row:
    summary = list_cases(session, CaseFilter(case_id=case.id))[0]  # first, so that it is never newer than the runs
    counts = select(Instance.series_id, func.count()).where(Instance.case_id == case.id).group_by(Instance.series_id)
    instances = dict(session.execute(counts).all())
    findings = [run.content for run in [each for each in case.runs if each.ending][-2:]]
    return summary | {
        "series": [
            _columns(series, "series_instance_uid number modality description code reason")
            | {"instances": instances.get(series.id, 0)}
            for series in sorted(case.series, key=lambda series: series.number or 0)
        ],
        "runs": [_describe_run(run) for run in case.runs],
        "reviews": [_columns(each, _REVIEW) for each in case.reviews],
        "findings": findings[-1] if findings else None,
        "changes": changes(*findings) if len(findings) == 2 else None,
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


def _describe_run(run: Run) -> Row:
    facts = "number requested_by ending cad_rads_text code reason model_checksum device created_at ended_at"
    return _columns(run, f"{facts} chosen_series chosen_model shadow worker") | {
        "objects": [_columns(each, "sop_instance_uid sop_class_uid path") for each in run.objects],
        "deliveries": [
            _columns(each, "destination state failures code reason due_at ended_at committed")
            | {"stored": len(each.receipts)}
            for each in run.deliveries
        ],
    }


def _columns(row: object, names: str) -> Row:
    return {name: _plain(getattr(row, name)) for name in names.split()}


def _plain(value: Any) -> Any:
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
