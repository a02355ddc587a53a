import json
from types import SimpleNamespace

from pydicom.uid import EncapsulatedPDFStorage

from tests.support.peers import free_port


def verdicts(node):
    result = node.ask("doctor", "--json")
    return result.status, {each["check"]: each["code"] or each["status"] for each in json.loads(result.out)}


def test_a_sound_installation_passes(open_node, pacs, postgresql):
    status, checks = verdicts(
        open_node(pacs.destination(storage_commitment=True), database_url=postgresql, device="cpu")
    )
    assert (status, checks.pop("listener"), set(checks.values()), pacs.stored) == (0, "warning", {"ok"}, [])
    assert list(checks) == ["settings", "database", "disk", "cases", "codecs", "model", "device", "destination pacs"]


def test_every_problem_is_named_in_one_go(open_node, start_pacs, monkeypatch):
    pacs = start_pacs(refused_classes=[EncapsulatedPDFStorage])
    peers = (
        pacs.destination(),
        pacs.destination("misnamed", ae_title="OTHER"),
        pacs.destination("down", port=free_port()),
    )
    node = open_node(*peers, min_free_gigabytes=1e9, **{"results.pdf": True, "listen.port": pacs.port})
    (node.settings.data_dir / "models").mkdir()
    (node.settings.data_dir / "models/active").write_text("gone")
    wheels = [SimpleNamespace(name=name) for name in ("onnxruntime", "onnxruntime-gpu")]
    monkeypatch.setattr("dicomnode.service.doctor.distributions", lambda: wheels)
    status, checks = verdicts(node)
    assert status == 1
    assert {check: code for check, code in checks.items() if code != "ok"} == {
        "disk": "disk_full",
        "listener": "cannot_listen",
        "model": "bad_model",
        "device": "no_cuda",
        "destination pacs": "class_refused",
        "destination misnamed": "peer_rejected",
        "destination down": "peer_unreachable",
    }


def test_bad_settings_are_a_problem_that_does_not_show_the_password(cli, tmp_path):
    (config := tmp_path / "node.toml").write_text('data_dir = "data"\ndatabase_url = "mysql://me:secret@host/db"')
    result = cli("doctor", "--config", config)
    assert (result.status, "database_url: give a URL" in result.out, "secret" in result.out) == (1, True, False)
