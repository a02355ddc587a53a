import gc
import socket
import threading
from io import BytesIO

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pynetdicom import AE, Association, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind, Verification

from ai_core.errors import PassingFault, ProductError, UnsuitableInput
from dicomnode.network.access import is_allowed
from dicomnode.network.listener import Listener
from dicomnode.network.oversize import OversizeGuard
from dicomnode.settings import Listen, Source
from tests.support.peers import associate, send
from tests.support.studies import series
from tests.support.waiting import wait_for

ECHO = [(Verification, uid.ImplicitVRLittleEndian)]


@pytest.fixture
def listen(request):
    def start(store=lambda content, sender: None, sources=(), **settings):
        listener = Listener(Listen(port=0, **settings), sources, store)
        request.addfinalizer(listener.close)
        return listener.port

    return start


def echoes(port, **titles):
    association = associate(port, ECHO, **titles)
    if not association.is_established:
        return False
    status = association.send_c_echo().Status
    association.release()
    return status == 0


def test_a_stored_object_is_handed_over_as_a_file_with_its_sender(listen):
    received, image = [], series()[0]
    (response,) = send(listen(lambda *arguments: received.append(arguments)), [image])
    ((content, sender),) = received
    assert (response.Status, sender) == (0, "SCANNER@127.0.0.1")
    assert content[128:132] == b"DICM" and content.endswith(image.PixelData)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (PassingFault("storage_fault", "No space."), 0xA700),
        (UnsuitableInput("missing_attribute", "StudyInstanceUID is missing."), 0xA900),
        (UnsuitableInput("not_dicom", "Damaged."), 0xC000),
        (KeyError(), 0xC211),
    ],
)
def test_what_was_not_stored_is_never_acknowledged(listen, error, status):
    def store(content, sender):
        raise error

    (response,) = send(listen(store), series()[:1])
    assert (response.Status, response.get("ErrorComment")) == (status, getattr(error, "message", None))


def test_a_sender_of_tiny_pdus_gets_its_answer_in_pieces_that_fit(listen):
    entity, lengths = AE("SCANNER"), []
    entity.add_requested_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)
    association = entity.associate("127.0.0.1", listen(), ae_title="CCTA_NODE", max_pdu=40)
    association.bind(evt.EVT_PDU_RECV, lambda event: lengths.append(event.pdu.pdu_length))
    assert association.send_c_store(series(slices=2)[0]).Status == 0
    association.release()
    assert len(lengths) > 3 and max(lengths) == 40


def test_an_object_on_a_context_that_is_not_for_storage_is_not_stored(listen):
    received, request = [], C_STORE()
    association = associate(listen(lambda *arguments: received.append(arguments)), ECHO)
    request.MessageID, request.Priority, request.DataSet = 1, 0, BytesIO(bytes(8))
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = uid.CTImageStorage, "1.2"
    statuses = []
    association.bind(evt.EVT_DIMSE_RECV, lambda event: statuses.append(event.message.command_set.Status))
    association.dimse.send_msg(request, association.accepted_contexts[0].context_id)
    assert (wait_for(lambda: statuses), received) == ([0xC211], [])
    association.release()


def test_callers_must_be_listed_and_must_call_the_node(listen):
    port = listen(sources=[Source(ae_title="PACS", host="localhost"), Source(ae_title="FAR", host="192.0.2.1")])
    assert echoes(port, calling="PACS")
    for titles in ({"calling": "OTHER"}, {"calling": "FAR"}, {"calling": "PACS", "called": "ARCHIVE"}):
        assert not echoes(port, **titles)


@pytest.mark.parametrize(
    ("host", "address", "allowed"),
    [
        (None, "127.0.0.1", True),
        (None, "::1", True),
        (None, "192.0.2.7", False),
        ("192.0.2.7", "::ffff:192.0.2.7", True),
        ("192.0.2.0/28", "192.0.2.7", True),
        ("192.0.2.0/28", "192.0.2.17", False),
        ("192.0.2.7", "127.0.0.1", False),
    ],
)
def test_addresses(host, address, allowed):
    assert is_allowed([Source(ae_title="PACS", host=host)] if host else [], "PACS", address) is allowed


