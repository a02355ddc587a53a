"""Putting the node together, and taking it apart in order."""

import logging
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from threading import Event, Thread, Timer
from time import sleep

from dicomnode.database import audit, workers
from dicomnode.database.engine import Database
from dicomnode.network.listener import Listener
from dicomnode.network.sender import Sender
from dicomnode.service.analysis_process import AnalysisProcess, LoadAnalyzer
from dicomnode.service.inbox import Inbox
from dicomnode.service.outbox import Outbox
from dicomnode.service.runs import Runs
from dicomnode.service.work import Work
from dicomnode.service.workflows import Workflows
from dicomnode.settings import Settings

log = logging.getLogger(__name__)

_WORKER = "node"  # the same after every restart and on every host, or DBOS would not resume its work
_SWEEP_SECONDS = 0.1
_PAUSE_AFTER_ERROR_SECONDS = 5
_WIND_DOWN_SECONDS = 10


@dataclass(frozen=True)
class Node:
    port: int
    database: Database


@contextmanager
def running_node(settings: Settings, load_analyzer: LoadAnalyzer) -> Iterator[Node]:
    """On leaving, transfers and then running work each get `drain_seconds`. The rest resumes at the next start."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.data_dir)))
        process = AnalysisProcess(load_analyzer, settings.analysis_timeout_seconds)
        stack.callback(process.stop)
        process.start()

        inbox, sender = Inbox(settings, database), Sender(settings.listen.ae_title)
        inbox.restart_quiet_periods()
        with ExitStack() as listening:
            listener = Listener(settings.listen, settings.sources, inbox.receive)
            listening.callback(listener.close, settings.drain_seconds)
            stack.enter_context(_present(database))
            kinds: dict[str, Work] = {
                "run": Runs(settings, database, process),
                "delivery": Outbox(settings, database, sender),
            }
            workflows = Workflows(settings.data_dir, _WORKER, kinds)
            stack.callback(_drain, workflows, process, sender, settings.drain_seconds)
            listening.enter_context(_every(_SWEEP_SECONDS, inbox.queue_quiet_cases, workflows.sweep))
            log.info("listening as %s on %s port %d", settings.listen.ae_title, settings.listen.host, listener.port)
            yield Node(listener.port, database)


def serve_until_signalled(settings: Settings, load_analyzer: LoadAnalyzer) -> None:
    signals: list[int] = []  # a handler may interrupt a holder of any lock, so it takes none
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, frame: signals.append(number))
    with running_node(settings, load_analyzer):
        while not signals:
            sleep(_SWEEP_SECONDS)
        log.info("stopping")
    log.info("stopped")


def _drain(workflows: Workflows, process: AnalysisProcess, sender: Sender, drain_s: float) -> None:
    deadlines = [Timer(drain_s, cut_off) for cut_off in (process.stop, sender.abort)]
    for deadline in deadlines:
        deadline.start()
    workflows.close(math.ceil(drain_s) + _WIND_DOWN_SECONDS)
    for deadline in deadlines:
        deadline.cancel()


@contextmanager
def _present(database: Database) -> Iterator[None]:
    def beat() -> None:
        with database.write() as session:
            workers.beat(session, _WORKER)

    with database.write() as session:
        audit.record(session, audit.NODE, "node_started")
        workers.beat(session, _WORKER)
    try:
        with _every(workers.BEAT_SECONDS, beat):
            yield
    finally:
        with database.write() as session:
            audit.record(session, audit.NODE, "node_stopped")
            workers.sign_off(session, _WORKER)


@contextmanager
def _every(seconds: float, *duties: Callable[[], None]) -> Iterator[None]:
    stop = Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            try:
                for duty in duties:
                    duty()
            except Exception:
                log.exception("a periodic duty failed and will be tried again")
                stop.wait(_PAUSE_AFTER_ERROR_SECONDS)

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
