import socket
import subprocess
from datetime import UTC, datetime

import pytest
from pydicom.uid import CTImageStorage

from ai_core.errors import ProductError
from dicomnode.network.listener import Listener
from dicomnode.network.sender import Sender
from dicomnode.settings import Listen, Peer
from tests.support.certificates import Authority
from tests.support.studies import series, write
from tests.support.tools import dcmtk
from tests.support.waiting import wait_for

PAST = {"not_before": datetime(2020, 1, 1, tzinfo=UTC), "not_after": datetime(2021, 1, 1, tzinfo=UTC)}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "ours")


@pytest.fixture
def image(tmp_path):
    return write(series(slices=2), tmp_path / "images")[0]


@pytest.fixture
def listen(request):
    def start(tls):
        received = []
        listener = Listener(Listen(port=0, tls=tls, idle_seconds=3000), (), lambda content, _: received.append(content))
        request.addfinalizer(listener.close)
        return listener.port, received

    return start


def send(port, image, tls):
    peer = Peer(name="node", ae_title="CCTA_NODE", host="127.0.0.1", port=port, tls=tls)
    return list(Sender("SCANNER").send(peer, [(image, CTImageStorage)]))


def test_both_sides_prove_who_they_are_and_a_silent_caller_holds_up_nobody(listen, authority, image):
    port, received = listen(authority.issue("node"))
    with socket.create_connection(("127.0.0.1", port)):
        assert send(port, image, authority.issue("scanner")) == [(0, 0)]
    assert len(received) == 1


def test_dcmtk_can_send_with_its_certificate(listen, authority, image):
    (port, received), own = listen(authority.issue("node")), authority.issue("scanner")
    tls = ["+tls", own["key"], own["certificate"], "+cf", own["authorities"]]
    subprocess.run([dcmtk("storescu"), *tls, "-aec", "CCTA_NODE", "127.0.0.1", str(port), image], check=True)
    assert len(received) == 1


@pytest.mark.parametrize("caller", ["plain", "anonymous", "stranger", "expired"])
def test_a_caller_without_a_trusted_certificate_stores_nothing(listen, authority, image, tmp_path, caller, caplog):
    trusting = {"authorities": authority.file}
    tls = {
        "plain": None,
        "anonymous": trusting,
        "stranger": Authority(tmp_path / "theirs").issue("scanner") | trusting,
        "expired": authority.issue("scanner", **PAST),
    }[caller]
    port, received = listen(authority.issue("node"))
    with pytest.raises(ProductError) as caught:
        send(port, image, tls)
    assert (caught.value.code, received) == ("tls_failed" if tls else "peer_unreachable", [])
    assert wait_for(lambda: "TLS with 127.0.0.1 failed" in caplog.text)


def test_client_certificates_can_be_waived(listen, authority, image):
    port, _ = listen(authority.issue("node") | {"authorities": None, "client_certificates": False})
    assert send(port, image, {"authorities": authority.file})


@pytest.mark.parametrize(
    ("server", "reason"), [("stranger", "self.signed"), ("misnamed", "mismatch"), ("expired", "expired")]
)
def test_nothing_is_sent_to_a_peer_that_is_not_who_it_should_be(listen, authority, image, tmp_path, server, reason):
    tls = {
        "stranger": Authority(tmp_path / "theirs").issue("pacs"),
        "misnamed": authority.issue("pacs", "pacs.example"),
        "expired": authority.issue("old", **PAST),
    }[server]
    port, received = listen(tls)
    with pytest.raises(ProductError, match=reason):
        send(port, image, authority.issue("node"))
    assert received == []
    if server == "misnamed":
        assert send(port, image, authority.issue("node") | {"server_name": "pacs.example"})


def test_unusable_files_are_named(listen, authority, tmp_path):
    own = authority.issue("node")
    with pytest.raises(ProductError, match=r"missing\.pem: No such file"):
        listen(own | {"authorities": tmp_path / "missing.pem"})
    with pytest.raises(ProductError, match=r"other\.key: key values mismatch"):
        listen(own | {"key": authority.issue("other")["key"]})
