"""The HTTP endpoints: /health, and /metrics for Prometheus."""

import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from ai_core.errors import ProductError
from dicomnode import metrics
from dicomnode.database import workers
from dicomnode.database.engine import Database, DatabaseFault
from dicomnode.database.states import IN_ANALYSIS, DeliveryState, State
from dicomnode.database.tables import Case, Delivery, now
from dicomnode.network.server import naming_the_port
from dicomnode.service.storage import check_free_space
from dicomnode.settings import Settings

log = logging.getLogger(__name__)


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are routine."""


class _Server(ThreadingWSGIServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """A caller that falls silent is no news."""


class Monitor(Collector):
    def __init__(self, settings: Settings, database: Database, check_duties: Callable[[], None]) -> None:
        self._settings, self._database, self._check_duties = settings, database, check_duties

    def problems(self) -> dict[str, str]:
        """Error codes, by part. A destination that is down is none: results wait for it."""
        problems = {}
        for part, check in {
            "database": self._check_database,
            "storage": self._check_storage,
            "duties": self._check_duties,
        }.items():
            try:
                check()
            except ProductError as error:
                problems[part] = error.code
            except OSError:
                problems[part] = "storage_fault"
        return problems

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("ccta_healthy", "1 when /health finds no problem.", not self.problems())
        with suppress(OSError):
            free = shutil.disk_usage(self._settings.data_dir).free
            yield GaugeMetricFamily("ccta_free_bytes", "Free space in data_dir.", free)
        with suppress(DatabaseFault):
            yield from self._backlog()

    def _backlog(self) -> Iterator[GaugeMetricFamily]:
        pending = Delivery.state == DeliveryState.PENDING
        with self._database.read() as session:
            cases = dict(session.execute(select(Case.state, func.count()).group_by(Case.state)).all())
            outbox = select(Delivery.destination, func.count()).where(pending).group_by(Delivery.destination)
            deliveries = dict(session.execute(outbox).all())
            oldest = {
                "analysis": session.scalar(select(func.min(Case.due_at)).where(Case.state.in_(IN_ANALYSIS))),
                "delivery": session.scalar(select(func.min(Delivery.created_at)).where(pending)),
            }
            alive = len(workers.signed_on(session))
        names = dict.fromkeys((each.name for each in self._settings.destinations), 0)
        waits = {stage: max((now() - since).total_seconds(), 0) if since else 0 for stage, since in oldest.items()}
        yield _gauge("ccta_cases", "Cases in each state.", "state", dict.fromkeys(State, 0) | cases)
        yield _gauge("ccta_pending_deliveries", "Result sets not yet delivered.", "destination", names | deliveries)
        yield _gauge("ccta_oldest_wait_seconds", "How long the oldest unfinished work has waited.", "stage", waits)
        yield GaugeMetricFamily("ccta_workers", "Processes that analyse, the node among them.", alive)

    def _check_database(self) -> None:
        with self._database.read() as session:
            workers.signed_on(session)
        self._database.check_pairing()

    def _check_storage(self) -> None:
        check_free_space(self._settings)


def _gauge(name: str, meaning: str, label: str, values: dict[Any, Any]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([str(key)], value)
    return gauge


@contextmanager
def endpoints(host: str, port: int, monitor: Monitor) -> Iterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in (monitor, metrics.OBJECTS, metrics.RUNS, metrics.ANALYSIS_SECONDS):
        registry.register(collector)
    prometheus = make_wsgi_app(registry)

    def application(request: dict[str, Any], start: Any) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return prometheus(request, start)
        if request["PATH_INFO"] != "/health":
            start("404 Not Found", [])
            return []
        problems = monitor.problems()
        start("503 Service Unavailable" if problems else "200 OK", [("Content-Type", "application/json")])
        return [json.dumps({"healthy": not problems, "problems": problems}).encode()]

    with naming_the_port(host, port):
        server = make_server(host, port, application, _Server, _Handler)
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        log.info("monitoring at http://%s:%d", host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()
