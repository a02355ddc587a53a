import json
from contextlib import closing

import pytest

from ai_core.errors import PassingFault
from ai_core.models.bundle import BUNDLED, Bundle
from dicomnode.database.engine import Database
from dicomnode.database.views import list_audit
from dicomnode.service.models import ActiveAnalyzer, ModelStore
from tests.support.serving import write_config


@pytest.fixture
def models(cli, tmp_path):
    return lambda *arguments: cli("models", *arguments, "--config", write_config(tmp_path))


@pytest.fixture
def bundle(tmp_path):
    bundled = Bundle.load()
    bundled.manifest.changed(name="[ours]").write(bundled.copy_weights(tmp_path / "ours"))
    return tmp_path / "ours"


def test_without_a_node_the_bundled_weights_are_listed_and_checked(cli):
    assert [(row["id"], row["active"]) for row in json.loads(cli("models", "list", "--json").out)] == [
        ("bundled", True)
    ]
    assert "is whole, and its networks run" in cli("models", "check").out


def test_activation_copies_the_bundle_is_audited_and_can_be_undone(models, bundle, tmp_path):
    assert models("activate", bundle).status == 0
    (bundle / "profile.onnx").unlink()
    assert "[ours]" in models("check").out and "[ours]" in models("list").out
    assert models("activate", "bundled").status == 0
    bundled, ours = json.loads(models("list", "--json").out)
    assert (bundled["active"], ours["active"]) == (True, False)
    assert models("activate", ours["id"]).status == 0 and ModelStore(tmp_path / "data").active.name == ours["id"]
    with closing(Database(tmp_path / "data")) as database, database.read() as session:
        assert [entry["action"] for entry in list_audit(session)] == ["model_activated"] * 3


@pytest.mark.parametrize("stand_in", ["vessels.onnx", "manifest.json"])
def test_a_bundle_whose_network_does_not_run_is_not_activated(models, bundle, tmp_path, stand_in):
    (bundle / "profile.onnx").write_bytes((bundle / stand_in).read_bytes())
    Bundle.load().manifest.write(bundle)
    result = models("activate", bundle)
    assert (result.status, "bad_model" in result.err, ModelStore(tmp_path / "data").active) == (1, True, BUNDLED)


def test_a_bundle_damaged_after_activation_is_a_passing_fault_and_no_fallback(models, bundle, tmp_path):
    analyzer = ActiveAnalyzer("cpu", tmp_path / "data")
    models("activate", bundle)
    (ModelStore(tmp_path / "data").active / "profile.onnx").write_text("")
    with pytest.raises(PassingFault, match="models check"):
        analyzer.analyze(None)
    assert "does not match its checksum" in models("list").out
