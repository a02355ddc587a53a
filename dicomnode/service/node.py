"""Putting the node or a worker together, and taking it apart in order."""

import logging
import math
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from threading import Timer
from time import sleep

from dicomnode.database import audit, workers
from dicomnode.database.engine import Database, DatabaseFault
from dicomnode.database.policy import Policy
from dicomnode.network.listener import Listener
from dicomnode.network.sender import Sender
from dicomnode.service.analysis_process import AnalysisProcess, LoadAnalyzer
from dicomnode.service.duties import Duties
from dicomnode.service.inbox import Inbox
from dicomnode.service.layout import sole_server
from dicomnode.service.monitoring import Monitor, endpoints
from dicomnode.service.outbox import Outbox
from dicomnode.service.runs import Runs
from dicomnode.service.storage import apply_retention
from dicomnode.service.work import Work
from dicomnode.service.workflows import Workflows
from dicomnode.settings import Settings

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.1
_TIDY_SECONDS = 60
_WIND_DOWN_SECONDS = 10


@dataclass(frozen=True)
class Node:
    port: int
    database: Database


@contextmanager
def running_node(settings: Settings, load_analyzer: LoadAnalyzer) -> Iterator[Node]:
    """On leaving, transfers and then running work each get `drain_seconds`. The rest resumes at the next start."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.data_dir, settings.database_url)))
        stack.enter_context(sole_server(settings.data_dir))
        process = stack.enter_context(_analysis_process(settings, load_analyzer))
        with database.write() as session:
            Policy.of(settings).publish(session)
        duties, sender = Duties(), Sender(settings.listen.ae_title)
        inbox, outbox = Inbox(settings, database), Outbox(settings, database, sender)
        inbox.restart_quiet_periods()
        with ExitStack() as listening:
            committers = [each for each in settings.destinations if each.storage_commitment]
            listener = Listener(settings.listen, settings.sources, inbox.receive, committers, outbox.take_report)
            listening.callback(listener.close, settings.drain_seconds)
            kinds: dict[str, Work] = {"run": Runs(settings, database, process, workers.SERVER), "delivery": outbox}
            stack.enter_context(_working(settings, database, workers.SERVER, kinds, duties, process.stop, sender.abort))
            listening.enter_context(duties.every(_SWEEP_SECONDS, inbox.queue_quiet_cases))
            listening.enter_context(duties.every(_TIDY_SECONDS, partial(apply_retention, settings, database)))
            if settings.shadow:
                log.warning("in shadow mode: nothing is sent")
            log.info("listening as %s on %s port %d", settings.listen.ae_title, settings.listen.host, listener.port)
            yield Node(listener.port, database)


@contextmanager
def running_worker(settings: Settings, load_analyzer: LoadAnalyzer) -> Iterator[None]:
    """It only analyses. Its name is new at each start: the others take over what it leaves."""
    name = f"{socket.gethostname()}-{token_hex(3)}"
    with (
        closing(Database(settings.data_dir, settings.database_url)) as database,
        _analysis_process(settings, load_analyzer) as process,
        _working(settings, database, name, {"run": Runs(settings, database, process, name)}, Duties(), process.stop),
    ):
        log.info("working as %s", name)
        yield


def until_signalled(running: AbstractContextManager[object]) -> None:
    signals: list[int] = []  # a handler may interrupt a holder of any lock, so it takes none
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, frame: signals.append(number))
    with running:
        while not signals:
            sleep(_SWEEP_SECONDS)
        log.info("stopping")
    log.info("stopped")


@contextmanager
def _analysis_process(settings: Settings, load_analyzer: LoadAnalyzer) -> Iterator[AnalysisProcess]:
    process = AnalysisProcess(load_analyzer, settings.analysis_timeout_seconds, settings.log_format)
    try:
        process.start()
        yield process
    finally:
        process.stop()


@contextmanager
def _working(
    settings: Settings,
    database: Database,
    name: str,
    kinds: Mapping[str, Work],
    duties: Duties,
    *cut_offs: Callable[[], None],
) -> Iterator[None]:
    """Take part in the shared queue. `cut_offs` end what still runs after `drain_seconds`."""

    def signed_on() -> list[str]:
        with database.read() as session:
            return workers.signed_on(session)

    with ExitStack() as stack:
        heartbeat_s = stack.enter_context(_present(settings, database, name, duties))
        if settings.monitoring.port is not None:
            monitor = Monitor(settings, database, duties.check)
            stack.enter_context(endpoints(settings.monitoring.host, settings.monitoring.port, monitor))
        workflows = Workflows(settings.data_dir, name, kinds, settings.database_url)
        workflows.after_task = partial(duties.hasten, workflows.sweep)  # a run's results leave at once
        stack.callback(_drain, workflows, cut_offs, settings.drain_seconds)
        stack.enter_context(duties.every(_SWEEP_SECONDS if name == workers.SERVER else heartbeat_s, workflows.sweep))
        stack.enter_context(duties.every(heartbeat_s, partial(workflows.take_over, signed_on)))
        stack.enter_context(duties.every(_TIDY_SECONDS, workflows.forget_finished))
        yield


def _drain(workflows: Workflows, cut_offs: tuple[Callable[[], None], ...], drain_s: float) -> None:
    deadlines = [Timer(drain_s, cut_off) for cut_off in cut_offs]
    for deadline in deadlines:
        deadline.start()
    workflows.close(math.ceil(drain_s) + _WIND_DOWN_SECONDS)
    for deadline in deadlines:
        deadline.cancel()


@contextmanager
def _present(settings: Settings, database: Database, name: str, duties: Duties) -> Iterator[float]:
    """Gives the time between heartbeats."""
    heart, role = workers.Heart(name), "node" if name == workers.SERVER else "worker"
    detail: dict[str, audit.Detail] = {"worker": name} if role == "worker" else {"shadow": settings.shadow or None}

    def beat() -> None:
        with database.write() as session:
            for lost in heart.beat(session):
                log.warning("%s has fallen silent, so others take over its work", lost)

    with database.write() as session:
        audit.record(session, audit.NODE, f"{role}_started", None, **detail)
        heart.beat(session)
        heartbeat_s = Policy.in_force(session, settings).heartbeat_seconds
    try:
        with duties.every(heartbeat_s, beat):
            yield heartbeat_s
    finally:
        with suppress(DatabaseFault), database.write() as session:
            audit.record(session, audit.NODE, f"{role}_stopped", None, **detail)
            workers.sign_off(session, name)
