"""DICOM peers on loopback: a PACS that can be told to misbehave, and a modality."""

from threading import Event

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, StoragePresentationContexts, evt

STALL = "stall"
ABORT = "abort"


class Pacs:
    """Takes `answers` in turn, each a status, STALL or ABORT, and then stores everything."""

    def __init__(self, answers=(), refused_classes=(), syntaxes=(ExplicitVRLittleEndian, ImplicitVRLittleEndian)):
        self.answers, self.stored = list(answers), []
        self.stalled, self._closing = Event(), Event()
        self._entity = AE("PACS")
        self._entity.require_called_aet = True
        for context in StoragePresentationContexts:
            if context.abstract_syntax not in refused_classes:
                self._entity.add_supported_context(context.abstract_syntax, list(syntaxes))
        server = self._entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        self.port = server.server_address[1]

    def destination(self, name="pacs", **more):
        return {"name": name, "ae_title": "PACS", "host": "127.0.0.1", "port": self.port} | more

    @property
    def uids(self):
        return [dataset.SOPInstanceUID for dataset in self.stored]

    def close(self):
        self._closing.set()
        self._entity.shutdown()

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
