"""Delivering results: each destination on its own, with backoff, until they are stored or the delivery has failed."""

import logging
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import select
from sqlalchemy.orm import Session

from ai_core.errors import PassingFault, ProductError
from dicomnode.database import audit
from dicomnode.database.cases import end_delivery, settle
from dicomnode.database.engine import Database, DatabaseFault
from dicomnode.database.states import DeliveryState, State
from dicomnode.database.tables import Delivery, Receipt, ResultObject, now
from dicomnode.logs import about
from dicomnode.network.commitment import request_commitment
from dicomnode.network.sender import Sender
from dicomnode.service.work import INTERRUPTED, Task
from dicomnode.settings import Destination, Settings

log = logging.getLogger(__name__)

_AWAITING = ProductError("awaiting_commitment", "The results are stored, and commitment has been asked for.")


class Outbox:
    def __init__(self, settings: Settings, database: Database, sender: Sender) -> None:
        self._settings, self._database, self._sender = settings, database, sender

    def due(self) -> list[Task]:
        if self._settings.shadow:
            return []
        waiting = Delivery.state == DeliveryState.PENDING, Delivery.due_at <= now()
        query = select(Delivery.id, Delivery.attempt, Delivery.destination).where(*waiting).order_by(Delivery.id)
        with self._database.read() as session:
            return [Task(*row) for row in session.execute(query)]

    def perform(self, row_id: int, attempt: int) -> None:
        with self._database.read() as session:
            if self._settings.shadow or not (delivery := _current(session, row_id, attempt)):
                return
            stored = {receipt.object_id for receipt in delivery.receipts}
            name, objects = delivery.destination, [each for each in delivery.run.objects if each.id not in stored]
        try:
            destination = self._settings.destination(name)
            if objects:
                self._send(row_id, attempt, destination, objects)
            if not destination.storage_commitment:
                self._record(row_id, attempt, None)
            elif delivery.code == _AWAITING.code:
                raise PassingFault("not_committed", f"{name} sent no commitment report in time.")
            else:
                self._ask_for_commitment(row_id, attempt, destination)
        except DatabaseFault:
            raise
        except ProductError as error:
            self._record(row_id, attempt, error)
        except OSError as error:
            self._record(row_id, attempt, PassingFault("storage_fault", f"Cannot read a result: {error.strerror}."))

    def abandon(self, row_id: int, attempt: int) -> None:
        self._record(row_id, attempt, INTERRUPTED)

    def take_report(self, transaction_uid: str, safe: frozenset[str]) -> None:
        """A destination's answer to any of a delivery's requests for commitment. What it lacks is sent again."""
        asked = select(Delivery).filter_by(transaction_root=transaction_uid.rpartition(".")[0])
        with self._database.write() as session:
            if not (delivery := session.scalar(asked.filter_by(state=DeliveryState.PENDING))):
                log.info("ignored a commitment report that no delivery waits for")
                return
            lacking = {each.id for each in delivery.run.objects if each.sop_instance_uid not in safe}
            delivery.receipts = [each for each in delivery.receipts if each.object_id not in lacking]
            delivery.committed = not lacking
            problem = f"{delivery.destination} did not commit {len(lacking)} of the objects."
            self._conclude(session, delivery, PassingFault("not_committed", problem) if lacking else None)

    def _send(self, delivery_id: int, attempt: int, destination: Destination, objects: list[ResultObject]) -> None:
        files = [(self._settings.data_dir / each.path, each.sop_class_uid) for each in objects]
        for index, status in self._sender.send(destination, files):
            with self._database.write() as session:
                if session.get(Delivery, delivery_id):  # the case may have been deleted
                    session.merge(Receipt(delivery_id=delivery_id, object_id=objects[index].id, status=status))
                if not _current(session, delivery_id, attempt):
                    return

    def _ask_for_commitment(self, delivery_id: int, attempt: int, destination: Destination) -> None:
        with self._database.write() as session:
            if not (delivery := _current(session, delivery_id, attempt)):
                return
            root = delivery.transaction_root = delivery.transaction_root or f"2.25.{uuid4().int}"
            objects = [(each.sop_class_uid, each.sop_instance_uid) for each in delivery.run.objects]
        request_commitment(self._sender, destination, f"{root}.{attempt}", objects, self.take_report)
        with self._database.write() as session:
            if delivery := _current(session, delivery_id, attempt):  # or the report has come already
                delivery.code, delivery.reason = _AWAITING.code, _AWAITING.message
                _try_again(delivery, destination.commitment_seconds)

    def _record(self, delivery_id: int, attempt: int, error: ProductError | None) -> None:
        with self._database.write() as session:
            if delivery := _current(session, delivery_id, attempt):
                self._conclude(session, delivery, error)

    def _conclude(self, session: Session, delivery: Delivery, error: ProductError | None) -> None:
        retry, run, case = self._settings.retry, delivery.run, delivery.run.case
        delivery.code, delivery.reason = (error.code, error.message) if error else (None, None)
        if error is None:
            done = "committed" if delivery.committed else "stored"
            log.info("run %d %s by %s", run.number, done, delivery.destination, extra=about(case.id))
        else:
            log.warning("run %d not delivered: %s", run.number, error.message, extra=about(case.id, error.code))
            delivery.failures += 1
        if isinstance(error, PassingFault) and delivery.failures < retry.attempts:
            _try_again(delivery, retry.delay_s(delivery.failures))
            return
        end_delivery(delivery, DeliveryState.FAILED if error else DeliveryState.SENT)
        facts: dict[str, audit.Detail] = {"destination": delivery.destination, "objects": len(delivery.receipts)}
        action = "delivery_committed" if delivery.committed else f"delivery_{delivery.state}"
        audit.record(session, audit.NODE, action, case.id, run=run.number, code=delivery.code, **facts)
        if case.state is State.SENDING and run is case.last_run:
            settle(session, case, run)


def _try_again(delivery: Delivery, after_s: float) -> None:
    delivery.attempt += 1
    delivery.due_at = now() + timedelta(seconds=after_s)


def _current(session: Session, delivery_id: int, attempt: int) -> Delivery | None:
    delivery = session.get(Delivery, delivery_id)
    return delivery if delivery and delivery.attempt == attempt and delivery.state is DeliveryState.PENDING else None
