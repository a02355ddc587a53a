import json
import shutil

import numpy as np
import pytest

from ai_core.errors import UnsuitableInput
from ai_core.models import engine
from ai_core.models.bundle import BUNDLED, Bundle, Network
from ai_core.models.engine import Engine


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
    (copy / "manifest.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(UnsuitableInput, match="format 3"):
        Bundle.load(copy)


def test_without_cuda_auto_records_the_cpu_and_cuda_fails(monkeypatch):
    monkeypatch.setattr(engine, "_cuda_is_installed", lambda: False)
    assert Engine(Bundle.load(), "auto").device == "cpu"
    with pytest.raises(UnsuitableInput, match="cannot use it"):
        Engine(Bundle.load(), "cuda")


def test_a_result_that_is_not_a_number_is_an_error():
    with pytest.raises(FloatingPointError, match="convmixer"):
        Engine(Bundle.load(), "cpu").run(Network.CONVMIXER, np.full((1, 4, 32, 304), np.nan))
