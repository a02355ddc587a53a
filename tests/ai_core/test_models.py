import json
import shutil
import sys
from hashlib import sha256

import numpy as np
import pytest

from ai_core.errors import UnsuitableInput
from ai_core.models import onnx_engine
from ai_core.models.bundle import BUNDLED, Bundle, Network
from ai_core.models.check import check
from ai_core.models.loading import load_engine
from ai_core.models.onnx_engine import OnnxEngine
from ai_core.models.settings import Calibration
from dicomnode.service.models import ModelStore


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "bundle")


def test_the_bundled_weights_are_small_and_say_what_they_are():
    info = Bundle.load().info
    assert "Simulated" in info.trained_on and not info.evaluated_on_patients
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 15e6


def test_a_changed_network_is_refused_by_name(copy):
    with (copy / "convmixer.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(UnsuitableInput, match=r"convmixer\.onnx does not match"):
        Bundle.load(copy)


def test_a_bundle_from_a_later_release_is_refused(copy):
    (copy / "manifest.json").write_text(json.dumps({"format": 5}))
    with pytest.raises(UnsuitableInput, match="format 5"):
        Bundle.load(copy)


@pytest.mark.parametrize("number", [1, 2])
def test_a_manifest_of_an_earlier_format_opens_with_what_that_format_implied(copy, number):
    manifest = json.loads((copy / "manifest.json").read_text())
    keys = "name", "trained_on", "evaluated_on_patients", "recipe", "sha256"
    (copy / "manifest.json").write_text(json.dumps({key: manifest[key] for key in keys} | {"format": number}))
    bundle = check(copy, "cpu")
    assert bundle.manifest.preprocessing.convmixer_columns == 304
    assert bundle.info.checksum == sha256(b"".join(list(bundle.graphs.values())[:4])).hexdigest()


def test_a_bundle_without_a_wall_network_borrows_the_bundled_one_and_keeps_its_checksum(copy, tmp_path):
    for file in copy.glob("wall.*"):
        file.unlink()
    Bundle.load().manifest.changed(format=3).write(copy)
    old = check(copy, "cpu")
    assert (old.manifest.format, len(old.manifest.sha256), old.graphs) == (3, 8, Bundle.load().graphs)
    (store := ModelStore(tmp_path)).activate(old)
    assert Bundle.load(store.active).info == old.info
    old.manifest.write(old.copy_weights(tmp_path / "tuned"))
    assert Bundle.load(tmp_path / "tuned").manifest.format == 4


def test_the_checksum_follows_the_calibration(copy):
    Bundle.load(copy).manifest.changed(calibration=Calibration()).write(copy)
    assert Bundle.load(copy).info.checksum != Bundle.load().info.checksum


@pytest.mark.parametrize(("key", "value"), [("name", "\u00e4"), ("calibration", {"spread": [0, 1]}), ("format", "3")])
def test_a_manifest_with_a_bad_value_is_refused(copy, key, value):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {key: value}))
    with pytest.raises(UnsuitableInput, match="cannot be used"):
        Bundle.load(copy)


def test_without_cuda_auto_records_the_cpu_and_cuda_fails(monkeypatch):
    monkeypatch.setattr(onnx_engine, "_cuda_is_installed", lambda: False)
    assert OnnxEngine(Bundle.load().graphs, "auto").device == "cpu"
    with pytest.raises(UnsuitableInput, match="cannot use it"):
        OnnxEngine(Bundle.load().graphs, "cuda")


def test_the_torch_engine_without_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UnsuitableInput, match=r'needs torch.*extra "train"'):
        load_engine(Bundle.load(), "cpu", "torch")


def test_a_result_that_is_not_a_number_is_an_error():
    with pytest.raises(FloatingPointError, match="convmixer"):
        OnnxEngine(Bundle.load().graphs, "cpu").run(Network.CONVMIXER, np.full((1, 4, 32, 60), np.nan))
