"""Noticing that an object is too large while it arrives, so that the rest of it takes no memory."""

from contextlib import suppress
from io import BytesIO
from weakref import WeakSet

from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import UID
from pynetdicom import Association, evt

from ai_core.errors import UnsuitableInput

_HEAD_BYTES = 2**22
_PIXEL_GROUP = 0x7FE0
_UNDEFINED_LENGTH = 0xFFFFFFFF


class OversizeGuard:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._inspected: WeakSet[BytesIO] = WeakSet()
        self._dropping: WeakSet[BytesIO] = WeakSet()

    def on_pdu(self, event: evt.Event) -> None:
        message = event.assoc.dimse.message
        if message is None or (received := message.data_set) is None:
            return
        if received.tell() > _HEAD_BYTES and received not in self._inspected:
            self._inspected.add(received)
            if self._announces_too_much(received, _syntax(event.assoc, message.context_id)):
                self._dropping.add(received)
        if received.tell() > self._max_bytes or received in self._dropping:
            self._dropping.add(received)
            received.seek(0)
            received.truncate()

    def check(self, received: BytesIO | None) -> None:
        if received in self._dropping:
            raise UnsuitableInput("too_large", f"The object is larger than {self._max_bytes // 2**20} MiB.")

    def _announces_too_much(self, received: BytesIO, syntax: UID) -> bool:
        """Uncompressed pixel data says at its start how long it is."""
        lengths = [0]

        def runs_on(tag: BaseTag, vr: str | None, length: int) -> bool:
            lengths.append(0 if length == _UNDEFINED_LENGTH else length)
            return tag.group == _PIXEL_GROUP or lengths[-1] > _HEAD_BYTES

        if not syntax.is_deflated:
            with suppress(Exception):  # the head may end anywhere, and damage is for the intake to name
                head = BytesIO(received.getvalue())
                read_dataset(head, syntax.is_implicit_VR, syntax.is_little_endian, stop_when=runs_on)
        return lengths[-1] > self._max_bytes


def _syntax(association: Association, context_id: int | None) -> UID:
    return next(each.transfer_syntax[0] for each in association.accepted_contexts if each.context_id == context_id)
