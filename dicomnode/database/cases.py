"""Changes to a case that the node and the commands share. Each needs a writing transaction."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from uuid import uuid4

from sqlalchemy.orm import Session

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.images import IMAGES_DELETED, lacks_images
from dicomnode.database.states import TRANSITIONS, DeliveryState, Event, State
from dicomnode.database.tables import Case, Delivery, Run, now
from dicomnode.processing.outcome import Ending

SHADOW = ProductError("shadow", "In shadow mode nothing is sent.")
_LAST_EVENT = {
    Ending.REPORTED: Event.COMPLETED,
    Ending.REFUSED: Event.REFUSED,
    Ending.SKIPPED: Event.SKIPPED,
    Ending.FAILED: Event.FAILED,
}


def advance(
    session: Session,
    case: Case,
    event: Event,
    *,
    actor: str = audit.NODE,
    due_at: datetime | None = None,
    why: ProductError | None = None,
) -> None:
    """The only way in which a case changes its state."""
    after = _state_after(case, event)
    if after is not case.state or event not in (Event.IMAGES_ARRIVED, Event.PATIENT_CHANGED):  # those come per image
        audit.record(session, actor, event, case.id, state=after, code=why.code if why else None)
    case.state, case.due_at = after, due_at
    case.code, case.reason = (why.code, why.message) if why else (None, None)


def _state_after(case: Case, event: Event) -> State:
    if (case.state, event) not in TRANSITIONS:
        raise ProductError("wrong_state", f"Case {case.id} is {case.state}, so this cannot be done now.")
    return TRANSITIONS[case.state, event]


def queue_run(session: Session, case: Case, requested_by: str | None = None) -> Run:
    """Queue the case's open run, or a new one. A run that was waiting for images carries on under its number."""
    event = Event.REPROCESS_REQUESTED if requested_by else Event.FELL_QUIET
    advance(session, case, event, actor=requested_by or audit.NODE, due_at=now())
    run = case.open_run
    if run is None:
        run = Run(number=case.runs[-1].number + 1 if case.runs else 1, uid_seed=uuid4().hex)
        case.runs.append(run)
    run.requested_by = requested_by or run.requested_by
    return run


def queue_reprocess(session: Session, case: Case, actor: str, series: str | None, model: str | None) -> Run:
    """`series` is the number or UID of one of the case's series, and `model` the id of a bundle."""
    chosen = check_reprocess(session, case, series)
    run = queue_run(session, case, actor)
    run.chosen_series, run.chosen_model = chosen, model
    if chosen or model:
        number = next((each.number for each in case.series if each.series_instance_uid == chosen), None)
        audit.record(session, actor, "input_chosen", case.id, series=number, model=model)
    return run


def check_reprocess(session: Session, case: Case, series: str | None) -> str | None:
    """Raises what stands against it, and otherwise returns the chosen series' UID."""
    _state_after(case, Event.REPROCESS_REQUESTED)
    named = [each for each in case.series if series in (each.series_instance_uid, str(each.number))]
    if series is not None and len(named) != 1:
        advice = "give its Series Instance UID" if named else "`cases show` lists them"
        raise ProductError("no_such_series", f"Case {case.id} has {len(named) or 'no'} series {series!r}: {advice}.")
    chosen = named[0].series_instance_uid if named else None
    if lacks_images(session, case, chosen):
        raise IMAGES_DELETED
    return chosen


def queue_resend(session: Session, case: Case, actor: str, destinations: Sequence[str]) -> Run:
    """Queue the last run's objects again, under the same UIDs."""
    if not destinations:
        raise ProductError("unknown_destination", "The settings have no [[destinations]] entry.")
    advance(session, case, Event.RESEND_REQUESTED, actor=actor)
    run = case.last_run
    if run is None or not run.objects:
        raise ProductError("nothing_to_send", f"Case {case.id} has no results to send.")
    queue_deliveries(run, destinations)
    return run


def queue_deliveries(run: Run, destinations: Iterable[str]) -> None:
    for destination in destinations:
        cancel_deliveries(each for each in run.deliveries if each.destination == destination)
        run.deliveries.append(Delivery(destination=destination, state=DeliveryState.PENDING))


def cancel_deliveries(deliveries: Iterable[Delivery]) -> None:
    for delivery in deliveries:
        if delivery.state is DeliveryState.PENDING:
            end_delivery(delivery, DeliveryState.CANCELLED)


def end_delivery(delivery: Delivery, state: DeliveryState) -> None:
    delivery.state, delivery.due_at, delivery.ended_at = state, None, now()


def settle(session: Session, case: Case, run: Run) -> None:
    """Move the case on to where its last run, and that run's latest delivery to each destination, leave it."""
    assert run.ending is not None
    latest = {delivery.destination: delivery for delivery in run.deliveries}.values()
    if any(delivery.state is DeliveryState.PENDING for delivery in latest):
        if (case.state, Event.RESULTS_QUEUED) in TRANSITIONS:
            advance(session, case, Event.RESULTS_QUEUED)
    elif failed := next((delivery for delivery in latest if delivery.state is DeliveryState.FAILED), None):
        advance(session, case, Event.FAILED, why=last_error(failed))
    else:
        withheld = SHADOW if run.shadow and run.objects and not run.deliveries else None
        advance(session, case, _LAST_EVENT[run.ending], why=last_error(run) or withheld)


def last_error(row: Run | Delivery) -> ProductError | None:
    return ProductError(row.code, row.reason or "") if row.code else None
