"""The storage SCU."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from ai_core.errors import PassingFault, UnsuitableInput
from dicomnode.network.caller import Caller, refusal_of, status_of, while_connected
from dicomnode.network.entity import StoreStatus
from dicomnode.settings import Peer


class Sender(Caller):
    def send(self, peer: Peer, files: Sequence[tuple[Path, str]]) -> Iterator[tuple[int, int]]:
        """Send results, given with their SOP classes, and yield the index and status of each one that is stored.

        Raises PassingFault as soon as the peer fails, or UnsuitableInput at the end when it would not take some file.
        """
        refusal = None
        with self.associated(peer, {sop_class for _, sop_class in files}) as association:
            syntaxes = {each.abstract_syntax: each.transfer_syntax[0] for each in association.accepted_contexts}
            for index, (path, sop_class) in enumerate(files):
                if refused := refusal_of(sop_class, association, peer):
                    refusal = refused
                    continue
                as_stored = syntaxes[UID(sop_class)] == ExplicitVRLittleEndian
                with while_connected(peer):
                    status = status_of(association.send_c_store(path if as_stored else dcmread(path)), peer)
                answer = f"{peer.name} answered {status:04X} to {UID(sop_class).name}"
                if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
                    yield index, status
                elif status & 0xFF00 == StoreStatus.OUT_OF_RESOURCES:
                    raise PassingFault("peer_busy", f"{answer}: out of resources.")
                else:
                    refusal = UnsuitableInput("object_refused", f"{answer}.")
        if refusal:
            raise refusal
