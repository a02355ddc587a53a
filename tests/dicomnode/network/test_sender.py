import socket

import pytest
from pydicom import uid

from ai_core.errors import PassingFault, UnsuitableInput
from dicomnode.network.sender import Sender
from dicomnode.settings import Destination
from tests.support.peers import ABORT, STALL
from tests.support.studies import series, write


@pytest.fixture
def send(tmp_path):
    paths = write(series(slices=3, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë"), tmp_path)
    files = [(path, uid.CTImageStorage) for path in paths]
    return lambda destination: list(Sender("CCTA_NODE").send(Destination(**destination), files))


def test_a_peer_that_takes_only_implicit_vr_gets_the_same_text(send, start_pacs):
    pacs = start_pacs([0, 0xB000], syntaxes=[uid.ImplicitVRLittleEndian])
    assert send(pacs.destination()) == [(0, 0), (1, 0xB000), (2, 0)]
    assert {str(each.PatientName) for each in pacs.stored} == {"Müller^Zoë"}


@pytest.mark.parametrize(
    ("behaviour", "settings", "kind", "code", "stored"),
    [
        ({"answers": [0, 0xA7FF]}, {}, PassingFault, "peer_busy", 1),
        ({"answers": [0, ABORT]}, {}, PassingFault, "peer_silent", 1),
        ({"answers": [STALL]}, {"timeout_seconds": 3}, PassingFault, "peer_silent", 0),
        ({}, {"ae_title": "WRONG"}, PassingFault, "peer_rejected", 0),
        ({"answers": [0xC000]}, {}, UnsuitableInput, "object_refused", 2),
        ({"refused_classes": [uid.CTImageStorage]}, {}, UnsuitableInput, "class_refused", 0),
    ],
)
def test_a_misbehaving_peer(send, start_pacs, behaviour, settings, kind, code, stored):
    pacs = start_pacs(**behaviour)
    with pytest.raises(kind) as caught:
        send(pacs.destination(**settings))
    assert (caught.value.code, len(pacs.stored)) == (code, stored)


def test_a_closed_port_is_a_passing_fault_that_names_the_peer(send):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        with pytest.raises(PassingFault, match=f"PACS at 127.0.0.1 port {port}"):
            send({"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": port})
