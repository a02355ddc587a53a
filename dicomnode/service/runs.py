"""Carrying out runs, and deciding which outcomes deserve to be one."""

import logging
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import audit
from dicomnode.database.cases import advance, last_error, queue_deliveries, settle
from dicomnode.database.engine import Database
from dicomnode.database.states import IN_ANALYSIS, Event
from dicomnode.database.tables import Case, Findings, Instance, ResultObject, Run, now
from dicomnode.files import write_durably
from dicomnode.processing.outcome import Ending, History, Outcome
from dicomnode.service.analysis_process import AnalysisProcess, Job, Stopping
from dicomnode.service.layout import result_path
from dicomnode.service.work import INTERRUPTED, Task
from dicomnode.settings import Settings
from reporting import PreviousResult, ResultOptions, RunInfo

log = logging.getLogger(__name__)

MAX_FAILURES = 3  # passing faults; the attempt after them only makes the page that says so
_INCOMPLETE = ProductError("incomplete", "Slices seem to be missing, so the node waits for more.")


class Runs:
    def __init__(self, settings: Settings, database: Database, process: AnalysisProcess) -> None:
        self._settings, self._database, self._process = settings, database, process

    def due(self) -> list[Task]:
        waiting = Case.state.in_(IN_ANALYSIS), Case.due_at <= now(), Run.ending.is_(None)
        with self._database.read() as session:
            rows = session.execute(select(Run.id, Run.attempt).join(Case).where(*waiting).order_by(Case.due_at))
            return [Task(run_id, attempt, "analysis") for run_id, attempt in rows]

    def perform(self, row_id: int, attempt: int) -> None:
        with self._database.write() as session:
            if not (run := _current(session, row_id, attempt)):
                return
            advance(session, run.case, Event.ANALYSIS_STARTED, due_at=run.case.due_at)
            job = self._job(session, run)
        try:
            outcome = self._outcome(job)
            with self._database.write() as session:
                if run := _current(session, row_id, attempt):
                    self._conclude(session, run, outcome)
        except Stopping:
            self._postpone(row_id, attempt, None)
        except PassingFault as fault:
            self._postpone(row_id, attempt, fault)
        except OSError as error:
            message = f"The results could not be written (error number {error.errno})."
            self._postpone(row_id, attempt, PassingFault("storage_fault", message))

    def abandon(self, row_id: int, attempt: int) -> None:
        self._postpone(row_id, attempt, INTERRUPTED)

    def _job(self, session: Session, run: Run) -> Job:
        case = run.case
        paths = session.scalars(select(Instance.path).filter_by(case_id=case.id).order_by(Instance.id))
        options = ResultOptions(**dict(self._settings.results))
        return Job(
            tuple(self._settings.data_dir / path for path in paths),
            RunInfo(run.uid_seed, run.number, now(), _replaced(case), options=options),
            History() if run.requested_by else _history(case),
            last_error(run) if run.failures >= MAX_FAILURES else None,
        )

    def _outcome(self, job: Job) -> Outcome:
        try:
            return self._process.run(job)
        except PassingFault:
            raise
        except ProductError as error:
            if job.failure:
                return Outcome(Ending.FAILED, error=job.failure)
            return self._outcome(replace(job, failure=error))

    def _postpone(self, run_id: int, attempt: int, fault: PassingFault | None) -> None:
        with self._database.write() as session:
            if not (run := _current(session, run_id, attempt)):
                return
            run.attempt += 1
            due_at = now()
            if fault:
                log.warning("case %d: run %d: %s (%s)", run.case_id, run.number, fault.message, fault.code)
                run.failures, run.code, run.reason = run.failures + 1, fault.code, fault.message
                due_at += timedelta(seconds=self._settings.retry.delay_s(run.failures))
            if run.failures > MAX_FAILURES:
                self._end(session, run, Outcome(Ending.FAILED, error=last_error(run)))
            else:
                advance(session, run.case, Event.ANALYSIS_POSTPONED, due_at=due_at, why=fault)

    def _conclude(self, session: Session, run: Run, outcome: Outcome) -> None:
        case = run.case
        patience_ends = case.last_image_at + timedelta(seconds=self._settings.incomplete_seconds)
        if not run.requested_by and outcome.incomplete and now() < patience_ends:
            log.info("case %d: waiting for missing slices", case.id)
            run.attempt += 1
            advance(session, case, Event.AWAITING_IMAGES, due_at=patience_ends, why=_INCOMPLETE)
            return
        _note_verdicts(case, outcome)
        if run.requested_by or _is_news(case, outcome):
            self._end(session, run, outcome)
            return
        case.runs.remove(run)
        if case.last_run:
            audit.record(session, audit.NODE, "no_new_run", case.id)
            settle(session, case, case.last_run)
        else:
            advance(session, case, Event.SKIPPED, why=outcome.error)
        log.info("case %d: no run is needed, %s", case.id, case.state)

    def _end(self, session: Session, run: Run, outcome: Outcome) -> None:
        """The files are written under the database's lock, so no second attempt can replace them afterwards."""
        case, findings, error = run.case, outcome.findings, outcome.error
        for number, each in enumerate(outcome.objects, 1):
            path = result_path(case.study_instance_uid, run.number, number)
            write_durably(self._settings.data_dir / path, each.content)
            uids = {name: getattr(each, name) for name in ("series_instance_uid", "sop_instance_uid", "sop_class_uid")}
            run.objects.append(ResultObject(path=path, **uids))
        run.ending, run.ended_at = outcome.ending, now()
        run.input_key, run.tried_keys = outcome.input_key, list(outcome.tried_keys)
        run.code, run.reason = (error.code, error.message) if error else (None, None)
        if findings:
            run.findings = Findings(content=findings)
            run.category, run.cad_rads_text = findings["cad_rads"]["category"], findings["cad_rads"]["text"]
            run.model_checksum, run.device = findings["model"]["checksum"], findings["device"]
        if run.objects:
            queue_deliveries(run, [destination.name for destination in self._settings.destinations])
        model = run.model_checksum and run.model_checksum[:16]
        facts: dict[str, audit.Detail] = {"code": run.code, "model": model, "device": run.device}
        audit.record(session, audit.NODE, "run_ended", case.id, run=run.number, ending=run.ending, **facts)
        level = logging.WARNING if outcome.ending is Ending.FAILED else logging.INFO
        log.log(level, "case %d: run %d %s%s", case.id, run.number, run.ending, f" ({run.code})" if run.code else "")
        settle(session, case, run)


