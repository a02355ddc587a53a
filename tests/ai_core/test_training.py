"""The torch side: the networks, their exports, and the command that trains them."""

import importlib.util
import json
import subprocess

import pytest

from tests.support.serving import COMMAND
from tests.support.tools import unavailable

if not importlib.util.find_spec("torch"):
    unavailable('the extra "train" is not installed')

import torch
from safetensors.torch import load_file

from ai_core.models.bundle import BUNDLED, Bundle, Network
from ai_core.models.engine import Engine
from ai_core.models.settings import MultiTask
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.training.export import example_input
from ai_core.training.grader_losses import multi_task_objective
from ai_core.training.loop import fit

CLASSES = dict(zip(Network, (VesselNet, ProfileNet, ConvMixer, MultiTaskNet), strict=True))


def bundled(kind):
    network = CLASSES[kind]()
    network.load_state_dict(load_file(BUNDLED / f"{kind}.safetensors"))
    return network.eval()


@pytest.mark.parametrize("kind", Network)
def test_the_bundled_onnx_is_the_bundled_torch_network(kind):
    inputs = example_input(kind)
    expected = bundled(kind)(inputs)
    outputs = Engine(Bundle.load().graphs, "cpu").run(kind, inputs.numpy())
    for output, tensor in zip(outputs, expected if isinstance(expected, tuple) else [expected], strict=True):
        torch.testing.assert_close(torch.from_numpy(output), tensor, atol=5e-3, rtol=1e-3)


def test_the_closed_form_is_grad_cam_as_autograd_gives_it():
    network = bundled(Network.CONVMIXER)
    features = network.features(example_input(Network.CONVMIXER))
    logits, closed_form = network.classify(features)
    (gradient,) = torch.autograd.grad(network.obstruction(logits).sum(), features)
    grad_cam = (gradient.mean((2, 3), keepdim=True) * features).sum(1)
    assert grad_cam.abs().max() > 0
    torch.testing.assert_close(closed_form, grad_cam * grad_cam[0].numel(), atol=1e-3, rtol=1e-3)


def test_the_faster_depthwise_gradient_is_torchs_own(monkeypatch):
    network, views = ConvMixer(depth=2).double(), torch.rand(2, 4, 32, 36).double()
    ours = torch.autograd.grad(network(views)[0].square().sum(), network.parameters())
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close(ours, torch.autograd.grad(network(views)[0].square().sum(), network.parameters()))


def test_a_missing_segment_does_not_count():
    network, segments = bundled(Network.MULTI_TASK), example_input(Network.MULTI_TASK)
    padded = network(segments, torch.tensor([[1.0, 1, 0]] * 2))
    torch.testing.assert_close(padded[1:], network(segments[:, :2])[1:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("taught", "heads"), list(zip(MultiTask, ("s", "c", "sc", "sca"), strict=True)))
def test_each_configuration_teaches_its_own_outputs_and_skips_unknown_labels(taught, heads):
    outputs = [torch.zeros(shape, requires_grad=True) for shape in ((2, 1), (2,), (2,))]
    known = torch.tensor([3.0, torch.nan])
    multi_task_objective(outputs, known[:, None], known, known, taught).backward()
    assert [(each.grad.flatten() != 0).tolist() for each in outputs] == [[name in heads, False] for name in "sca"]


def test_the_patients_scores_do_not_depend_on_the_order_of_segments():
    network, segments = bundled(Network.MULTI_TASK), example_input(Network.MULTI_TASK)
    stenosis, *patient = network(segments)
    reversed_stenosis, *same_patient = network(segments.flip(1))
    torch.testing.assert_close([stenosis.flip(1), *patient], [reversed_stenosis, *same_patient], atol=1e-4, rtol=1e-4)


def test_fitting_learns_and_resumes_where_it_stopped(tmp_path):
    def run(steps):
        network, drawn = torch.nn.Linear(1, 1), []

        def loss(rng):
            drawn.append(rng.random())
            return (network.bias - 3).square().sum()

        fit(network, loss, steps, 0.1, tmp_path / "checkpoint", lambda *progress: None)
        return len(drawn), network.bias.item()

    assert run(200) == (200, pytest.approx(3, abs=0.1))
    assert run(201) == (1, pytest.approx(3, abs=0.1))


def test_train_writes_a_bundle_that_loads(tmp_path):
    command = [COMMAND, "train", "--out", "bundle", "--effort", "0", "--name", "tiny"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    bundle = Bundle.load(tmp_path / "bundle")
    assert bundle.info.name == "tiny" and bundle.info.checksum != Bundle.load().info.checksum
    assert json.loads((tmp_path / "bundle/manifest.json").read_text())["recipe"]["vessel_steps"] == 1
    assert not any(str(BUNDLED.parents[1]).encode() in graph for graph in bundle.graphs.values())
    assert Engine(bundle.graphs, "cpu").run(Network.CONVMIXER, example_input(Network.CONVMIXER).numpy())[0].shape == (
        2,
        6,
    )
