"""What the node answers: C-ECHO, C-STORE, and reports on the storage commitment that it asked for."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from threading import Thread
from time import monotonic

from pydicom.uid import UID, AllTransferSyntaxes
from pynetdicom import build_context, evt
from pynetdicom.association import ServiceUser
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from ai_core.errors import PassingFault, ProductError, UnsuitableInput
from dicomnode.intake.limits import CT_CLASSES, DECODERS, MAX_INSTANCE_BYTES
from dicomnode.logs import about
from dicomnode.metrics import OBJECTS
from dicomnode.network.access import is_allowed
from dicomnode.network.commitment import COMMITMENT, OnReport, report_handler
from dicomnode.network.entity import TUNE_SOCKET, StoreStatus, application_entity
from dicomnode.network.oversize import OversizeGuard
from dicomnode.network.server import Server, naming_the_port
from dicomnode.network.storing import Storing, is_storage
from dicomnode.network.tls import server_context
from dicomnode.settings import Listen, Peer, Source

log = logging.getLogger(__name__)

Store = Callable[[bytes, str], None]  # a DICOM file and who sent it; returns once the file is safe

_ANY_SYNTAX = list(dict.fromkeys([*DECODERS, *AllTransferSyntaxes]))  # for objects that are never decoded
_PERMANENT, _SERVICE_USER, _CALLING_TITLE_UNKNOWN, _CALLED_TITLE_UNKNOWN = 1, 1, 3, 7


class Listener:
    """Listens from the moment it is made. `committers` may call to report, whether or not they are sources."""

    def __init__(
        self,
        listen: Listen,
        sources: Sequence[Source],
        store: Store,
        committers: Sequence[Peer] = (),
        on_report: OnReport = lambda transaction, safe: None,
    ) -> None:
        self._sources, self._store, self._committers = sources, store, committers
        self._oversize = OversizeGuard(MAX_INSTANCE_BYTES)
        self._entity = application_entity(listen.ae_title, listen.idle_seconds)
        self._entity.maximum_associations = listen.max_associations
        self._entity.add_supported_context(Verification)
        handlers: list[evt.EventHandlerType] = [
            TUNE_SOCKET,
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_PDU_RECV, self._oversize.on_pdu),
            (evt.EVT_CONN_OPEN, self._on_open),
            report_handler(on_report),
            (evt.EVT_CONN_CLOSE, _on_close),
        ]
        address, tls = (listen.host, listen.port), server_context(listen.tls) if listen.tls else None
        with naming_the_port(*address):
            server = self._entity.make_server(address, ssl_context=tls, evt_handlers=handlers, server_class=Server)
        server.socket.listen(listen.max_associations)  # type: ignore[union-attr]
        Thread(target=server.serve_forever, daemon=True).start()
        self._server = server
        self.port: int = server.server_address[1]

    def close(self, drain_s: float = 0) -> None:
        """Accept no more associations, give the open ones `drain_s` to end, and abort the rest."""
        self._server.shutdown()
        deadline = monotonic() + drain_s
        for association in self._entity.active_associations:
            if association.is_established:
                association.join(max(deadline - monotonic(), 0))
        self._entity.shutdown()

    def _on_request(self, event: evt.Event) -> None:
        """Storage contexts are added only here, after the checks, so a fault in this handler admits no image."""
        association, request = event.assoc, event.assoc.requestor.primitive
        assert request is not None
        address = association.requestor.address
        may_store = is_allowed(self._sources, request.calling_ae_title, address)
        may_report = bool(self._committers) and is_allowed(self._committers, request.calling_ae_title, address)
        if not (may_store or may_report):
            problem, diagnostic = "it is not among the sources", _CALLING_TITLE_UNKNOWN
        elif request.called_ae_title != self._entity.ae_title:
            problem, diagnostic = f"it called {request.called_ae_title!r}", _CALLED_TITLE_UNKNOWN
        else:
            wanted = {context.abstract_syntax for context in request.presentation_context_definition_list}
            contexts = [build_context(uid, _syntaxes(uid)) for uid in wanted if may_store and uid and is_storage(uid)]
            if self._committers:  # a PACS may report under the title that it sends with
                contexts.append(build_context(COMMITMENT))
                contexts[-1].scu_role = contexts[-1].scp_role = True
            association.acceptor.supported_contexts = [*association.acceptor.supported_contexts, *contexts]
            return
        log.warning("rejected %r at %s: %s", request.calling_ae_title, address, problem)
        association.acse.send_reject(_PERMANENT, _SERVICE_USER, diagnostic)
        association.kill()

    def _on_open(self, event: evt.Event) -> None:
        event.assoc.dimse = Storing(event.assoc, partial(self._on_store, event.assoc.requestor))

    def _on_store(self, caller: ServiceUser, data_set: BytesIO, file_start: bytes) -> tuple[int, str]:
        sender, status, comment = f"{caller.ae_title}@{caller.address}", StoreStatus.SUCCESS, ""
        try:
            self._oversize.check(data_set)
            self._store(file_start + data_set.getbuffer(), sender)
        except (UnsuitableInput, PassingFault) as error:
            log.warning("did not store an object from %s: %s", sender, error.message, extra=about(code=error.code))
            status, comment = _status(error), error.message
        except Exception:
            log.exception("did not store an object from %s", sender)
            status = StoreStatus.INTERNAL_ERROR
        OBJECTS.labels(f"{status:04X}").inc()
        return status, comment


def _on_close(event: evt.Event) -> None:
    """A connection that ends before any request, such as a port probe, would count as an association until timeout."""
    if event.assoc.requestor.primitive is None:
        event.assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]


def _syntaxes(sop_class: UID) -> list[str]:
    return list(DECODERS if sop_class in CT_CLASSES else _ANY_SYNTAX)


def _status(error: ProductError) -> StoreStatus:
    if isinstance(error, PassingFault):
        return StoreStatus.OUT_OF_RESOURCES
    if error.code in ("missing_attribute", "invalid_attribute"):
        return StoreStatus.DOES_NOT_MATCH_CLASS
    return StoreStatus.CANNOT_UNDERSTAND
