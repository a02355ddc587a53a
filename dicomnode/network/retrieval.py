"""Study-level C-FIND and C-MOVE."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.uid import UID
from pynetdicom import Association
from pynetdicom.status import STATUS_PENDING, code_to_category

from ai_core.errors import ProductError
from dicomnode.intake.attributes import text
from dicomnode.network.caller import Caller, refusal_of, status_of, while_connected
from dicomnode.settings import Peer

FIND, MOVE = UID("1.2.840.10008.5.1.4.1.2.2.1"), UID("1.2.840.10008.5.1.4.1.2.2.2")  # Study Root
_RETURNED = ("StudyInstanceUID", "AccessionNumber", "PatientID", "StudyDate", "StudyDescription")
_UNKNOWN_DESTINATION = 0xA801
_MOVE_SECONDS = 3600  # a PACS need not say anything until it has sent it all


def find_studies(caller: Caller, peer: Peer, wanted: Mapping[str, str]) -> list[dict[str, str]]:
    """Those whose attributes equal `wanted`, by keyword: `*` and `?` are no wildcards."""
    studies = {}
    with _using(FIND, caller, peer) as association:
        for response, match in association.send_c_find(_query(dict.fromkeys(_RETURNED, "") | dict(wanted)), FIND):
            if code_to_category(status := status_of(response, peer)) == STATUS_PENDING:
                study = {keyword: text(match or Dataset(), keyword) for keyword in _RETURNED}
                if study["StudyInstanceUID"] and wanted.items() <= study.items():
                    studies[study["StudyInstanceUID"]] = study
            elif status:
                raise ProductError("fetch_failed", f"{peer.name} answered {status:04X} to the query.")
    return list(studies.values())


def move_study(caller: Caller, peer: Peer, study_instance_uid: str) -> int | None:
    """Have the peer send the study to the caller's AE title. Returns the number of objects, if the peer counts."""
    with _using(MOVE, caller, peer) as association:
        association.dimse_timeout = association.network_timeout = _MOVE_SECONDS
        query = _query({"StudyInstanceUID": study_instance_uid})
        *_, (response, _) = association.send_c_move(query, caller.ae_title, MOVE)
    status, sent = status_of(response, peer), response.get("NumberOfCompletedSuboperations")
    if status == _UNKNOWN_DESTINATION:
        raise ProductError("fetch_failed", f"{peer.name} does not know {caller.ae_title} as a move destination.")
    if (failed := response.get("NumberOfFailedSuboperations")) or status:
        counts = f": {sent or 0} objects arrived and {failed} did not" if failed else ""
        advice = f"Check that it can reach {caller.ae_title}, and the node's log."
        raise ProductError("fetch_failed", f"{peer.name} ended the move with {status:04X}{counts}. {advice}")
    return sent


@contextmanager
def _using(model: UID, caller: Caller, peer: Peer) -> Iterator[Association]:
    with caller.associated(peer, [model]) as association, while_connected(peer):
        if refusal := refusal_of(model, association, peer):
            raise refusal
        yield association


def _query(values: Mapping[str, str]) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = "STUDY"
    if not "".join(values.values()).isascii():
        query.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in values.items():
        query.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return query