def test_only_what_can_be_decoded_is_accepted_for_ct_and_explicit_vr_is_preferred(listen):
    proposed = [
        (uid.CTImageStorage, [uid.JPEG2000, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian]),
        (uid.EnhancedCTImageStorage, [uid.JPEGBaseline8Bit]),
        (uid.SecondaryCaptureImageStorage, [uid.JPEGBaseline8Bit]),
        (uid.XRayRadiationDoseSRStorage, [uid.ImplicitVRLittleEndian]),
        (StudyRootQueryRetrieveInformationModelFind, [uid.ImplicitVRLittleEndian]),
    ]
    association = associate(listen(), proposed)
    accepted = {context.abstract_syntax: context.transfer_syntax[0] for context in association.accepted_contexts}
    association.release()
    assert accepted == {
        uid.CTImageStorage: uid.ExplicitVRLittleEndian,
        uid.SecondaryCaptureImageStorage: uid.JPEGBaseline8Bit,
        uid.XRayRadiationDoseSRStorage: uid.ImplicitVRLittleEndian,
    }


def test_port_probes_do_not_use_up_the_associations(listen):
    port = listen(max_associations=2, idle_seconds=3000)
    for _ in range(10):
        socket.create_connection(("127.0.0.1", port)).close()
    assert wait_for(lambda: echoes(port))


def test_a_peer_that_stalls_within_a_message_is_dropped(listen):
    with socket.create_connection(("127.0.0.1", listen(idle_seconds=0.2)), timeout=240) as connection:
        connection.sendall(b"\x01\x00\x00\x00\x01\x00half of a request")
        assert connection.recv(1) == b""


def test_a_port_in_use_is_named(listen):
    port = listen()
    with pytest.raises(ProductError, match=f"port {port}: Address already in use"):
        Listener(Listen(port=port), (), print)


def test_port_probes_leave_no_threads_or_associations_behind(listen):
    def leftovers():
        gc.collect()
        return threading.active_count(), sum(type(each) is Association for each in gc.get_objects())

    port = listen(idle_seconds=3000)
    threads, associations = leftovers()
    for _ in range(100):
        socket.create_connection(("127.0.0.1", port)).close()
    assert wait_for(lambda: echoes(port))
    assert wait_for(lambda: (now := leftovers())[0] <= threads and now[1] <= associations + 2)


def test_an_endless_pdu_is_cut_off(listen):
    with socket.create_connection(("127.0.0.1", listen()), timeout=240) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"\x01\x00\xff\xff\xff\xff")
        for _ in range(200):
            connection.sendall(bytes(2**20))


@pytest.mark.parametrize(("syntax", "most_mib"), [(uid.ExplicitVRLittleEndian, 6), (uid.RLELossless, 18)])
def test_too_large_an_object_is_not_kept_in_memory_and_the_next_is_stored(listen, monkeypatch, syntax, most_mib):
    monkeypatch.setattr("dicomnode.network.listener.MAX_INSTANCE_BYTES", 16 * 2**20)
    held, on_pdu = [0], OversizeGuard.on_pdu

    def watch(guard, event):
        if message := event.assoc.dimse.message:
            held.append(message.data_set.tell())
        on_pdu(guard, event)

    monkeypatch.setattr(OversizeGuard, "on_pdu", watch)
    received, (large, small) = [], series(slices=2)
    large.file_meta.TransferSyntaxUID, large.PixelData = syntax, bytes(30 * 2**20)
    if syntax.is_compressed:
        large.PixelData, large["PixelData"].is_undefined_length = encapsulate([large.PixelData]), True
    refused, stored = send(listen(lambda content, sender: received.append(content)), [large, small])
    assert (refused.Status, refused.ErrorComment) == (0xC000, "The object is larger than 16 MiB.")
    assert (stored.Status, len(received), max(held) < most_mib * 2**20) == (0, 1, True)
