"""The torch side: the networks, their exports, and the command that trains them."""

import importlib.util
import json
import subprocess
from functools import partial

import numpy as np
import pytest

from tests.support.serving import COMMAND
from tests.support.tools import unavailable

if not importlib.util.find_spec("torch"):
    unavailable('the extra "train" is not installed')

import torch

from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import NOTHING_TRACED
from ai_core.evaluation.reads import Read, ReadStudy
from ai_core.findings.segments import Segment
from ai_core.geometry.mpr import VesselView
from ai_core.grading.inputs import SHOWN
from ai_core.models.bundle import BUNDLED, Bundle, Network
from ai_core.models.onnx_engine import OnnxEngine
from ai_core.models.settings import MultiTask
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.designs import DESIGNS, restored
from ai_core.training import read_losses, site
from ai_core.training.export import example_input
from ai_core.training.grader_losses import multi_task_objective
from ai_core.training.loop import fit
from ai_core.training.read_losses import Cut, ReadPatient
from ai_core.training.slicewise import slicewise


def bundled(kind):
    return restored(DESIGNS[kind](), kind, Bundle.load()).eval()


def test_the_closed_form_is_grad_cam_as_autograd_gives_it():
    network = bundled(Network.CONVMIXER)
    features = network.features(example_input(Network.CONVMIXER))
    logits, closed_form = network.classify(features)
    (gradient,) = torch.autograd.grad(network.obstruction(logits).sum(), features)
    grad_cam = (gradient.mean((2, 3), keepdim=True) * features).sum(1)
    assert grad_cam.abs().max() > 0
    torch.testing.assert_close(closed_form, grad_cam * grad_cam[0].numel(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", [Network.VESSELS, Network.PROFILE, Network.WALL])
def test_a_network_gives_the_same_slice_by_slice(kind):
    network, example = bundled(kind), example_input(kind)
    torch.testing.assert_close(slicewise(network)(example), network(example), atol=1e-4, rtol=1e-4)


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


def test_cross_validation_scores_each_study_once_by_a_bundle_that_never_saw_it(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "_train_graders", lambda *arguments: None)
    studies = [ReadStudy(f"p{i // 2}", f"scan {i}", NOTHING_TRACED, Read(i // 4)) for i in range(12)]
    scored = []
    for bundle, comparisons in site.folds_of(Bundle.load(), studies, 3, site.Plan(tmp_path), lambda *progress: None):
        learnt = {study.patient for study in studies if study.fingerprint in bundle.manifest.training_studies}
        assert len(learnt) == 4 and not learnt & {each.patient for each in comparisons}
        scored += [each.patient for each in comparisons]
    assert sorted(scored) == [study.patient for study in studies]
    with pytest.raises(UnsuitableInput, match="5 or more with a read; there are 4"):
        next(site.folds_of(Bundle.load(), studies[:8], 3, site.Plan(tmp_path), None))


@pytest.mark.parametrize("kind", [Network.CONVMIXER, Network.PROFILE, Network.MULTI_TASK])
def test_a_patients_category_alone_moves_each_grader_towards_it(kind, tmp_path):
    across = np.hypot(*np.indices((44, 44)) - 21.5)
    tube = VesselView(np.tile(np.interp(across, [3.5, 5.5], [400, -80]), (36, 1, 1)).astype("f"))
    patient = ReadPatient([Cut(Segment.P_LAD, tube, 400), Cut(Segment.LM, tube, 400)], Read(2), complete=True)
    network = bundled(kind)
    loss = {
        Network.CONVMIXER: partial(read_losses.convmixer_read_loss, network, patient.bags, SHOWN),
        Network.PROFILE: partial(read_losses.profile_read_loss, network, bundled(kind), patient.bags),
        Network.MULTI_TASK: partial(
            read_losses.multi_task_read_loss, network, [patient], SHOWN, MultiTask.PLUS_CALCIUM
        ),
    }[kind]
    before = loss(np.random.default_rng(0)).item()
    fit(network, loss, 10, 1e-2, tmp_path / "checkpoint", lambda *progress: None, tuning=True)
    assert loss(np.random.default_rng(0)).item() < 0.97 * before


def test_train_writes_a_bundle_that_loads(tmp_path):
    command = [COMMAND, "train", "--out", "bundle", "--effort", "0", "--name", "tiny"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    bundle = Bundle.load(tmp_path / "bundle")
    assert bundle.info.name == "tiny" and bundle.info.checksum != Bundle.load().info.checksum
    assert json.loads((tmp_path / "bundle/manifest.json").read_text())["recipe"]["vessel_steps"] == 1
    assert not any(str(BUNDLED.parents[1]).encode() in graph for graph in bundle.graphs.values())
    logits, _ = OnnxEngine(bundle.graphs, "cpu").run(Network.CONVMIXER, example_input(Network.CONVMIXER).numpy())
    assert logits.shape == (2, 6)


def test_drawn_batches_go_on_where_they_stopped(tmp_path):
    def run(steps):
        network, seen = torch.nn.Linear(1, 1), []

        def loss(drawn):
            seen.append(drawn.item())
            return network(drawn).sum()

        fit(network, loss, steps, 0.1, tmp_path / "saved", lambda *_: None, draw=lambda rng: [rng.random(1, "f")])
        return seen

    assert run(2) + run(3) == [np.random.default_rng(step).random(1, "f") for step in range(3)]
