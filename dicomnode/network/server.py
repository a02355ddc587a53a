"""The listening socket: a TLS handshake holds up no other caller, and no PDU can fill the memory."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from select import select
from socketserver import TCPServer
from typing import Any

from pynetdicom import evt
from pynetdicom.transport import AssociationSocket, ThreadedAssociationServer

from ai_core.errors import ProductError
from dicomnode.network.entity import MAX_PDU_BYTES, connection_of
from dicomnode.network.tls import explain

log = logging.getLogger(__name__)

_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES  # some senders ignore the length that was agreed
_WAIT_SECONDS = 0.005


class _WholePdus(AssociationSocket):
    """pynetdicom's own reads 4 KB at a time, and a PDU of up to 4 GiB before anyone has looked at who is calling."""

    @property
    def ready(self) -> bool:
        """Waits a little for data, since pynetdicom sleeps for a millisecond whenever there is none."""
        if super().ready:
            return True
        if connection := self.socket:
            with suppress(OSError, ValueError):  # it has been closed
                select([connection], [], [], _WAIT_SECONDS)
        return super().ready

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > _TOLERATED_PDU_BYTES:
            log.warning("dropped the connection from %s: a PDU is too long", self.assoc.requestor.address)
            raise ConnectionAbortedError
        received = bytearray()
        while self.socket and len(received) < nr_bytes:
            if not (part := self.socket.recv(min(nr_bytes - len(received), MAX_PDU_BYTES))):
                break
            received += part
        return received


class Server(ThreadedAssociationServer):
    daemon_threads = True

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.bind(evt.EVT_CONN_OPEN, _read_whole_pdus)

    def get_request(self) -> tuple[socket.socket, tuple[str, int]]:
        """Without the handshake."""
        assert self.socket
        return self.socket.accept()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Runs in the connection's own thread."""
        if self.ssl_context:
            request.settimeout(self.ae.network_timeout)
            try:
                request = self.ssl_context.wrap_socket(request, server_side=True)
            except OSError as error:
                if not isinstance(error, ssl.SSLEOFError | ConnectionError):  # a port probe
                    log.warning("TLS with %s failed: %s", client_address[0], explain(error))
                request.close()
                return
        super().finish_request(request, client_address)

    def shutdown(self) -> None:
        """pynetdicom's own expects a server that `start_server` has registered."""
        TCPServer.shutdown(self)
        self.server_close()


@contextmanager
def naming_the_port(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProductError("cannot_listen", f"Cannot listen on {host} port {port}: {error.strerror}.") from error


def _read_whole_pdus(event: evt.Event) -> None:
    """Before the association starts. Each socket announces itself, so the first one's event is taken back."""
    event.assoc.dul.event_queue.get_nowait()
    event.assoc.dul.socket = _WholePdus(event.assoc, connection_of(event.assoc))
