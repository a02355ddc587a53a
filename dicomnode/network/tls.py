"""TLS contexts: version 1.2 or later, trusting only the authorities that the settings name."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ai_core.errors import PassingFault
from dicomnode.settings import ListenTls, PeerTls


class ClientContext(ssl.SSLContext):
    """For one connection. pynetdicom only logs why TLS failed, so the reason is kept here."""

    problem = ""


class _ClientSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        with self._noting_problems():
            super().do_handshake(block)

    def read(self, *arguments: Any) -> bytes:
        with self._noting_problems():  # under TLS 1.3 a refused client certificate shows only here
            return super().read(*arguments)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            assert isinstance(self.context, ClientContext)
            self.context.problem = self.context.problem or explain(error)
            raise


def server_context(tls: ListenTls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if tls.client_certificates else ssl.CERT_NONE
    _load(context, tls)
    return context


def client_context(tls: PeerTls) -> ClientContext:
    context = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslsocket_class = _ClientSocket
    _load(context, tls)
    return context


def explain(error: OSError) -> str:
    reason = getattr(error, "verify_message", None) or (getattr(error, "reason", None) or "").replace("_", " ").lower()
    return reason.rstrip(".") or error.strerror or str(error)


def _load(context: ssl.SSLContext, tls: ListenTls | PeerTls) -> None:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    files = str(tls.authorities)
    try:
        if tls.authorities:
            context.load_verify_locations(tls.authorities)
        files = f"{tls.certificate} with {tls.key}"
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")  # or OpenSSL would ask for one
    except OSError as error:
        advice = " Give PEM files, and a key without a password." if isinstance(error, ssl.SSLError) else ""
        raise PassingFault("bad_certificate", f"Cannot use {files}: {explain(error)}.{advice}") from error
