"""Carrying out runs, and recording how they end."""

import errno
import logging
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from ai_core.threads import side_by_side
from dicomnode import metrics
from dicomnode.database import audit, workers
from dicomnode.database.cases import advance, last_error, queue_deliveries, settle
from dicomnode.database.engine import Database, DatabaseFault
from dicomnode.database.images import IMAGES_DELETED, image_paths, lacks_images
from dicomnode.database.policy import Policy
from dicomnode.database.states import IN_ANALYSIS, Event, State
from dicomnode.database.tables import Case, Findings, ResultObject, Run, now
from dicomnode.files import write_durably
from dicomnode.logs import about
from dicomnode.processing.outcome import Ending, History, Outcome
from dicomnode.service.analysis_process import AnalysisProcess, Job, Stopping
from dicomnode.service.layout import result_path
from dicomnode.service.models import ModelStore
from dicomnode.service.news import history, is_news, replaced
from dicomnode.service.work import INTERRUPTED, Task
from dicomnode.settings import Settings
from reporting import ResultOptions, RunInfo

log = logging.getLogger(__name__)

MAX_FAILURES = 3  # passing faults; the attempt after them only makes the page that says so
_DISK_FULL = PassingFault("disk_full", "The results wait for room on the disk.")
_DISK_FULL_WAIT = timedelta(minutes=1)
_INCOMPLETE = ProductError("incomplete", "Slices seem to be missing, so the node waits for more.")


