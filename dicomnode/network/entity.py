"""What the listening and the sending side share: statuses and the tuning of pynetdicom."""

import socket
from enum import IntEnum

from pynetdicom import AE, Association, _config, evt

MAX_PDU_BYTES = 2**20
_config.STORE_SEND_CHUNKED_DATASET = True  # a file that is given by its path is sent as it is, without being parsed


class StoreStatus(IntEnum):
    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH_CLASS = 0xA900
    CANNOT_UNDERSTAND = 0xC000
    INTERNAL_ERROR = 0xC211


def application_entity(ae_title: str, timeout_s: float) -> AE:
    entity = AE(ae_title)
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = timeout_s
    return entity


def connection_of(association: Association) -> socket.socket:
    assert association.dul.socket and association.dul.socket.socket
    return association.dul.socket.socket


def _tune_socket(event: evt.Event) -> None:
    connection = connection_of(event.assoc)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small messages wait for a delayed ACK
    connection.settimeout(event.assoc.network_timeout)  # pynetdicom's own timers do not end a stall within a PDU


TUNE_SOCKET = (evt.EVT_CONN_OPEN, _tune_socket)
