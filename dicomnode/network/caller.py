"""Opening associations. Every outbound DICOM connection is made here, and only to a peer from the settings."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakSet

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import Association, evt

from ai_core.errors import PassingFault, UnsuitableInput
from dicomnode.network.entity import TUNE_SOCKET, application_entity
from dicomnode.network.tls import client_context
from dicomnode.settings import Peer


class Caller:
    def __init__(self, ae_title: str) -> None:
        self.ae_title = ae_title
        self._associations: WeakSet[Association] = WeakSet()

    @contextmanager
    def associated(
        self, peer: Peer, sop_classes: Iterable[str], handlers: Sequence[evt.EventHandlerType] = ()
    ) -> Iterator[Association]:
        """The peer may have accepted none of the classes. Raises PassingFault if it is not reached, or rejects."""
        entity = application_entity(self.ae_title, peer.timeout_seconds)
        for sop_class in sorted(sop_classes):
            entity.add_requested_context(sop_class, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
        handlers = [*handlers, TUNE_SOCKET, (evt.EVT_CONN_OPEN, lambda event: self._associations.add(event.assoc))]
        tls = (client_context(peer.tls), peer.tls.server_name or peer.host) if peer.tls else None
        named = f"{peer.name} ({peer.ae_title} at {peer.host} port {peer.port})"
        try:
            association = entity.associate(
                peer.host, peer.port, ae_title=peer.ae_title, evt_handlers=handlers, tls_args=tls
            )
        except OSError as error:
            raise PassingFault("peer_unreachable", f"Cannot reach {named}: {error.strerror}.") from error
        if association.is_rejected:
            assert association.acceptor.primitive is not None
            reason = association.acceptor.primitive.reason_str
            raise PassingFault("peer_rejected", f"{named} rejected the association: {reason}.")
        if not association.is_established and not association.rejected_contexts:
            if tls and tls[0].problem:
                raise PassingFault("tls_failed", f"TLS with {named} failed: {tls[0].problem}.")
            raise PassingFault("peer_unreachable", f"Cannot reach {named}.")
        try:
            yield association
        finally:
            association.release()

    def abort(self) -> None:
        """Make every exchange under way fail at once."""
        for association in list(self._associations):
            if association.dul.socket:
                association.dul.socket.close()


def refusal_of(sop_class: str, association: Association, peer: Peer) -> UnsuitableInput | None:
    if any(context.abstract_syntax == sop_class for context in association.accepted_contexts):
        return None
    return UnsuitableInput("class_refused", f"{peer.name} does not accept {UID(sop_class).name}.")


def status_of(response: Dataset, peer: Peer) -> int:
    """pynetdicom gives an empty response after a timeout or an abort."""
    if "Status" not in response:
        raise _silent(peer)
    return int(response.Status)


@contextmanager
def while_connected(peer: Peer) -> Iterator[None]:
    try:
        yield
    except RuntimeError:  # pynetdicom's word for an association that has ended
        raise _silent(peer) from None


def _silent(peer: Peer) -> PassingFault:
    return PassingFault("peer_silent", f"{peer.name} broke off or did not answer in time.")
