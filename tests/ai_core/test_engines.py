"""The torch engine against ONNX Runtime on the CPU."""

import importlib.util
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.tools import unavailable

if not importlib.util.find_spec("torch"):
    unavailable('the extra "train" is not installed')

import torch

from ai_core.errors import UnsuitableInput
from ai_core.models.bundle import Bundle, Network
from ai_core.models.loading import load_engine

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
SHAPES = {  # two for each network
    Network.VESSELS: [(1, 1, 16, 24, 32), (1, 1, 24, 16, 16)],
    Network.PROFILE: [(1, 1, 40, 28, 28), (1, 1, 22, 28, 28)],
    Network.WALL: [(1, 2, 40, 28, 28), (1, 2, 22, 28, 28)],
    Network.CONVMIXER: [(2, 4, 32, 36), (2, 4, 32, 50)],
    Network.MULTI_TASK: [(2, 1, 2, 32, 128), (1, 3, 2, 32, 128)],
}


@cache
def engine(name, device):
    return load_engine(Bundle.load(), device, name)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", Network)
def test_the_engines_agree_also_in_batches(network, device, monkeypatch):
    rng, ours = np.random.default_rng(0), engine("torch", device)
    monkeypatch.setattr(ours, "at_once", 2)
    inputs = [rng.random(SHAPES[network][which]) for which in (0, 1, 0, 0)]
    assert ours.device == device
    for each, outputs in zip(inputs, ours.run_each(network, inputs), strict=True):
        for output, expected in zip(outputs, engine("onnx", "cpu").run(network, each), strict=True):
            np.testing.assert_allclose(output, expected, atol=5e-3, rtol=1e-3, strict=True)


@pytest.mark.parametrize("network", Network)
def test_onnx_runtime_batches_only_what_its_graphs_allow(network, monkeypatch):
    onnx, inputs = engine("onnx", "cpu"), list(np.random.default_rng(0).random((3, *SHAPES[network][0])))
    monkeypatch.setattr(onnx, "at_once", 2)
    for each, outputs in zip(inputs, onnx.run_each(network, inputs), strict=True):
        np.testing.assert_allclose(outputs[0], onnx.run(network, each)[0], atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_result_that_is_not_a_number_is_an_error(device):
    with pytest.raises(FloatingPointError, match="profile"):
        engine("torch", device).run(Network.PROFILE, np.full((1, 1, 22, 28, 28), np.nan))


def test_without_cuda_auto_records_the_cpu_and_cuda_fails(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert load_engine(Bundle.load(), "auto", "torch").device == "cpu"
    with pytest.raises(UnsuitableInput, match="torch cannot use it"):
        load_engine(Bundle.load(), "cuda", "torch")


def test_a_network_of_another_design_is_refused_by_name():
    bundle = Bundle.load()
    other = replace(bundle, weights=bundle.weights | {Network.VESSELS: bundle.weights[Network.WALL]})
    with pytest.raises(UnsuitableInput, match=r"vessels network .* design"):
        load_engine(other, "cpu", "torch")
