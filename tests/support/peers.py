"""DICOM peers on loopback: a PACS that can be told to misbehave, and a modality."""

import socket
from fnmatch import fnmatchcase
from threading import Event, Thread

from pydicom import Dataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, StoragePresentationContexts, build_role, evt
from pynetdicom.sop_class import Verification

from dicomnode.network.commitment import COMMITMENT
from dicomnode.network.retrieval import FIND, MOVE

STALL = "stall"
ABORT = "abort"
_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
_NOT_KEYS = ("QueryRetrieveLevel", "SpecificCharacterSet")


class Pacs:
    """Takes `answers` in turn, each a status, STALL or ABORT, and then stores everything."""

    def __init__(self, answers=(), refused_classes=(), syntaxes=_SYNTAXES, tls=None):
        self.answers, self.stored = list(answers), []
        self.commitments = []  # the requests that it has had
        self.report_at_once = None  # or a function from a request to the report to make on its association
        self.archive, self.movers = [], {}  # what C-FIND and C-MOVE see, and the port of each move destination
        self.port, self._tls = 0, tls
        self.stalled, self._closing = Event(), Event()
        self._entity = AE("PACS")
        self._entity.require_called_aet = True
        classes = {context.abstract_syntax for context in StoragePresentationContexts}
        for sop_class in (classes | {Verification, COMMITMENT, FIND, MOVE}) - set(refused_classes):
            self._entity.add_supported_context(sop_class, list(syntaxes))
        self._entity.add_requested_context(CTImageStorage, ExplicitVRLittleEndian)
        self.come_up()

    def come_up(self):
        handlers = [
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_N_ACTION, self._commit),
            (evt.EVT_PDU_SENT, self._after_answering),
            (evt.EVT_C_FIND, self._find),
            (evt.EVT_C_MOVE, self._move),
        ]
        server = self._entity.start_server(("127.0.0.1", self.port), False, self._tls, handlers)
        self.port = server.server_address[1]

    def go_down(self):
        self._entity.shutdown()

    def report_commitment(self, port, report):
        """On an association of its own. Returns the status, or None if it is rejected."""
        entity = AE("PACS")
        entity.add_requested_context(COMMITMENT)
        link = entity.associate(
            "127.0.0.1", port, ae_title="CCTA_NODE", ext_neg=[build_role(COMMITMENT, scp_role=True)]
        )
        if not link.is_established:
            return None
        status = _report(link, report)
        link.release()
        return status

    def destination(self, name="pacs", **more):
        return {"name": name, "ae_title": "PACS", "host": "127.0.0.1", "port": self.port} | more

    @property
    def uids(self):
        return [dataset.SOPInstanceUID for dataset in self.stored]

    def close(self):
        self._closing.set()
        self.go_down()

    def _commit(self, event):
        self.commitments.append(event.action_information)
        event.assoc.unreported = self.report_at_once and [self.report_at_once(event.action_information)]
        return 0, None

    def _after_answering(self, event):
        if unreported := getattr(event.assoc, "unreported", None):
            Thread(target=_report, args=(event.assoc, unreported.pop()), daemon=True).start()

    def _matches(self, query):
        keys = [each for each in query if each.value and each.keyword not in _NOT_KEYS]
        return [image for image in self.archive if all(fnmatchcase(image.get(key.keyword), key.value) for key in keys)]

    def _find(self, event):
        for image in {image.StudyInstanceUID: image for image in self._matches(event.identifier)}.values():
            yield 0xFF00, Dataset({each.tag: image[each.tag] for each in event.identifier if each.tag in image})

    def _move(self, event):
        yield (
            ("127.0.0.1", self.movers[event.move_destination])
            if event.move_destination in self.movers
            else (None, None)
        )
        yield len(images := self._matches(event.identifier))
        yield from ((0xFF00, image) for image in images)

    def _store(self, event):
        answer = self.answers.pop(0) if self.answers else 0
        if answer == STALL:
            self.stalled.set()
            self._closing.wait()
        elif answer == ABORT:
            event.assoc.abort()
        elif answer == 0 or answer >> 12 == 0xB:
            dataset = event.dataset
            dataset.file_meta = event.file_meta
            self.stored.append(dataset)
        return answer if isinstance(answer, int) else 0


def commitment_report(request, failing=0):
    """That all objects are safe but the first few."""
    report, items = Dataset(), list(request.ReferencedSOPSequence)
    report.TransactionUID, report.ReferencedSOPSequence = request.TransactionUID, items[failing:]
    if failing:
        report.FailedSOPSequence = items[:failing]
    return report


def _report(association, report):
    kind = 2 if "FailedSOPSequence" in report else 1
    return association.send_n_event_report(report, kind, COMMITMENT, f"{COMMITMENT}.1")[0].get("Status")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def associate(port, contexts, calling="SCANNER", called="CCTA_NODE"):
    entity = AE(calling)
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, syntaxes)
    return entity.associate("127.0.0.1", port, ae_title=called)


def send(port, datasets):
    """C-STORE each dataset over one association, and return the responses."""
    association = associate(port, {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets})
    assert association.is_established
    responses = [association.send_c_store(dataset) for dataset in datasets]
    association.release()
    return responses


def store(port, datasets):
    assert [response.Status for response in send(port, datasets)] == [0] * len(datasets)
