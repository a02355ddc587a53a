"""Storage commitment, as the side that asks for it."""

from collections.abc import Callable, Iterable
from threading import Event

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import evt

from ai_core.errors import PassingFault
from dicomnode.network.caller import Caller, refusal_of, status_of, while_connected
from dicomnode.settings import Peer

COMMITMENT, _COMMITMENT_INSTANCE = UID("1.2.840.10008.1.20.1"), UID("1.2.840.10008.1.20.1.1")
OnReport = Callable[[str, frozenset[str]], None]  # the Transaction UID, and the SOP Instance UIDs that are safe
_REQUEST = 1
_LINGER_SECONDS = 1  # a quick peer answers on the same association; any other opens its own


def request_commitment(
    caller: Caller, peer: Peer, transaction_uid: str, objects: Iterable[tuple[str, str]], on_report: OnReport
) -> None:
    """`objects` are pairs of SOP Class and SOP Instance UID."""
    request, answered = Dataset(), Event()
    request.TransactionUID, request.ReferencedSOPSequence = transaction_uid, []
    for sop_class, sop_instance in objects:
        request.ReferencedSOPSequence.append(item := Dataset())
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class, sop_instance

    def note_answer(event: evt.Event) -> None:
        if event.message.command_set.get("MessageIDBeingRespondedTo") is not None:
            answered.set()

    with caller.associated(peer, [COMMITMENT], [report_handler(on_report), (evt.EVT_DIMSE_SENT, note_answer)]) as link:
        if refusal := refusal_of(COMMITMENT, link, peer):
            raise refusal
        with while_connected(peer):
            status = status_of(link.send_n_action(request, _REQUEST, COMMITMENT, _COMMITMENT_INSTANCE)[0], peer)
        if status:
            raise PassingFault("not_committed", f"{peer.name} answered {status:04X} to the request for commitment.")
        answered.wait(_LINGER_SECONDS)


def report_handler(on_report: OnReport) -> evt.EventHandlerType:
    def handle(event: evt.Event) -> tuple[int, None]:
        report = event.event_information
        safe, failed = (
            {item.ReferencedSOPInstanceUID for item in report.get(keyword) or ()}
            for keyword in ("ReferencedSOPSequence", "FailedSOPSequence")
        )
        on_report(str(report.TransactionUID), frozenset(safe - failed))
        return 0, None

    return evt.EVT_N_EVENT_REPORT, handle