class Runs:
    def __init__(self, settings: Settings, database: Database, process: AnalysisProcess, worker: str) -> None:
        self._settings, self._database, self._process, self._worker = settings, database, process, worker

    def due(self) -> list[Task]:
        """Only two for each process, so that a new study overtakes a long queue of cases to reprocess."""
        waiting = Case.state.in_(IN_ANALYSIS), Case.due_at <= now(), Run.ending.is_(None)
        order = Case.state == State.QUEUED, Run.requested_by.is_not(None), Case.due_at
        with self._database.read() as session:
            room = 2 * max(len(workers.signed_on(session)), 1)
            rows = session.execute(select(Run.id, Run.attempt).join(Case).where(*waiting).order_by(*order).limit(room))
            return [Task(run_id, attempt, "analysis") for run_id, attempt in rows]

    def perform(self, row_id: int, attempt: int) -> None:
        with self._database.write() as session:
            if not (run := _current(session, row_id, attempt)):
                return
            advance(session, run.case, Event.ANALYSIS_STARTED, due_at=run.case.due_at)
            run.worker = self._worker
            if not run.requested_by and history(run.case).used_key and lacks_images(session, run.case):
                _keep_last_report(session, run)
                return
            job = self._job(session, run)
        try:
            with metrics.ANALYSIS_SECONDS.time():
                outcome = self._outcome(job)
            with self._database.write() as session:
                if run := _current(session, row_id, attempt):
                    self._conclude(session, run, outcome)
        except Stopping:
            self._postpone(row_id, attempt, None)
        except DatabaseFault:
            raise
        except PassingFault as fault:
            self._postpone(row_id, attempt, fault)
        except OSError as error:
            message = f"The results could not be written (error number {error.errno})."
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            self._postpone(row_id, attempt, _DISK_FULL if full else PassingFault("storage_fault", message))

    def abandon(self, row_id: int, attempt: int) -> None:
        self._postpone(row_id, attempt, INTERRUPTED)

    def _job(self, session: Session, run: Run) -> Job:
        case = run.case
        options = ResultOptions(**dict(self._policy(session).results))
        return Job(
            tuple(self._settings.data_dir / path for path in image_paths(session, case)),
            RunInfo(run.uid_seed, run.number, now(), replaced(case), options=options),
            History() if run.requested_by else history(case),
            last_error(run) if run.failures >= MAX_FAILURES else None,
            run.chosen_series,
            ModelStore(self._settings.data_dir).folder(run.chosen_model) if run.chosen_model else None,
        )

    def _policy(self, session: Session) -> Policy:
        return Policy.in_force(session, self._settings)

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
                log.warning("run %d: %s", run.number, fault.message, extra=about(run.case_id, fault.code))
            if fault is _DISK_FULL:  # the study is not to blame, and a page that says so would not fit either
                due_at += _DISK_FULL_WAIT
            elif fault:
                run.failures, run.code, run.reason = run.failures + 1, fault.code, fault.message
                due_at += timedelta(seconds=self._policy(session).retry.delay_s(run.failures))
            if run.failures > MAX_FAILURES:
                self._end(session, run, Outcome(Ending.FAILED, error=last_error(run)))
            else:
                advance(session, run.case, Event.ANALYSIS_POSTPONED, due_at=due_at, why=fault)

    def _conclude(self, session: Session, run: Run, outcome: Outcome) -> None:
        case = run.case
        patience_ends = case.last_image_at + timedelta(seconds=self._policy(session).incomplete_seconds)
        if not run.requested_by and outcome.incomplete and now() < patience_ends:
            log.info("waiting for missing slices", extra=about(case.id))
            run.attempt += 1
            advance(session, case, Event.AWAITING_IMAGES, due_at=patience_ends, why=_INCOMPLETE)
            return
        _note_verdicts(case, outcome)
        if run.requested_by or is_news(case, outcome):
            self._end(session, run, outcome)
        else:
            _drop(session, run, outcome.error)

    def _end(self, session: Session, run: Run, outcome: Outcome) -> None:
        """The files are written under the database's lock, so no second attempt can replace them afterwards."""
        case, findings, error = run.case, outcome.findings, outcome.error
        files = {result_path(case.study_instance_uid, run.number, n): each for n, each in enumerate(outcome.objects, 1)}
        side_by_side(lambda path: write_durably(self._settings.data_dir / path, files[path].content), list(files))
        for path, each in files.items():
            uids = {name: getattr(each, name) for name in ("series_instance_uid", "sop_instance_uid", "sop_class_uid")}
            run.objects.append(ResultObject(path=path, **uids))
        run.ending, run.ended_at = outcome.ending, now()
        run.input_key, run.tried_keys = outcome.input_key, list(outcome.tried_keys)
        run.code, run.reason = (error.code, error.message) if error else (None, None)
        if findings:
            run.findings = Findings(content=findings)
            run.category, run.cad_rads_text = findings["cad_rads"]["category"], findings["cad_rads"]["text"]
            run.model_checksum, run.device = findings["model"]["checksum"], findings["device"]
        policy = self._policy(session)
        run.shadow = policy.shadow
        if run.objects and not run.shadow:
            queue_deliveries(run, policy.destinations)
        model = run.model_checksum and run.model_checksum[:16]
        facts: dict[str, audit.Detail] = {"code": run.code, "model": model, "device": run.device}
        audit.record(session, audit.NODE, "run_ended", case.id, run=run.number, ending=run.ending, **facts)
        level = logging.WARNING if outcome.ending is Ending.FAILED else logging.INFO
        log.log(level, "run %d %s", run.number, run.ending, extra=about(case.id, run.code))
        metrics.RUNS.labels(run.ending).inc()
        settle(session, case, run)


def _current(session: Session, run_id: int, attempt: int) -> Run | None:
    run = session.get(Run, run_id)
    return run if run and run.attempt == attempt and run.ending is None and run.case.state in IN_ANALYSIS else None


def _drop(session: Session, run: Run, why: ProductError | None) -> None:
    case = run.case
    case.runs.remove(run)
    if case.last_run:
        audit.record(session, audit.NODE, "no_new_run", case.id)
        settle(session, case, case.last_run)
    else:
        advance(session, case, Event.SKIPPED, why=why)
    log.info("no run is needed, %s", case.state, extra=about(case.id))


def _keep_last_report(session: Session, run: Run) -> None:
    """What arrives after retention must not replace a report that saw more."""
    for series in run.case.series:
        if series.code is None:
            series.code, series.reason = IMAGES_DELETED.code, IMAGES_DELETED.message
    _drop(session, run, IMAGES_DELETED)


def _note_verdicts(case: Case, outcome: Outcome) -> None:
    verdicts = {verdict.series_instance_uid: verdict for verdict in outcome.series}
    for series in case.series:
        verdict = verdicts.get(series.series_instance_uid)
        looked_at_pixels = outcome.ending is not Ending.UNCHANGED  # otherwise an earlier verdict may know more
        if verdict and (looked_at_pixels or series.code is None):
            series.code, series.reason = verdict.code, verdict.reason
