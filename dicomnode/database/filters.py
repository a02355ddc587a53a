"""Finding cases, by name or by what they have in common."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, or_, select
from sqlalchemy.orm import Session, aliased

from ai_core.errors import ProductError
from dicomnode.database.states import State
from dicomnode.database.tables import Case, Run

CASE_ID = re.compile(r"[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class CaseFilter:
    """A case must meet every part that is given."""

    state: State | None = None
    category: str | None = None  # of the latest run; 4 covers 4A and 4B
    patient: str | None = None  # the whole id, or a part of the name
    accession: str | None = None
    since: datetime | None = None  # the first and the last local day on which it began to arrive
    until: datetime | None = None
    study_date: datetime | None = None
    case_id: int | None = None
    limit: int | None = None

    def select(self, *columns: Any) -> Select[Any]:
        """Newest first. `Run` is each case's latest that has ended."""
        other = aliased(Run)
        last = select(func.max(other.number)).where(other.case_id == Case.id, other.ending.is_not(None))
        joined = (Run.case_id == Case.id) & (Run.number == last.scalar_subquery())
        query = select(*columns).select_from(Case).outerjoin(Run, joined)
        return query.where(*self._conditions()).order_by(Case.id.desc()).limit(self.limit)

    def _conditions(self) -> list[ColumnElement[bool]]:
        equal = {Case.state: self.state, Case.accession_number: self.accession, Case.id: self.case_id}
        conditions = [column == value for column, value in equal.items() if value is not None]
        if self.category is not None:
            conditions.append(Run.category.startswith(self.category))
        if self.patient is not None:
            name = func.replace(Case.patient_name, "^", " ")
            in_name = name.icontains(self.patient.replace("^", " "), autoescape=True)
            conditions.append((Case.patient_id == self.patient) | in_name)
        if self.since:
            conditions.append(Case.created_at >= self.since)
        if self.until:
            conditions.append(Case.created_at < self.until + timedelta(days=1))
        if self.study_date:
            conditions.append(Case.study_date == f"{self.study_date:%Y%m%d}")
        return conditions


def cases_named(session: Session, name: str) -> list[Case]:
    """By case id, accession number or Study Instance UID. Several matches are an error that lists them."""
    name = name.strip()
    matches = [Case.study_instance_uid == name, Case.accession_number == name]
    if CASE_ID.fullmatch(name):
        matches.append(Case.id == int(name))
    cases = list(session.scalars(select(Case).where(or_(*matches)).order_by(Case.id))) if name else []
    if len(cases) > 1:
        lines = (f"  case {case.id}, accession {case.accession_number!r}, {case.study_instance_uid}" for case in cases)
        advice = f"{name!r} matches {len(cases)} cases, so nothing was done. Name one by its Study Instance UID:"
        raise ProductError("ambiguous_case", "\n".join([advice, *lines]))
    return cases


def find_case(session: Session, name: str) -> Case:
    for case in cases_named(session, name):
        return case
    raise ProductError("no_such_case", f"No case has the id, accession number or Study Instance UID {name!r}.")
