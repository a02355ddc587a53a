"""Delivering results: each destination on its own, with backoff, until they are stored or the delivery has failed."""

import logging
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import audit
from dicomnode.database.cases import end_delivery, settle
from dicomnode.database.engine import Database
from dicomnode.database.states import DeliveryState, State
from dicomnode.database.tables import Delivery, Receipt, ResultObject, now
from dicomnode.network.sender import Sender
from dicomnode.service.work import INTERRUPTED, Task
from dicomnode.settings import Settings

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, settings: Settings, database: Database, sender: Sender) -> None:
        self._settings, self._database, self._sender = settings, database, sender

    def due(self) -> list[Task]:
        waiting = Delivery.state == DeliveryState.PENDING, Delivery.due_at <= now()
        query = select(Delivery.id, Delivery.attempt, Delivery.destination).where(*waiting).order_by(Delivery.id)
        with self._database.read() as session:
            return [Task(*row) for row in session.execute(query)]

    def perform(self, row_id: int, attempt: int) -> None:
        with self._database.read() as session:
            if not (delivery := _current(session, row_id, attempt)):
                return
            stored = {receipt.object_id for receipt in delivery.receipts}
            name, objects = delivery.destination, [each for each in delivery.run.objects if each.id not in stored]
        try:
            if objects:
                self._send(row_id, attempt, name, objects)
        except ProductError as error:
            self._record(row_id, attempt, error)
        except OSError as error:
            self._record(row_id, attempt, PassingFault("storage_fault", f"Cannot read a result: {error.strerror}."))
        else:
            self._record(row_id, attempt, None)

    def abandon(self, row_id: int, attempt: int) -> None:
        self._record(row_id, attempt, INTERRUPTED)

    def _send(self, delivery_id: int, attempt: int, name: str, objects: list[ResultObject]) -> None:
        destination = self._settings.destination(name)
        files = [(self._settings.data_dir / each.path, each.sop_class_uid) for each in objects]
        for index, status in self._sender.send(destination, files):
            with self._database.write() as session:
                session.merge(Receipt(delivery_id=delivery_id, object_id=objects[index].id, status=status))
                if not _current(session, delivery_id, attempt):
                    return

    def _record(self, delivery_id: int, attempt: int, error: ProductError | None) -> None:
        retry = self._settings.retry
        with self._database.write() as session:
            if not (delivery := _current(session, delivery_id, attempt)):
                return
            run, case = delivery.run, delivery.run.case
            delivery.code, delivery.reason = (error.code, error.message) if error else (None, None)
            if error is None:
                log.info("case %d: run %d stored by %s", case.id, run.number, delivery.destination)
            else:
                log.warning("case %d: run %d not delivered: %s (%s)", case.id, run.number, error.message, error.code)
                delivery.failures += 1
            if isinstance(error, PassingFault) and delivery.failures < retry.attempts:
                delivery.attempt += 1
                delivery.due_at = now() + timedelta(seconds=retry.delay_s(delivery.failures))
                return
            end_delivery(delivery, DeliveryState.FAILED if error else DeliveryState.SENT)
            facts: dict[str, audit.Detail] = {"destination": delivery.destination, "objects": len(delivery.receipts)}
            action = f"delivery_{delivery.state}"
            audit.record(session, audit.NODE, action, case.id, run=run.number, code=delivery.code, **facts)
            if case.state is State.SENDING and run is case.last_run:
                settle(session, case, run)


def _current(session: Session, delivery_id: int, attempt: int) -> Delivery | None:
    delivery = session.get(Delivery, delivery_id)
    return delivery if delivery and delivery.attempt == attempt and delivery.state is DeliveryState.PENDING else None
