"""An operator's request for another analysis of one case: queued, previewed, or tried out on the spot."""

from dataclasses import dataclass
from pathlib import Path
from time import sleep
from typing import Any

from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.cases import check_reprocess, queue_reprocess
from dicomnode.database.changes import Findings, changes
from dicomnode.database.engine import Database
from dicomnode.database.images import image_paths
from dicomnode.database.states import AT_REST, State
from dicomnode.database.tables import Case, Run
from dicomnode.processing.analyzer import VolumeAnalyzer

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Request:
    actor: str
    series: str | None  # a number or a UID
    by_name: bool  # a filter must not release a held case, nor cut short one that is arriving


def queue(database: Database, request: Request, model: str | None, case_id: int) -> dict[str, Any]:
    with database.write() as session:
        return {
            "run": queue_reprocess(
                session, _case(session, request, case_id), request.actor, request.series, model
            ).number
        }


def preview(database: Database, request: Request, case_id: int) -> dict[str, Any]:
    with database.read() as session:
        check_reprocess(session, _case(session, request, case_id), request.series)
    return {}


def try_out(
    database: Database, request: Request, data_dir: Path, analyzer: VolumeAnalyzer, case_id: int
) -> dict[str, Any]:
    """Only the audit trail keeps a trace of it."""
    from dicomnode.processing.outcome import History
    from dicomnode.service.analysis_process import Job, carry_out
    from reporting import RunInfo

    with database.write() as session:
        case = _case(session, request, case_id)
        chosen = check_reprocess(session, case, request.series)
        paths, before = tuple(data_dir / path for path in image_paths(session, case)), _findings(case.last_run)
        audit.record(session, request.actor, "dry_run", case.id)
    job = Job(paths, RunInfo("dry run"), History(), series=chosen)
    outcome = carry_out(job, lambda bundle: analyzer)
    if isinstance(outcome, ProductError):
        raise outcome
    return _compared(before, outcome.findings, outcome.error.message if outcome.error else None)


def wait_for(database: Database, case_id: int, number: int) -> dict[str, Any]:
    while True:
        with database.read() as session:
            case = session.get(Case, case_id)
            if case is None or case.state is State.HELD:
                return {"outcome": "It was deleted or held meanwhile.", "changes": []}
            *earlier, run = [None, *(each for each in case.runs if each.number <= number)]
            if run and run.ending:
                return _compared(_findings(earlier[-1]), _findings(run), run.reason)
        sleep(_POLL_SECONDS)


def _case(session: Session, request: Request, case_id: int) -> Case:
    case = session.get(Case, case_id)
    if case is None:
        raise ProductError("no_such_case", f"Case {case_id} has been deleted.")
    if not request.by_name and case.state not in AT_REST:
        raise ProductError("wrong_state", f"It is {case.state}.")
    return case


def _findings(run: Run | None) -> Findings | None:
    return run.content if run else None


def _compared(before: Findings | None, after: Findings | None, reason: str | None) -> dict[str, Any]:
    outcome = after["cad_rads"]["text"] if after else f"Not analysed. {reason}"
    return {"outcome": outcome, "changes": changes(before, after)}
