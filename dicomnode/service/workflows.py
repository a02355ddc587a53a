"""Durable execution with DBOS, which no other module imports. It only executes: our tables say what is to be done."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from pydantic import SecretStr

from dicomnode.database.connections import postgresql_engine, sqlite_engine
from dicomnode.database.engine import DatabaseFault
from dicomnode.service.work import Task, Work

log = logging.getLogger(__name__)

# The default is a hash of the code, which would strand unfinished workflows at every upgrade. Change this only when
# the arguments or the steps of the workflow change.
_APPLICATION_VERSION = "1"
_MAX_RECOVERIES = 3
_POLL_SECONDS = 0.5  # for what another process has queued; a sweep wakes its own queues at once
_UNFINISHED = ("ENQUEUED", "PENDING")
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_OUTAGE_POLL_SECONDS = 1


class Workflows:
    """Runs from the moment it is made, and first resumes what `worker` left unfinished. One per process."""

    def __init__(self, data_dir: Path, worker: str, kinds: Mapping[str, Work], url: SecretStr | None = None) -> None:
        self._kinds, self._worker, self._closing = kinds, worker, Event()
        self.after_task: Callable[[], None] = lambda: None
        self._engine = postgresql_engine(url) if url else sqlite_engine(data_dir / "workflows.sqlite")
        DBOS(
            config={
                "name": "ccta-node",
                "system_database_url": self._engine.url.render_as_string(),
                "system_database_engine": self._engine,
                "application_version": _APPLICATION_VERSION,
                "executor_id": worker,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,  # no workflow waits for a message
                "log_level": "WARNING",
                "notification_listener_polling_interval_sec": _POLL_SECONDS,
            }
        )

        @DBOS.step(name="perform")
        def perform(kind: str, row_id: int, attempt: int) -> None:
            try:
                self._perform(kinds[kind], row_id, attempt)
            except Exception:  # DBOS would store the message, which may quote a header; the sweep counts the failure
                log.exception("internal error in %s %d", kind, row_id)
            self.after_task()

        @DBOS.workflow(name="task", max_recovery_attempts=_MAX_RECOVERIES)
        def task(kind: str, row_id: int, attempt: int) -> None:
            perform(kind, row_id, attempt)

        self._workflow = task
        DBOS.listen_queues(list(kinds))
        DBOS.launch()
        for kind in kinds:
            DBOS.register_queue(kind, partition_worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)

    def sweep(self) -> None:
        """Give every due task its workflow, and notice those whose workflow has ended without finishing them."""
        for kind, work in self._kinds.items():
            tasks = {_id(kind, task): task for task in work.due()}
            if not tasks:
                continue
            known = DBOS.list_workflows(workflow_ids=list(tasks), load_input=False, load_output=False)
            statuses = {workflow.workflow_id: workflow.status for workflow in known}
            for workflow_id, task in tasks.items():
                if workflow_id not in statuses:
                    self._enqueue(kind, workflow_id, task)
                elif statuses[workflow_id] not in _UNFINISHED:
                    work.abandon(task.row_id, task.attempt)
            if any(statuses.get(workflow_id, "ENQUEUED") == "ENQUEUED" for workflow_id in tasks):
                DBOS.wake_queue(kind)

    def take_over(self, signed_on: Callable[[], list[str]]) -> None:
        """Queue again what was under way in a process that is gone. A process signs on before it takes work."""
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if gone := {each.executor_id for each in running if each.executor_id} - {self._worker, *signed_on()}:
            DBOS.recover_workflows(sorted(gone))

    def forget_finished(self) -> None:
        """The history is in our tables."""
        for kind, work in self._kinds.items():
            finished = DBOS.list_workflows(
                status=_FINISHED, workflow_id_prefix=f"{kind}-", limit=10_000, load_input=False, load_output=False
            )
            if ids := {each.workflow_id for each in finished} - {_id(kind, task) for task in work.due()}:
                DBOS.delete_workflows(list(ids))

    def close(self, wait_s: int) -> None:
        """Start nothing more, and wait up to `wait_s` for what is running."""
        self._closing.set()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=wait_s)
        self._engine.dispose()

    def _perform(self, work: Work, row_id: int, attempt: int) -> None:
        """An outage of the database uses up none of a task's attempts."""
        while True:
            try:
                return work.perform(row_id, attempt)
            except DatabaseFault:
                if self._closing.wait(_OUTAGE_POLL_SECONDS):
                    return

    def _enqueue(self, kind: str, workflow_id: str, task: Task) -> None:
        with SetWorkflowID(workflow_id), SetEnqueueOptions(queue_partition_key=task.lane):
            DBOS.enqueue_workflow(kind, self._workflow, kind, task.row_id, task.attempt)


def _id(kind: str, task: Task) -> str:
    return f"{kind}-{task.row_id}-{task.attempt}"
