"""The listening socket: a TLS handshake holds up no other caller, and no PDU can fill the memory."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import TCPServer
from typing import Any

from pynetdicom import evt
from pynetdicom.transport import ThreadedAssociationServer

from ai_core.errors import ProductError
from dicomnode.network.entity import MAX_PDU_BYTES, connection_of
from dicomnode.network.tls import explain

log = logging.getLogger(__name__)

_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES  # some senders ignore the length that was agreed


class _Metered(socket.socket):
    """pynetdicom reads a PDU of any length, up to 4 GiB, before it looks at who is calling."""

    pdu_bytes = 0

    def recv(self, size: int = 1024, flags: int = 0, /) -> bytes:
        if self.pdu_bytes > _TOLERATED_PDU_BYTES:
            log.warning("dropped the connection from %s: a PDU is too long", self.getpeername()[0])
            raise ConnectionAbortedError
        received = super().recv(size, flags)
        self.pdu_bytes += len(received)
        return received


class _MeteredTls(_Metered, ssl.SSLSocket):
    pass


class Server(ThreadedAssociationServer):
    daemon_threads = True

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.bind(evt.EVT_PDU_RECV, _start_next_pdu)
        if self.ssl_context:
            self.ssl_context.sslsocket_class = _MeteredTls

    def get_request(self) -> tuple[socket.socket, tuple[str, int]]:
        assert self.socket
        connection, address = self.socket.accept()
        return _Metered(fileno=connection.detach()), address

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


def _start_next_pdu(event: evt.Event) -> None:
    connection = connection_of(event.assoc)
    assert isinstance(connection, _Metered)
    connection.pdu_bytes = 0
