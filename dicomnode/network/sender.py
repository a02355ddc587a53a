"""The storage SCU."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from weakref import WeakSet

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import Association, evt
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from ai_core.errors import PassingFault, UnsuitableInput
from dicomnode.network.entity import TUNE_SOCKET, StoreStatus, application_entity
from dicomnode.settings import Destination


class Sender:
    def __init__(self, ae_title: str) -> None:
        self._ae_title = ae_title
        self._associations: WeakSet[Association] = WeakSet()

    def send(self, destination: Destination, files: Sequence[tuple[Path, str]]) -> Iterator[tuple[int, int]]:
        """Send files, given with their SOP classes, and yield the index and status of each one that is stored.

        Raises PassingFault as soon as the peer fails, or UnsuitableInput at the end when it would not take some file.
        """
        association = self._associate(destination, {sop_class for _, sop_class in files})
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        refusal = None
        try:
            for index, (path, sop_class) in enumerate(files):
                kind = UID(sop_class).name
                if sop_class not in accepted:
                    refusal = UnsuitableInput("class_refused", f"{destination.name} does not accept {kind}.")
                    continue
                status = _store(association, destination, path)
                answer = f"{destination.name} answered {status:04X} to {kind}"
                if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
                    yield index, status
                elif status & 0xFF00 == StoreStatus.OUT_OF_RESOURCES:
                    raise PassingFault("peer_busy", f"{answer}: out of resources.")
                else:
                    refusal = UnsuitableInput("object_refused", f"{answer}.")
        finally:
            association.release()
        if refusal:
            raise refusal

    def abort(self) -> None:
        """Make every `send` under way fail at once."""
        for association in list(self._associations):
            if association.dul.socket:
                association.dul.socket.close()

    def _associate(self, destination: Destination, sop_classes: set[str]) -> Association:
        entity = application_entity(self._ae_title, destination.timeout_seconds)
        for sop_class in sorted(sop_classes):
            entity.add_requested_context(sop_class, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
        handlers: list[evt.EventHandlerType] = [
            TUNE_SOCKET,
            (evt.EVT_CONN_OPEN, lambda event: self._associations.add(event.assoc)),
        ]
        peer = f"{destination.name} ({destination.ae_title} at {destination.host} port {destination.port})"
        try:
            association = entity.associate(
                destination.host, destination.port, ae_title=destination.ae_title, evt_handlers=handlers
            )
        except OSError as error:
            raise PassingFault("peer_unreachable", f"Cannot reach {peer}: {error.strerror}.") from error
        if association.is_rejected:
            assert association.acceptor.primitive is not None
            reason = association.acceptor.primitive.reason_str
            raise PassingFault("peer_rejected", f"{peer} rejected the association: {reason}.")
        if not association.is_established and not association.rejected_contexts:
            raise PassingFault("peer_unreachable", f"Cannot reach {peer}.")
        return association


def _store(association: Association, destination: Destination, path: Path) -> int:
    dataset = dcmread(path)
    try:
        status = association.send_c_store(dataset).get("Status")  # pynetdicom returns no status after a timeout
    except RuntimeError:  # the association has ended
        status = None
    if status is None:
        raise PassingFault("peer_silent", f"{destination.name} broke off or did not answer in time.")
    return int(status)
