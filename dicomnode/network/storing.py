"""Answers each C-STORE in the thread that read it. Other messages go pynetdicom's own way.

That way passes every request and response between two threads that poll each millisecond, and builds four data sets
for them, which takes longer than storing the image.
"""

from collections.abc import Callable
from functools import cached_property
from io import BytesIO
from queue import Empty
from struct import pack
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, PYNETDICOM_IMPLEMENTATION_VERSION, Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

OnStore = Callable[[BytesIO, bytes], tuple[int, str]]  # from a data set and its file's start to a status and comment

_CLASS, _MESSAGE_ID, _INSTANCE = 0x0002, 0x0110, 0x1000  # elements of the command
_C_STORE_RSP, _NO_DATA_SET = 0x8001, 0x0101
_COMMAND, _LAST = 1, 2  # bits of a fragment's first byte
_FRAGMENT_HEADER_BYTES, _MOST_UID_BYTES, _MOST_COMMENT_BYTES = 6, 64, 64
_WAIT_SECONDS = 0.01


class Storing(DIMSEServiceProvider):
    """Takes objects only on presentation contexts that were accepted for storage."""

    def __init__(self, association: Association, on_store: OnStore) -> None:
        super().__init__(association)
        self._on_store = on_store

    @cached_property
    def _syntaxes(self) -> dict[int | None, UID]:
        contexts = self.assoc.accepted_contexts
        return {each.context_id: each.transfer_syntax[0] for each in contexts if is_storage(each.abstract_syntax)}

    def receive_primitive(self, primitive: P_DATA) -> None:
        message = self.message = self.message or DIMSEMessage()
        if not message.decode_msg(primitive, self.assoc):
            return
        context_id = message.context_id or 0
        sop_class, message_id, instance = (
            _stored(message.command_set, each) for each in (_CLASS, _MESSAGE_ID, _INSTANCE)
        )
        sound = len(message_id) == 2 and all(0 < len(uid) <= _MOST_UID_BYTES for uid in (sop_class, instance))
        if not (isinstance(message, C_STORE_RQ) and sound and message.data_set and context_id in self._syntaxes):
            super().receive_primitive(_fragment(context_id, _LAST, b""))  # which tells it that the message is whole
            return
        self.message = None
        status, comment = self._on_store(message.data_set, file_start(sop_class, instance, self._syntaxes[context_id]))
        if not self.assoc.is_aborted:
            self._send(context_id, response(sop_class, instance, message_id, status, comment))

    def get_msg(self, block: bool = False) -> Any:
        """The association's thread asks every millisecond, and would keep taking the interpreter's lock."""
        try:
            return super().get_msg(block) if block else self.msg_queue.get(timeout=_WAIT_SECONDS)
        except Empty:
            return None, None

    def _send(self, context_id: int, command: bytes) -> None:
        size = max(self.maximum_pdu_size - _FRAGMENT_HEADER_BYTES, 1) if self.maximum_pdu_size else len(command)
        for start in range(0, len(command), size):
            flags = _COMMAND | _LAST * (start + size >= len(command))
            self.dul.send_pdu(_fragment(context_id, flags, command[start : start + size]))


def is_storage(sop_class: UID | None) -> bool:
    return sop_class is not None and uid_to_service_class(sop_class) is StorageServiceClass


def file_start(sop_class: bytes, instance: bytes, syntax: str) -> bytes:
    """The preamble and the file meta information."""
    values = (
        (0x0002, b"UI", _uid(sop_class)),
        (0x0003, b"UI", _uid(instance)),
        (0x0010, b"UI", _uid(syntax.encode())),
        (0x0012, b"UI", _uid(PYNETDICOM_IMPLEMENTATION_UID.encode())),
        (0x0013, b"SH", _even(PYNETDICOM_IMPLEMENTATION_VERSION.encode(), b" ")),
    )
    meta = pack("<HH2s2xL2s", 2, 1, b"OB", 2, b"\0\1")
    meta += b"".join(pack("<HH2sH", 2, element, vr, len(value)) + value for element, vr, value in values)
    return pack("<128x4sHH2sHL", b"DICM", 2, 0, b"UL", 4, len(meta)) + meta


def response(sop_class: bytes, instance: bytes, message_id: bytes, status: int, comment: str) -> bytes:
    values = {
        _CLASS: _uid(sop_class),
        0x0100: pack("<H", _C_STORE_RSP),
        0x0120: message_id,
        0x0800: pack("<H", _NO_DATA_SET),
        0x0900: pack("<H", status),
        0x0902: _even(comment.encode("ascii", "replace")[:_MOST_COMMENT_BYTES], b" "),
        _INSTANCE: _uid(instance),
    }
    command = b"".join(pack("<HHL", 0, element, len(value)) + value for element, value in values.items() if value)
    return pack("<HHLL", 0, 0, 4, len(command)) + command


def _stored(command: Dataset, element: int) -> bytes:
    found = command.get_item(element, keep_deferred=True)
    return found.value if found and isinstance(found.value, bytes) else b""


def _uid(value: bytes) -> bytes:
    return _even(value.rstrip(b"\0 "), b"\0")


def _even(value: bytes, padding: bytes) -> bytes:
    return value + padding * (len(value) % 2)


def _fragment(context_id: int, flags: int, content: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context_id, bytes([flags]) + content))
    return primitive
