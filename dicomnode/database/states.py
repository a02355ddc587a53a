"""The states of a case, as one transition table."""

from enum import StrEnum


class State(StrEnum):
    RECEIVING = "receiving"
    QUEUED = "queued"
    ANALYSING = "analysing"
    SENDING = "sending"
    DONE = "done"
    SKIPPED = "skipped"
    REFUSED = "refused"
    FAILED = "failed"
    HELD = "held"


class Event(StrEnum):
    """The values are also the actions in the audit trail."""

    IMAGES_ARRIVED = "images_arrived"
    PATIENT_CHANGED = "patient_changed"
    FELL_QUIET = "fell_quiet"
    REPROCESS_REQUESTED = "reprocess_requested"
    ANALYSIS_STARTED = "analysis_started"
    ANALYSIS_POSTPONED = "analysis_postponed"
    AWAITING_IMAGES = "awaiting_images"
    RESULTS_QUEUED = "results_queued"
    RESEND_REQUESTED = "resend_requested"
    COMPLETED = "completed"
    SKIPPED = "skipped"
    REFUSED = "refused"
    FAILED = "failed"


_S, _E = State, Event
FINISHED = frozenset({_S.DONE, _S.SKIPPED, _S.REFUSED})
AT_REST = FINISHED | {_S.FAILED}
IN_ANALYSIS = frozenset({_S.QUEUED, _S.ANALYSING})

TRANSITIONS: dict[tuple[State, Event], State] = {
    (before, event): after
    for event, befores, after in (
        (_E.IMAGES_ARRIVED, set(State) - {_S.HELD}, _S.RECEIVING),
        (_E.IMAGES_ARRIVED, {_S.HELD}, _S.HELD),
        (_E.PATIENT_CHANGED, set(State), _S.HELD),
        (_E.FELL_QUIET, {_S.RECEIVING}, _S.QUEUED),
        (_E.REPROCESS_REQUESTED, set(State) - IN_ANALYSIS, _S.QUEUED),
        (_E.ANALYSIS_STARTED, IN_ANALYSIS, _S.ANALYSING),
        (_E.ANALYSIS_POSTPONED, IN_ANALYSIS, _S.QUEUED),
        (_E.AWAITING_IMAGES, {_S.ANALYSING}, _S.RECEIVING),
        (_E.RESULTS_QUEUED, {_S.ANALYSING}, _S.SENDING),
        (_E.RESEND_REQUESTED, AT_REST | {_S.SENDING}, _S.SENDING),
        (_E.COMPLETED, {_S.ANALYSING, _S.SENDING}, _S.DONE),
        (_E.SKIPPED, {_S.ANALYSING}, _S.SKIPPED),
        (_E.REFUSED, {_S.ANALYSING, _S.SENDING}, _S.REFUSED),
        (_E.FAILED, IN_ANALYSIS | {_S.SENDING}, _S.FAILED),
    )
    for before in befores
}


class DeliveryState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"
    CANCELLED = "cancelled"