def _current(session: Session, run_id: int, attempt: int) -> Run | None:
    run = session.get(Run, run_id)
    return run if run and run.attempt == attempt and run.ending is None and run.case.state in IN_ANALYSIS else None


def _replaced(case: Case) -> tuple[PreviousResult, ...]:
    """The leading object of the latest run that made any."""
    leading = [run.objects[0] for run in case.runs if run.objects]
    return tuple(
        PreviousResult(case.study_instance_uid, each.series_instance_uid, each.sop_instance_uid, each.sop_class_uid)
        for each in leading[-1:]
    )


def _reports(case: Case) -> list[Run]:
    """The reports that count. A "Not analysed" page replaces those before it."""
    reports: list[Run] = []
    for run in case.runs:
        if run.ending is Ending.REPORTED:
            reports.append(run)
        elif run.objects:
            reports.clear()
    return reports


def _history(case: Case) -> History:
    if not (reports := _reports(case)):
        return History()
    tried_keys = frozenset(key for run in reports for key in run.tried_keys)
    return History(reports[-1].input_key or "", reports[-1].category != "N", tried_keys)


def _is_news(case: Case, outcome: Outcome) -> bool:
    """Whether the outcome of an automatic run tells anything that the earlier runs have not told."""
    if outcome.ending is Ending.REPORTED:
        return all(run.input_key != outcome.input_key for run in _reports(case))
    if outcome.ending in (Ending.UNCHANGED, Ending.SKIPPED):
        return False
    last, error = case.last_run, outcome.error
    return not (last and error and (last.input_key, last.code) == (outcome.input_key, error.code))


def _note_verdicts(case: Case, outcome: Outcome) -> None:
    verdicts = {verdict.series_instance_uid: verdict for verdict in outcome.series}
    for series in case.series:
        verdict = verdicts.get(series.series_instance_uid)
        looked_at_pixels = outcome.ending is not Ending.UNCHANGED  # otherwise an earlier verdict may know more
        if verdict and (looked_at_pixels or series.code is None):
            series.code, series.reason = verdict.code, verdict.reason
